#include "collectors/overhead/calibration.h"

#include "collectors/maps/figures.h"
#include "snapshot/stats.h"

#include <math.h>

enum {
    /* One call in so many runs a speed test. */
    SPEED_TEST_EVERY = 256,
    CALIBRATING_SPEED_TEST_EVERY = 32,
    FEWEST_SPEED_TESTS = 5,
    ROUNDS = 3,
};

#define NOTABLE_CHANGE 0.03
/* Beyond this, either way, the calibration was disturbed rather than the machine changed. */
#define MOST_SLOWDOWN 4.0

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The median, which an interruption does not move; 0 if too few have been taken. */
static int64_t latest_speed_test_ns(const struct maps *maps)
{
    uint32_t speed_tests_ns[PD_SPEED_TESTS];
    size_t count = 0;
    for (size_t i = 0; i < PD_SPEED_TESTS; i++) {
        speed_tests_ns[count] = SHARED_LOAD(maps->control->speed_tests_ns[i]);
        count += speed_tests_ns[count] != 0;
    }
    qsort(speed_tests_ns, count, sizeof *speed_tests_ns, compare_times);
    return count < FEWEST_SPEED_TESTS ? 0 : speed_tests_ns[count / 2];
}

static double slowdown_of(const struct costs *costs, int64_t speed_test_ns)
{
    double slowdown = costs->speed_test_ns && speed_test_ns
                          ? (double)speed_test_ns / (double)costs->speed_test_ns
                          : 1;
    return MIN(MAX(slowdown, 1 / MOST_SLOWDOWN), MOST_SLOWDOWN);
}

/* What one run of a shape would have cost at the calibration's CPU speed. */
struct round {
    double call_ns, slowdown;
};

static int compare_rounds(const void *a, const void *b)
{
    return COMPARE(((const struct round *)a)->call_ns, ((const struct round *)b)->call_ns);
}

/* If the speed changes during a run, its time and its speed tests may not match. So this gives the
 * median of a few, each with speed tests of its own. */
static bool run_rounds(const struct calibration_request *request, struct calibrator *calibrator,
                       enum specimen_shape shape, struct round *median, struct error *error)
{
    struct costs *costs = request->costs;
    struct round rounds[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        struct calibration result;
        if (!calibrator_run(calibrator, shape, &result, error))
            return false;
        int64_t speed_test_ns = latest_speed_test_ns(request->maps);
        for (size_t used = 0; speed_test_ns && used < PD_SPEED_TESTS; used++)
            SHARED_STORE(request->maps->control->speed_tests_ns[used], 0);
        if (!costs->speed_test_ns)
            costs->speed_test_ns = speed_test_ns;
        double slowdown = slowdown_of(costs, speed_test_ns);
        rounds[i] = (struct round){result.call_ns / slowdown, slowdown};
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare_rounds);
    *median = rounds[ROUNDS / 2];
    return true;
}

/* A site with one action, for the calibration alone. */
static uint64_t add_site(struct maps *maps, const struct pd_action *action, uint32_t exec_id)
{
    uint32_t site = mapped_add(&maps->sites);
    uint32_t index = mapped_add(&maps->actions);
    *(struct pd_action *)mapped_at(&maps->actions, index) = *action;
    *(struct pd_site *)mapped_at(&maps->sites, site) =
        (struct pd_site){.first_action = index, .hits = PD_EXACT_COUNT};
    return maps_cookie(site, exec_id, 1);
}

