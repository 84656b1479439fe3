#include "collectors/overhead/unseen.h"

#include "base/clock.h"
#include "collectors/overhead/thread_calls.h"
#include "collectors/overhead/turn_sums.h"

#include <math.h>

/* Of a counting turn: if probes take up to this, its rate is taken by the clock. */
#define LIGHT_SHARE 0.25
/* Past both, a target is short of CPU time: see struct crowding. */
#define CROWDED_STRETCH 1.5
#define BUSY_DEMAND 0.5
/* An alarm's share over that of counting turns, from which on the load is taken to come in bursts.
 * Timing a call costs several times what counting it does. */
#define BURST_EXCESS 12
/* The same for the alarm that ends a counting turn, over that turn's own share. */
#define UNEVEN_EXCESS 3
#define MEMORY_NS (5 * NS_PER_S)
/* Of the threads' CPU time: past this, counting turns take one row only. */
#define DEAR_SHARE 0.2
/* Of a row's calls: so much may be on threads about which too little is known. */
#define UNKNOWN_PART 0.1
/* For an estimate to be within a quarter of the truth. */
#define WIDEST_GOOD_RANGE 1.55
#define MOST_CHANCE_ERROR 0.2
/* Of turns: with gaps in more than this, a thread's CPU time is no measure of its calls. */
#define MOST_GAP_SHARE 0.11
/* A gap means something only where it has room for so many calls. */
#define FEWEST_CALLS_IN_GAP 20

enum {
    /* A count is within so many of its standard deviations of its mean. */
    DEVIATIONS = 3,
    ENOUGH_VERDICTS = 1000,
};

struct row_unseen {
    struct unseen unseen;
    uint64_t accrued_calls, accrued_filtered; /* these three as of the last accrual */
    int64_t accrued_skipped_ns;
    const struct filter *filter; /* as of then too */
    double passing, judged;      /* by it in the last timing turns */
};

/* Each moment is 0 until it has happened. */
struct unseen_estimator {
    struct live_rows *live_rows;
    struct meter *meter;
    struct table by_row;

    struct turn_sums sums;
    struct live_row *reference; /* the one row that counting turns take; NULL if they take all */
    int64_t counting_ns;        /* spent in counting turns since the last accrual */
    int64_t counted_until_ns;   /* of the one that is under way; 0 if none is */
    bool is_heavy;              /* an alarm has ended a counting turn */
    double peak_share;          /* of recent alarms */
    int64_t peak_ns;
    int64_t heavy_ns;       /* when a counting turn last cost more than is light */
    int64_t burst_ns;       /* when one last ended in a burst */
    double counting_cpu_ns; /* the target's in counting turns, fading as the sums do */
    int64_t accrued_ns, accrued_cpu_ns, accrued_cost_ns; /* the meter's at the last accrual */
    /* Between the last two accruals: the target's own CPU time, and its share of a CPU. */
    double work_ns, work_share;
    double unsampled_factor;  /* all of that work, over the part that threads' samples have shown */
    struct crowding crowding; /* as of the last accrual */
};

/* What an accrual works out for a row. */
struct tally {
    double passed, new_passed;
    double mixed, unknown; /* its calls in the mix; and those on threads whose work is not known */
    double doubtful;       /* those on threads for which there are only bounds */
    double others;         /* the counted calls beside them that are of other rows */
    struct call_estimate by_work; /* all of its calls since the last accrual */
};

struct unseen_estimator *unseen_create(struct meter *meter)
{
    struct unseen_estimator *estimator = xcalloc(1, sizeof *estimator);
    *estimator = (struct unseen_estimator){.live_rows = meter->live_rows, .meter = meter};
    return estimator;
}

void unseen_destroy(struct unseen_estimator *estimator)
{
    turn_sums_finish(&estimator->sums);
    table_finish_freeing(&estimator->by_row);
    free(estimator);
}

static struct row_unseen *state_of(struct unseen_estimator *estimator, const struct live_row *live)
{
    return table_get_or_add(&estimator->by_row, live->id, sizeof(struct row_unseen));
}

struct unseen unseen_of(const struct unseen_estimator *estimator, const struct live_row *live)
{
    const struct row_unseen *state = table_get(&estimator->by_row, live->id);
    return state ? state->unseen : (struct unseen){0};
}

static bool is_recent(int64_t at_ns, int64_t now_ns)
{
    return at_ns && now_ns - at_ns < MEMORY_NS;
}

