#include "collectors/runtimes/dotnet/event_guard.h"

#include "base/clock.h"
#include "collectors/target/processes.h"

#define WINDOW_NS (50 * NS_PER_MS)
/* A burst may cost a thread this much beyond the limit. */
#define MOST_DEBT_NS (50 * NS_PER_MS)
/* A source that has not had to rest for this long is no longer sampled. */
#define CALM_NS (10 * NS_PER_S)
#define SHORTEST_SHOWN_NS (900 * NS_PER_MS)
/* An estimate has to be good to this share. */
#define TOLERANCE 0.25

/* Measured: see docs/dotnet.md. */
enum {
    WRITE_NS = 250,
    STACK_NS = 500,
    FRAME_NS = 150,
    BYTES_PER_NS = 2,
    /* The runtime's own thread spends this on sending one. */
    SEND_NS = 150,
};

struct turn {
    bool is_resting;
    int64_t cost_seen_ns;
    /* Where its source stood when its last rest began. */
    int64_t probed_ns, events, cost_ns;
    bool is_rated;
    double last_per_ns;
    int64_t resumed_ns;
};

struct period {
    int64_t ns;
    double taken_ns; /* its length times the share */
};

struct event_guard {
    struct target *target;
    double limit;
    struct table turns;        /* by source */
    struct table thread_costs; /* in this window */
    int64_t window_cost_ns, window_start_ns, cpu_ns;
    int64_t cost_ns;
    double debt_ns;
    double share;
    struct period unshown;
};

struct event_guard *event_guard_create(struct target *target, double limit)
{
    struct event_guard *guard = xcalloc(1, sizeof *guard);
    *guard = (struct event_guard){target, .limit = limit};
    return guard;
}

void event_guard_destroy(struct event_guard *guard)
{
    table_finish_freeing(&guard->turns);
    table_finish_freeing(&guard->thread_costs);
    free(guard);
}

void event_guard_charge(struct event_guard *guard, struct source *source,
                        const struct trace_event *event)
{
    size_t frames = event->stack.size / sizeof(uint64_t);
    int64_t cost_ns = (int64_t)(WRITE_NS + event->payload.size / BYTES_PER_NS +
                                (frames ? STACK_NS + frames * FRAME_NS : 0));
    cost_ns += source->making_ns;
    *(int64_t *)table_get_or_add(&guard->thread_costs, (uint64_t)event->tid, sizeof cost_ns) +=
        cost_ns;
    guard->window_cost_ns += cost_ns + SEND_NS;
    guard->cost_ns += cost_ns + SEND_NS;
    source->cost_ns += cost_ns + SEND_NS;
    source->events++;
}

static struct turn *turn_of(struct event_guard *guard, const struct source *source)
{
    return table_get_or_add(&guard->turns, (uintptr_t)source, sizeof(struct turn));
}

bool event_guard_is_resting(const struct event_guard *guard, const struct source *source)
{
    const struct turn *turn = table_get(&guard->turns, (uintptr_t)source);
    return turn && turn->is_resting;
}

/* Returns its share, in the sense of OVERHEAD_MEANING. */
static double end_window(struct event_guard *guard, int64_t length_ns)
{
    int64_t cpu_ns = processes_cpu_ns(guard->target);
    double share = (double)guard->window_cost_ns / (double)MAX(length_ns, cpu_ns - guard->cpu_ns);
    table_each(entry, &guard->thread_costs)
        share = MAX(share, (double)*(int64_t *)entry->value / (double)length_ns);
    table_finish_freeing(&guard->thread_costs);
    guard->cpu_ns = cpu_ns;
    guard->window_cost_ns = 0;
    return MIN(share, 1);
}

/* A turn tells of the rest that follows if it has hardly slowed the program, and agrees with the
 * turn before. */
