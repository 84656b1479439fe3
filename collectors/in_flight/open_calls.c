#include "collectors/in_flight/open_calls.h"

#include "base/clock.h"
#include "bpf/filters.h"
#include "collectors/calls/call_ends.h"
#include "collectors/calls/verdicts.h"
#include "collectors/in_flight/earlier_calls.h"
#include "collectors/in_flight/open_coroutines.h"
#include "collectors/maps/slots.h"
#include "collectors/proc/task.h"
#include "collectors/rows/values.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "collectors/why/coroutine_parts.h"

#include <string.h>

enum {
    MOST_LISTED = 4096,
    SMALLEST_STACK_PAGES = 4,
};

/* Younger calls are left to end by themselves: between snapshots, and for one. */
#define DUE_AGE_NS (20 * NS_PER_MS)
#define LOOK_AGE_NS NS_PER_MS
#define LONGEST_UNCHECKED_NS (5 * NS_PER_S)
#define MARK_LIFE_NS NS_PER_S
/* How long one check may spend on stacks; the calls that it misses come first the next time. */
#define LOOKING_NS (60 * NS_PER_MS)

struct watched {
    struct pd_handle handle;
    struct pd_call call;
    uint64_t id, scan;
    int64_t next_check_ns, next_look_ns, looked_ns;
    bool stuck, seemed_left;
    struct last_stack last_stack;
};

struct watched_list VEC_OF(struct watched *);

struct open_calls {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct watcher *watcher;
    struct explainer *explainer;

    struct table by_slot;
    struct table counts; /* by row: its open calls, as of the last open_calls_collect */
    uint64_t last_id, last_scan;
    struct earlier_calls earlier;
};

struct open_calls *open_calls_create(struct live_rows *live_rows, struct watcher *watcher,
                                     struct explainer *explainer)
{
    struct open_calls *open_calls = xcalloc(1, sizeof *open_calls);
    *open_calls = (struct open_calls){
        .live_rows = live_rows,
        .target = live_rows->target,
        .maps = live_rows->maps,
        .watcher = watcher,
        .explainer = explainer,
        .earlier = {live_rows->target, live_rows->maps, live_rows, watcher, .explainer = explainer},
    };
    return open_calls;
}

void open_calls_destroy(struct open_calls *open_calls)
{
    if (!open_calls)
        return;
    table_each(entry, &open_calls->by_slot)
        last_stack_clear(&((struct watched *)entry->value)->last_stack);
    table_finish_freeing(&open_calls->by_slot);
    table_finish_freeing(&open_calls->counts);
    earlier_calls_finish(&open_calls->earlier);
    free(open_calls);
}

static int64_t age_ns(const struct watched *watched, int64_t now_ns)
{
    return MAX(now_ns - (int64_t)watched->handle.start_ns, 0);
}

static struct watched *watch(struct open_calls *open_calls, struct pd_handle handle)
{
    struct watched *watched = table_get(&open_calls->by_slot, handle.slot);
    if (watched && watched->handle.start_ns == handle.start_ns)
        return watched;
    struct pd_call call;
    if (!slot_read(open_calls->maps, handle, &call))
        return NULL;
    if (!watched) {
        watched = xcalloc(1, sizeof *watched);
        table_put(&open_calls->by_slot, handle.slot, watched);
    }
    last_stack_clear(&watched->last_stack);
    *watched = (struct watched){.handle = handle, .call = call, .id = ++open_calls->last_id};
    return watched;
}

/* The calls that began before `before_ns`. Those that have ended are forgotten. */
static struct watched_list scan(struct open_calls *open_calls, int64_t before_ns)
{
    uint64_t scan_number = ++open_calls->last_scan;
    struct watched_list list = {0};
    for (struct pd_handle handle = {0}; slots_next(open_calls->maps, &handle);) {
        struct watched *watched =
            (int64_t)handle.start_ns < before_ns ? watch(open_calls, handle) : NULL;
        if (watched) {
            watched->scan = scan_number;
            vec_push(&list, watched);
        }
    }
    struct watched_list ended = {0};
    table_each(entry, &open_calls->by_slot) {
        struct watched *watched = entry->value;
        if (watched->scan != scan_number && !slot_is_open(open_calls->maps, watched->handle))
            vec_push(&ended, watched);
    }
    vec_each(watched, &ended) {
        last_stack_clear(&(*watched)->last_stack);
        free(table_remove(&open_calls->by_slot, (*watched)->handle.slot));
    }
    vec_finish(&ended);
    return list;
}