static void note_alarm(struct unseen_estimator *estimator, double share, int64_t now_ns)
{
    if (share >= estimator->peak_share || !is_recent(estimator->peak_ns, now_ns)) {
        estimator->peak_share = share;
        estimator->peak_ns = now_ns;
    }
}

static void measure_work(struct unseen_estimator *estimator, const struct meter *meter)
{
    int64_t length_ns = meter->length_ns - estimator->accrued_ns;
    if (length_ns <= 0)
        return;
    estimator->work_ns = (double)MAX(meter->cpu_ns - estimator->accrued_cpu_ns -
                                         (meter->cost_ns - estimator->accrued_cost_ns),
                                     0);
    estimator->work_share = estimator->work_ns / (double)length_ns;
    estimator->accrued_ns = meter->length_ns;
    estimator->accrued_cpu_ns = meter->cpu_ns;
    estimator->accrued_cost_ns = meter->cost_ns;
}

void unseen_start_over(struct unseen_estimator *estimator, double alarm_share)
{
    int64_t now_ns = clock_monotonic_ns();
    unseen_accrue(estimator, now_ns);
    turn_sums_forget_all(estimator->live_rows, &estimator->sums);
    *estimator = (struct unseen_estimator){estimator->live_rows, estimator->meter,
                                           estimator->by_row, .sums = estimator->sums};
    measure_work(estimator, estimator->meter);
    note_alarm(estimator, alarm_share, now_ns);
    vec_each(live, &estimator->live_rows->all) {
        state_of(estimator, *live)->accrued_calls = SHARED_LOAD((*live)->figures->calls);
        state_of(estimator, *live)->filter = (*live)->rule.where;
        state_of(estimator, *live)->accrued_filtered = SHARED_LOAD((*live)->kernel->filtered);
    }
}

void unseen_on_usage(struct unseen_estimator *estimator, pid_t tid,
                     const struct pd_thread_usage *usage)
{
    turn_sums_add_usage(&estimator->sums, tid, usage);
}

bool unseen_counts(const struct unseen_estimator *estimator, const struct live_row *live)
{
    return !estimator->reference || estimator->reference == live;
}

static struct counted counted_in_all(const struct turn_sums *sums)
{
    struct counted all = {0};
    table_each(entry, &sums->threads)
        counted_add(&all, 1, &((const struct thread_sums *)entry->value)->counted);
    return all;
}

/* Such a target makes as many calls in a turn as it happens to get CPU time for. */
static bool is_short_of_cpu(struct crowding crowding)
{
    return crowding.stretch > CROWDED_STRETCH && crowding.demand > BUSY_DEMAND;
}

static bool is_cheap_to_count(const struct live_row *live)
{
    bool is_cheap = live->kind == ROW_FUNCTION && !live->hidden;
    vec_each(use, &live->uses)
        is_cheap &= use->kind != USE_ENTRY || use->uprobe->emulated;
    return is_cheap;
}

/* The row that is cheap to count and called the most, if nearly all calls are on its threads. */
static struct live_row *find_reference(const struct unseen_estimator *estimator,
                                       const struct turn_sums *sums)
{
    vec_each(live, &estimator->live_rows->held_back)
        if ((*live)->kind == ROW_EVENT || (*live)->hidden || (*live)->rule.where)
            return NULL; /* Timing turns keep no count of those by thread. */
    const struct cell_sums *best = NULL;
    table_each(entry, &sums->cells) {
        const struct cell_sums *cell = entry->value;
        if (is_cheap_to_count(cell->row) && (!best || cell->timed > best->timed))
            best = cell;
    }
    double all = 0;
    double elsewhere = 0;
    table_each(entry, &sums->cells) {
        const struct cell_sums *cell = entry->value;
        const struct cell_sums *beside =
            best ? table_get(&sums->cells, pd_cell_key((uint32_t)cell->tid, best->row->id)) : NULL;
        all += cell->timed;
        elsewhere += beside && beside->timed * (1 / UNKNOWN_PART) >= cell->timed ? 0 : cell->timed;
    }
    return best && all > 0 && elsewhere <= UNKNOWN_PART * all ? best->row : NULL;
}

void unseen_on_counting_begun(struct unseen_estimator *estimator, int64_t began_ns)
{
    estimator->counted_until_ns = began_ns;
}