static void rate_turn(struct source *source, struct turn *turn)
{
    double length_ns = (double)MAX(source->probed_ns - turn->probed_ns, 1);
    double per_ns = (double)(source->events - turn->events) / length_ns;
    bool is_light = (double)(source->cost_ns - turn->cost_ns) <= TOLERANCE * length_ns;
    bool is_steady = per_ns <= turn->last_per_ns * (1 + TOLERANCE) &&
                     per_ns >= turn->last_per_ns * (1 - TOLERANCE);
    source->likely_per_ns = is_light && is_steady ? per_ns : 0;
    turn->last_per_ns = per_ns;
    turn->probed_ns = source->probed_ns;
    turn->events = source->events;
    turn->cost_ns = source->cost_ns;
    turn->is_rated = true;
}

/* Returns the source that has cost most in the window, of those that do not rest; NULL if the ones
 * that do, and have not stopped yet, are most of the cost. */
static struct source *find_dearest(struct event_guard *guard, const struct sources *sources)
{
    struct source *dearest = NULL;
    int64_t most_ns = 0;
    int64_t resting_ns = 0;
    vec_each(source, sources) {
        struct turn *turn = turn_of(guard, *source);
        int64_t cost_ns = (*source)->cost_ns - turn->cost_seen_ns;
        turn->cost_seen_ns = (*source)->cost_ns;
        if (turn->is_resting) {
            resting_ns += cost_ns;
        } else if (cost_ns > most_ns) {
            dearest = *source;
            most_ns = cost_ns;
        }
    }
    return most_ns > resting_ns ? dearest : NULL;
}

static void attend(struct event_guard *guard, struct source *source, int64_t now_ns)
{
    struct turn *turn = turn_of(guard, source);
    if (turn->is_resting && !turn->is_rated && !source->running)
        rate_turn(source, turn);
    if (turn->is_resting && guard->debt_ns <= 0) {
        turn->is_resting = false;
        turn->resumed_ns = now_ns;
        /* The share that is shown is then of a whole turn and its rest. */
        guard->share = guard->unshown.taken_ns / (double)MAX(guard->unshown.ns, 1);
    }
    if (!turn->is_resting && now_ns - turn->resumed_ns > CALM_NS)
        source->is_held_back = false;
}

void event_guard_review(struct event_guard *guard, const struct sources *sources, int64_t now_ns)
{
    int64_t length_ns = now_ns - MAX(guard->window_start_ns, guard->target->started_ns);
    if (length_ns < WINDOW_NS)
        return;
    guard->window_start_ns = now_ns;
    double share = end_window(guard, length_ns);
    guard->unshown.ns += length_ns;
    guard->unshown.taken_ns += share * (double)length_ns;
    guard->debt_ns =
        guard->limit < 0 ? 0 : MAX(guard->debt_ns + (share - guard->limit) * (double)length_ns, 0);

    struct source *dearest = find_dearest(guard, sources);
    if (dearest && guard->debt_ns > MOST_DEBT_NS && share > guard->limit) {
        turn_of(guard, dearest)->is_resting = dearest->is_held_back = dearest->has_rested = true;
        turn_of(guard, dearest)->is_rated = false;
    }
    vec_each(source, sources)
        attend(guard, *source, now_ns);
    if (guard->debt_ns <= 0 && guard->unshown.ns >= SHORTEST_SHOWN_NS) {
        guard->share = guard->unshown.taken_ns / (double)guard->unshown.ns;
        guard->unshown = (struct period){0};
    }
}

void event_guard_collect(struct event_guard *guard, struct snapshot *snapshot)
{
    double share = guard->share;
    if (share == 0 && guard->unshown.ns)
        share = guard->unshown.taken_ns / (double)guard->unshown.ns;
    snapshot->overhead.limit = guard->limit;
    /* Without probes, what is not known of their cost does not matter. */
    if (snapshot->overhead.cost_ns < 0 && snapshot->overhead.sites > 0)
        return;
    snapshot->overhead.cost_ns = MAX(snapshot->overhead.cost_ns, 0) + guard->cost_ns;
    snapshot->overhead.share = MIN(MAX(snapshot->overhead.share, 0) + share, 1);
}
