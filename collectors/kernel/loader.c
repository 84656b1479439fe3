#include "collectors/kernel/loader.h"

#include "base/vec.h"
#include "bpf/compiler.h"
#include "collectors/kernel/features.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

enum {
    LOG_BYTES = 1 << 24, /* only what the kernel writes becomes resident */
    LOG_STATISTICS = 4,  /* a log level */
    QUOTED_LINES = 4,
    QUOTED_LINE_BYTES = 160,
};

struct verifier_log {
    const char *program;
    char *text;
};

/* Before Linux 6.1, a tracing program with a hash map that allocates on demand makes the kernel
 * print a WARNING, which is a panic under `panic_on_warn`. */
static void preallocate_maps(struct bpf_object *object)
{
    struct bpf_map *map = NULL;
    bpf_object__for_each_map(map, object)
        if (bpf_map__type(map) == BPF_MAP_TYPE_HASH)
            bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~(uint32_t)BPF_F_NO_PREALLOC);
}

/* The start of the last few lines. */
static const char *last_lines(const char *text)
{
    const char *start = text + strlen(text);
    for (int count = 0; count < QUOTED_LINES && start > text; count++) {
        const char *newline = memrchr(text, '\n', (size_t)(start - text - 1));
        start = newline ? newline + 1 : text;
    }
    return start;
}

static bool explain_refusal(const struct verifier_log *log, struct error *error)
{
    char quote[QUOTED_LINES * (QUOTED_LINE_BYTES + 4)] = "";
    for (const char *line = last_lines(log->text); *line;) {
        size_t length = strcspn(line, "\n");
        size_t used = strlen(quote);
        snprintf(quote + used, sizeof quote - used, "\n  %.*s", (int)MIN(length, QUOTED_LINE_BYTES),
                 line);
        line += length + (line[length] != '\0');
    }
    struct utsname system = {0};
    uname(&system);
    return error_fail(error,
                      "the verifier of Linux %s refused the BPF program %s, compiled by %s\n"
                      "More privileges will not help: report this, and try another clang "
                      "(meson configure -Dbpf_clang=...) or a later kernel. The verifier said:%s",
                      system.release, log->program, BPF_COMPILER, quote);
}

/* The log ends in "stack depth 40+8" and "processed 1234 insns", with more lines between them on
 * later kernels. */
static void print_statistics(const struct verifier_log *log)
{
    const char *depth = strstr(log->text, "stack depth ");
    const char *processed = depth ? strstr(depth, "processed ") : NULL;
    if (processed)
        fprintf(stderr, "verified %s: %ld instructions, %.*s\n", log->program,
                strtol(processed + strlen("processed "), NULL, 10), (int)strcspn(depth, "\n"),
                depth);
}

bool loader_load(struct bpf_object_skeleton *skeleton, struct error *error)
{
    struct bpf_object *object = *skeleton->obj;
    if (!features_kernel_is_at_least(6, 1))
        preallocate_maps(object);
    bool verbose = getenv("PERFDASH_VERIFIER_LOG") != NULL;
    VEC(struct verifier_log) logs = {0};
    struct bpf_program *program = NULL;
    bpf_object__for_each_program(program, object) {
        struct verifier_log log = {bpf_program__name(program), xcalloc(LOG_BYTES, 1)};
        /* At level 0, libbpf asks for a log only after a refusal. */
        bpf_program__set_log_buf(program, log.text, LOG_BYTES);
        bpf_program__set_log_level(program, verbose ? LOG_STATISTICS | 1 : 0);
        vec_push(&logs, log);
    }
    int code = -bpf_object__load_skeleton(skeleton);
    /* Programs are loaded in order, and the first refusal ends that. */
    const struct verifier_log *last = NULL;
    vec_each(log, &logs)
        last = log->text[0] ? log : last;
    vec_each(log, &logs) {
        if (verbose && code && log == last)
            fputs(log->text, stderr);
        else if (verbose)
            print_statistics(log);
    }
    if (code && code != EPERM && last)
        explain_refusal(last, error);
    else if (code)
        error_fail(error,
                   "cannot load perfdash's BPF programs: %s\n"
                   "run 'perfdash doctor' to see what this machine lacks",
                   strerror(code));
    vec_each(log, &logs)
        free(log->text);
    vec_finish(&logs);
    return code == 0;
}