static void end(struct open_calls *open_calls, const struct watched *watched,
                enum slot_ending ending)
{
    slot_end(open_calls->live_rows, watched->handle, &watched->call, ending);
}

bool open_calls_need_exits(struct open_calls *open_calls)
{
    struct pd_call call;
    for (struct pd_handle handle = {0}; slots_next(open_calls->maps, &handle);) {
        const struct live_row *row = slot_read(open_calls->maps, handle, &call)
                                         ? live_rows_get(open_calls->live_rows, call.row)
                                         : NULL;
        if (row && row->state == ROW_SAMPLED &&
            !watcher_can_follow_exactly(open_calls->watcher, &call) &&
            !watcher_follows(open_calls->watcher, handle, &call))
            return true;
    }
    return false;
}

static bool hand_over(struct open_calls *open_calls, const struct watched *watched)
{
    return watcher_follows(open_calls->watcher, watched->handle, &watched->call) ||
           watcher_follow(open_calls->watcher, watched->handle, &watched->call);
}

void open_calls_hand_over_cut(struct open_calls *open_calls)
{
    struct watched_list list = scan(open_calls, INT64_MAX);
    vec_each(watched, &list) {
        const struct live_row *row = live_rows_get(open_calls->live_rows, (*watched)->call.row);
        if (row && row->exits == EXITS_CUT && !hand_over(open_calls, *watched))
            end(open_calls, *watched, SLOT_UNTIMED);
    }
    vec_finish(&list);
    earlier_calls_drop_stopped(&open_calls->earlier);
    watcher_arm(open_calls->watcher);
}

void open_calls_drop_stopped(struct open_calls *open_calls)
{
    struct watched_list list = scan(open_calls, INT64_MAX);
    vec_each(watched, &list) {
        const struct live_row *row = live_rows_get(open_calls->live_rows, (*watched)->call.row);
        if (row && !row_has_exits(row) &&
            !(row->exits_were_in && hand_over(open_calls, *watched)) &&
            !watcher_follows(open_calls->watcher, (*watched)->handle, &(*watched)->call))
            end(open_calls, *watched, SLOT_UNTIMED);
    }
    vec_finish(&list);
    earlier_calls_drop_stopped(&open_calls->earlier);
    watcher_arm(open_calls->watcher);
}

void open_calls_drop_process(struct open_calls *open_calls, int pid)
{
    struct watched_list list = scan(open_calls, INT64_MAX);
    vec_each(watched, &list)
        if ((int)(*watched)->call.pid == pid)
            end(open_calls, *watched, SLOT_UNTIMED);
    vec_finish(&list);
}

/* NULL if the process image that made the call has gone. */
static const struct process *process_of(const struct open_calls *open_calls,
                                        const struct pd_call *call)
{
    const struct process *process = processes_get(open_calls->target, (pid_t)call->pid);
    return process && process->exec_id == call->exec_id ? process : NULL;
}

/* The kernel does not know how small a thread's stack is, and a coroutine's may lie just below. */
static bool is_on_own_stack(const struct open_calls *open_calls, const struct process *process,
                            const struct pd_call *call)
{
    uint64_t top = call->frame + (uint64_t)call->pages_deep * PD_PAGE_BYTES;
    return call->own_stack && (call->pages_deep < SMALLEST_STACK_PAGES ||
                               !inspect_are_apart(open_calls->target->inspector, process->pid,
                                                  process->anchor_tid, call->frame, top));
}

static bool has_been_left(const struct open_calls *open_calls, const struct watched *watched,
                          const struct live_row *row, const struct process *process)
{
    const struct pd_call *call = &watched->call;
    bool is_span = row->kind == ROW_SPAN;
    if (!is_span && !call_keeps_its_frame(process, call))
        return true;
    /* A coroutine or a fiber can go on without the thread that it began on. */
    if (call->fiber || threads_is_alive(open_calls->target, process->pid, (pid_t)call->tid,
                                        (int64_t)watched->handle.start_ns))
        return false;
    return is_span || is_on_own_stack(open_calls, process, call);
}

