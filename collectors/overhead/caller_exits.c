#include "collectors/overhead/caller_exits.h"

#include "base/clock.h"
#include "collectors/attach/fields.h"
#include "collectors/attach/linking.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/maps/slots.h"
#include "collectors/overhead/cover.h"
#include "collectors/rows/callers.h"
#include "collectors/session/engine.h"

enum {
    /* Fewer calls than this say too little about who the callers are. */
    HOT_CALLS = 10000,
    /* What a change must save, in thousandths of one CPU. */
    WORTH_PER_MILLE = 2,
    /* A function goes back to its plan before new callers have cost it the time of more than one
     * call in so many. */
    UNTIMED_ONE_IN = 1000,
    FEW_NEW_CALLERS = 2,
    /* Hits that end no call of the row, for each that does, that make an exit noisy. */
    NOISE = 4,
    MOST_CALLERS = 256,
};

#define QUIET_REVIEW_NS (250 * NS_PER_MS)
#define FOLLOW_UP_NS NS_PER_S
#define RETRY_NS (2 * NS_PER_S)
#define LINGER_NS NS_PER_S
/* About how long a new caller goes without its probe. */
#define COVERING_NS (2 * NS_PER_MS)

static bool is_tunable(const struct engine *engine, const struct live_row *row)
{
    /* A span's return point and a result must never be missed, and a trampoline is cheap already.
     */
    return engine->options.returns == RETURNS_AUTO && !engine->options.plain_plans &&
           engine->features.method == LINK_MULTI && row->kind == ROW_FUNCTION && row->timed &&
           row->counting && row->state == ROW_LIVE && row->exits == EXITS_PLANNED &&
           !row->trampoline && !row->keeps_planned_exits && !row->kernel->exit_points &&
           !fields_need_result(&row->rule);
}

/* What the row's present uses of one kind have cost in the last charge, and how often they were
 * hit. */
static int64_t charged_cost_ns(const struct live_row *row, enum use_kind kind, uint64_t *hits)
{
    int64_t cost_ns = 0;
    *hits = 0;
    vec_each(use, &row->uses) {
        if (use->kind == kind && row_wants(row, use)) {
            cost_ns += uprobe_charged_cost_ns(use->uprobe);
            *hits += use->uprobe->charged_hits;
        }
    }
    return cost_ns;
}

/* What dropping its exits would save: others may keep a shared one in place. */
static int64_t exits_saving_ns(const struct live_row *row)
{
    int64_t saving_ns = 0;
    vec_each(use, &row->uses)
        if ((use->kind == USE_OWN_EXIT || use->kind == USE_FOREIGN_EXIT) && row_wants(row, use))
            saving_ns += uprobe_charged_cost_ns(use->uprobe) / MAX(use->uprobe->users, 1);
    return saving_ns;
}

/* `pressed`: the alternative is sampling, which loses far more. */
static bool is_worth_changing(const struct engine *engine, const struct live_row *row, bool pressed)
{
    if (row->calls_seen < (pressed ? HOT_CALLS / 20 : HOT_CALLS))
        return false;
    int64_t worth_ns = WORTH_PER_MILLE * engine->meter.charge_length_ns / 1000;
    int64_t added_ns = (int64_t)row->charged_calls * costs_hit_ns(&engine->costs, true, false);
    int64_t saving_ns = exits_saving_ns(row) - added_ns;
    uint64_t hits = 0;
    int64_t foreign_ns = charged_cost_ns(row, USE_FOREIGN_EXIT, &hits);
    return (saving_ns > worth_ns && saving_ns > added_ns / 2) ||
           (foreign_ns > worth_ns && hits > NOISE * (row->charged_calls + PD_SAMPLE_EVERY));
}

static void apply(struct engine *engine)
{
    linking_apply_or_note(engine);
    cover_publish(engine);
}

/* False if one cannot be covered, or if their probes would cost more than the exits do. */
static bool cover_known_callers(struct engine *engine, struct live_row *row)
{
    const struct known_callers *callers = callers_of(engine, row->id);
    if (!callers)
        return true;
    if (callers->count > MOST_CALLERS)
        return false;
    double calls = 0;
    double cost_ns = 0;
    vec_each(each, callers) {
        const struct known_caller *caller = *each;
        if (!cover_caller(engine, row, caller->pid, caller->return_address))
            return false;
        calls += (double)caller->calls;
        cost_ns +=
            (double)caller->calls * (double)cover_cost_ns(engine, row, caller->return_address);
    }
    return cost_ns * (double)row->charged_calls <= calls * (double)exits_saving_ns(row);
}

