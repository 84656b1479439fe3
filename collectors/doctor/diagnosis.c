#include "collectors/doctor/diagnosis.h"

#include "base/file.h"
#include "base/units.h"
#include "collectors/kernel/calibrate.h"
#include "collectors/kernel/privileges.h"
#include "collectors/kernel/trial.h"
#include "collectors/kernel/watchpoints.h"
#include "collectors/maps/maps.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    TRIAL_CALLS = 100,
    TRIAL_MAP_MB = 32,
    TRIAL_RING_BYTES = 64 * 1024,
};

bool diagnosis_note(struct diagnosis *diagnosis, const char *subject, enum verdict verdict,
                    const char *format, ...)
{
    char text[2 * sizeof(struct privileges_text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    vec_push(&diagnosis->findings, (struct diagnosis_finding){subject, verdict, xstrdup(text)});
    return verdict == VERDICT_OK;
}

/* Takes the result of a call that gives a descriptor or a negative errno. Returns 0 or the errno.
 */
static int outcome(int fd)
{
    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

static void check_version(struct diagnosis *diagnosis, const char *subject)
{
    struct utsname system = {0};
    uname(&system);
    if (features_kernel_is_at_least(5, 15))
        diagnosis_note(diagnosis, subject, VERDICT_OK, "Linux %s", system.release);
    else /* Vendors bring features back to older kernels, so the trials decide. */
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "Linux %s\nIf anything below fails, upgrade to 5.15 or later.",
                       system.release);
}

static void check_privileges(struct diagnosis *diagnosis, const char *subject)
{
    enum link_method method = diagnosis->features.method;
    struct privileges_text missing = privileges_missing(method);
    int code = outcome(trial_load_empty_uprobe(method));
    bool refused = code == EPERM || code == EACCES;
    enum verdict verdict = refused ? VERDICT_FAILED : VERDICT_LIMITED;

    if (!refused && !missing.text[0])
        diagnosis_note(diagnosis, subject, VERDICT_OK, "%s",
                       geteuid() == 0 ? "root" : "not root, with every capability needed");
    else if (geteuid() == 0)
        diagnosis_note(diagnosis, subject, verdict, "root, but %s%s\n%s",
                       missing.text[0] ? "without " : "confined by a namespace or security policy",
                       missing.text, privileges_remedy(method).text);
    else
        diagnosis_note(diagnosis, subject, verdict,
                       "not root%s%s\n"
                       "Run it as root:\n"
                       "  sudo perfdash ...\n"
                       "or let everyone who may run this file look into any process and file:\n"
                       "  %s",
                       missing.text[0] ? ", and without " : "", missing.text,
                       privileges_setcap_line(method).text);
}

static void check_loading(struct diagnosis *diagnosis, const char *subject)
{
    int code = outcome(trial_load_empty_uprobe(diagnosis->features.method));
    diagnosis->can_load = !code;
    if (!code)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "programs load");
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED, "cannot load a program: %s\n%s",
                       strerror(code),
                       code == EPERM || code == EACCES
                           ? "See privileges, above."
                           : "Boot a kernel built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS.");
}

static void check_btf(struct diagnosis *diagnosis, const char *subject)
{
    struct btf *types = btf__load_vmlinux_btf();
    if (types)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "the kernel describes its types");
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED,
                       "cannot read /sys/kernel/btf/vmlinux\n"
                       "Mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF.");
    btf__free(types);
}

static void check_lockdown(struct diagnosis *diagnosis, const char *subject)
{
    int code = outcome(trial_load_kernel_reader());
    char *modes = file_read("/sys/kernel/security/lockdown", 4096, NULL, NULL);
    if (code)
        diagnosis_note(diagnosis, subject, VERDICT_FAILED,
                       "BPF programs may not read kernel memory\n"
                       "Boot with lockdown=integrity in place of lockdown=confidentiality.");
    else if (modes && strstr(modes, "[integrity]"))
        diagnosis_note(diagnosis, subject, VERDICT_OK, "integrity mode, which allows probes");
    else
        diagnosis_note(diagnosis, subject, VERDICT_OK, "not in the way");
    free(modes);
}

static void check_locked_memory(struct diagnosis *diagnosis, const char *subject)
{
    int code = outcome(bpf_map_create(BPF_MAP_TYPE_ARRAY, "perfdash_trial", sizeof(uint32_t), 1024,
                                      TRIAL_MAP_MB * 1024, NULL));
    if (!code)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "room for %d MB of maps", TRIAL_MAP_MB);
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED,
                       "no room for %d MB of maps: %s\n"
                       "Raise `ulimit -l`, or the memory limit of this control group.",
                       TRIAL_MAP_MB, strerror(code));
}