/* The checks that need no stack. Returns whether the call is still open. */
static bool check_quickly(struct open_calls *open_calls, struct watched *watched, bool force,
                          bool crowded, int64_t now_ns)
{
    const struct pd_call *call = &watched->call;
    const struct live_row *row = live_rows_get(open_calls->live_rows, call->row);
    if (!row ||
        (!row_has_exits(row) && !watcher_follows(open_calls->watcher, watched->handle, call))) {
        if (row || age_ns(watched, now_ns) > MARK_LIFE_NS)
            end(open_calls, watched, SLOT_UNTIMED);
        return false;
    }
    const struct process *process = process_of(open_calls, call);
    if (process && !row_is_live_in(row, process)) {
        end(open_calls, watched, SLOT_UNTIMED);
        return false;
    }
    if (process && age_ns(watched, now_ns) >= DUE_AGE_NS)
        stops_look(open_calls->target, process);
    bool left = !process;
    if (row->coroutine && process && crowded && age_ns(watched, now_ns) > NS_PER_S) {
        end(open_calls, watched, SLOT_UNTIMED); /* or pending ones would fill the table */
        return false;
    }
    if (call->flags & PD_KEYED && !row->coroutine) {
        /* Any process may end it. Those that none ever will must not fill the table. */
        left = !open_calls->target->processes.all.count ||
               (crowded && age_ns(watched, now_ns) > NS_PER_S);
    } else if (process && !row->coroutine && (force || now_ns >= watched->next_check_ns)) {
        watched->next_check_ns = now_ns + MIN(age_ns(watched, now_ns), LONGEST_UNCHECKED_NS);
        left = has_been_left(open_calls, watched, row, process);
    }
    if (left)
        end(open_calls, watched, SLOT_ABANDONED);
    return !left;
}

