/* Version 1 of the file. Keys may be added; docs/snapshot.schema.json lists them too. */
#include "snapshot/shape.h"

#include "base/memory.h"
#include "snapshot/counter_stats.h"
#include "snapshot/history.h"
#include "snapshot/stats.h"
#include "snapshot/why.h"

/* OWNER is the struct that the table below it describes. */
#define FIELD(name) (((OWNER *)NULL)->name)
#define PLACE(name) .offset = offsetof(OWNER, name), .size = sizeof(__typeof__(FIELD(name)))
// clang-format off
#define TYPE_OF(name) _Generic(FIELD(name), \
    int64_t: MEMBER_COUNT, int: MEMBER_INT, uint32_t: MEMBER_ID, uint64_t: MEMBER_ADDRESS, \
    double: MEMBER_REAL, bool: MEMBER_FLAG, const char *: MEMBER_TEXT)
#define PLAIN(name) .key = #name, .type = TYPE_OF(name), PLACE(name)
// clang-format on
#define AS(member_type, name) .key = #name, .type = (member_type), PLACE(name)
#define KEYED(text, member_type, name) .key = (text), .type = (member_type), PLACE(name)
#define WHEN(condition) .sparse = true, .applies = (condition)
#define SHAPE(members)                            \
    {                                             \
        sizeof(OWNER), members, COUNT_OF(members) \
    }

static const char *const state_names[] = {"live", "sampled", "paused", "removed", NULL};
static const char *const mark_names[] = {"library", "fork", "exec", "exit", "reattach", NULL};
static const char *const why_state_names[] = {"running", "runnable", "blocked", NULL};
static const char *const target_state_names[] = {"running", "exited", NULL};

static int64_t mean_ns(const void *figures)
{
    return figures_mean_ns(figures);
}

static int64_t p50_ns(const void *figures)
{
    return figures_quantile_ns(figures, 0.5);
}

static int64_t p90_ns(const void *figures)
{
    return figures_quantile_ns(figures, 0.9);
}

static int64_t p99_ns(const void *figures)
{
    return figures_quantile_ns(figures, 0.99);
}

static int64_t p999_ns(const void *figures)
{
    return figures_quantile_ns(figures, 0.999);
}

static int64_t net_mean_ns(const void *row)
{
    return row_net_mean_ns(row);
}

static int64_t row_sampled(const void *row)
{
    return row_is_sampled(row);
}

static int64_t event_sampled(const void *event)
{
    return event_is_sampled(event);
}

static bool row_has_gaps(const void *row)
{
    return row_is_sampled(row);
}

static bool row_is_split(const void *owner)
{
    const struct row *row = owner;
    return row->by_field || row->by_error_ns;
}

static bool event_is_split(const void *owner)
{
    const struct event *event = owner;
    return event->by_field || event->by_error;
}

static bool event_has_task(const void *owner)
{
    return ((const struct event *)owner)->task != NULL;
}

static bool row_is_filtered(const void *owner)
{
    const struct row *row = owner;
    return row->where || row->filtered;
}

static bool event_is_filtered(const void *owner)
{
    const struct event *event = owner;
    return event->where || event->filtered;
}

static bool event_has_gaps(const void *event)
{
    return event_is_sampled(event);
}

static bool has_merged_time(const void *row)
{
    return row_is_sampled(row) && ((const struct row *)row)->merged_time.least_ns > 0;
}

static bool has_found_max(const void *row)
{
    return row_max_is_found(row);
}

static int64_t max_at_least(const void *row)
{
    return row_max_is_found(row);
}

static int64_t max_ns(const void *row)
{
    return row_max_ns(row);
}

static int64_t timed_max_ns(const void *row)
{
    const struct figures *figures = &((const struct row *)row)->figures;
    return figures->completed == 0 ? UNKNOWN : figures->max_ns;
}

static struct estimate row_rate_so_far(const void *row, const struct snapshot *snapshot)
{
    return row_rate(row, snapshot, NULL);
}

static struct estimate event_rate_so_far(const void *event, const struct snapshot *snapshot)
{
    return event_rate(event, snapshot, NULL);
}

static int64_t since_start_mean_ns(const void *step)
{
    return step_since_start_mean_ns(step);
}

static bool is_blocked(const void *part)
{
    return ((const struct why_part *)part)->state == WHY_BLOCKED;
}

