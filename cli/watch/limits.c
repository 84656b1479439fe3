#include "cli/watch/limits.h"

#include "base/clock.h"
#include "snapshot/stats.h"

#include <math.h>
#include <string.h>

/* ln(100,000): independent calls that meet the limit look this bad once in 100,000 windows. */
#define SURPRISE 11.5
#define STANDARD_ERRORS 4.3
#define LONGEST_WINDOW_NS (60 * NS_PER_S)

struct limit_state {
    bool applies, breached, answered, stale;
    struct arena *arena; /* holds the buckets of `base` */
    struct figures base; /* the row when the window opened */
    int64_t base_elapsed_ns;
};

enum verdict {
    WITHIN,
    UNSURE,
    OVER,
};

static const struct figures *judged_figures(const struct row *row)
{
    return row->less_probes ? row->less_probes : &row->figures;
}

/* By the Chernoff bound on the number of calls above the limit. */
static enum verdict judge_quantile(const struct figures *window, const struct limit *limit)
{
    double above = 0;
    vec_each(bucket, &window->histogram)
        above += bucket->from_ns > limit->above_ns ? (double)bucket->count : 0;
    double calls = (double)window->completed;
    above = MIN(above, calls); /* counts and buckets are read a moment apart */
    double allowed = (1 - limit->quantile) * calls;
    if (above <= allowed)
        return WITHIN;
    double surprise = above * log(above / allowed);
    if (above < calls)
        surprise += (calls - above) * log((calls - above) / (calls - allowed));
    return surprise > SURPRISE ? OVER : UNSURE;
}

static enum verdict judge_mean(const struct figures *window, const struct limit *limit)
{
    double calls = (double)window->completed;
    double mean = (double)window->total_ns / calls;
    if (mean <= (double)limit->above_ns)
        return WITHIN;
    double squares = 0;
    vec_each(bucket, &window->histogram) {
        double distance = ((double)bucket->from_ns + (double)bucket->to_ns) / 2 - mean;
        squares += distance * distance * (double)bucket->count;
    }
    double standard_error = sqrt(squares / (calls - 1) / calls);
    return mean - STANDARD_ERRORS * standard_error > (double)limit->above_ns ? OVER : UNSURE;
}

static void open_window(struct limit_state *state, const struct row *row, int64_t elapsed_ns)
{
    const struct histogram *histogram = &judged_figures(row)->histogram;
    arena_release(state->arena);
    state->arena = arena_create();
    state->base = *judged_figures(row);
    state->base.histogram.items = arena_copy_vec(state->arena, histogram);
    state->base_elapsed_ns = elapsed_ns;
    state->stale = false;
}

static void check_row(struct limit_state *state, const struct limit *limit, const struct row *row,
                      int64_t elapsed_ns, struct breaches *breaches)
{
    if (state->stale)
        open_window(state, row, elapsed_ns);
    const struct figures *figures = judged_figures(row);
    if (figures->completed - state->base.completed < LIMIT_FEWEST_CALLS)
        return;
    struct arena *arena = arena_create();
    struct figures window = figures_since(arena, figures, state->arena ? &state->base : NULL);
    bool is_mean = limit->quantile == 0;
    enum verdict verdict = is_mean ? judge_mean(&window, limit) : judge_quantile(&window, limit);
    bool is_old = elapsed_ns - state->base_elapsed_ns > LONGEST_WINDOW_NS;
    /* Twenty fast calls do not show that a p99 has recovered. */
    bool is_full = is_old || (double)window.completed * (1 - limit->quantile) >= 2;
    if (verdict == OVER) {
        int64_t value_ns =
            is_mean ? figures_mean_ns(&window) : figures_quantile_ns(&window, limit->quantile);
        vec_push(breaches, (struct breach){limit, row, value_ns, window.completed, !state->breached,
                                           &state->answered});
        state->breached = true;
    } else if (verdict == WITHIN && is_full) {
        state->breached = state->answered = false;
    }
    arena_release(arena);
    if (verdict == OVER || (verdict == WITHIN && is_full) || is_old)
        open_window(state, row, elapsed_ns);
}

static bool applies(const struct limit *limit, const struct row *row, bool is_span)
{
    struct probe probe;
    if (!limit->subject || strcmp(limit->subject, row->name) == 0)
        return true;
    if (is_span != probe_is_source_event(limit->subject) ||
        !probe_parse(&probe, limit->subject, NULL))
        return false;
    bool named =
        is_span ? probe_names(&probe, row->name, row->module) : probe_names_row(&probe, row);
    probe_finish(&probe);
    return named;
}

static struct limit_state *find_state(struct limits *limits, const struct limit *limit,
                                      size_t index, const struct row *row, bool is_span)
{
    uint64_t key = (uint64_t)index << 32 | row->id;
    struct limit_state *state = table_get(&limits->states, key);
    if (!state) {
        state = xcalloc(1, sizeof *state);
        state->applies = applies(limit, row, is_span);
        table_put(&limits->states, key, state);
    }
    return state;
}

/* The calls that a stop held up end just after it, so the next check is dropped too. */
static void drop_windows_with_stops(struct limits *limits, const struct snapshot *snapshot)
{
    if (snapshot->target.stopped_ns > limits->stopped_ns)
        limits->checks_to_drop = 2;
    else if (limits->checks_to_drop > 0)
        limits->checks_to_drop--;
    limits->stopped_ns = MAX(snapshot->target.stopped_ns, 0);
}

void limits_check(struct limits *limits, const struct profile *profile,
                  const struct snapshot *snapshot, struct breaches *breaches)
{
    drop_windows_with_stops(limits, snapshot);
    for (size_t index = 0; index < profile->limits.count; index++) {
        const struct limit *limit = &profile->limits.items[index];
        for (int is_span = 0; is_span <= 1; is_span++) {
            vec_each(row, is_span ? &snapshot->spans : &snapshot->functions) {
                if (row->figures.completed <= 0)
                    continue;
                struct limit_state *state = find_state(limits, limit, index, row, is_span);
                state->stale |= limits->checks_to_drop > 0;
                if (state->applies)
                    check_row(state, limit, row, snapshot->elapsed_ns, breaches);
            }
        }
    }
}

void limits_start_afresh(struct limits *limits)
{
    table_each(entry, &limits->states) {
        struct limit_state *state = entry->value;
        state->stale = true;
        state->breached = state->answered = false;
    }
}

void limits_finish(struct limits *limits)
{
    table_each(entry, &limits->states)
        arena_release(((struct limit_state *)entry->value)->arena);
    table_finish_freeing(&limits->states);
}
