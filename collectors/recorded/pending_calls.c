#include "collectors/recorded/pending_calls.h"

#include "base/clock.h"
#include "collectors/recorded/call_parts.h"
#include "collectors/recorded/stacked_calls.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "snapshot/figures.h"

/* How long one snapshot may spend on stacks. Younger calls are left to end by themselves. */
#define LOOKING_NS (60 * NS_PER_MS)
#define LOOK_AGE_NS NS_PER_MS
/* Apart from the ids of the kernel's open calls and of spans, and exact as a JSON number. */
#define FIRST_ID (UINT64_C(1) << 48)

enum {
    MOST_LISTED = 4096
};

struct known_call {
    uint64_t id, scan;
    bool stuck;
};

struct pending_calls {
    struct sources *sources;
    struct table known; /* by a scanned call's key */
    struct stacked_calls stacked;
    uint64_t last_id, last_scan;
};

struct lister {
    struct pending_calls *pending;
    struct arena *arena;
    struct stack_checker checker;
    int64_t now_ns, until_ns;
    VEC(struct open_call) listed;
};

struct pending_calls *pending_calls_create(struct sources *sources)
{
    struct pending_calls *pending = xcalloc(1, sizeof *pending);
    *pending =
        (struct pending_calls){sources, .stacked = {.sources = sources}, .last_id = FIRST_ID};
    return pending;
}

void pending_calls_destroy(struct pending_calls *pending)
{
    table_finish_freeing(&pending->known);
    vec_finish(&pending->stacked.all);
    free(pending);
}

void pending_calls_note_stacks(struct pending_calls *pending, struct source *source)
{
    stacked_calls_note(&pending->stacked, source);
}

static struct known_call *known_of(struct pending_calls *pending, const struct scanned_call *call)
{
    struct known_call *known = table_get_or_add(&pending->known, call->key, sizeof *known);
    known->id = known->id ? known->id : ++pending->last_id;
    known->scan = pending->last_scan;
    return known;
}

/* A call may be missing from one scan, so it is forgotten only after two. */
static struct scanned_calls scan(struct pending_calls *pending)
{
    struct scanned_calls calls = {0};
    vec_each(source, &pending->sources->all)
        open_scan(*source, &calls);
    pending->last_scan++;
    vec_each(call, &calls)
        known_of(pending, call);
    VEC(uint64_t) ended = {0};
    table_each(entry, &pending->known)
        if (((struct known_call *)entry->value)->scan + 1 < pending->last_scan)
            vec_push(&ended, entry->key);
    vec_each(key, &ended)
        free(table_remove(&pending->known, *key));
    vec_finish(&ended);
    return calls;
}

static bool is_overdue(const struct sources *sources, const struct source *source,
                       const struct agent_row *row, int64_t start_ns)
{
    int64_t limit_ns = row->live.rule.stuck_after_ns;
    return limit_ns > 0 && row->live.state == ROW_LIVE &&
           stops_unstopped_since(sources->target->stops, source->pid, start_ns) >= limit_ns;
}

static bool has_stacked_overdue(const struct pending_calls *pending)
{
    vec_each(call, &pending->stacked.all)
        if (!call->row ||
            (!call->stuck && is_overdue(pending->sources, call->source, call->row, call->found_ns)))
            return true;
    return false;
}

bool pending_calls_check(struct pending_calls *pending)
{
    struct sources *sources = pending->sources;
    vec_each(source, &sources->all)
        if (source_process(sources, *source))
            stops_look(sources->target, source_process(sources, *source));
    if (!sources->live_rows->has_stuck_limits)
        return false;
    bool newly_stuck = false;
    struct scanned_calls calls = scan(pending);
    vec_each(call, &calls) {
        struct known_call *known = known_of(pending, call);
        if (!known->stuck && is_overdue(sources, call->source, call->row, call->start_ns))
            known->stuck = newly_stuck = true;
    }
    if (has_stacked_overdue(pending)) {
        stacked_calls_review(&pending->stacked, &calls);
        vec_each(call, &pending->stacked.all)
            if (call->row && !call->stuck &&
                is_overdue(sources, call->source, call->row, call->found_ns))
                call->stuck = newly_stuck = true;
    }
    vec_finish(&calls);
    return newly_stuck;
}

/* One that only its result can decide is in no figure yet. */
static void count(const struct sources *sources, const struct scanned_call *call,
                  struct totals *totals, bool is_given_up)
{
    const struct recorded_capture *capture = call->row->capture;
    if (capture && capture->tests_result)
        return;
    bool is_split = capture && capture->is_split &&
                    !(capture->fields[capture->by_field].flags & RECORDED_RESULT);
    struct arena *scratch = is_split ? arena_create() : NULL;
    const struct value *value = is_split
                                    ? &call_fields(sources, call->row, &call->call, false, scratch)
                                           .items[capture->by_field]
                                           .value
                                    : NULL;
    totals_add_open(totals, call->row, value, is_given_up);
    arena_release(scratch);
}

