#include "snapshot/sampling.h"

#include "base/clock.h"
#include "base/vec.h"
#include "snapshot/figures.h"

#include <string.h>

/* With less of the skipped time bounded than this, there is no upper bound. */
#define BOUNDED_SHARE 0.95
/* Likewise for an estimate. It is of a steady load, so a part can stand for the whole. */
#define ESTIMATED_SHARE 0.8

enum {
    CALLERS_FOLLOWED = 4 /* up a chain of sampled rows, which may be a circle */
};

/* How a row or an event has been probed so far. */
struct coverage {
    enum row_state state;
    int64_t probed_ns, skipped_ns;
    struct unseen unseen;
    int64_t seen, found;
};

static struct coverage row_coverage(const struct row *row)
{
    return (struct coverage){row->state,  row->probed_ns,     row->skipped_ns,
                             row->unseen, row->figures.calls, row->found.completed};
}

static struct coverage event_coverage(const struct event *event)
{
    return (struct coverage){event->state,  event->probed_ns, event->skipped_ns,
                             event->unseen, event->count,     0};
}

/* The calls in a stretch, and for how much of it the row was there. */
struct tally {
    struct estimate calls;
    int64_t ns;
};

static struct estimate calls_with_unseen(struct coverage row, struct coverage old)
{
    double seen = (double)count_since(row.seen, old.seen);
    if (seen < 0)
        return estimate_between(UNKNOWN, UNKNOWN);
    double skipped_ns = (double)count_since(row.skipped_ns, old.skipped_ns);
    double bounded_ns = (double)count_since(row.unseen.bounded_ns, old.unseen.bounded_ns);
    double least = (double)MAX(count_since(row.unseen.least, old.unseen.least),
                               count_since(row.found, old.found));
    double most = MAX((double)count_since(row.unseen.most, old.unseen.most), least);
    struct estimate calls =
        estimate_between(seen + least, bounded_ns < BOUNDED_SHARE * skipped_ns
                                           ? UNKNOWN
                                           : seen + most * MAX(skipped_ns / bounded_ns, 1));
    double likely_ns = (double)count_since(row.unseen.likely_ns, old.unseen.likely_ns);
    if (likely_ns >= ESTIMATED_SHARE * skipped_ns) {
        double likely = (double)count_since(row.unseen.likely, old.unseen.likely);
        calls.value = MAX(seen + likely * MAX(skipped_ns / likely_ns, 1), calls.low);
        calls.value = calls.high < 0 ? calls.value : MIN(calls.value, calls.high);
    }
    return calls;
}

/* `old` is NULL for a row that was not there at the start of the stretch. */
static struct tally tally_between(struct coverage row, const struct coverage *old,
                                  const struct snapshot *now, const struct snapshot *before)
{
    struct coverage start = old ? *old : (struct coverage){0};
    int64_t stretch_ns = count_since(now->elapsed_ns, before ? before->elapsed_ns : 0);
    int64_t probed_ns = count_since(row.probed_ns, start.probed_ns);
    int64_t skipped_ns = count_since(row.skipped_ns, start.skipped_ns);
    if (skipped_ns > 0)
        return (struct tally){calls_with_unseen(row, start),
                              probed_ns < 0 ? stretch_ns : count_add(probed_ns, skipped_ns)};
    bool throughout = old && old->state == ROW_LIVE && row.state == ROW_LIVE;
    bool recorded = row.probed_ns > 0 || (row.probed_ns == 0 && row.state != ROW_LIVE);
    return (struct tally){estimate_exact((double)count_since(row.seen, start.seen)),
                          throughout || !recorded ? stretch_ns : probed_ns};
}

static struct tally row_tally(const struct row *row, const struct snapshot *now,
                              const struct snapshot *before)
{
    const struct row *old = snapshot_row(before, row->id);
    struct coverage start = old ? row_coverage(old) : (struct coverage){0};
    return tally_between(row_coverage(row), old ? &start : NULL, now, before);
}

static struct estimate per(struct estimate amount, int64_t stretch_ns, int64_t unit_ns)
{
    double *parts[] = {&amount.value, &amount.low, &amount.high};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = *parts[i] < 0 || stretch_ns <= 0
                        ? UNKNOWN
                        : *parts[i] * (double)unit_ns / (double)stretch_ns;
    return amount;
}

struct estimate sampling_per(const struct sampling *sampling, struct estimate amount,
                             int64_t unit_ns)
{
    return per(amount, sampling->stretch_ns, unit_ns);
}

struct estimate row_rate(const struct row *row, const struct snapshot *now,
                         const struct snapshot *before)
{
    struct tally tally = row_tally(row, now, before);
    return per(tally.calls, tally.ns, NS_PER_S);
}

