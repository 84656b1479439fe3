/* `perfdash doctor`: what this machine allows, and how to mend it. */
#include "base/text.h"
#include "cli/commands/command.h"
#include "cli/process/target.h"
#include "collectors/doctor/diagnosis.h"

#include <string.h>

static void print_finding(const struct diagnosis_finding *finding)
{
    static const char *const labels[] = {
        [VERDICT_OK] = "ok",
        [VERDICT_LIMITED] = "warn",
        [VERDICT_FAILED] = "FAIL",
        [VERDICT_UNTRIED] = "-",
    };
    printf("%-5s %-14s ", labels[finding->verdict], finding->subject);
    for (const char *line = finding->text;; line++) {
        size_t length = strcspn(line, "\n");
        char *clean = text_clean(line, length);
        puts(clean);
        free(clean);
        line += length;
        if (!*line)
            break;
        fputs("        ", stdout);
    }
}

static size_t count_verdicts(const struct diagnosis *diagnosis, enum verdict verdict)
{
    size_t count = 0;
    vec_each(finding, &diagnosis->findings)
        count += finding->verdict == verdict;
    return count;
}

static int report(const struct pids *pids)
{
    struct diagnosis diagnosis;
    diagnosis_init(&diagnosis);
    vec_each(pid, pids)
        diagnosis_add_process(&diagnosis, *pid);
    vec_each(finding, &diagnosis.findings)
        print_finding(finding);

    bool failed = count_verdicts(&diagnosis, VERDICT_FAILED) > 0;
    if (failed)
        puts("\nperfdash cannot work until what says FAIL is mended.");
    else if (count_verdicts(&diagnosis, VERDICT_LIMITED) > 0)
        puts("\nperfdash works here, within the limits above.");
    else
        puts("\nperfdash works here.");
    diagnosis_finish(&diagnosis);
    return failed ? ERROR_FAILED : 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    if (arguments->words.count > 1) {
        error_usage(error, "doctor takes one TARGET; put commas between several pids");
        return ERROR_USAGE;
    }
    struct pids pids = {0};
    bool found =
        arguments->words.count == 0 || target_resolve(arguments->words.items[0], &pids, error);
    int status = found ? report(&pids) : (int)error->kind;
    vec_finish(&pids);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check what this machine allows, and say how to mend it",
    .usage = "[TARGET]",
    .details = "Tries everything that perfdash needs of the kernel, on a process of its own.\n"
               "With a TARGET, also reads that process and briefly probes its entry point,\n"
               "which has already run. Exits with 1 if perfdash cannot work.\n",
    .examples = "perfdash doctor\n"
                "sudo perfdash doctor redis-server\n",
    .run = run,
};
