#include "collectors/overhead/caller_exits.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/maps/slots.h"
#include "collectors/overhead/exit_choice.h"
#include "collectors/rows/field_specs.h"

enum {
    MOST_CALLERS = 256,
};

#define QUIET_REVIEW_NS (250 * NS_PER_MS)
#define FOLLOW_UP_NS NS_PER_S
#define RETRY_NS (2 * NS_PER_S)
#define LINGER_NS NS_PER_S

/* A caller that has just got its probe, and may have a call open that can still be timed. */
struct new_caller {
    uint64_t return_address;
    uint32_t row_id;
    int64_t covered_ns, next_look_ns;
};

struct row_exits {
    bool pressed; /* it changed its exits because the probes were over the limit */
    uint32_t new_callers;
    int64_t retune_ns; /* when they may change next */
    uint64_t abandoned_seen;
    double planned_share; /* of one CPU: what its planned exits cost */
};

struct caller_exits {
    struct caller_exits_handles with;
    struct table by_row;
    VEC(struct new_caller) new_callers;
    uint64_t charges_reviewed;
    int64_t quiet_review_ns;
};

struct caller_exits *caller_exits_create(const struct caller_exits_handles *handles)
{
    struct caller_exits *exits = xcalloc(1, sizeof *exits);
    exits->with = *handles;
    return exits;
}

void caller_exits_destroy(struct caller_exits *exits)
{
    table_finish_freeing(&exits->by_row);
    vec_finish(&exits->new_callers);
    free(exits);
}

static struct row_exits *state_of(struct caller_exits *exits, const struct live_row *row)
{
    return table_get_or_add(&exits->by_row, row->id, sizeof(struct row_exits));
}

static struct exit_facts facts_of(struct caller_exits *exits, const struct live_row *row)
{
    const struct row_exits *state = state_of(exits, row);
    return (struct exit_facts){
        .row = row,
        .charge = *meter_charge_of(exits->with.meter, row),
        .length_ns = exits->with.meter->charge_length_ns,
        .untimed = SHARED_LOAD(row->figures->untimed),
        .newly_abandoned = SHARED_LOAD(row->figures->abandoned) - state->abandoned_seen,
        .new_callers = state->new_callers,
        .planned_share = state->planned_share,
    };
}

static bool is_tunable(const struct caller_exits *exits, const struct live_row *row)
{
    /* A span's return point and a result must never be missed, and a trampoline is cheap already.
     */
    return exits->with.is_allowed && row->kind == ROW_FUNCTION && row->timed && row->counting &&
           row->state == ROW_LIVE && row->exits == EXITS_PLANNED && !row->trampoline &&
           !row->keeps_planned_exits && !row->snippets.count && !row->coroutine &&
           !row->kernel->exit_points && !fields_need_result(&row->rule);
}

static void apply(struct caller_exits *exits)
{
    linking_apply_or_note(exits->with.probes);
    cover_publish(exits->with.cover);
}

/* False if one cannot be covered, or if their probes would cost more than the exits do. */
static bool cover_known_callers(struct caller_exits *exits, struct live_row *row)
{
    const struct known_callers *callers = callers_of(exits->with.callers, row->id);
    if (!callers)
        return true;
    if (callers->count > MOST_CALLERS)
        return false;
    double calls = 0;
    double cost_ns = 0;
    vec_each(each, callers) {
        const struct known_caller *caller = *each;
        if (!cover_caller(exits->with.cover, row, caller->pid, caller->return_address))
            return false;
        calls += (double)caller->calls;
        cost_ns += (double)caller->calls *
                   (double)cover_cost_ns(exits->with.cover, row, caller->return_address);
    }
    return cost_ns * (double)meter_charge_of(exits->with.meter, row)->charged_calls <=
           calls * (double)exits_saving_ns(row);
}