/* A turn can span accruals. Each takes its own part, whose calls are counted and not estimated. */
static void add_counting_time(struct unseen_estimator *estimator, int64_t until_ns)
{
    estimator->counting_ns += MAX(until_ns - estimator->counted_until_ns, 0);
    estimator->counted_until_ns = until_ns;
}

void unseen_on_turn(struct unseen_estimator *estimator, const struct turn *turn)
{
    struct turn_sums *sums = &estimator->sums;
    int64_t now_ns = clock_monotonic_ns();
    note_alarm(estimator, turn->alarm_share, now_ns);
    turn_sums_add_turn(estimator->live_rows, sums, turn->phase, turn->length_ns, turn->cost_ns);
    if (turn->phase == TURN_COUNTING) {
        add_counting_time(estimator, turn->ended_ns);
        estimator->counted_until_ns = 0;
        estimator->counting_cpu_ns = estimator->counting_cpu_ns * TURN_DECAY + (double)turn->cpu_ns;
        estimator->is_heavy |= turn->alarm_share > 0;
        double lost_ns = (double)turn->cost_ns * turn_sums_crowding(sums).stretch;
        double share = lost_ns / (double)turn->length_ns;
        if (share > LIGHT_SHARE || turn->alarm_share > MAX(LIGHT_SHARE, UNEVEN_EXCESS * share))
            estimator->heavy_ns = now_ns;
        estimator->burst_ns = turn->saw_burst ? now_ns : estimator->burst_ns;
        return;
    }
    struct counted all = counted_in_all(sums);
    bool is_dear = estimator->live_rows->held_back.count > 1 &&
                   is_recent(estimator->heavy_ns, now_ns) &&
                   all.cost_ns > DEAR_SHARE * all.cpu_ns && !thread_calls_go_by_io(&all);
    if (!estimator->reference && is_dear &&
        (estimator->reference = find_reference(estimator, sums)))
        turn_sums_forget_counting(sums);
}

/* A turn that an alarm ends sees the rest of a gap, but only the start of the calls after it. */
static bool has_gaps(const struct unseen_estimator *estimator)
{
    table_each(entry, &estimator->sums.threads) {
        const struct thread_sums *thread = entry->value;
        const struct counted *counted = &thread->counted;
        if (thread->gap_share > MOST_GAP_SHARE && counted->calls > 0 &&
            counted->calls * PD_GAP_NS >= FEWEST_CALLS_IN_GAP * counted->cpu_ns)
            return estimator->is_heavy;
    }
    return false;
}

static bool clock_is_a_guide(const struct unseen_estimator *estimator, int64_t now_ns)
{
    const struct turn_sums *sums = &estimator->sums;
    if (estimator->reference || sums->length_ns <= 0 || is_recent(estimator->heavy_ns, now_ns) ||
        has_gaps(estimator) || is_short_of_cpu(estimator->crowding))
        return false;
    double share = sums->cost_ns * estimator->crowding.stretch / sums->length_ns;
    return share <= LIGHT_SHARE && (!is_recent(estimator->peak_ns, now_ns) ||
                                    estimator->peak_share <= BURST_EXCESS * share);
}

/* A thread's share in an accrual. */
struct thread_tally {
    struct call_estimate calls; /* of the rows that counting turns take */
    double mixed;               /* its calls of those rows in the mix */
};

/* The mix of rows comes from timing turns if counting turns take only one. */
static double in_mix(const struct unseen_estimator *estimator, const struct cell_sums *cell)
{
    return estimator->reference ? cell->timed : cell->passed;
}

/* Fills `threads` by tid. Returns the calls of the threads that are in no mix. */
static double tally_threads(struct unseen_estimator *estimator, struct table *threads)
{
    struct counted all = counted_in_all(&estimator->sums);
    double emulated_hit_ns = costs_hit_ns(estimator->meter->costs, true, false);
    double sampled_ns = 0;
    table_each(entry, &estimator->sums.threads) {
        struct thread_sums *sums = entry->value;
        struct thread_tally *tally = xcalloc(1, sizeof *tally);
        struct work work = turn_sums_take_work(sums);
        sampled_ns += work.cpu_ns;
        tally->calls = thread_calls_estimate(&sums->counted, &all, work, emulated_hit_ns);
        if (sums->gap_share > MOST_GAP_SHARE &&
            tally->calls.least * PD_GAP_NS >= FEWEST_CALLS_IN_GAP * work.cpu_ns)
            tally->calls = (struct call_estimate){.most = tally->calls.most};
        table_put(threads, entry->key, tally);
    }
    table_each(entry, &estimator->sums.cells) {
        const struct cell_sums *cell = entry->value;
        struct thread_tally *tally = table_get(threads, (uint64_t)cell->tid);
        if (tally && unseen_counts(estimator, cell->row))
            tally->mixed += in_mix(estimator, cell);
    }
    double strangers = 0;
    table_each(entry, threads) {
        const struct thread_tally *tally = entry->value;
        const struct thread_sums *sums = table_get(&estimator->sums.threads, entry->key);
        strangers += tally->mixed <= 0 && sums->latest.counted.calls ? tally->calls.most : 0;
    }
    /* A thread that comes and goes does some of its work before its first sample, and after its
     * last. */
    bool some_ended = turn_sums_prune(estimator->live_rows, &estimator->sums);
    estimator->unsampled_factor = some_ended ? MAX(estimator->work_ns / MAX(sampled_ns, 1), 1) : 1;
    return strangers;
}