struct estimate event_rate(const struct event *event, const struct snapshot *now,
                           const struct snapshot *before)
{
    const struct event *old = snapshot_event(before, event->id);
    struct coverage start = old ? event_coverage(old) : (struct coverage){0};
    struct tally tally = tally_between(event_coverage(event), old ? &start : NULL, now, before);
    return per(tally.calls, tally.ns, NS_PER_S);
}

/* Calls, on either side of LONG_CALL_NS. */
struct lengths {
    double short_calls, short_ns, long_calls, long_ns;
};

/* Taking the long calls' buckets off the total would leave an error that scaling then multiplies,
 * so it is the short calls' time that comes from the buckets. */
static struct lengths lengths_of(const struct figures *figures)
{
    double total_ns = (double)MAX(figures->total_ns, 0);
    struct lengths lengths = {0};
    vec_each(bucket, &figures->histogram) {
        int64_t middle_ns = bucket->from_ns + (bucket->to_ns - bucket->from_ns) / 2;
        if (middle_ns >= LONG_CALL_NS)
            lengths.long_calls += (double)bucket->count;
        else
            lengths.short_ns += (double)middle_ns * (double)bucket->count;
    }
    lengths.short_ns = lengths.long_calls > 0 ? MIN(lengths.short_ns, total_ns) : total_ns;
    lengths.short_calls = MAX((double)figures->completed - lengths.long_calls, 0);
    lengths.long_ns = total_ns - lengths.short_ns;
    return lengths;
}

/* Shorter ones are not all found, and the sample stands for them. */
static struct lengths found_lengths(const struct row *row, const struct row *old)
{
    struct bucket *room = xcalloc(row->found.histogram.count + 1, sizeof *room);
    struct figures found = figures_since_into(room, &row->found, old ? &old->found : NULL);
    struct lengths lengths = lengths_of(&found);
    free(room);
    return lengths;
}