/* Calls that began before the kernel checked their callers must not lose their exits. */
static void cover_open_calls(struct caller_exits *exits)
{
    struct pd_call call;
    for (struct pd_handle handle = {0}; slots_next(exits->with.live_rows->maps, &handle);) {
        struct live_row *row = slot_read(exits->with.live_rows->maps, handle, &call)
                                   ? live_rows_get(exits->with.live_rows, call.row)
                                   : NULL;
        if (row && row->next_exits != row->exits &&
            !cover_caller(exits->with.cover, row, (pid_t)call.pid, call.return_address))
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
static bool switch_rows(struct caller_exits *exits, const struct row_list *rows, bool pressed,
                        int64_t now_ns)
{
    bool any = false;
    callers_poll(exits->with.callers);
    vec_each(each, rows) {
        struct live_row *row = *each;
        row->callers_wanted = true;
        if (!cover_known_callers(exits, row)) {
            row->next_exits = row->exits;
            row->keeps_planned_exits = true;
        }
    }
    cover_direct_callers(exits->with.cover, rows->items, rows->count);
    vec_each(each, rows) {
        struct live_row *row = *each;
        if (!pressed && !cover_has_direct_callers(exits->with.cover, row) &&
            !exits_can_afford_new_caller(facts_of(exits, row)))
            row->next_exits = row->exits;
        state_of(exits, row)->pressed = pressed;
        row->callers_wanted = row->next_exits != EXITS_PLANNED;
    }
    apply(exits);
    vec_each(row, rows)
        set_kernel_mode(*row, (*row)->next_exits != EXITS_PLANNED);
    cover_open_calls(exits);
    vec_each(each, rows) {
        struct live_row *row = *each;
        state_of(exits, row)->retune_ns = now_ns + (row->next_exits == row->exits ? RETRY_NS : 0);
        row->exits = row->next_exits;
        row->callers_wanted = row->exits != EXITS_PLANNED;
        state_of(exits, row)->abandoned_seen = SHARED_LOAD(row->figures->abandoned);
        set_kernel_mode(row, row->callers_wanted);
        any |= row->callers_wanted;
    }
    apply(exits);
    return any;
}

/* For good. The exits are placed before the kernel stops checking callers. */
static void restore_plans(struct caller_exits *exits, const struct row_list *rows)
{
    if (!rows->count)
        return;
    vec_each(row, rows) {
        (*row)->exits = (*row)->next_exits = EXITS_PLANNED;
        (*row)->keeps_planned_exits = true;
    }
    apply(exits);
    vec_each(row, rows) {
        set_kernel_mode(*row, false);
        state_of(exits, *row)->retune_ns = clock_monotonic_ns() + LINGER_NS;
    }
}

void caller_exits_restore(struct caller_exits *exits, struct live_row *row)
{
    if (row->exits == EXITS_CALLERS)
        restore_plans(exits, &(struct row_list){&row, 1, 1});
}

/* A thread that returned before the exits were back may still be waiting for a CPU, short of its
 * caller's probe. So those probes go a while later. */
static void release_callers(struct caller_exits *exits, int64_t now_ns)
{
    bool any = false;
    vec_each(each, &exits->with.live_rows->all) {
        struct live_row *row = *each;
        if (row->exits == EXITS_PLANNED && row->callers_wanted &&
            now_ns >= state_of(exits, row)->retune_ns) {
            row->callers_wanted = false;
            any = true;
        }
    }
    if (any)
        apply(exits);
}

static bool change_rows(struct caller_exits *exits, bool pressed, int64_t now_ns)
{
    struct row_list rows = {0};
    vec_each(each, &exits->with.live_rows->all) {
        struct live_row *row = *each;
        if (!is_tunable(exits, row) || now_ns < state_of(exits, row)->retune_ns ||
            SHARED_LOAD(row->figures->abandoned) ||
            !exits_are_worth_moving(facts_of(exits, row),
                                    costs_hit_ns(exits->with.meter->costs, true, false), pressed))
            continue;
        row->next_exits = EXITS_CALLERS;
        uint64_t hits = 0;
        int64_t exits_ns =
            uses_cost_ns(row, USE_OWN_EXIT, &hits) + uses_cost_ns(row, USE_FOREIGN_EXIT, &hits);
        state_of(exits, row)->planned_share =
            MAX(state_of(exits, row)->planned_share,
                (double)exits_ns / (double)exits->with.meter->charge_length_ns);
        vec_push(&rows, row);
    }
    bool any = rows.count && switch_rows(exits, &rows, pressed, now_ns);
    vec_finish(&rows);
    return any;
}

bool caller_exits_review_now(struct caller_exits *exits)
{
    return change_rows(exits, true, clock_monotonic_ns());
}

void caller_exits_review(struct caller_exits *exits)
{
    int64_t now_ns = clock_monotonic_ns();
    /* While probes cost nothing or there are no new figures, there is only an abandoned call to
     * look for. */
    bool quiet =
        meter_is_quiet(exits->with.meter) || exits->charges_reviewed == exits->with.meter->charges;
    exits->charges_reviewed = exits->with.meter->charges;
    if (quiet && now_ns < exits->quiet_review_ns)
        return;
    exits->quiet_review_ns = now_ns + QUIET_REVIEW_NS;
    release_callers(exits, now_ns);
    uint64_t calls = 0;
    vec_each(row, &exits->with.live_rows->all)
        calls += meter_charge_of(exits->with.meter, *row)->charged_calls;
    struct row_list rows = {0};
    vec_each(row, &exits->with.live_rows->all)
        if ((*row)->exits == EXITS_CALLERS &&
            exits_have_gone_wrong(facts_of(exits, *row), calls,
                                  callers_are_full(exits->with.callers)))
            vec_push(&rows, *row);
    restore_plans(exits, &rows);
    vec_finish(&rows);
    /* A change takes a while, which the guard must not wait for if a burst is under way. */
    if (!quiet && !meter_is_over_limit(exits->with.meter))
        change_rows(exits, false, now_ns);
}

void caller_exits_on_caller(struct caller_exits *exits, const struct pd_notice *notice)
{
    struct live_row *row = live_rows_get(exits->with.live_rows, notice->subject);
    if (!row || row->exits != EXITS_CALLERS)
        return;
    /* What its first new caller has cost, later calls make up for. A second may not be the last. */
    bool is_lossy = state_of(exits, row)->new_callers++ && !state_of(exits, row)->pressed &&
                    !exits_can_afford_new_caller(facts_of(exits, row));
    bool covered = cover_caller(exits->with.cover, row, (pid_t)notice->pid, notice->address);
    if (covered)
        apply(exits);
    if (!covered || is_lossy)
        restore_plans(exits, &(struct row_list){.items = &row, .count = 1});
    int64_t now_ns = clock_monotonic_ns();
    vec_push(&exits->new_callers, (struct new_caller){notice->address, row->id, now_ns, now_ns});
}

/* One look is not enough: the notice can overtake the call that sent it, and a thread that is
 * caught inside a probe shows no stack. */
int64_t caller_exits_follow_up(struct caller_exits *exits, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = exits->new_callers.count; i-- > 0;) {
        struct new_caller *caller = &exits->new_callers.items[i];
        int64_t waited_ns = now_ns - caller->covered_ns;
        if (now_ns >= caller->next_look_ns) {
            open_calls_cover(exits->with.open_calls, caller->row_id, caller->return_address);
            caller->next_look_ns = now_ns + MAX(3 * waited_ns, NS_PER_MS);
        }
        if (caller->next_look_ns - caller->covered_ns > FOLLOW_UP_NS)
            vec_swap_remove(&exits->new_callers, i);
        else
            next_ns = MIN(next_ns, caller->next_look_ns);
    }
    return next_ns;
}

void caller_exits_start_over(struct caller_exits *exits)
{
    struct row_list rows = {0};
    vec_each(row, &exits->with.live_rows->all)
        if ((*row)->exits == EXITS_CALLERS)
            vec_push(&rows, *row);
    restore_plans(exits, &rows);
    vec_each(row, &rows)
        (*row)->keeps_planned_exits = false;
    vec_finish(&rows);
    cover_forget(exits->with.cover);
}