static void check_ring_buffer(struct diagnosis *diagnosis, const char *subject)
{
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "perfdash_trial", 0, 0, TRIAL_RING_BYTES, NULL);
    struct ring_buffer *ring = fd >= 0 ? ring_buffer__new(fd, NULL, NULL, NULL) : NULL;
    if (ring)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "can be created and mapped");
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED,
                       "cannot set one up: %s\nUpgrade to Linux 5.15 or later.", strerror(errno));
    ring_buffer__free(ring);
    outcome(fd);
}

static void check_tracepoints(struct diagnosis *diagnosis, const char *subject)
{
    int fd = trial_load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT);
    int code = fd < 0 ? -fd : outcome(bpf_raw_tracepoint_open("sched_process_exit", fd));
    outcome(fd);
    if (!code)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "forks and exits can be followed");
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED,
                       "cannot follow forks and exits: %s\n"
                       "Boot a kernel built with CONFIG_TRACEPOINTS and CONFIG_BPF_EVENTS.",
                       strerror(code));
}

static void check_own_program(struct diagnosis *diagnosis, const char *subject)
{
    struct error error = {0};
    struct maps *maps = maps_create();
    if (maps_load(maps, diagnosis->features.method, &(struct maps_sizes){.watching = true}, &error))
        diagnosis_note(diagnosis, subject, VERDICT_OK, "accepts perfdash's own program");
    else
        diagnosis_note(
            diagnosis, subject, VERDICT_FAILED,
            "%.*s\nMend the failures above. If there are none, report what this prints:\n"
            "  sudo PERFDASH_VERIFIER_LOG=1 perfdash doctor",
            (int)strcspn(error.message, "\n"), error.message);
    maps_destroy(maps);
}

static void check_sampling(struct diagnosis *diagnosis, const char *subject)
{
    int code = trial_open_sampler(true);
    if (!code)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "busy functions can be found");
    else
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "cannot open a perf event: %s\n"
                       "Busy functions cannot be found, running threads show no stack, and `run` "
                       "misses first calls in libraries.\n%s",
                       strerror(code),
                       privileges_perf_is_restricted()
                           ? "Add cap_sys_admin, or: sudo sysctl kernel.perf_event_paranoid=2"
                           : privileges_remedy(diagnosis->features.method).text);
}

static void check_watchpoints(struct diagnosis *diagnosis, const char *subject)
{
    int code = outcome(watchpoint_open_idle());
    if (!code)
        diagnosis_note(diagnosis, subject, VERDICT_OK,
                       "long calls are found while a function is sampled");
    else
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "cannot open one: %s\n"
                       "While a function is sampled, a long or stuck call is found only if it is "
                       "one wait.\n%s",
                       strerror(code),
                       code == EACCES || code == EPERM
                           ? "Mend sampling, above."
                           : "Use a machine that offers debug registers.");
}

static void *call_specimen(void *specimen)
{
    for (int i = 0; i < TRIAL_CALLS; i++)
        ((const struct specimen *)specimen)->call();
    return NULL;
}

/* Counts the calls of a second thread, which an unsound link would miss. */
static bool count_own_calls(struct diagnosis *diagnosis, struct specimens *specimens,
                            int counter_fd, struct error *error)
{
    struct specimen *specimen = &specimens->shapes[SHAPE_EMULATED];
    struct link_request request = {
        .method = diagnosis->features.method,
        .program_fd = trial_load_counting_uprobe(diagnosis->features.method, counter_fd),
        .file_fd = specimens->file_fd,
        .pid = getpid(),
        .sites = &(struct link_site){.file_offset = specimen->entry_offset, .cookie = 1},
        .site_count = 1,
    };
    if (request.program_fd < 0)
        return error_system(error, -request.program_fd, "cannot load a program that counts");
    struct link *link = link_create(&request, error);
    close(request.program_fd);
    if (!link)
        return false;

    pthread_t thread;
    if (pthread_create(&thread, NULL, call_specimen, specimen) == 0)
        pthread_join(thread, NULL);
    link_close(diagnosis->closer, link);
    uint64_t seen = trial_read_counter(counter_fd);
    return seen == TRIAL_CALLS ||
           error_fail(error, "a probe saw %d of %d calls", (int)seen, TRIAL_CALLS);
}

static void check_uprobes(struct diagnosis *diagnosis, const char *subject)
{
    struct error error = {0};
    struct specimens specimens;
    int counter_fd = trial_create_counter();
    diagnosis->can_probe = specimens_init(&specimens, &error) &&
                           count_own_calls(diagnosis, &specimens, counter_fd, &error);
    specimens_finish(&specimens);
    outcome(counter_fd);

    if (diagnosis->can_probe)
        diagnosis_note(diagnosis, subject, VERDICT_OK,
                       "a probe in perfdash itself saw all %d calls", TRIAL_CALLS);
    else if (error.code == EPERM || error.code == EACCES)
        diagnosis_note(diagnosis, subject, VERDICT_FAILED, "no permission to place a probe\n%s",
                       privileges_remedy(diagnosis->features.method).text);
    else
        diagnosis_note(diagnosis, subject, VERDICT_FAILED, "%s%s", error.message,
                       strchr(error.message, '\n')
                           ? ""
                           : "\nperfdash needs Linux 5.15 or later with CONFIG_UPROBE_EVENTS.");
}

