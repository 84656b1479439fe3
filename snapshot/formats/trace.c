#include "snapshot/formats/trace.h"

#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/formats/json_build.h"
#include "snapshot/incidents.h"
#include "snapshot/why.h"

enum {
    /* Slices on one track must nest. Calls that overlap on a thread, as those of goroutines do, go
     * to further tracks, whose ids start here: no thread's id is as large. */
    FIRST_EXTRA_TRACK = 1 << 22,
    MOST_TRACKS_TRIED = 64,
    MOST_NESTED = 256,
    MARK_NS = 2000,
};

struct slice {
    int pid;
    int64_t track, start_ns, end_ns;
    const char *name, *category;
    const struct stack *stack;
    const struct why *why; /* NULL unless it is a call */
};

struct arrow {
    int from_pid, from_tid, to_pid;
    int64_t to_track, at_ns;
};

struct track {
    int pid;
    int64_t id, end_ns;
    const char *thread;
    struct track *next; /* of the same thread */
};

struct trace {
    struct arena *arena;
    VEC(struct slice) slices;
    VEC(struct arrow) arrows;
    struct table tracks; /* by id */
    int64_t origin_ns;
};

static struct track *track_get(struct trace *trace, int pid, int64_t id, const char *thread)
{
    struct track *track = table_get_or_add(&trace->tracks, (uint64_t)id, sizeof *track);
    if (!track->thread)
        *track = (struct track){pid, id, .thread = thread};
    return track;
}

/* Calls come in order of their start. Only those that have their thread to themselves can nest. */
static int64_t choose_track(struct trace *trace, const struct slow_call *call)
{
    int64_t end_ns = count_add(call->started_at_ns, call->duration_ns);
    struct track *own = track_get(trace, call->pid, MAX(call->tid, 0), call->thread);
    struct track *track = own;
    for (int tried = 1; track && call->started_at_ns < track->end_ns &&
                        (end_ns > track->end_ns || call->time.running_ns < 0);
         tried++)
        track = tried < MOST_TRACKS_TRIED ? track->next : NULL;
    if (!track) {
        track = track_get(trace, call->pid, FIRST_EXTRA_TRACK + (int64_t)trace->tracks.count,
                          call->thread);
        track->next = own->next;
        own->next = track;
    }
    track->end_ns = MAX(track->end_ns, end_ns);
    return track->id;
}

static void add_waking(struct trace *trace, const struct waker *waker, const struct slice *wait,
                       const char *woken)
{
    int64_t at_ns = MAX(wait->end_ns - MARK_NS, wait->start_ns);
    track_get(trace, waker->pid, waker->tid, waker->thread);
    const char *name = arena_printf(trace->arena, "wakes %s", woken);
    vec_push(&trace->slices, (struct slice){waker->pid, waker->tid, at_ns, wait->end_ns, name,
                                            "waking", .stack = &waker->stack});
    vec_push(&trace->arrows, (struct arrow){waker->pid, waker->tid, wait->pid, wait->track, at_ns});
}

static void add_parts(struct trace *trace, const struct slow_call *call, int64_t track,
                      bool is_open)
{
    static const char *const categories[] = {
        [WHY_RUNNING] = "running", [WHY_RUNNABLE] = "runnable", [WHY_BLOCKED] = "blocked"};
    vec_each(part, &call->why) {
        char *text = why_part_text(part);
        const char *name = arena_strdup(trace->arena, text);
        free(text);
        vec_each(stretch, &part->stretches) {
            if (stretch->after_ns < 0 || stretch->after_ns >= call->duration_ns || stretch->ns <= 0)
                continue;
            int64_t start_ns = count_add(call->started_at_ns, stretch->after_ns);
            int64_t ns = MIN(stretch->ns, call->duration_ns - stretch->after_ns);
            struct slice slice = {call->pid,
                                  track,
                                  start_ns,
                                  count_add(start_ns, ns),
                                  name,
                                  categories[part->state],
                                  .stack = &part->stack};
            vec_push(&trace->slices, slice);
            if (part->waited_for && part->waited_for->tid > 0 && !is_open)
                add_waking(trace, part->waited_for, &slice, call->thread);
        }
    }
}

static void add_call(struct trace *trace, const char *name, const struct slow_call *call,
                     int64_t track, const char *category)
{
    trace->origin_ns = MIN(trace->origin_ns, call->started_at_ns);
    vec_push(&trace->slices, (struct slice){call->pid, track, call->started_at_ns,
                                            count_add(call->started_at_ns, call->duration_ns), name,
                                            category, &call->stack, &call->why});
}

static void add_open_calls(struct trace *trace, const struct snapshot *snapshot)
{
    vec_each(open, &snapshot->open_calls) {
        if (open->age_ns < 0 || snapshot->taken_at_ns < open->age_ns)
            continue;
        struct slow_call *call = arena_new(trace->arena, struct slow_call, 1);
        *call = (struct slow_call){
            open->age_ns,           snapshot->taken_at_ns - open->age_ns,
            .pid = open->pid,       .tid = open->tid,
            .thread = open->thread, .stack = open->stack,
            .why = open->why,       .time.running_ns = open->depth > 0 ? 0 : UNKNOWN};
        int64_t track = choose_track(trace, call);
        add_call(trace, open->function, call, track, "open call");
        if (open->depth <= 0)
            add_parts(trace, call, track, true);
    }
}