static bool measure_shape(const struct calibration_request *request, struct calibrator *calibrator,
                          uint32_t exec_id, enum specimen_shape shape, struct error *error)
{
    struct maps *maps = request->maps;
    bool trampoline = shape == SHAPE_TRAMPOLINE;
    uint32_t row_id = mapped_add(&maps->rows);
    struct pd_row *row = mapped_at(&maps->rows, row_id);
    /* As in a function that has run for a while, no call is slow enough to be sent, and hits and
     * callers are only sampled. */
    *row = (struct pd_row){
        .enabled = 1,
        .figures = maps_add_figures(maps, 1),
        .slowest_floor_ns = UINT64_MAX,
        .recent_floor_ns = UINT64_MAX,
    };
    ((struct pd_figures *)mapped_at(&maps->figures, row->figures))->calls = PD_EXACT_COUNT;
    struct pd_action entry = {
        .row = row_id, .body = 1, .kind = PD_ACTION_ENTRY, .condition = PD_ALWAYS};
    struct pd_action exit = {.body = 1, .kind = PD_ACTION_EXIT, .condition = PD_ALWAYS};
    exit.frame_offset = trampoline ? -(int32_t)sizeof(uint64_t) : 0;
    struct calibration_probes probes = {
        .program_fd = maps->hit_fd,
        .return_program_fd = maps->hit_fd,
        .entry_cookie = add_site(maps, &entry, exec_id),
        .exit_cookie = add_site(maps, &exit, exec_id),
    };
    struct round round;
    if (!calibrator_attach(calibrator, shape, &probes, error) ||
        !run_rounds(request, calibrator, shape, &round, error))
        return false;
    struct arena *arena = arena_create();
    struct figures figures = figures_read(maps, arena, row->figures, 0);
    struct costs *costs = request->costs;
    costs->call_ns[shape] = (int64_t)round.call_ns;
    costs->floor_ns[shape] = (int64_t)((double)figures_quantile_ns(&figures, 0.5) / round.slowdown);
    arena_release(arena);
    if (shape == SHAPE_EMULATED) {
        SHARED_STORE(row->enabled, 0);
        struct round idle;
        if (!run_rounds(request, calibrator, shape, &idle, error))
            return false;
        /* Speed tests run only in counted calls, so this goes by those of the rounds just before.
         */
        costs->idle_call_ns = (int64_t)MIN(idle.call_ns / round.slowdown, round.call_ns);
    }
    return figures.completed > 0 || error_fail(error, "its trial probes did not fire");
}

struct calibrator *costs_measure(const struct calibration_request *request)
{
    struct error error = {0};
    struct calibrator *calibrator =
        calibrator_create(request->features.method, request->closer, &error);
    bool ok = calibrator != NULL;
    uint32_t exec_id = ok ? maps_watch(request->maps, calibrator_pid(calibrator)) : 0;
    maps_set_ready(request->maps, exec_id, ok);
    uint32_t logging = request->maps->control->logging;
    request->maps->control->logging = 0;
    request->maps->control->speed_test_below = UINT32_MAX / CALIBRATING_SPEED_TEST_EVERY;
    request->costs->slowdown = 1;
    for (int shape = 0; ok && shape < SHAPE_COUNT; shape++) {
        /* Where it is not safe for a target, it is not safe for us. */
        if (shape != SHAPE_TRAMPOLINE || request->features.trampoline_is_safe) {
            ok = measure_shape(request, calibrator, exec_id, shape, &error);
        } else {
            request->costs->call_ns[shape] = request->costs->call_ns[SHAPE_EMULATED];
            request->costs->floor_ns[shape] = request->costs->floor_ns[SHAPE_EMULATED];
        }
    }
    request->maps->control->logging = logging;
    request->maps->control->speed_test_below = UINT32_MAX / SPEED_TEST_EVERY;
    if (calibrator)
        maps_unwatch(request->maps, calibrator_pid(calibrator));
    request->costs->known = ok;
    request->maps->first_row = request->maps->rows.last + 1;
    if (!ok)
        journal_note(request->journal, "overhead is unknown, and is not limited: %s",
                     error.message);
    return calibrator;
}

bool costs_follow_cpu_speed(struct costs *costs, const struct maps *maps)
{
    double slowdown = slowdown_of(costs, latest_speed_test_ns(maps));
    if (fabs(slowdown / costs->slowdown - 1) < NOTABLE_CHANGE)
        return false;
    costs->slowdown = slowdown;
    return true;
}