/* For how long the call's thread has waited for a CPU since it began. */
static int64_t waited_ns(const struct pd_call *call)
{
    char text[128];
    task_file_read((pid_t)call->pid, (pid_t)call->tid, "schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    return second ? MAX(strtoll(second, NULL, 10) - (int64_t)call->usage.waiting_ns, 0) : 0;
}

static int64_t probe_allowance_ns(struct open_calls *open_calls, const struct watched *watched)
{
    struct pd_call call;
    uint64_t cost_ns = 0;
    if (!slot_read(open_calls->maps, watched->handle, &call))
        return 0;
    if (call.fiber || call.flags & PD_KEYED ||
        !maps_thread_cost_ns(open_calls->maps, call.thread_key, &cost_ns) ||
        cost_ns < call.thread_cost_ns)
        return allowance_for_probes_ns(0, (int64_t)call.handed_up_ns, 0);
    int64_t added_ns = (int64_t)(cost_ns - call.thread_cost_ns);
    return allowance_for_probes_ns(age_ns(watched, clock_monotonic_ns()), added_ns,
                                   added_ns ? waited_ns(&call) : 0);
}

static bool is_overdue(struct open_calls *open_calls, const struct watched *watched)
{
    const struct live_row *row = live_rows_get(open_calls->live_rows, watched->call.row);
    if (!row || row->hidden || row->rule.stuck_after_ns <= 0 || watched->stuck)
        return false;
    int64_t excess_ns = stops_unstopped_since(open_calls->target->stops, (pid_t)watched->call.pid,
                                              (int64_t)watched->handle.start_ns) -
                        row->rule.stuck_after_ns;
    return excess_ns >= 0 && excess_ns >= probe_allowance_ns(open_calls, watched);
}

static enum call_verdict look(struct open_calls *open_calls, struct stack_checker *checker,
                              struct watched *watched)
{
    const struct pd_call *call = &watched->call;
    const struct process *process = process_of(open_calls, call);
    if (live_rows_get(open_calls->live_rows, call->row)->coroutine)
        return open_coroutine_judge(checker, process, watched->handle, &watched->call,
                                    &watched->last_stack);
    if (live_rows_get(open_calls->live_rows, call->row)->kind == ROW_SPAN)
        return stack_checker_judge_span(checker, process, call, &watched->last_stack);
    enum call_verdict verdict = stack_checker_judge(checker, process, call, &watched->last_stack);
    /* It may have been caught between its return and the probe that sees that: it gets a second
     * look. */
    const struct live_row *row = live_rows_get(open_calls->live_rows, call->row);
    bool may_be_returning = row->callers_wanted || row->trampoline;
    bool in_doubt = verdict == CALL_LEFT && may_be_returning && !watched->seemed_left;
    watched->seemed_left = verdict == CALL_LEFT;
    return in_doubt ? CALL_UNSURE : verdict;
}

/* Those that have waited longest for a look come first, and a thread's calls stay together. */
static int compare_for_looking(const void *a, const void *b)
{
    const struct watched *left = *(struct watched *const *)a;
    const struct watched *right = *(struct watched *const *)b;
    if (left->looked_ns != right->looked_ns)
        return COMPARE(left->looked_ns, right->looked_ns);
    return COMPARE(left->call.tid, right->call.tid);
}

static bool look_at_all(struct open_calls *open_calls, struct watched_list *list, int64_t now_ns)
{
    vec_sort(list, compare_for_looking);
    struct stack_checker checker = {.live_rows = open_calls->live_rows};
    bool newly_stuck = false;
    int64_t until_ns = 0;
    vec_each(each, list) {
        struct watched *watched = *each;
        if (until_ns && (clock_monotonic_ns() > until_ns || maps_alarm_is_raised(open_calls->maps)))
            break;
        if (!slot_is_open(open_calls->maps, watched->handle))
            continue;
        enum call_verdict verdict = look(open_calls, &checker, watched);
        /* The first look may load what the others then use. */
        until_ns = until_ns ? until_ns : clock_monotonic_ns() + LOOKING_NS;
        watched->looked_ns = now_ns;
        watched->next_look_ns = now_ns + (verdict == CALL_SUSPENDED ? NS_PER_S / 5 : 0);
        if (verdict == CALL_LEFT) {
            end(open_calls, watched, SLOT_ABANDONED);
        } else if (verdict == CALL_ON_STACK && is_overdue(open_calls, watched) &&
                   slot_is_open(open_calls->maps, watched->handle)) {
            watched->stuck = newly_stuck = true;
        }
    }
    stack_checker_finish(&checker);
    return newly_stuck;
}

bool open_calls_check(struct open_calls *open_calls, enum check_depth depth)
{
    int64_t now_ns = clock_monotonic_ns();
    bool all = depth == CHECK_ALL;
    stops_begin_round(open_calls->target, now_ns, open_calls->live_rows->has_stuck_limits);
    open_calls_find_earlier(open_calls);
    struct watched_list list = scan(open_calls, all ? now_ns : now_ns - DUE_AGE_NS);
    bool crowded = list.count > slots_capacity(open_calls->maps) / 2;
    size_t kept = 0;
    vec_each(each, &list) {
        struct watched *watched = *each;
        bool overdue = is_overdue(open_calls, watched) && now_ns >= watched->next_look_ns;
        if (!check_quickly(open_calls, watched, all || overdue, crowded, now_ns))
            continue;
        if (overdue || watched->seemed_left || (all && age_ns(watched, now_ns) >= LOOK_AGE_NS))
            list.items[kept++] = watched;
    }
    list.count = kept;
    bool newly_stuck = look_at_all(open_calls, &list, now_ns);
    slots_settle(open_calls->maps);
    vec_finish(&list);
    newly_stuck |= watcher_check(open_calls->watcher);
    return earlier_calls_check(&open_calls->earlier, all) || newly_stuck;
}

void open_calls_cover(struct open_calls *open_calls, uint32_t row_id, uint64_t return_address)
{
    struct watched_list list = scan(open_calls, INT64_MAX);
    struct stack_checker checker = {.live_rows = open_calls->live_rows};
    vec_each(each, &list) {
        struct watched *watched = *each;
        struct pd_call *call = &watched->call;
        const struct process *process = process_of(open_calls, call);
        if (!call->uncovered || call->row != row_id || call->return_address != return_address ||
            !process ||
            stack_checker_judge(&checker, process, call, &watched->last_stack) != CALL_ON_STACK)
            continue;
        slot_cover(open_calls->maps, watched->handle);
        call->uncovered = false;
    }
    stack_checker_finish(&checker);
    vec_finish(&list);
}

void open_calls_find_earlier(struct open_calls *open_calls)
{
    earlier_calls_find(&open_calls->earlier, &open_calls->last_id);
}

static struct why explain(struct open_calls *open_calls, struct arena *arena,
                          const struct watched *watched, int64_t now_ns)
{
    const struct pd_call *call = &watched->call;
    const struct process *process = process_of(open_calls, call);
    const char *state = watched->last_stack.state;
    const struct live_row *row = live_rows_get(open_calls->live_rows, call->row);
    bool has_left_thread = call->flags & PD_KEYED || (state && strcmp(state, "suspended") == 0);
    if (!process || !process->space || (has_left_thread && !row->coroutine))
        return (struct why){0};
    const struct explained_call explained = {
        .row = row,
        .caller = row->coroutine ? NULL
                                 : unwinder_describe(open_calls->target->unwinder, process->space,
                                                     call->return_address, true),
        .pid = process->pid,
        .tid = (pid_t)call->tid,
        .exec_id = call->exec_id,
        .fiber = call->fiber,
        .start_ns = (int64_t)watched->handle.start_ns,
        .end_ns = now_ns,
    };
    return row->coroutine ? explain_open_coroutine(open_calls->explainer, explained, call, arena)
                          : explain_open(open_calls->explainer, explained, call, arena);
}

static struct open_call describe(struct open_calls *open_calls, struct arena *arena,
                                 const struct watched *watched, int64_t now_ns)
{
    const struct pd_call *call = &watched->call;
    const struct live_row *row = live_rows_get(open_calls->live_rows, call->row);
    struct pd_text text;
    bool has_text = call->has_text && slot_read_text(open_calls->maps, watched->handle, &text);
    struct capture capture = {
        &call->values,    text.bytes,   has_text ? PD_TEXT_BYTES : 0,
        (pid_t)call->pid, .open = true, .start_ns = (int64_t)watched->handle.start_ns};
    arena_keep(arena, watched->last_stack.arena);
    return (struct open_call){
        .id = watched->id,
        .row_id = row->id,
        .function = row->name,
        .age_ns = age_ns(watched, now_ns),
        .stopped_ns = stops_between(open_calls->target->stops, (pid_t)call->pid,
                                    (int64_t)watched->handle.start_ns, now_ns),
        .stuck = watched->stuck,
        .pid = (int)call->pid,
        .tid = (int)call->tid,
        .depth = call->depth,
        .thread = arena_strdup(arena, threads_name(open_calls->target, (pid_t)call->tid)),
        .state = watched->last_stack.state,
        .fields = values_keep(open_calls->live_rows, arena, row, &capture),
        .stack = watched->last_stack.stack,
        .why = explain(open_calls, arena, watched, now_ns),
    };
}

static int compare_for_listing(const void *a, const void *b)
{
    const struct watched *left = *(struct watched *const *)a;
    const struct watched *right = *(struct watched *const *)b;
    if (left->stuck != right->stuck)
        return COMPARE(right->stuck, left->stuck);
    return COMPARE(left->handle.start_ns, right->handle.start_ns);
}

static int compare_ages(const void *a, const void *b)
{
    const struct open_call *left = a;
    const struct open_call *right = b;
    return left->age_ns != right->age_ns ? COMPARE(right->age_ns, left->age_ns)
                                         : COMPARE(left->id, right->id);
}

void open_calls_collect(struct open_calls *open_calls, struct snapshot *snapshot)
{
    explainer_look(open_calls->explainer, snapshot);
    struct watched_list list = scan(open_calls, INT64_MAX);
    int64_t now_ns = clock_monotonic_ns();
    vec_sort(&list, compare_for_listing);
    table_finish_freeing(&open_calls->counts);
    struct open_call_list listed = {0};
    earlier_calls_list(&open_calls->earlier, snapshot->arena, &listed);
    watcher_list(open_calls->watcher, snapshot->arena, &listed);
    vec_each(watched, &list) {
        struct live_row *row = live_rows_get(open_calls->live_rows, (*watched)->call.row);
        if (!row || row->hidden)
            continue;
        if ((*watched)->call.split_figures != PD_UNDECIDED)
            ++*(int64_t *)table_get_or_add(&open_calls->counts, row->id, sizeof(int64_t));
        if (listed.count < MOST_LISTED && !(*watched)->seemed_left)
            vec_push(&listed, describe(open_calls, snapshot->arena, *watched, now_ns));
    }
    if (listed.count >= MOST_LISTED)
        journal_note(&open_calls->target->journal, "only the %d oldest open calls are listed",
                     MOST_LISTED);
    vec_sort(&listed, compare_ages);
    snapshot->open_calls.items = arena_copy_vec(snapshot->arena, &listed);
    snapshot->open_calls.count = listed.count;
    vec_finish(&listed);
    vec_finish(&list);
}

int64_t open_calls_count(const struct open_calls *open_calls, const struct live_row *row)
{
    const int64_t *count = table_get(&open_calls->counts, row->id);
    return count ? *count : 0;
}