static bool slow_call_has_why(const void *call)
{
    return ((const struct slow_call *)call)->why.count > 0;
}

static int64_t slow_call_unexplained_ns(const void *item)
{
    const struct slow_call *call = item;
    return why_unexplained_ns(&call->why, call->duration_ns);
}

static bool open_call_has_why(const void *call)
{
    return ((const struct open_call *)call)->why.count > 0;
}

static int64_t open_call_unexplained_ns(const void *item)
{
    const struct open_call *call = item;
    return why_unexplained_ns(&call->why, call->age_ns);
}

static bool row_is_async(const void *row)
{
    return ((const struct row *)row)->is_async;
}

static int64_t row_running_ns(const void *row)
{
    return ((const struct row *)row)->figures.self_ns;
}

static int64_t row_suspended_ns(const void *row)
{
    const struct figures *figures = &((const struct row *)row)->figures;
    return figures->self_ns < 0 || figures->total_ns < figures->self_ns
               ? UNKNOWN
               : figures->total_ns - figures->self_ns;
}

#define OWNER struct figures
static const struct member figures_members[] = {
    {PLAIN(calls)},
    {PLAIN(completed)},
    {PLAIN(in_flight)},
    {PLAIN(abandoned)},
    {PLAIN(untimed)},
    {PLAIN(total_ns)},
    {PLAIN(self_ns)},
    {PLAIN(min_ns)},
    {PLAIN(max_ns)},
    {"mean_ns", MEMBER_DERIVED_COUNT, .derive_count = mean_ns},
    {"p50_ns", MEMBER_DERIVED_COUNT, .derive_count = p50_ns},
    {"p90_ns", MEMBER_DERIVED_COUNT, .derive_count = p90_ns},
    {"p99_ns", MEMBER_DERIVED_COUNT, .derive_count = p99_ns},
    {"p999_ns", MEMBER_DERIVED_COUNT, .derive_count = p999_ns},
    {AS(MEMBER_HISTOGRAM, histogram)},
};
const struct shape figures_shape = SHAPE(figures_members);
#undef OWNER

#define OWNER struct frame
static const struct member frame_members[] = {
    {AS(MEMBER_OPTIONAL_TEXT, function)},
    {AS(MEMBER_OPTIONAL_TEXT, module)},
    {PLAIN(address)},
    {AS(MEMBER_OPTIONAL_TEXT, file), .sparse = true},
    {PLAIN(line), .sparse = true},
    {PLAIN(inlined), .sparse = true},
};
const struct shape frame_shape = SHAPE(frame_members);
#undef OWNER

#define OWNER struct time_use
static const struct member time_use_members[] = {
    {PLAIN(running_ns)},   {PLAIN(waiting_ns)},         {PLAIN(blocked_ns)},
    {PLAIN(precision_ns)}, {PLAIN(voluntary_switches)}, {PLAIN(involuntary_switches)},
    {PLAIN(minor_faults)}, {PLAIN(major_faults)},
};
static const struct shape time_use_shape = SHAPE(time_use_members);
#undef OWNER

#define OWNER struct exception_count
static const struct member exception_members[] = {
    {PLAIN(type)},
    {PLAIN(count)},
};
static const struct shape exception_shape = SHAPE(exception_members);
#undef OWNER

#define OWNER struct inner_call
static const struct member inner_call_members[] = {
    {PLAIN(function)},
    {PLAIN(calls)},
    {PLAIN(total_ns)},
};
static const struct shape inner_call_shape = SHAPE(inner_call_members);
#undef OWNER

