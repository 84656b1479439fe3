#include "collectors/runtimes/dotnet/span_pairing.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/activities.h"
#include "collectors/runtimes/dotnet/span_report.h"
#include "collectors/target/threads.h"
#include "snapshot/figures.h"

#define IDS_SETTLING_NS NS_PER_S
/* The last event of a span that seems left may yet come: it is late, or the exception was caught.
 */
#define LEFT_PATIENCE_NS NS_PER_S

enum {
    MOST_OPEN = 32768,
    MOST_SEARCHED = 1024,
};

enum key_kind {
    KEY_THREAD = 1,
    KEY_ACTIVITY,
    KEY_FIELD,
};

/* `outcome` is the count that it goes to, or NULL. */
static void close_span(struct event_spans *spans, struct event_span *span, struct open_span *open,
                       int64_t *outcome)
{
    table_remove(&spans->open_by_key, open->key);
    span->open_count--;
    TAILQ_REMOVE(&span->open, open, links);
    free(open->first);
    free(open->stray_end);
    free(open);
    if (outcome)
        ++*outcome;
}

void span_pairing_close_all(struct event_spans *spans, struct event_span *span, pid_t pid,
                            int64_t *outcome)
{
    for (struct open_span *open = TAILQ_FIRST(&span->open), *next; open; open = next) {
        next = TAILQ_NEXT(open, links);
        if (!pid || open->first->pid == pid)
            close_span(spans, span, open, outcome);
    }
}

static uint64_t key_of(const struct event_span *span, const struct occurrence *occurrence,
                       enum key_kind kind)
{
    uint64_t key = hash_number(hash_number(span->id, kind), (uint64_t)occurrence->pid);
    if (kind == KEY_THREAD || span->rule.key_on_thread)
        key = hash_number(key, (uint64_t)occurrence->tid);
    if (kind == KEY_ACTIVITY)
        return hash_number(key, occurrence->activity);
    const struct value *value =
        kind == KEY_FIELD ? occurrence_field(occurrence, span->rule.key) : NULL;
    if (!value)
        return key;
    return value->text ? hash_text(key, value->text) : hash_number(key, value->number);
}

static struct open_span *find_open(const struct event_spans *spans, const struct event_span *span,
                                   const struct occurrence *occurrence)
{
    const struct table *table = &spans->open_by_key;
    if (span->rule.key)
        return table_get(table, key_of(span, occurrence, KEY_FIELD));
    struct open_span *open =
        occurrence->activity ? table_get(table, key_of(span, occurrence, KEY_ACTIVITY)) : NULL;
    return open ? open : table_get(table, key_of(span, occurrence, KEY_THREAD));
}

static bool fails_filter(const struct event_span *span, const struct occurrence *occurrence,
                         bool is_open)
{
    enum filter_verdict verdict =
        span->settings.where ? filter_judge(span->settings.where, &occurrence->fields, is_open)
                             : FILTER_PASSES;
    return verdict != FILTER_PASSES && verdict != FILTER_UNDECIDED;
}

/* The oldest of a crowd is the likeliest to have been left without its last event. */
static void make_room(struct event_spans *spans)
{
    struct event_span *fullest = spans->all.items[0];
    vec_each(span, &spans->all)
        fullest = (*span)->open_count > fullest->open_count ? *span : fullest;
    if (!TAILQ_EMPTY(&fullest->open))
        close_span(spans, fullest, TAILQ_FIRST(&fullest->open), &fullest->untimed);
    spans->lost++;
}

/* While one thread turns activity ids on, for the first Start event of all, others get none. Such a
 * span may end on any thread, unrecognised, so it is untimed. Returns whether this is one. */
static bool has_missed_its_id(struct event_spans *spans, struct event_span *span,
                              const struct occurrence *start)
{
    if (start->activity && !span->first_activity_ns) {
        span->first_activity_ns = start->at_ns;
        span_pairing_close_all(spans, span, start->pid, &span->untimed);
    }
    return !start->activity && span->first_activity_ns &&
           start->at_ns < span->first_activity_ns + IDS_SETTLING_NS;
}

