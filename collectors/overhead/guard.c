#include "collectors/overhead/guard.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/engine.h"

enum {
    /* Turns in a row that fit in the limit, after which sampling ends. */
    TURNS_WITHIN = 4,
};

/* A shorter burst stays exact. */
#define LONGEST_OVER_NS (140 * NS_PER_MS)
#define TURN_NS (500 * NS_PER_MS)
#define AVERAGING_NS (2 * NS_PER_S)
/* The parts of the limit that rows which are not sampled may use, and that all aim for. */
#define STEADY_PART 0.5
#define AIMED_PART 0.8

struct guard {
    int64_t over_ns; /* for how long the windows have been over the limit */
    double average_share, steady_share;
    double basis_per_ns; /* the CPUs that the target uses, and at least one */

    VEC(struct spot *) spots; /* those that only sampled rows want */
    bool sampling, on;
    int64_t turn_ns;
    double credit_ns;
    int turns_within;
};

struct guard *guard_create(void)
{
    struct guard *guard = xcalloc(1, sizeof *guard);
    guard->basis_per_ns = 1;
    return guard;
}

void guard_destroy(struct guard *guard)
{
    if (guard)
        vec_finish(&guard->spots);
    free(guard);
}

static bool is_steady(const struct probed *probed)
{
    return probed->state == ROW_LIVE && probed->placed;
}

/* Leaves in each spot's `steady_users` how many steady rows want it, and returns what those cost.
 */
static int64_t count_steady_users(struct engine *engine)
{
    vec_each(spot, &engine->spots.all)
        (*spot)->steady_users = 0;
    int64_t cost_ns = 0;
    vec_each(probed, &engine->probed.all)
        vec_each(use, &(*probed)->uses)
            if (is_steady(*probed) && probed_wants(*probed, use) && use->spot->steady_users++ == 0)
                cost_ns += spot_recent_cost_ns(use->spot);
    return cost_ns;
}

static void charge(struct guard *guard)
{
    vec_each(each, &guard->spots) {
        struct spot *spot = *each;
        uint64_t hits = SHARED_LOAD(spot->kernel->hits);
        guard->credit_ns -= (double)((hits - spot->hits_paid) * spot->kernel->cost_ns);
        spot->hits_paid = hits;
    }
}

static void list_sampled_spots(struct engine *engine)
{
    struct guard *guard = engine->guard;
    charge(guard);
    count_steady_users(engine);
    uint64_t stamp = ++engine->spots.last_stamp;
    guard->spots.count = 0;
    vec_each(probed, &engine->probed.all) {
        vec_each(use, &(*probed)->uses) {
            struct spot *spot = use->spot;
            if ((*probed)->state != ROW_SAMPLED || spot->steady_users || spot->stamp == stamp)
                continue;
            spot->stamp = stamp;
            spot->hits_paid = SHARED_LOAD(spot->kernel->hits);
            vec_push(&guard->spots, spot);
        }
    }
}

static void switch_sampled(struct engine *engine, bool on)
{
    engine->guard->on = on;
    vec_each(probed, &engine->probed.all)
        if ((*probed)->state == ROW_SAMPLED)
            (*probed)->placed = on;
    linking_apply_or_note(engine);
}

struct candidate {
    struct probed *probed;
    int64_t cost_ns;
};

static int compare_candidates(const void *a, const void *b)
{
    return COMPARE(((const struct candidate *)b)->cost_ns, ((const struct candidate *)a)->cost_ns);
}

static void announce(struct engine *engine, const struct probed *dearest, size_t count,
                     enum row_state state)
{
    char *others = count > 1 ? xprintf(" and %zu more", count - 1) : xstrdup("");
    journal_tell(&engine->journal, REPORT_NOTICE,
                 "overhead passed %g%%: %s%s %s; --max-overhead off keeps counts exact",
                 engine->options.max_overhead * 100, dearest->name, others,
                 state == ROW_PAUSED ? "paused" : "now sampled");
    free(others);
}

/* A shared spot goes only when all of its rows do, so each row is ranked by all that it keeps in
 * place. */