#define OWNER struct waker
static const struct member waker_members[] = {
    {PLAIN(pid)},
    {PLAIN(tid)},
    {PLAIN(thread)},
    {KEYED("goroutine", MEMBER_COUNT, fiber_id), .sparse = true},
    {PLAIN(held_lock), .sparse = true},
    {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
};
static const struct shape waker_shape = SHAPE(waker_members);
#undef OWNER

#define OWNER struct stretch
static const struct member stretch_members[] = {
    {PLAIN(after_ns), .required = true},
    {PLAIN(ns), .required = true},
};
static const struct shape stretch_shape = SHAPE(stretch_members);
#undef OWNER

#define OWNER struct why_part
static const struct member why_part_members[] = {
    {AS(MEMBER_CHOICE, state), .names = why_state_names},
    {PLAIN(ns), .required = true},
    {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
    {AS(MEMBER_OPTIONAL_TEXT, reason), .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, syscall), WHEN(is_blocked)},
    {AS(MEMBER_OPTIONAL_TEXT, object), WHEN(is_blocked)},
    {AS(MEMBER_OPTIONAL_OBJECT, waited_for), .shape = &waker_shape, WHEN(is_blocked)},
    {AS(MEMBER_LIST, stretches), .shape = &stretch_shape, .sparse = true},
    {KEYED("garbage_collection_ns", MEMBER_COUNT, gc_ns), .sparse = true},
};
static const struct shape why_part_shape = SHAPE(why_part_members);
#undef OWNER

#define OWNER struct deadlocked_thread
static const struct member deadlocked_members[] = {
    {PLAIN(pid)},  {PLAIN(tid)},        {PLAIN(thread)},
    {PLAIN(lock)}, {PLAIN(holder_tid)}, {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
};
static const struct shape deadlocked_shape = SHAPE(deadlocked_members);
#undef OWNER

#define OWNER struct slow_call
static const struct member slow_call_members[] = {
    {PLAIN(duration_ns), .required = true},
    {PLAIN(at_least)},
    {PLAIN(probe_ns)},
    {KEYED("started_at", MEMBER_TIME, started_at_ns), .decimals = 6},
    {PLAIN(pid)},
    {PLAIN(tid)},
    {PLAIN(thread)},
    {AS(MEMBER_OPTIONAL_TEXT, origin), .sparse = true},
    {AS(MEMBER_FIELDS, fields)},
    {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
    {AS(MEMBER_OBJECT, time), .shape = &time_use_shape},
    {PLAIN(stopped_ns), .sparse = true},
    {PLAIN(suspended_ns), .sparse = true},
    {KEYED("garbage_collection_ns", MEMBER_COUNT, gc_ns), .sparse = true},
    {AS(MEMBER_LIST, inner), .shape = &inner_call_shape, .sparse = true},
    {AS(MEMBER_LIST, why), .shape = &why_part_shape},
    {"unexplained_ns", MEMBER_DERIVED_COUNT, .derive_count = slow_call_unexplained_ns,
     WHEN(slow_call_has_why)},
};
const struct shape slow_call_shape = SHAPE(slow_call_members);
#undef OWNER

#define OWNER struct split
static const struct member split_members[] = {
    {"value", MEMBER_SPLIT_VALUE, .size = sizeof(struct split)},
    {AS(MEMBER_INLINE, figures), .shape = &figures_shape},
};
static const struct shape split_shape = SHAPE(split_members);
static const struct member event_split_members[] = {
    {"value", MEMBER_SPLIT_VALUE, .size = sizeof(struct split)},
    {KEYED("count", MEMBER_COUNT, figures.calls)},
};
const struct shape event_split_shape = SHAPE(event_split_members);
#undef OWNER

#define OWNER struct step
static const struct member step_members[] = {
    {PLAIN(name), .required = true},
    {AS(MEMBER_INLINE, figures), .shape = &figures_shape},
    {PLAIN(since_start_total_ns)},
    {"since_start_mean_ns", MEMBER_DERIVED_COUNT, .derive_count = since_start_mean_ns},
};
const struct shape step_shape = SHAPE(step_members);
#undef OWNER

#define OWNER struct caller
static const struct member caller_members[] = {
    {AS(MEMBER_INLINE_FRAME, frame)},
    {PLAIN(calls)},
};
static const struct shape caller_shape = SHAPE(caller_members);
#undef OWNER

#define OWNER struct probe_site
static const struct member site_members[] = {
    {PLAIN(address)},
    {PLAIN(role)},
    {PLAIN(instruction)},
    {PLAIN(reason)},
};
static const struct shape site_shape = SHAPE(site_members);
#undef OWNER

#define OWNER struct unseen
static const struct member unseen_members[] = {
    {PLAIN(least)}, {PLAIN(most)}, {PLAIN(bounded_ns)}, {PLAIN(likely)}, {PLAIN(likely_ns)},
};
static const struct shape unseen_shape = SHAPE(unseen_members);
#undef OWNER

#define OWNER struct merged_time
static const struct member merged_time_members[] = {{PLAIN(least_ns)}, {PLAIN(estimate_ns)}};
static const struct shape merged_time_shape = SHAPE(merged_time_members);
#undef OWNER

#define OWNER struct row
static const struct member function_members[] = {
    {PLAIN(name), .required = true},
    {PLAIN(symbol)},
    {PLAIN(module)},
    {PLAIN(category)},
    {PLAIN(id)},
    {PLAIN(address), .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, file), .sparse = true},
    {PLAIN(line), .sparse = true},
    {AS(MEMBER_CHOICE, state), .names = state_names},
    {"sampled", MEMBER_DERIVED_FLAG, .derive_count = row_sampled},
    {"rate", MEMBER_DERIVED_REAL, .derive_estimate = row_rate_so_far},
    {"rate_range", MEMBER_DERIVED_RANGE, .derive_estimate = row_rate_so_far, WHEN(row_has_gaps)},
    {AS(MEMBER_OBJECT, unseen), .shape = &unseen_shape, WHEN(row_has_gaps)},
    {PLAIN(probed_ns)},
    {PLAIN(skipped_ns)},
    {AS(MEMBER_INLINE, figures), .shape = &figures_shape},
    /* A found call takes the place of the figures' own maximum, which the reader puts back. */
    {"max_ns", MEMBER_DERIVED_COUNT, .derive_count = max_ns, WHEN(has_found_max)},
    {"timed_max_ns", MEMBER_DERIVED_COUNT, .derive_count = timed_max_ns, WHEN(has_found_max)},
    {"max_at_least", MEMBER_DERIVED_FLAG, .derive_count = max_at_least},
    {AS(MEMBER_OBJECT, found), .shape = &figures_shape, WHEN(row_has_gaps)},
    {AS(MEMBER_OBJECT, merged_time), .shape = &merged_time_shape, WHEN(has_merged_time)},
    {PLAIN(floor_ns)},
    {"net_mean_ns", MEMBER_DERIVED_COUNT, .derive_count = net_mean_ns},
    {PLAIN(nested_ns)},
    {PLAIN(cost_ns)},
    {PLAIN(stuck_after_ns)},
    {PLAIN(has_unprobed_callees), .sparse = true},
    {PLAIN(hides_earlier_calls), .sparse = true},
    {PLAIN(is_async), .sparse = true},
    {"running_ns", MEMBER_DERIVED_COUNT, .derive_count = row_running_ns, WHEN(row_is_async)},
    {"suspended_ns", MEMBER_DERIVED_COUNT, .derive_count = row_suspended_ns, WHEN(row_is_async)},
    {AS(MEMBER_POINTERS, slowest), .shape = &slow_call_shape},
    {KEYED("recent_slowest", MEMBER_POINTERS, recent), .shape = &slow_call_shape, .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, by_field), .sparse = true},
    {AS(MEMBER_LIST, by), .shape = &split_shape},
    {PLAIN(by_error_ns), WHEN(row_is_split)},
    {AS(MEMBER_OPTIONAL_TEXT, where), .sparse = true},
    {PLAIN(filtered), WHEN(row_is_filtered)},
    {AS(MEMBER_CHOICE, count_accuracy), .names = accuracy_names, .sparse = true},
    {AS(MEMBER_LIST, callers), .shape = &caller_shape, .sparse = true},
    {AS(MEMBER_LIST, exceptions), .shape = &exception_shape, .sparse = true},
    {AS(MEMBER_LIST, plan), .shape = &site_shape, .sparse = true},
    {AS(MEMBER_TEXTS, notes)},
};
const struct shape function_shape = SHAPE(function_members);
static const struct member span_members[] = {
    {"function", MEMBER_INLINE, .shape = &function_shape},
    {AS(MEMBER_LIST, steps), .shape = &step_shape},
};
const struct shape span_shape = SHAPE(span_members);
#undef OWNER

#define OWNER struct open_call
static const struct member open_call_members[] = {
    {PLAIN(function), .required = true},
    {PLAIN(age_ns)},
    {PLAIN(stopped_ns), .sparse = true},
    {PLAIN(before_attach)},
    {PLAIN(at_least)},
    {PLAIN(stuck)},
    {PLAIN(pid)},
    {PLAIN(tid)},
    {PLAIN(thread)},
    {AS(MEMBER_OPTIONAL_TEXT, state)},
    {AS(MEMBER_OPTIONAL_TEXT, origin), .sparse = true},
    {PLAIN(depth), .sparse = true},
    {PLAIN(id)},
    {PLAIN(row_id)},
    {AS(MEMBER_FIELDS, fields)},
    {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
    {AS(MEMBER_LIST, why), .shape = &why_part_shape},
    {"unexplained_ns", MEMBER_DERIVED_COUNT, .derive_count = open_call_unexplained_ns,
     WHEN(open_call_has_why)},
};
const struct shape open_call_shape = SHAPE(open_call_members);
#undef OWNER

#define OWNER struct event_sample
static const struct member event_sample_members[] = {
    {KEYED("at", MEMBER_TIME, at_ns), .decimals = 6},
    {PLAIN(pid)},
    {PLAIN(tid)},
    {PLAIN(thread)},
    {AS(MEMBER_FIELDS, fields)},
    {AS(MEMBER_POINTERS, stack), .shape = &frame_shape},
};
const struct shape event_sample_shape = SHAPE(event_sample_members);
#undef OWNER

#define OWNER struct event
static const struct member event_members[] = {
    {PLAIN(name), .required = true},
    {PLAIN(module)},
    {PLAIN(category)},
    {PLAIN(id)},
    {PLAIN(level)},
    {AS(MEMBER_TEXTS, keywords), .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, task), .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, opcode), .sparse = true},
    {PLAIN(event_id), WHEN(event_has_task)},
    {AS(MEMBER_CHOICE, state), .names = state_names},
    {"sampled", MEMBER_DERIVED_FLAG, .derive_count = event_sampled},
    {"rate", MEMBER_DERIVED_REAL, .derive_estimate = event_rate_so_far},
    {"rate_range", MEMBER_DERIVED_RANGE, .derive_estimate = event_rate_so_far,
     WHEN(event_has_gaps)},
    {AS(MEMBER_OBJECT, unseen), .shape = &unseen_shape, WHEN(event_has_gaps)},
    {PLAIN(probed_ns)},
    {PLAIN(skipped_ns)},
    {PLAIN(count)},
    {AS(MEMBER_OPTIONAL_TEXT, by_field), .sparse = true},
    {AS(MEMBER_LIST, by), .shape = &event_split_shape},
    {PLAIN(by_error), WHEN(event_is_split)},
    {AS(MEMBER_OPTIONAL_TEXT, where), .sparse = true},
    {PLAIN(filtered), WHEN(event_is_filtered)},
    {AS(MEMBER_CHOICE, count_accuracy), .names = accuracy_names, .sparse = true},
    {AS(MEMBER_OPTIONAL_TEXT, measured_field), .sparse = true},
    {AS(MEMBER_OBJECT, distribution), .shape = &figures_shape, .sparse = true},
    {AS(MEMBER_POINTERS, recent), .shape = &event_sample_shape},
    {AS(MEMBER_TEXTS, notes)},
};
const struct shape event_shape = SHAPE(event_members);
#undef OWNER