static struct open_call describe(const struct lister *lister, const struct source *source,
                                 const struct agent_row *row, pid_t tid, int64_t start_ns)
{
    struct target *target = lister->pending->sources->target;
    return (struct open_call){
        .row_id = row->live.id,
        .function = row->live.name,
        .age_ns = MAX(lister->now_ns - start_ns, 0),
        .stopped_ns = stops_between(target->stops, source->pid, start_ns, lister->now_ns),
        .pid = source->pid,
        .tid = tid,
        .thread = arena_strdup(lister->arena, threads_name(target, tid)),
    };
}

static void look_at_thread(struct lister *lister, const struct source *source,
                           const struct agent_row *row, const struct recorded_call *recorded,
                           int64_t run_start_ns, struct open_call *call)
{
    const struct sources *sources = lister->pending->sources;
    const struct process *process = source_process(sources, source);
    if (!process || !call->tid || call->age_ns < LOOK_AGE_NS ||
        (lister->until_ns && clock_monotonic_ns() > lister->until_ns))
        return;
    struct last_stack seen = {0};
    stack_checker_view(&lister->checker, process, call->tid);
    stack_checker_share(&lister->checker, process, &seen);
    arena_keep(lister->arena, seen.arena);
    call->stack = seen.stack;
    call->state = seen.state;
    last_stack_clear(&seen);
    call->why = explain_open(
        sources->explainer,
        call_to_explain(sources, source, row, recorded, call->tid, run_start_ns, lister->now_ns),
        NULL, lister->arena);
    /* The first look may load what the others then use. */
    lister->until_ns = lister->until_ns ? lister->until_ns : clock_monotonic_ns() + LOOKING_NS;
}

static void list(struct lister *lister, const struct scanned_call *found)
{
    const struct sources *sources = lister->pending->sources;
    const struct known_call *known = known_of(lister->pending, found);
    struct open_call call = describe(lister, found->source, found->row,
                                     source_tid(found->source, found->call.tid), found->start_ns);
    call.id = known->id;
    call.stuck = known->stuck;
    call.depth = found->call.depth;
    call.fields = call_fields(sources, found->row, &found->call, true, lister->arena);
    if (found->run_start_ns) {
        look_at_thread(lister, found->source, found->row, &found->call, found->run_start_ns, &call);
    } else if (found->row->live.kind == ROW_FUNCTION) {
        call.state = "suspended";
        call.stack = call_task_stack(sources, found->source, &found->call, lister->arena);
    }
    int64_t until_run_ns =
        found->run_start_ns ? count_since(found->run_start_ns, found->start_ns) : call.age_ns;
    if (found->call.flags & RECORDED_WAITED)
        call.why = call_add_awaiting(
            found->source, &found->call, call.why, until_run_ns,
            count_since(until_run_ns, recorded_amount(found->call.waiting.running_ns)),
            lister->arena);
    vec_push(&lister->listed, call);
}

static void list_stacked(struct lister *lister)
{
    int depth = 0;
    pid_t last_tid = 0;
    vec_each(found, &lister->pending->stacked.all) {
        if (!found->row || lister->listed.count >= MOST_LISTED)
            continue;
        found->id = found->id ? found->id : ++lister->pending->last_id;
        depth = found->tid == last_tid ? depth + 1 : 0;
        last_tid = found->tid;
        struct open_call call =
            describe(lister, found->source, found->row, found->tid, found->found_ns);
        call.id = found->id;
        call.stuck = found->stuck;
        call.depth = depth;
        call.before_attach = true;
        look_at_thread(lister, found->source, found->row, NULL, found->found_ns, &call);
        vec_push(&lister->listed, call);
    }
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE((*(const struct scanned_call *const *)a)->start_ns,
                   (*(const struct scanned_call *const *)b)->start_ns);
}

void pending_calls_collect(struct pending_calls *pending, struct totals *totals,
                           struct arena *arena, struct snapshot *more)
{
    struct scanned_calls calls = scan(pending);
    struct lister lister = {
        pending, arena, {.live_rows = pending->sources->live_rows}, .now_ns = clock_monotonic_ns()};
    VEC(const struct scanned_call *) order = {0};
    vec_each(call, &calls) {
        count(pending->sources, call, totals, false);
        vec_push(&order, call);
    }
    vec_sort(&order, compare_starts);
    stacked_calls_review(&pending->stacked, &calls);
    list_stacked(&lister);
    for (int wants_stuck = 1; wants_stuck >= 0; wants_stuck--)
        vec_each(call, &order)
            if (lister.listed.count < MOST_LISTED && known_of(pending, *call)->stuck == wants_stuck)
                list(&lister, *call);
    if (lister.listed.count == MOST_LISTED)
        journal_note(&pending->sources->target->journal, "only the %d oldest open calls are listed",
                     MOST_LISTED);
    more->open_calls.items = arena_copy_vec(arena, &lister.listed);
    more->open_calls.count = lister.listed.count;
    stack_checker_finish(&lister.checker);
    vec_finish(&lister.listed);
    vec_finish(&order);
    vec_finish(&calls);
}

void pending_calls_give_up(struct pending_calls *pending, struct source *source,
                           struct totals *totals)
{
    struct scanned_calls calls = {0};
    open_scan(source, &calls);
    vec_each(call, &calls)
        count(pending->sources, call, totals, true);
    vec_finish(&calls);
    stacked_calls_forget(&pending->stacked, source);
}
