/* Links, the closer and the calibrator, on the real kernel and on this process. */
#include "base/clock.h"
#include "base/memory.h"
#include "collectors/arch/machine.h"
#include "collectors/kernel/calibrate.h"
#include "collectors/kernel/features.h"
#include "collectors/kernel/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    SLED_LENGTH = 1500, /* more than one kernel link holds */
};

__asm__(".pushsection .text\n"
        "sled: .fill 1500, 1, 0x90; ret\n"
        "unprobeable: lock incl (%rdi); lock incl (%rdi); ret\n"
        ".popsection");
void sled(void);
void unprobeable(void);

struct fixture {
    struct specimens specimens;
    struct link_closer *closer;
    struct link_site sites[SLED_LENGTH];
    struct link_request request;
    int counter_fd;
};

static uint64_t offset_of(const struct fixture *fixture, void (*code)(void))
{
    const struct specimen *known = &fixture->specimens.shapes[0];
    return known->entry_offset + ((uintptr_t)code - (uintptr_t)known->call);
}

/* The site at each nop of the sled has the cookie 1. */
static struct fixture *fixture_create(bool force_perf, size_t site_count)
{
    struct features features;
    struct error error = {0};
    if (!features_detect(&features, &error)) {
        const char *ci = getenv("CI");
        if (ci && strcmp(ci, "true") == 0)
            fail_msg("%s", error.message);
        print_message("%s\n", error.message);
        skip();
    }
    enum link_method method = force_perf ? LINK_PERF : features.method;
    struct fixture *fixture = xcalloc(1, sizeof(*fixture));
    assert_true(specimens_init(&fixture->specimens, &error));
    fixture->closer = link_closer_create();
    fixture->counter_fd = trial_create_counter();
    for (size_t i = 0; i < SLED_LENGTH; i++)
        fixture->sites[i] =
            (struct link_site){.file_offset = offset_of(fixture, sled) + i, .cookie = 1};
    fixture->request = (struct link_request){
        .method = method,
        .program_fd = trial_load_counting_uprobe(method, fixture->counter_fd),
        .file_fd = fixture->specimens.file_fd,
        .pid = getpid(),
        .sites = fixture->sites,
        .site_count = method == LINK_PERF ? MIN(site_count, 12) : site_count,
    };
    return fixture;
}

static size_t count_breakpoints(void)
{
    const volatile uint8_t *code = (const volatile uint8_t *)sled;
    size_t count = 0;
    for (size_t i = 0; i < SLED_LENGTH; i++)
        count += code[i] == MACHINE_BREAKPOINT;
    return count;
}

/* Every test ends with the code restored, if not by the closer then by the process it leaves. */
static void fixture_destroy(struct fixture *fixture)
{
    link_closer_destroy(fixture->closer);
    int64_t deadline_ns = clock_monotonic_ns() + 60 * NS_PER_S;
    while (count_breakpoints() > 0 && clock_monotonic_ns() < deadline_ns)
        usleep(10000);
    assert_int_equal(count_breakpoints(), 0);
    close(fixture->request.program_fd);
    close(fixture->counter_fd);
    specimens_finish(&fixture->specimens);
    free(fixture);
}

static void check_refusals(bool force_perf)
{
    struct fixture *fixture = fixture_create(force_perf, force_perf ? 5 : SLED_LENGTH);
    size_t count = fixture->request.site_count;
    fixture->sites[1].file_offset = offset_of(fixture, unprobeable);
    fixture->sites[count - 1].file_offset = offset_of(fixture, unprobeable) + 3;
    fixture->sites[2].refused = true;
    fixture->sites[0].cookie = UINT64_C(1) << 40;

    struct link *link = link_create(&fixture->request, NULL);
    assert_non_null(link);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(fixture->sites[i].refused, i == 1 || i == 2 || i == count - 1);
    sled();
    assert_int_equal(trial_read_counter(fixture->counter_fd), (UINT64_C(1) << 40) + count - 4);
    link_close(fixture->closer, link);
    fixture_destroy(fixture);
}

static void refused_sites_are_marked_and_the_rest_fire(void **state)
{
    (void)state;
    check_refusals(false);
    check_refusals(true);
}

static void a_missing_process_fails_the_request(void **state)
{
    (void)state;
    const pid_t pids[] = {0, -1, INT32_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(pids); i++) {
        struct fixture *fixture = fixture_create(i % 2, 1);
        struct error error = {0};
        fixture->request.pid = pids[i / 2];
        assert_null(link_create(&fixture->request, &error));
        assert_int_equal(error.code, ESRCH);
        fixture_destroy(fixture);
    }
}

static void the_closer_works_off_a_burst(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create(false, 1);
    size_t links = fixture->request.method == LINK_MULTI ? 300 : 5;
    for (size_t i = 0; i < links; i++) {
        fixture->request.sites = &fixture->sites[i];
        struct link *link = link_create(&fixture->request, NULL);
        assert_non_null(link);
        link_close(fixture->closer, link);
    }
    while (link_closer_backlog(fixture->closer) > 0)
        usleep(10000);
    assert_int_equal(count_breakpoints(), 0);
    fixture_destroy(fixture);
}

static void a_slow_detach_holds_no_pipe_and_ends_by_itself(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create(true, 1);
    fixture->request.site_count = 40;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    link_close(fixture->closer, link_create(&fixture->request, NULL));
    link_closer_destroy(fixture->closer);
    fixture->closer = NULL;

    close(ends[1]);
    assert_int_equal(poll(&(struct pollfd){.fd = ends[0]}, 1, 60000), 1);
    bool closed_first = count_breakpoints() > 0;
    /* A kernel may be quick enough to leave no work over, and then there is no process. */
    int status = 0;
    bool handed_over = waitpid(-1, &status, __WALL) > 0;
    assert_int_equal(closed_first, handed_over);
    assert_int_equal(status, 0);
    close(ends[0]);
    fixture_destroy(fixture);
}

static void the_calibrator_passes_both_sites_of_every_shape(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create(false, 0);
    struct calibrator *calibrator =
        calibrator_create(fixture->request.method, fixture->closer, NULL);
    assert_non_null(calibrator);
    int program_fd = fixture->request.program_fd;
    struct calibration_probes probes = {program_fd, program_fd, 1, 1000};
    int64_t calls = 0;
    for (enum specimen_shape shape = 0; shape < SHAPE_COUNT; shape++) {
        struct calibration bare;
        struct calibration probed;
        assert_true(calibrator_run(calibrator, shape, &bare, NULL));
        assert_true(calibrator_attach(calibrator, shape, &probes, NULL));
        assert_true(calibrator_run(calibrator, shape, &probed, NULL));
        assert_true(probed.call_ns > bare.call_ns);
        calls += probed.calls;
        assert_int_equal(trial_read_counter(fixture->counter_fd), calls * 1001);
    }
    calibrator_destroy(calibrator);
    fixture_destroy(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_detach_holds_no_pipe_and_ends_by_itself),
        cmocka_unit_test(refused_sites_are_marked_and_the_rest_fire),
        cmocka_unit_test(a_missing_process_fails_the_request),
        cmocka_unit_test(the_closer_works_off_a_burst),
        cmocka_unit_test(the_calibrator_passes_both_sites_of_every_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