#define OWNER struct counter_series
static const struct member series_members[] = {
    {PLAIN(id)},
    {AS(MEMBER_QUANTITY, value)},
    {PLAIN(measured_ns)},
    {AS(MEMBER_QUANTITY, last_rate)},
    {AS(MEMBER_QUANTITY, count)},
    {AS(MEMBER_QUANTITY, sum)},
    {AS(MEMBER_QUANTITY, min)},
    {AS(MEMBER_QUANTITY, max)},
    {AS(MEMBER_QUANTITY, p50)},
    {AS(MEMBER_QUANTITY, p95)},
    {AS(MEMBER_QUANTITY, p99)},
    {PLAIN(tags)},
};
static const struct shape series_shape = SHAPE(series_members);
#undef OWNER

#define OWNER struct counter
static const struct member counter_members[] = {
    {PLAIN(name), .required = true},
    {AS(MEMBER_CHOICE, kind), .names = counter_kind_names},
    {PLAIN(unit)},
    {PLAIN(description)},
    {AS(MEMBER_INLINE, all), .shape = &series_shape},
    {AS(MEMBER_LIST, by), .shape = &series_shape},
    {AS(MEMBER_TEXTS, notes)},
};
const struct shape counter_shape = SHAPE(counter_members);
#undef OWNER