static void add_slow_calls(struct trace *trace, const struct snapshot *snapshot)
{
    struct incident_members members = incidents_of(snapshot);
    for (size_t i = 0; i < members.count; i += members.items[i].inner_count + 1) {
        const struct incident_member *outer = &members.items[i];
        if (outer->call->started_at_ns < 0)
            continue;
        int64_t track = choose_track(trace, outer->call);
        for (size_t j = 0; j <= outer->inner_count; j++)
            add_call(trace, outer[j].row->name, outer[j].call, track, "call");
        add_parts(trace, outer->call, track, false);
    }
    vec_finish(&members);
}

static int outermost_first(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    int order = COMPARE(a->track, b->track);
    order = order ? order : COMPARE(a->start_ns, b->start_ns);
    order = order ? order : COMPARE(!a->why, !b->why);
    return order ? order : COMPARE(b->end_ns, a->end_ns);
}

/* The times of samples are rough, so a part gives way where it would overlap something. */
static void nest(struct trace *trace)
{
    vec_sort(&trace->slices, outermost_first);
    struct slice *open[MOST_NESTED];
    size_t depth = 0;
    vec_each(slice, &trace->slices) {
        for (; depth; depth--) {
            struct slice *outer = open[depth - 1];
            if (outer->track != slice->track || outer->end_ns <= slice->start_ns)
                continue;
            if (outer->why || outer->end_ns >= slice->end_ns)
                break;
            outer->end_ns = slice->start_ns;
        }
        slice->end_ns = depth ? MIN(slice->end_ns, open[depth - 1]->end_ns) : slice->end_ns;
        if (depth < MOST_NESTED)
            open[depth++] = slice;
    }
}

static json_t *event_of(const char *phase, const char *name, int pid, int64_t track)
{
    return json_pack("{s:s, s:o, s:i, s:I}", "ph", phase, "name", json_from_text(name), "pid",
                     MAX(pid, 0), "tid", (json_int_t)track);
}

/* Whole ones, since rounded fractions would make slices overlap. */
static json_int_t microseconds(const struct trace *trace, int64_t at_ns)
{
    return (at_ns - trace->origin_ns) / 1000;
}

static json_t *slice_event(const struct trace *trace, const struct slice *slice)
{
    json_t *event = event_of("X", slice->name, slice->pid, slice->track);
    json_put(event, "cat", json_string(slice->category));
    json_put(event, "ts", json_integer(microseconds(trace, slice->start_ns)));
    json_put(
        event, "dur",
        json_integer(microseconds(trace, slice->end_ns) - microseconds(trace, slice->start_ns)));
    json_t *stack = json_array();
    vec_each(frame, slice->stack)
        json_array_append_new(
            stack, json_from_text((*frame)->function ? (*frame)->function : (*frame)->module));
    json_t *arguments = json_pack("{s:o}", "stack", stack);
    char *sentence = slice->why ? why_sentence(slice->why, false) : NULL;
    if (sentence)
        json_put(arguments, "why", json_from_text(sentence));
    free(sentence);
    json_put(event, "args", arguments);
    return event;
}

static json_t *arrow_event(const struct trace *trace, const struct arrow *arrow, bool is_head)
{
    json_t *event = is_head ? event_of("f", "wakes", arrow->to_pid, arrow->to_track)
                            : event_of("s", "wakes", arrow->from_pid, arrow->from_tid);
    json_put(event, "cat", json_string("waking"));
    json_put(event, "id", json_integer(arrow - trace->arrows.items + 1));
    json_put(event, "ts",
             json_integer(microseconds(trace, arrow->at_ns + (is_head ? MARK_NS / 2 : 0))));
    if (is_head)
        json_put(event, "bp", json_string("e"));
    return event;
}

static json_t *name_event(const char *kind, int pid, int64_t track, const char *name)
{
    json_t *event = event_of("M", kind, pid, track);
    json_put(event, "args", json_pack("{s:o}", "name", json_from_text(name)));
    return event;
}

static void put_event(FILE *stream, json_t *event)
{
    fputs(",\n", stream);
    json_emit(stream, event);
}

void snapshot_write_trace(FILE *stream, const struct snapshot *snapshot)
{
    struct trace trace = {arena_create(), .origin_ns = INT64_MAX};
    add_open_calls(&trace, snapshot);
    add_slow_calls(&trace, snapshot);
    nest(&trace);
    fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n", stream);
    json_emit(stream, name_event("process_name", snapshot->target.pid, 0, snapshot->target.name));
    table_each(entry, &trace.tracks) {
        const struct track *track = entry->value;
        put_event(stream, name_event("thread_name", track->pid, track->id, track->thread));
    }
    vec_each(slice, &trace.slices)
        if (slice->end_ns > slice->start_ns)
            put_event(stream, slice_event(&trace, slice));
    vec_each(arrow, &trace.arrows) {
        put_event(stream, arrow_event(&trace, arrow, false));
        put_event(stream, arrow_event(&trace, arrow, true));
    }
    fputs("\n]}\n", stream);
    vec_finish(&trace.slices);
    vec_finish(&trace.arrows);
    table_finish_freeing(&trace.tracks);
    arena_release(trace.arena);
}