/* Fills `rows` by id. */
static void tally_rows(struct unseen_estimator *estimator, struct table *rows)
{
    struct table threads = {0};
    double strangers = tally_threads(estimator, &threads);
    double all_mixed = 0;
    table_each(entry, &threads)
        all_mixed += ((const struct thread_tally *)entry->value)->mixed;
    table_each(entry, &estimator->sums.cells) {
        struct cell_sums *cell = entry->value;
        struct tally *row = table_get(rows, cell->row->id);
        const struct thread_tally *thread = table_get(&threads, (uint64_t)cell->tid);
        double mixed = in_mix(estimator, cell);
        if (!row)
            continue;
        row->passed += cell->passed;
        row->new_passed += (double)cell->new_passed;
        cell->new_passed = 0;
        row->mixed += mixed;
        if (!thread || thread->mixed <= 0) {
            row->unknown += mixed;
        } else if (mixed > 0) {
            row->others += thread->mixed - (unseen_counts(estimator, cell->row) ? mixed : 0);
            row->by_work.least += thread->calls.least * mixed / thread->mixed;
            row->by_work.likely += thread->calls.likely * mixed / thread->mixed;
            row->doubtful += thread->calls.is_good ? 0 : mixed;
            row->by_work.most +=
                thread->calls.most * mixed / thread->mixed + strangers * mixed / all_mixed;
        }
    }
    table_finish_freeing(&threads);
}

static double noise_of(double count)
{
    return DEVIATIONS * (sqrt(count) + 1);
}

/* The calls that a row has made since the last accrual, but for the `seen` ones in its figures. */
static struct call_estimate estimate(const struct unseen_estimator *estimator,
                                     const struct live_row *live, const struct tally *row,
                                     double seen, double skipped_ns, int64_t now_ns)
{
    const struct turn_sums *sums = &estimator->sums;
    struct call_estimate unbounded = {row->new_passed, row->new_passed, INFINITY, false};
    /* A span that begins at a return is not seen in a counting turn. */
    if (live->state != ROW_SAMPLED || (live->kind == ROW_SPAN && row->mixed <= 0))
        return unbounded;
    if (clock_is_a_guide(estimator, now_ns)) {
        double rest_ns = MAX(skipped_ns - (double)estimator->counting_ns, 0);
        double noise = noise_of(row->passed);
        double least = MAX(row->passed - noise, 0) / sums->length_ns;
        double lost_ns = sums->cost_ns * estimator->crowding.stretch * MOST_COST_FACTOR;
        double most = (row->passed + noise) / (sums->length_ns - lost_ns);
        /* On a crowded machine, it can have had more or less of a CPU in those turns than
         * otherwise. */
        double cpu_ns = estimator->counting_cpu_ns;
        if (estimator->work_share > LIGHT_SHARE && cpu_ns > sums->cost_ns) {
            least *= MIN(estimator->work_share * sums->length_ns / (cpu_ns - sums->cost_ns), 1);
            most *= MAX(estimator->work_share * sums->length_ns / cpu_ns, 1);
        }
        return (struct call_estimate){
            row->new_passed + rest_ns * least, row->new_passed + rest_ns * sqrt(least * most),
            row->new_passed + rest_ns * most, most < WIDEST_GOOD_RANGE * least};
    }
    bool goes_by_work = estimator->is_heavy || is_short_of_cpu(estimator->crowding);
    if (!goes_by_work || row->mixed < 1 || row->unknown > UNKNOWN_PART * row->mixed)
        return unbounded;
    /* Chance plays a part only in how the work is shared among the rows. */
    double error =
        noise_of(row->mixed) / row->mixed * sqrt(MAX(row->others, 0) / (row->mixed + row->others));
    double scale = row->mixed / (row->mixed - row->unknown);
    bool has_bursts = is_recent(estimator->burst_ns, now_ns);
    return (struct call_estimate){
        .least = MAX(row->by_work.least * (1 - error) - seen, row->new_passed),
        .likely = MAX(row->by_work.likely * scale - seen, row->new_passed),
        .most =
            has_bursts
                ? INFINITY
                : MAX(row->by_work.most * scale * estimator->unsampled_factor * (1 + error) - seen,
                      row->new_passed),
        .is_good = !has_bursts && estimator->unsampled_factor < 1 + MOST_CHANCE_ERROR &&
                   row->doubtful <= UNKNOWN_PART * row->mixed && error < MOST_CHANCE_ERROR,
    };
}