/* Whether the row would stay within UNTIMED_ONE_IN, if all of its calls came from a new caller. */
static bool can_afford_new_caller(const struct engine *engine, const struct live_row *row)
{
    double burst =
        (double)row->charged_calls * COVERING_NS / (double)engine->meter.charge_length_ns;
    double untimed = (double)SHARED_LOAD(row->figures->untimed) + MAX(burst, 1);
    return untimed * UNTIMED_ONE_IN <= (double)row->calls_seen;
}

/* Calls that began before the kernel checked their callers must not lose their exits. */
static void cover_open_calls(struct engine *engine)
{
    struct pd_call call;
    for (struct pd_handle handle = {0}; slots_next(engine, &handle);) {
        struct live_row *row =
            slot_read(engine, handle, &call) ? live_rows_get(engine, call.row) : NULL;
        if (row && row->next_exits != row->exits &&
            !cover_caller(engine, row, (pid_t)call.pid, call.return_address))
            row->next_exits = row->exits;
    }
}

static void set_kernel_mode(struct live_row *row, bool from_callers)
{
    uint32_t flags = row->kernel->flags & ~(uint32_t)PD_ROW_FROM_CALLERS;
    SHARED_STORE(row->kernel->flags,
                 flags | (from_callers ? PD_ROW_FROM_CALLERS | PD_ROW_ONCE_FROM_CALLERS : 0));
}

/* The callers' probes are placed, then the kernel starts checking callers, and only then do the
 * exits go: at each step every call has an exit or is known to lack one. */
static bool switch_rows(struct engine *engine, const struct row_list *rows, bool pressed,
                        int64_t now_ns)
{
    bool any = false;
    callers_poll(engine);
    vec_each(each, rows) {
        struct live_row *row = *each;
        row->callers_wanted = true;
        if (!cover_known_callers(engine, row)) {
            row->next_exits = row->exits;
            row->keeps_planned_exits = true;
        }
    }
    cover_direct_callers(engine, rows->items, rows->count);
    vec_each(each, rows) {
        struct live_row *row = *each;
        if (!pressed && !row->direct_callers_covered && !can_afford_new_caller(engine, row))
            row->next_exits = row->exits;
        row->pressed = pressed;
        row->callers_wanted = row->next_exits != EXITS_PLANNED;
    }
    apply(engine);
    vec_each(row, rows)
        set_kernel_mode(*row, (*row)->next_exits != EXITS_PLANNED);
    cover_open_calls(engine);
    vec_each(each, rows) {
        struct live_row *row = *each;
        row->retune_ns = now_ns + (row->next_exits == row->exits ? RETRY_NS : 0);
        row->exits = row->next_exits;
        row->callers_wanted = row->exits != EXITS_PLANNED;
        row->abandoned_seen = SHARED_LOAD(row->figures->abandoned);
        set_kernel_mode(row, row->callers_wanted);
        any |= row->callers_wanted;
    }
    apply(engine);
    return any;
}

/* For good. The exits are placed before the kernel stops checking callers. */
static void restore_plans(struct engine *engine, const struct row_list *rows)
{
    if (!rows->count)
        return;
    vec_each(row, rows) {
        (*row)->exits = (*row)->next_exits = EXITS_PLANNED;
        (*row)->keeps_planned_exits = true;
    }
    apply(engine);
    vec_each(row, rows) {
        set_kernel_mode(*row, false);
        (*row)->retune_ns = clock_monotonic_ns() + LINGER_NS;
    }
}

/* A thread that returned before the exits were back may still be waiting for a CPU, short of its
 * caller's probe. So those probes go a while later. */
static void release_callers(struct engine *engine, int64_t now_ns)
{
    bool any = false;
    vec_each(each, &engine->live_rows.all) {
        struct live_row *row = *each;
        if (row->exits == EXITS_PLANNED && row->callers_wanted && now_ns >= row->retune_ns) {
            row->callers_wanted = false;
            any = true;
        }
    }
    if (any)
        apply(engine);
}

/* After a call was left without a return, the next return to its caller could be taken for its
 * own. And a probe after a call through a pointer fires for everything that is called there. */
static bool has_gone_wrong(const struct engine *engine, const struct live_row *row,
                           uint64_t calls_from_callers)
{
    uint64_t hits = 0;
    int64_t cost_ns = charged_cost_ns(row, USE_CALLER_EXIT, &hits);
    bool noisy = hits > NOISE * (calls_from_callers + PD_EXACT_COUNT) &&
                 cost_ns > row->planned_share * (double)engine->meter.charge_length_ns;
    /* Once its table of callers is full, the kernel tells of no new one. */
    uint64_t untimed = SHARED_LOAD(row->figures->untimed);
    bool lossy = (row->new_callers > FEW_NEW_CALLERS || callers_are_full(engine)) &&
                 !row->skipped_ns && untimed * UNTIMED_ONE_IN > row->calls_seen;
    return noisy || lossy || SHARED_LOAD(row->figures->abandoned) > row->abandoned_seen;
}