#define OWNER struct thread_row
static const struct member thread_row_members[] = {
    {PLAIN(row_id)},   {PLAIN(calls)},   {PLAIN(completed)},
    {PLAIN(total_ns)}, {PLAIN(self_ns)}, {PLAIN(max_ns)},
};
static const struct shape thread_row_shape = SHAPE(thread_row_members);
#undef OWNER

#define OWNER struct thread
static const struct member thread_members[] = {
    {PLAIN(pid)},
    {PLAIN(tid)},
    {PLAIN(name)},
    {PLAIN(process)},
    {KEYED("started_at", MEMBER_TIME, started_at_ns), .decimals = 6},
    {KEYED("ended_at", MEMBER_TIME, ended_at_ns), .decimals = 6},
    {AS(MEMBER_LIST, rows), .shape = &thread_row_shape},
};
static const struct shape thread_shape = SHAPE(thread_members);
#undef OWNER

#define OWNER struct tree_node
static const struct member tree_members[] = {
    {PLAIN(parent)}, {PLAIN(row_id)}, {PLAIN(calls)}, {PLAIN(total_ns)}, {PLAIN(self_ns)},
};
static const struct shape tree_shape = SHAPE(tree_members);
#undef OWNER

#define OWNER struct mark
static const struct member mark_members[] = {
    {PLAIN(elapsed_ns), .required = true},
    {AS(MEMBER_CHOICE, kind), .names = mark_names},
    {PLAIN(pid)},
    {PLAIN(count)},
    {PLAIN(text)},
};
static const struct shape mark_shape = SHAPE(mark_members);
#undef OWNER