static void hold_back_dearest(struct engine *engine, int64_t steady_ns, int64_t allowed_ns)
{
    VEC(struct candidate) candidates = {0};
    vec_each(probed, &engine->probed.all) {
        struct candidate candidate = {*probed, 0};
        vec_each(use, &(*probed)->uses)
            if (is_steady(*probed) && probed_wants(*probed, use))
                candidate.cost_ns += spot_recent_cost_ns(use->spot);
        if (candidate.cost_ns)
            vec_push(&candidates, candidate);
    }
    vec_sort(&candidates, compare_candidates);
    enum row_state state = engine->features.method == LINK_MULTI ? ROW_SAMPLED : ROW_PAUSED;
    size_t count = 0;
    for (; count < candidates.count && steady_ns > allowed_ns; count++) {
        struct probed *probed = candidates.items[count].probed;
        vec_each(use, &probed->uses)
            if (probed_wants(probed, use) && --use->spot->steady_users == 0)
                steady_ns -= spot_recent_cost_ns(use->spot);
        probed_set_state(probed, state);
        engine->probed.some_held_back = true;
        probed->placed = false;
    }
    if (count)
        announce(engine, candidates.items[0].probed, count, state);
    vec_finish(&candidates);
    engine->guard->sampling |= count && state == ROW_SAMPLED;
    engine->guard->steady_share = (double)steady_ns / (double)engine->meter.last.basis_ns;
}

static void blend(double *average, double value, int64_t length_ns)
{
    *average += (value - *average) * MIN((double)length_ns / AVERAGING_NS, 1);
}

void guard_review(struct engine *engine)
{
    struct guard *guard = engine->guard;
    const struct meter_window *window = &engine->meter.last;
    double limit = engine->options.max_overhead;
    if (limit < 0 || window->length_ns <= 0)
        return;
    int64_t steady_ns = window->cost_ns;
    vec_each(spot, &guard->spots)
        steady_ns -= spot_recent_cost_ns(*spot);
    double share = (double)steady_ns / (double)window->basis_ns;
    blend(&guard->average_share, share, window->length_ns);
    blend(&guard->basis_per_ns, (double)window->basis_ns / (double)window->length_ns,
          window->length_ns);
    guard->steady_share = share;
    /* While some rows are sampled, the others must leave them something. */
    double room = guard->sampling ? limit * AIMED_PART : limit;
    guard->over_ns = share > room ? guard->over_ns + window->length_ns : 0;
    if (guard->over_ns < LONGEST_OVER_NS && !(share > room && guard->average_share > room))
        return;
    hold_back_dearest(engine, count_steady_users(engine),
                      (int64_t)(limit * STEADY_PART * (double)window->basis_ns));
    guard->over_ns = 0;
    guard->turns_within = 0;
    guard->average_share = guard->steady_share;
    guard->turn_ns = clock_monotonic_ns();
    list_sampled_spots(engine);
    switch_sampled(engine, false);
}

static void end_sampling(struct engine *engine)
{
    struct guard *guard = engine->guard;
    vec_each(probed, &engine->probed.all)
        if ((*probed)->state == ROW_SAMPLED)
            probed_set_state(*probed, ROW_LIVE);
    guard->sampling = false;
    guard->spots.count = 0;
    guard->credit_ns = 0;
    journal_tell(&engine->journal, REPORT_NOTICE, "overhead is low again: sampling has ended");
}

static void start_turn(struct engine *engine, int64_t now_ns)
{
    struct guard *guard = engine->guard;
    guard->turns_within = guard->on ? guard->turns_within + 1 : 0;
    guard->turn_ns = now_ns;
    if (guard->turns_within >= TURNS_WITHIN) {
        end_sampling(engine);
        return;
    }
    /* What was overspent is owed; what was left over is not kept. */
    double limit = engine->options.max_overhead;
    double share = MAX(limit * AIMED_PART - guard->steady_share, limit / 10);
    guard->credit_ns = MIN(guard->credit_ns, 0) + share * guard->basis_per_ns * TURN_NS;
    list_sampled_spots(engine);
    if (!guard->on && guard->credit_ns > 0)
        switch_sampled(engine, true);
}

int64_t guard_sample(struct engine *engine, int64_t now_ns)
{
    struct guard *guard = engine->guard;
    if (guard->sampling && now_ns >= guard->turn_ns + TURN_NS)
        start_turn(engine, now_ns);
    if (!guard->sampling)
        return INT64_MAX;
    charge(guard);
    if (guard->on && guard->credit_ns <= 0)
        switch_sampled(engine, false);
    int64_t next_ns = guard->turn_ns + TURN_NS;
    if (!guard->on)
        return next_ns;
    /* Even with every CPU in probes all the time, the credit lasts this long. */
    int64_t safe_ns = (int64_t)(guard->credit_ns / guard->basis_per_ns);
    return MIN(next_ns, clock_monotonic_ns() + MAX(safe_ns, 2 * NS_PER_MS));
}

void guard_rest(struct engine *engine)
{
    if (!engine->guard->sampling)
        return;
    switch_sampled(engine, false);
    int64_t until_ns = clock_monotonic_ns() + TURN_NS;
    while (link_closer_backlog(engine->closer) && clock_monotonic_ns() < until_ns)
        nanosleep(&(struct timespec){.tv_nsec = 5 * NS_PER_MS}, NULL);
    engine->guard->turn_ns = clock_monotonic_ns();
}