static void check_link_method(struct diagnosis *diagnosis, const char *subject)
{
    if (diagnosis->features.method == LINK_MULTI)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "uprobe_multi: thousands of probes at once");
    else
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "perf events: each probe takes about 0.1 s to remove, so a burst of calls "
                       "is slowed for that long, and a hot function is paused, with no rate\n%s",
                       features_perf_is_forced()
                           ? "Unset PERFDASH_LINKS."
                           : "Probe few functions, or upgrade to Linux 6.6.35, 6.10 or later.");
}

static void check_trampoline(struct diagnosis *diagnosis, const char *subject)
{
    if (diagnosis->features.trampoline_is_safe)
        diagnosis_note(diagnosis, subject, VERDICT_OK, "no conflict with seccomp");
    else
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "a seccomp filter could kill a process for one, so they are avoided\n"
                       "Upgrade to Linux 6.12.14, 6.14 or later.");
}

static void check_cost(struct diagnosis *diagnosis, const char *subject)
{
    struct error error = {0};
    struct calibration emulated;
    struct calibration stepped;
    enum link_method method = diagnosis->features.method;
    struct calibration_probes probes = {.program_fd = trial_load_empty_uprobe(method)};
    struct calibrator *calibrator = calibrator_create(method, diagnosis->closer, &error);
    if (calibrator && calibrator_attach(calibrator, SHAPE_EMULATED, &probes, &error) &&
        calibrator_attach(calibrator, SHAPE_STEPPED_EXIT, &probes, &error) &&
        calibrator_run(calibrator, SHAPE_EMULATED, &emulated, &error) &&
        calibrator_run(calibrator, SHAPE_STEPPED_EXIT, &stepped, &error))
        diagnosis_note(diagnosis, subject, VERDICT_OK,
                       "at least %s a timed call; %s with a single step",
                       units_duration((int64_t)emulated.call_ns, true).text,
                       units_duration((int64_t)stepped.call_ns, true).text);
    else
        diagnosis_note(diagnosis, subject, VERDICT_LIMITED,
                       "unknown: %s\nLook at `ulimit -u`, and start perfdash directly.",
                       error.message);
    calibrator_destroy(calibrator);
    outcome(probes.program_fd);
}

static const struct check {
    const char *subject;
    void (*run)(struct diagnosis *diagnosis, const char *subject);
    enum {
        NEEDS_NOTHING,
        NEEDS_LOADING,
        NEEDS_PROBES
    } needs;
} checks[] = {
    {"kernel", check_version, NEEDS_NOTHING},
    {"BTF", check_btf, NEEDS_NOTHING},
    {"privileges", check_privileges, NEEDS_NOTHING},
    {"BPF", check_loading, NEEDS_NOTHING},
    {"lockdown", check_lockdown, NEEDS_LOADING},
    {"locked memory", check_locked_memory, NEEDS_LOADING},
    {"ring buffer", check_ring_buffer, NEEDS_LOADING},
    {"tracepoints", check_tracepoints, NEEDS_LOADING},
    {"verifier", check_own_program, NEEDS_LOADING},
    {"sampling", check_sampling, NEEDS_LOADING},
    {"watchpoints", check_watchpoints, NEEDS_LOADING},
    {"uprobes", check_uprobes, NEEDS_LOADING},
    {"links", check_link_method, NEEDS_PROBES},
    {"trampolines", check_trampoline, NEEDS_PROBES},
    {"probe cost", check_cost, NEEDS_PROBES},
};

void diagnosis_init(struct diagnosis *diagnosis)
{
    *diagnosis = (struct diagnosis){.closer = link_closer_create()};
    /* The checks find the cause of a failure again, in more detail. */
    features_detect(&diagnosis->features, NULL);
    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
        if (check->needs != NEEDS_NOTHING && !diagnosis->can_load)
            diagnosis_note(diagnosis, check->subject, VERDICT_UNTRIED, "needs BPF");
        else if (check->needs == NEEDS_PROBES && !diagnosis->can_probe)
            diagnosis_note(diagnosis, check->subject, VERDICT_UNTRIED, "needs uprobes");
        else
            check->run(diagnosis, check->subject);
    }
}

void diagnosis_finish(struct diagnosis *diagnosis)
{
    vec_each(finding, &diagnosis->findings)
        free(finding->text);
    vec_finish(&diagnosis->findings);
    link_closer_destroy(diagnosis->closer);
}