struct figures row_found_since(const struct row *row, const struct row *old)
{
    if (row->found.completed <= (old ? MAX(old->found.completed, 0) : 0))
        return (struct figures){.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    struct bucket *room = xcalloc(row->found.histogram.count + 1, sizeof *room);
    struct figures found = figures_since_into(room, &row->found, old ? &old->found : NULL);
    free(room);
    found.histogram = (struct histogram){0};
    found.max_ns = MAX(found.max_ns, figures_mean_ns(&found));
    found.total_ns = MAX(found.total_ns, 0);
    return found;
}

static struct estimate less(struct estimate estimate, double amount)
{
    double *parts[] = {&estimate.value, &estimate.low, &estimate.high};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = *parts[i] < 0 ? UNKNOWN : MAX(*parts[i] - amount, 0);
    return estimate;
}

/* The net time of all the short calls, seen or not. */
static struct estimate short_time_ns(const struct sampling *sampling, struct lengths timed,
                                     const struct row *row, const struct row *old)
{
    struct estimate calls =
        less(sampling->calls, timed.long_calls + found_lengths(row, old).long_calls);
    if (timed.short_calls <= 0 || timed.short_ns <= 0)
        return estimate_between(0, calls.high == 0 ? 0 : UNKNOWN);
    double nested_ns = (double)MAX(count_since(row->nested_ns, old ? old->nested_ns : 0), 0);
    double probes_ns = (double)MAX(row->floor_ns, 0) * timed.short_calls +
                       nested_ns * timed.short_ns / (timed.short_ns + timed.long_ns);
    calls.sampled = true;
    return estimate_times(calls, MAX(timed.short_ns - probes_ns, 0) / timed.short_calls);
}

static bool is_called_only_from(const struct row *row, const struct row *caller)
{
    vec_each(site, &row->callers)
        if (!site->frame->function || strcmp(site->frame->function, caller->name) != 0)
            return false;
    return row->callers.count > 0;
}

/* The row that all of this one's calls are made inside, or NULL. */
static const struct row *only_caller(const struct row *row, const struct snapshot *now)
{
    const struct row *caller = NULL;
    bool is_root = false;
    vec_each(node, &now->tree) {
        if (node->row_id != row->id)
            continue;
        is_root |= node->parent < 0;
        if (node->parent < 0)
            continue;
        uint32_t id = now->tree.items[node->parent].row_id;
        if (id == row->id || (caller && caller->id != id))
            return NULL;
        caller = snapshot_row(now, id);
    }
    /* Its calls are at the root too while the caller's probes are out. */
    return caller && (!is_root || is_called_only_from(row, caller)) ? caller : NULL;
}

static struct sampling sample(const struct row *row, const struct snapshot *now,
                              const struct snapshot *before, int callers_left);

/* Scaling multiplies any error in the probes' cost, and could take a row past its only caller. */
static struct estimate within_caller(struct estimate short_ns, double long_ns,
                                     const struct row *row, const struct snapshot *now,
                                     const struct snapshot *before, int callers_left)
{
    const struct row *caller = callers_left > 0 && short_ns.low > 0 ? only_caller(row, now) : NULL;
    if (!caller || caller->state == ROW_REMOVED || caller->figures.completed <= 0)
        return short_ns;
    struct sampling outer = sample(caller, now, before, callers_left - 1);
    double room_ns = estimate_shown(outer.time_ns);
    if (room_ns < 0 || (outer.time_ns.value < 0 && short_ns.value >= 0) ||
        (!outer.sampled && (caller->figures.untimed > 0 || caller->figures.abandoned > 0)))
        return short_ns;
    /* A call's time counts only once it returns. */
    vec_each(call, &now->open_calls)
        if (call->row_id == caller->id)
            room_ns += (double)MAX(call->age_ns, 0);
    room_ns = MAX(room_ns - long_ns, 0);
    short_ns.low = MIN(short_ns.low, room_ns);
    short_ns.value = MIN(short_ns.value, room_ns);
    return short_ns;
}

static struct sampling sample(const struct row *row, const struct snapshot *now,
                              const struct snapshot *before, int callers_left)
{
    const struct row *old = snapshot_row(before, row->id);
    struct tally tally = row_tally(row, now, before);
    struct sampling sampling = {
        .stretch_ns = tally.ns,
        .seen_calls = count_since(row->figures.calls, old ? old->figures.calls : 0),
        .found = row_found_since(row, old),
        .calls = tally.calls,
    };
    sampling.sampled = tally.calls.sampled || sampling.found.completed > 0;
    /* Only a sampled row needs its buckets, which take most of the time. */
    struct figures figures = row->figures;
    figures.histogram.count = sampling.sampled ? figures.histogram.count : 0;
    struct bucket *room = xrealloc(NULL, figures.histogram.count + 1, sizeof *room);
    struct figures seen = figures_since_into(room, &figures, old ? &old->figures : NULL);
    struct lengths timed = lengths_of(&seen);
    free(room);
    sampling.time_ns =
        estimate_exact(figures_only_counted(&seen) ? UNKNOWN : (double)seen.total_ns);
    if (!sampling.sampled)
        return sampling;

    double long_ns = timed.long_ns + found_lengths(row, old).long_ns;
    const struct merged_time *merged = &row->merged_time;
    struct estimate short_ns =
        merged->least_ns > 0 && !old
            ? less((struct estimate){(double)merged->estimate_ns, (double)merged->least_ns, UNKNOWN,
                                     true},
                   long_ns)
            : within_caller(short_time_ns(&sampling, timed, row, old), long_ns, row, now, before,
                            callers_left);
    sampling.time_ns = estimate_add(short_ns, estimate_exact(long_ns));
    if (short_ns.value < 0 || sampling.calls.value < 0)
        sampling.time_ns.value = UNKNOWN;
    sampling.short_scale = estimate_times(short_ns, timed.short_ns > 0 ? 1 / timed.short_ns : 0);
    sampling.short_mean_ns = timed.short_calls > 0 ? timed.short_ns / timed.short_calls : 0;
    sampling.timed_long_calls = timed.long_calls > 0;
    return sampling;
}

struct sampling row_sampling(const struct row *row, const struct snapshot *now,
                             const struct snapshot *before)
{
    return sample(row, now, before, CALLERS_FOLLOWED);
}

struct estimate sampling_part_calls(const struct sampling *sampling, int64_t seen_calls)
{
    if (!sampling->calls.sampled || seen_calls < 0)
        return estimate_exact((double)seen_calls);
    if (sampling->seen_calls <= 0)
        return estimate_between((double)seen_calls, sampling->calls.high == 0 ? 0 : UNKNOWN);
    return estimate_times(sampling->calls, (double)seen_calls / (double)sampling->seen_calls);
}

struct estimate sampling_part_time_ns(const struct sampling *sampling, const struct figures *part)
{
    if (part->total_ns < 0 || figures_only_counted(part))
        return estimate_exact(UNKNOWN);
    if (!sampling->sampled)
        return estimate_exact((double)part->total_ns);
    struct lengths timed = lengths_of(part);
    /* Without buckets to tell, its short calls are taken to be like the row's. */
    if (!part->histogram.count && sampling->timed_long_calls && part->total_ns >= LONG_CALL_NS) {
        timed.short_ns = MIN(sampling->short_mean_ns * timed.short_calls, timed.short_ns);
        timed.long_ns = (double)part->total_ns - timed.short_ns;
    }
    struct estimate time_ns = estimate_add(estimate_times(sampling->short_scale, timed.short_ns),
                                           estimate_exact(timed.long_ns));
    if (sampling->time_ns.value < 0)
        time_ns.value = UNKNOWN;
    return time_ns;
}