#define OWNER struct history_period
static const struct member period_members[] = {
    {KEYED("from_ns", MEMBER_COUNT, from_elapsed_ns), .required = true},
    {KEYED("to_ns", MEMBER_COUNT, to_elapsed_ns), .required = true},
    {AS(MEMBER_POINTS, points)},
};
const struct shape period_shape = SHAPE(period_members);
#undef OWNER

#define OWNER __typeof__(((struct snapshot *)NULL)->host)
static const struct member host_members[] = {
    {PLAIN(name)},
    {PLAIN(kernel)},
    {PLAIN(cpus)},
};
static const struct shape host_shape = SHAPE(host_members);
#undef OWNER

#define OWNER __typeof__(((struct snapshot *)NULL)->target)
static const struct member target_members[] = {
    {PLAIN(pid)},
    {PLAIN(name)},
    {PLAIN(command)},
    {PLAIN(executable)},
    {KEYED("state", MEMBER_CHOICE, exited), .names = target_state_names},
    {PLAIN(process_count)},
    {PLAIN(thread_count)},
    {PLAIN(cpu_ns)},
    {PLAIN(stopped_ns), .sparse = true},
};
static const struct shape target_shape = SHAPE(target_members);
#undef OWNER

#define OWNER __typeof__(((struct snapshot *)NULL)->overhead)
static const struct member overhead_members[] = {
    {PLAIN(sites)},
    {PLAIN(cost_ns)},
    {PLAIN(share)},
    {PLAIN(limit)},
};
static const struct shape overhead_shape = SHAPE(overhead_members);
#undef OWNER

#define OWNER struct snapshot
static const struct member snapshot_members[] = {
    {KEYED("taken_at", MEMBER_TIME, taken_at_ns), .decimals = 3},
    {PLAIN(elapsed_ns)},
    {PLAIN(merged), .sparse = true},
    {AS(MEMBER_OBJECT, host), .shape = &host_shape},
    {AS(MEMBER_OBJECT, target), .shape = &target_shape},
    {AS(MEMBER_OBJECT, overhead), .shape = &overhead_shape},
    {AS(MEMBER_LOSSES, lost)},
    {AS(MEMBER_TEXTS, notes)},
    {AS(MEMBER_LIST, functions), .shape = &function_shape, .required = true},
    {AS(MEMBER_LIST, open_calls), .shape = &open_call_shape},
    {AS(MEMBER_DEADLOCKS, deadlocks)},
    {AS(MEMBER_LIST, deadlocked), .shape = &deadlocked_shape, .sparse = true},
    {AS(MEMBER_LIST, spans), .shape = &span_shape},
    {AS(MEMBER_LIST, events), .shape = &event_shape},
    {AS(MEMBER_LIST, counters), .shape = &counter_shape},
    {AS(MEMBER_LIST, threads), .shape = &thread_shape},
    {AS(MEMBER_LIST, tree), .shape = &tree_shape},
    {AS(MEMBER_LIST, marks), .shape = &mark_shape},
    {AS(MEMBER_HISTORY, history), .shape = &period_shape},
};
const struct shape snapshot_shape = SHAPE(snapshot_members);
#undef OWNER