static bool change_rows(struct engine *engine, bool pressed, int64_t now_ns)
{
    struct row_list rows = {0};
    vec_each(each, &engine->live_rows.all) {
        struct live_row *row = *each;
        if (!is_tunable(engine, row) || now_ns < row->retune_ns ||
            SHARED_LOAD(row->figures->abandoned) || !is_worth_changing(engine, row, pressed))
            continue;
        row->next_exits = EXITS_CALLERS;
        uint64_t hits = 0;
        int64_t exits_ns = charged_cost_ns(row, USE_OWN_EXIT, &hits) +
                           charged_cost_ns(row, USE_FOREIGN_EXIT, &hits);
        row->planned_share =
            MAX(row->planned_share, (double)exits_ns / (double)engine->meter.charge_length_ns);
        vec_push(&rows, row);
    }
    bool any = rows.count && switch_rows(engine, &rows, pressed, now_ns);
    vec_finish(&rows);
    return any;
}

bool caller_exits_review_now(struct engine *engine)
{
    return change_rows(engine, true, clock_monotonic_ns());
}

void caller_exits_review(struct engine *engine)
{
    int64_t now_ns = clock_monotonic_ns();
    /* While probes cost nothing or there are no new figures, there is only an abandoned call to
     * look for. */
    bool quiet =
        meter_is_quiet(&engine->meter) || engine->charges_reviewed == engine->meter.charges;
    engine->charges_reviewed = engine->meter.charges;
    if (quiet && now_ns < engine->quiet_review_ns)
        return;
    engine->quiet_review_ns = now_ns + QUIET_REVIEW_NS;
    release_callers(engine, now_ns);
    uint64_t calls = 0;
    vec_each(row, &engine->live_rows.all)
        calls += (*row)->charged_calls;
    struct row_list rows = {0};
    vec_each(row, &engine->live_rows.all)
        if ((*row)->exits == EXITS_CALLERS && has_gone_wrong(engine, *row, calls))
            vec_push(&rows, *row);
    restore_plans(engine, &rows);
    vec_finish(&rows);
    /* A change takes a while, which the guard must not wait for if a burst is under way. */
    if (!quiet && !meter_is_over_limit(engine))
        change_rows(engine, false, now_ns);
}

void caller_exits_on_caller(struct engine *engine, const struct pd_notice *notice)
{
    struct live_row *row = live_rows_get(engine, notice->subject);
    if (!row || row->exits != EXITS_CALLERS)
        return;
    /* What its first new caller has cost, later calls make up for. A second may not be the last. */
    bool is_lossy = row->new_callers++ && !row->pressed && !can_afford_new_caller(engine, row);
    bool covered = cover_caller(engine, row, (pid_t)notice->pid, notice->address);
    if (covered)
        apply(engine);
    if (!covered || is_lossy)
        restore_plans(engine, &(struct row_list){.items = &row, .count = 1});
    int64_t now_ns = clock_monotonic_ns();
    vec_push(&engine->new_callers, (struct new_caller){notice->address, row->id, now_ns, now_ns});
}

/* One look is not enough: the notice can overtake the call that sent it, and a thread that is
 * caught inside a probe shows no stack. */
int64_t caller_exits_follow_up(struct engine *engine, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = engine->new_callers.count; i-- > 0;) {
        struct new_caller *caller = &engine->new_callers.items[i];
        int64_t waited_ns = now_ns - caller->covered_ns;
        if (now_ns >= caller->next_look_ns) {
            open_calls_cover(engine, caller->row_id, caller->return_address);
            caller->next_look_ns = now_ns + MAX(3 * waited_ns, NS_PER_MS);
        }
        if (caller->next_look_ns - caller->covered_ns > FOLLOW_UP_NS)
            vec_swap_remove(&engine->new_callers, i);
        else
            next_ns = MIN(next_ns, caller->next_look_ns);
    }
    return next_ns;
}

void caller_exits_start_over(struct engine *engine)
{
    struct row_list rows = {0};
    vec_each(row, &engine->live_rows.all)
        if ((*row)->exits == EXITS_CALLERS)
            vec_push(&rows, *row);
    restore_plans(engine, &rows);
    vec_each(row, &rows)
        (*row)->keeps_planned_exits = false;
    vec_finish(&rows);
    cover_forget(engine);
}