/* NULL if it has not opened one. */
static struct open_span *begin(struct event_spans *spans, const struct event_point *point,
                               const struct occurrence *occurrence)
{
    struct event_span *span = point->span;
    /* Its Stop event could not be told from another's. */
    if (!span->rule.key && point->begins_activity && occurrence->may_lack_activity)
        return NULL;
    if (!span->rule.key && point->begins_activity && has_missed_its_id(spans, span, occurrence)) {
        span->untimed++;
        return NULL;
    }
    bool by_activity = !span->rule.key && point->begins_activity && occurrence->activity;
    enum key_kind kind = by_activity ? KEY_ACTIVITY : KEY_THREAD;
    uint64_t key = key_of(span, occurrence, span->rule.key ? KEY_FIELD : kind);
    struct open_span *open = table_get(&spans->open_by_key, key);
    if (open && point->fallback && !open->by_fallback)
        return NULL;
    if (open)
        close_span(spans, open->span, open, &open->span->abandoned);
    if (fails_filter(span, occurrence, true)) {
        span->filtered++;
        return NULL;
    }
    if (spans->open_by_key.count == MOST_OPEN)
        make_room(spans);
    struct occurrence kept = *occurrence;
    kept.stack.size = span->settings.stacks ? kept.stack.size : 0;
    open = xcalloc(1, sizeof *open);
    *open = (struct open_span){
        .span = span,
        .key = key,
        .serial = ++spans->last_serial,
        .first = occurrence_copy(&kept, (struct fields){0}),
        .reached_ns = occurrence->at_ns,
        .on_thread = span->rule.key ? span->rule.key_on_thread : !by_activity,
        .by_fallback = point->fallback,
    };
    TAILQ_INSERT_TAIL(&span->open, open, links);
    span->open_count++;
    span->is_left_by_throw = occurrence->is_left_by_throw;
    table_put(&spans->open_by_key, key, open);
    return open;
}

static void take_step(struct event_spans *spans, struct open_span *open, int index, int64_t at_ns)
{
    struct monitor_handles *handles = spans->handles;
    struct span_step *step = &open->span->steps[index - 1];
    int64_t step_ns = MAX(at_ns - open->reached_ns, 0);
    int64_t total_ns = MAX(at_ns - open->first->at_ns, 0);
    tally_add(&step->tally, step_ns, step_ns);
    step->since_start_ns = count_add(step->since_start_ns, total_ns);
    if (!monitor_is_logging(handles) || total_ns < handles->log_above_ns)
        return;
    struct log_row row = {
        .kind = LOG_STEP,
        .serial = open->serial * 2,
        .at_ns = open->reached_ns + handles->target->wall_offset_ns,
        .pid = open->first->pid,
        .tid = open->first->tid,
        .thread = threads_name(handles->target, open->first->tid),
        .category = span_category(open->span),
        .name = open->span->rule.name,
        .step = step->name,
        .step_ns = step_ns,
        .total_ns = total_ns,
        .fields = open->first->fields,
    };
    handles->log(handles->log_context, &row);
}

static void complete(struct event_spans *spans, struct open_span *open, int64_t at_ns)
{
    struct event_span *span = open->span;
    int64_t duration_ns = MAX(at_ns - open->first->at_ns, 0);
    tally_add(&span->tally, duration_ns, duration_ns);
    splitter_add(&span->splitter, &span->settings, open->first, duration_ns);
    if (kept_calls_take(span->slowest, duration_ns)) {
        struct arena *arena = arena_create();
        kept_calls_keep(span->slowest, arena,
                        span_slow_call(open, duration_ns, spans->handles->target, arena),
                        duration_ns);
    }
    free(span->example);
    span->example = open->first;
    open->first = NULL;
    close_span(spans, span, open, NULL);
}

static void advance(struct event_spans *spans, struct open_span *open, int index,
                    const struct occurrence *occurrence)
{
    struct event_span *span = open->span;
    struct occurrence *joined = occurrence_copy(open->first, occurrence->fields);
    free(open->first);
    open->first = joined;
    if (fails_filter(span, joined, index < span->last_index)) {
        close_span(spans, span, open, &span->filtered);
        return;
    }
    if (index == open->reached + 1)
        take_step(spans, open, index, occurrence->at_ns);
    open->reached = index;
    open->reached_ns = occurrence->at_ns;
    if (index == span->last_index)
        complete(spans, open, occurrence->at_ns);
}

static void reach_first(struct event_spans *spans, const struct event_point *point,
                        const struct occurrence *occurrence)
{
    struct open_span *open = begin(spans, point, occurrence);
    struct occurrence *end =
        open ? early_ends_take(&spans->early_ends, open->key, occurrence->at_ns) : NULL;
    if (end)
        advance(spans, open, point->span->last_index, end);
    free(end);
}