/* Earlier turns count only while there are too few verdicts without them. */
static void note_verdicts(struct row_unseen *state, const struct filter *filter, double passing,
                          double judged)
{
    double memory = judged < ENOUGH_VERDICTS ? TURN_DECAY : 0;
    /* Just after a change, some of the calls that were counted have met no filter. */
    bool is_mixed = state->filter != filter;
    state->passing = is_mixed ? 0 : state->passing * memory + passing;
    state->judged = is_mixed ? 0 : state->judged * memory + judged;
    state->filter = filter;
}

/* Counting turns take no notice of filters, so the share of calls that pass is from timing turns.
 */
static struct call_estimate part_that_passes(struct call_estimate all,
                                             const struct row_unseen *state)
{
    if (state->judged < 1)
        return (struct call_estimate){.most = all.most};
    double share = state->passing / state->judged;
    double noise = noise_of(MIN(state->passing, state->judged - state->passing)) / state->judged;
    return (struct call_estimate){all.least * MAX(share - noise, 0), all.likely * share,
                                  all.most * MIN(share + noise, 1),
                                  all.is_good && noise < MOST_CHANCE_ERROR * share};
}

void unseen_accrue(struct unseen_estimator *estimator, int64_t now_ns)
{
    struct table rows = {0};
    vec_each(live, &estimator->live_rows->held_back)
        table_put(&rows, (*live)->id, xcalloc(1, sizeof(struct tally)));
    measure_work(estimator, estimator->meter);
    if (estimator->counted_until_ns) {
        turn_sums_read_so_far(estimator->live_rows, &estimator->sums);
        add_counting_time(estimator, now_ns);
    }
    if (rows.count)
        tally_rows(estimator, &rows);
    estimator->crowding = turn_sums_crowding(&estimator->sums);
    vec_each(each, &estimator->live_rows->held_back) {
        struct live_row *live = *each;
        struct row_unseen *state = state_of(estimator, live);
        int64_t probed_ns = 0;
        int64_t skipped_ns = 0;
        row_clocks(live, now_ns, &probed_ns, &skipped_ns);
        uint64_t calls = SHARED_LOAD(live->figures->calls);
        uint64_t filtered = SHARED_LOAD(live->kernel->filtered);
        double passing = (double)(calls - state->accrued_calls);
        double seen = passing + (double)(filtered - state->accrued_filtered);
        note_verdicts(state, live->rule.where, passing, seen);
        int64_t new_ns = skipped_ns - state->accrued_skipped_ns;
        struct call_estimate missed = {0};
        if (new_ns > 0)
            missed =
                estimate(estimator, live, table_get(&rows, live->id), seen, (double)new_ns, now_ns);
        if (live->rule.where)
            missed = part_that_passes(missed, state);
        bool is_bounded = missed.most < (double)(INT64_MAX >> 16);
        state->unseen.least += (int64_t)missed.least;
        state->unseen.most += (int64_t)(is_bounded ? missed.most : missed.least);
        state->unseen.bounded_ns += is_bounded ? new_ns : 0;
        state->unseen.likely += missed.is_good ? (int64_t)missed.likely : 0;
        state->unseen.likely_ns += missed.is_good ? new_ns : 0;
        state->accrued_calls = calls;
        state->accrued_filtered = filtered;
        state->accrued_skipped_ns = skipped_ns;
    }
    table_finish_freeing(&rows);
    estimator->counting_ns = 0;
}