/* Counts the open spans within the activity of `end`, and returns one that has no stray end yet. */
static struct open_span *find_taker(const struct event_span *span, const struct occurrence *end,
                                    int *candidates)
{
    struct open_span *taker = NULL;
    struct open_span *open = TAILQ_LAST(&span->open, open_spans);
    for (int i = 0; open && i < MOST_SEARCHED; i++, open = TAILQ_PREV(open, open_spans, links)) {
        const struct occurrence *first = open->first;
        if (open->on_thread || first->pid != end->pid || first->at_ns > end->at_ns ||
            !activity_is_inside(first->activity_id, end->activity_id))
            continue;
        ++*candidates;
        taker = open->stray_end ? taker : open;
    }
    return taker;
}

/* The runtime forgets an activity when one of the same name starts within it, as when a handler of
 * HttpClient fetches a token. Its Stop event then has the id of the activity around both. If
 * several spans are open in that, one holds the event until it proves not to be its own. */
static bool take_stray_end(struct event_spans *spans, struct event_span *span,
                           const struct occurrence *end, bool may_time)
{
    int candidates = 0;
    struct open_span *taker = find_taker(span, end, &candidates);
    if (taker && candidates == 1 && may_time) {
        advance(spans, taker, span->last_index, end);
    } else if (taker) {
        taker->stray_end = occurrence_copy(end, (struct fields){0});
        taker->left_ns = end->at_ns;
    }
    return taker;
}

static void reach_later(struct event_spans *spans, struct open_span *open, int index,
                        const struct occurrence *occurrence)
{
    struct event_span *span = open->span;
    struct occurrence *stray = index == span->last_index ? open->stray_end : NULL;
    if (stray)
        open->stray_end = NULL;
    advance(spans, open, index, occurrence);
    if (stray)
        take_stray_end(spans, span, stray, false);
    free(stray);
}

static void end_unknown(struct event_spans *spans, struct event_span *span,
                        const struct occurrence *end)
{
    if (span->rule.key)
        early_ends_put(&spans->early_ends, key_of(span, end, KEY_FIELD), end);
    else if (end->activity && !(end->is_stop && take_stray_end(spans, span, end, true)))
        early_ends_put(&spans->early_ends, key_of(span, end, KEY_ACTIVITY), end);
}

void span_pairing_reach(struct event_spans *spans, const struct event_point *point,
                        const struct occurrence *occurrence)
{
    struct event_span *span = point->span;
    if (span->coverage.is_removed)
        return;
    if (point->index == 0) {
        reach_first(spans, point, occurrence);
        return;
    }
    struct open_span *open = find_open(spans, span, occurrence);
    if (open && point->index == SPAN_CANCEL)
        close_span(spans, span, open, &span->abandoned);
    else if (open && point->index > open->reached && (!point->fallback || open->by_fallback))
        reach_later(spans, open, point->index, occurrence);
    else if (!open && point->index == span->last_index)
        end_unknown(spans, span, occurrence);
}

void span_pairing_throw(struct event_spans *spans, pid_t tid, int64_t at_ns)
{
    vec_each(span, &spans->all)
        for (struct open_span *open = TAILQ_FIRST(&(*span)->open);
             open && (*span)->is_left_by_throw; open = TAILQ_NEXT(open, links))
            if (!open->left_ns && open->on_thread && open->first->tid == tid &&
                open->first->at_ns <= at_ns)
                open->left_ns = at_ns;
}

void span_pairing_give_up(struct event_spans *spans, const struct source *source, pid_t pid,
                          bool has_exited)
{
    vec_each(span, &spans->all)
        vec_each(used, &(*span)->all_sources)
            if (*used == source)
                span_pairing_close_all(spans, *span, pid,
                                       has_exited ? &(*span)->abandoned : &(*span)->untimed);
}

void span_pairing_abandon_left(struct event_spans *spans, struct event_span *span, int64_t now_ns)
{
    int64_t limit_ns = span_limit_ns(spans, span);
    int64_t old_ns = limit_ns > 0 ? MIN(limit_ns, LEFT_PATIENCE_NS) : LEFT_PATIENCE_NS;
    VEC(struct open_span *) left = {0};
    for (struct open_span *open = TAILQ_FIRST(&span->open);
         open && now_ns - open->first->at_ns > old_ns; open = TAILQ_NEXT(open, links)) {
        const struct occurrence *first = open->first;
        if (!open->left_ns && open->on_thread &&
            !threads_is_alive(spans->handles->target, first->pid, first->tid, first->at_ns))
            open->left_ns = clock_monotonic_ns();
        if (open->left_ns && now_ns - open->left_ns > LEFT_PATIENCE_NS &&
            !(open->stray_end && find_taker(span, open->stray_end, &(int){0})))
            vec_push(&left, open);
    }
    vec_each(open, &left)
        close_span(spans, span, *open, (*open)->stray_end ? &span->untimed : &span->abandoned);
    vec_finish(&left);
}
