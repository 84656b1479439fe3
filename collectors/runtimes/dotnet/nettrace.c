#include "collectors/runtimes/dotnet/nettrace.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/vec.h"

#define MAGIC "Nettrace\x14\0\0\0!FastSerialization.1"
#define LATEST_NS (INT64_MAX / 4)

enum {
    MOST_BLOCK_BYTES = 4 << 20, /* the runtime's are about 100 KiB */
    MOST_METADATA_BYTES = 16 << 20,
    MOST_STACK_BYTES = 32 << 20,
    MOST_THREADS = 1 << 18,
    MOST_TYPE_NAME_BYTES = 32,

    TAG_NULL = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
    TYPE_NAME_LENGTH_AT = 11, /* after three tags and two versions */
    TRACE_OBJECT_BYTES = 48,
    BLOCK_IS_COMPRESSED = 1,
    /* The runtime sends a block when it is full, or at the end of a burst. */
    FULL_BLOCK_BYTES = 90 << 10,
};

/* The members of an event's header that follow. The others are as in the event before. */
enum header_flag {
    HAS_TYPE = 1 << 0,
    HAS_SEQUENCE = 1 << 1,
    HAS_THREAD = 1 << 2,
    HAS_STACK = 1 << 3,
    HAS_ACTIVITY = 1 << 4,
    HAS_RELATED_ACTIVITY = 1 << 5,
    IS_SORTED = 1 << 6, /* no member: no event that follows is earlier than this one */
    HAS_SIZE = 1 << 7,
};

struct header {
    uint64_t type, writer, thread, stack, time, size;
    uint32_t sequence;
    bool is_sorted;
    uint8_t activity[ACTIVITY_ID_BYTES];
};

struct nettrace {
    uint8_t *buffer;
    size_t size, capacity, taken;
    uint64_t position; /* of `taken` in the stream */
    bool has_begun, is_damaged;
    int64_t start_ns, dropped;
    int64_t latest_ns, sorted_ns;
    bool ends_burst; /* the present block does */

    struct bytes events; /* the rest of the present block */
    struct header header;

    struct arena *arena;
    size_t metadata_budget;
    struct table types;
    struct table sequences; /* the last number that each thread has used */
    /* These last until the next sequence point. */
    struct arena *stack_arena;
    struct table stacks;
    size_t stack_bytes;
};

struct nettrace *nettrace_create(void)
{
    struct nettrace *trace = xcalloc(1, sizeof *trace);
    trace->arena = arena_create();
    trace->stack_arena = arena_create();
    trace->metadata_budget = MOST_METADATA_BYTES;
    return trace;
}

void nettrace_destroy(struct nettrace *trace)
{
    if (!trace)
        return;
    table_finish(&trace->types);
    table_finish(&trace->stacks);
    table_finish_freeing(&trace->sequences);
    arena_release(trace->arena);
    arena_release(trace->stack_arena);
    free(trace->buffer);
    free(trace);
}

void nettrace_put(struct nettrace *trace, struct bytes bytes)
{
    if (!bytes.size || trace->is_damaged)
        return;
    trace->size -= trace->taken;
    if (trace->taken)
        memmove(trace->buffer, trace->buffer + trace->taken, trace->size);
    trace->taken = 0;
    if (trace->size + bytes.size > trace->capacity) {
        trace->capacity = 2 * (trace->size + bytes.size);
        trace->buffer = xrealloc(trace->buffer, trace->capacity, 1);
    }
    memcpy(trace->buffer + trace->size, bytes.data, bytes.size);
    trace->size += bytes.size;
}

int64_t nettrace_start_ns(const struct nettrace *trace)
{
    return trace->start_ns;
}

int64_t nettrace_sorted_ns(const struct nettrace *trace)
{
    return trace->sorted_ns;
}

int64_t nettrace_dropped(const struct nettrace *trace)
{
    return trace->dropped;
}

static bool take_bytes(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    bool is_there = size <= rest->size;
    *taken = bytes_slice(*rest, 0, size);
    *rest = bytes_from(*rest, size);
    return is_there;
}

/* Takes one event off a block that is not empty. */
static bool take_event(struct bytes *rest, struct header *header, struct bytes *payload)
{
    uint8_t flags = rest->data[0];
    uint64_t step = 0;
    uint64_t processor = 0;
    uint64_t time = 0;
    struct bytes activity = {0};
    struct bytes related;
    *rest = bytes_from(*rest, 1);
    bool ok = (!(flags & HAS_TYPE) || bytes_take_varint(rest, &header->type)) &&
              (!(flags & HAS_SEQUENCE) ||
               (bytes_take_varint(rest, &step) && bytes_take_varint(rest, &header->writer) &&
                bytes_take_varint(rest, &processor))) &&
              (!(flags & HAS_THREAD) || bytes_take_varint(rest, &header->thread)) &&
              (!(flags & HAS_STACK) || bytes_take_varint(rest, &header->stack)) &&
              bytes_take_varint(rest, &time) &&
              (!(flags & HAS_ACTIVITY) || take_bytes(rest, ACTIVITY_ID_BYTES, &activity)) &&
              (!(flags & HAS_RELATED_ACTIVITY) || take_bytes(rest, ACTIVITY_ID_BYTES, &related)) &&
              (!(flags & HAS_SIZE) || bytes_take_varint(rest, &header->size));
    header->sequence += (uint32_t)step + 1;
    header->time += time;
    header->is_sorted = flags & IS_SORTED;
    if (activity.size)
        memcpy(header->activity, activity.data, ACTIVITY_ID_BYTES);
    return ok && take_bytes(rest, header->size, payload);
}

/* The events of a block of either kind. The runtime always compresses their headers. */
static bool open_block(struct bytes block, struct bytes *events)
{
    *events = bytes_from(block, bytes_number(block, 0, 2));
    return bytes_number(block, 2, 2) & BLOCK_IS_COMPRESSED;
}

/* The events of a description that is damaged, or finds no room, will count as dropped. */
static bool read_metadata(struct nettrace *trace, struct bytes block)
{
    struct header header = {0};
    struct bytes rest;
    if (!open_block(block, &rest))
        return false;
    for (struct bytes payload; rest.size;) {
        if (!take_event(&rest, &header, &payload))
            return false;
        struct bytes description = bytes_from(payload, 4);
        size_t *budget = &trace->metadata_budget;
        const char *provider = metadata_take_name(&description, trace->arena, budget);
        struct trace_type *type =
            provider ? metadata_read(description, provider, trace->arena, budget) : NULL;
        if (type)
            table_put(&trace->types, bytes_number(payload, 0, 4), type);
    }
    return true;
}

static void forget_stacks(struct nettrace *trace)
{
    table_finish(&trace->stacks);
    arena_release(trace->stack_arena);
    trace->stack_arena = arena_create();
    trace->stack_bytes = 0;
}

static bool read_stacks(struct nettrace *trace, struct bytes block)
{
    uint64_t id = bytes_number(block, 0, 4);
    for (struct bytes rest = bytes_from(block, 8); rest.size; id++) {
        struct bytes size;
        struct bytes stack;
        if (!take_bytes(&rest, 4, &size) || !take_bytes(&rest, bytes_number(size, 0, 4), &stack))
            return false;
        if (!stack.size)
            continue;
        if (trace->stack_bytes > MOST_STACK_BYTES)
            forget_stacks(trace);
        trace->stack_bytes += stack.size + 4 * sizeof stack;
        stack.data = arena_copy(trace->stack_arena, stack.data, stack.size, 1);
        table_put(&trace->stacks, id, arena_copy(trace->stack_arena, &stack, 1, sizeof stack));
    }
    return true;
}

/* The thread has used every number up to `reached`, which may have wrapped around. A number that
 * has gone back is a new thread's, with the id of an old one. */
static void count_gap(struct nettrace *trace, uint32_t last, uint32_t reached)
{
    trace->dropped = MIN(trace->dropped + MAX((int32_t)(reached - last), 0), LATEST_NS);
}

static void follow_sequence(struct nettrace *trace, const struct header *header)
{
    uint32_t *last = table_get(&trace->sequences, header->writer);
    if (!last && trace->sequences.count >= MOST_THREADS)
        return;
    if (!last)
        last = table_get_or_add(&trace->sequences, header->writer, sizeof *last);
    count_gap(trace, *last, header->sequence - 1);
    *last = header->sequence;
}

/* It lists every thread that can still write, with a number that the thread has reached at least.
 */
static void read_sequence_point(struct nettrace *trace, struct bytes block)
{
    struct table listed = {0};
    for (struct bytes rest = bytes_from(block, 12); rest.size >= 12; rest = bytes_from(rest, 12)) {
        uint64_t thread = bytes_number(rest, 0, 8);
        uint32_t reached = (uint32_t)bytes_number(rest, 8, 4);
        const uint32_t *known = table_get(&trace->sequences, thread);
        uint32_t last = known ? *known : 0;
        count_gap(trace, last, reached);
        *(uint32_t *)table_get_or_add(&listed, thread, sizeof last) =
            (int32_t)(reached - last) > 0 ? reached : last;
    }
    table_finish_freeing(&trace->sequences);
    trace->sequences = listed;
    forget_stacks(trace);
}

/* After the date come the clock's reading, its frequency, and the size of a pointer. */
static bool read_trace_object(struct nettrace *trace, struct bytes object)
{
    trace->start_ns = (int64_t)MIN(bytes_number(object, 16, 8), (uint64_t)LATEST_NS);
    return bytes_number(object, 24, 8) == (uint64_t)NS_PER_S &&
           bytes_number(object, 32, 4) == sizeof(uint64_t);
}

static bool is_named(struct bytes name, const char *text)
{
    return name.size == strlen(text) && memcmp(name.data, text, name.size) == 0;
}

static bool read_object(struct nettrace *trace, struct bytes name, struct bytes content)
{
    if (is_named(name, "EventBlock")) {
        trace->header = (struct header){0};
        trace->ends_burst = content.size < FULL_BLOCK_BYTES;
        return open_block(content, &trace->events);
    }
    if (is_named(name, "MetadataBlock"))
        return read_metadata(trace, content);
    if (is_named(name, "StackBlock"))
        return read_stacks(trace, content);
    if (is_named(name, "SPBlock"))
        read_sequence_point(trace, content);
    return !is_named(name, "Trace") || read_trace_object(trace, content);
}

static enum nettrace_result step_over(struct nettrace *trace, size_t size, bool is_sound)
{
    trace->taken += size;
    trace->position += size;
    return is_sound ? NETTRACE_EVENT : NETTRACE_DAMAGED;
}

/* Gives NETTRACE_EVENT if it has taken one, whatever was in it. */
static enum nettrace_result take_object(struct nettrace *trace)
{
    struct bytes rest = bytes_from((struct bytes){trace->buffer, trace->size}, trace->taken);
    if (!trace->has_begun) {
        trace->has_begun = rest.size >= sizeof MAGIC - 1;
        if (!trace->has_begun)
            return NETTRACE_HUNGRY;
        return step_over(trace, sizeof MAGIC - 1, memcmp(rest.data, MAGIC, sizeof MAGIC - 1) == 0);
    }
    if (rest.size && rest.data[0] != TAG_BEGIN)
        return rest.data[0] == TAG_NULL ? NETTRACE_ENDED : NETTRACE_DAMAGED;
    uint64_t name_length = bytes_number(rest, TYPE_NAME_LENGTH_AT, 4);
    struct bytes name = bytes_slice(rest, TYPE_NAME_LENGTH_AT + 4, name_length);
    uint64_t start = TYPE_NAME_LENGTH_AT + 4 + name_length + 1;
    uint64_t size = TRACE_OBJECT_BYTES;
    if (!is_named(name, "Trace")) {
        size = bytes_number(rest, start, 4);
        start += 4 + (0 - trace->position - start) % 4;
    }
    if (name_length > MOST_TYPE_NAME_BYTES || size > MOST_BLOCK_BYTES)
        return NETTRACE_DAMAGED;
    if (rest.size <= start + size)
        return NETTRACE_HUNGRY;
    return step_over(trace, start + size + 1,
                     rest.data[start + size] == TAG_END &&
                         read_object(trace, name, bytes_slice(rest, start, size)));
}

/* False for one whose description is missing. */
static bool describe(struct nettrace *trace, struct trace_event *event)
{
    const struct header *header = &trace->header;
    const struct bytes *stack = table_get(&trace->stacks, header->stack);
    follow_sequence(trace, header);
    event->type = table_get(&trace->types, header->type);
    event->pid = 0;
    event->tid = (pid_t)(header->thread & INT32_MAX);
    event->at_ns = (int64_t)MIN(header->time, (uint64_t)LATEST_NS);
    trace->latest_ns = MAX(trace->latest_ns, event->at_ns);
    if (trace->ends_burst && !trace->events.size)
        trace->sorted_ns = trace->latest_ns;
    else if (header->is_sorted)
        trace->sorted_ns = MAX(trace->sorted_ns, event->at_ns);
    event->stack = stack ? *stack : (struct bytes){0};
    memcpy(event->activity, header->activity, ACTIVITY_ID_BYTES);
    trace->dropped += !event->type;
    return event->type != NULL;
}

enum nettrace_result nettrace_next(struct nettrace *trace, struct trace_event *event)
{
    while (!trace->is_damaged) {
        if (trace->events.size) {
            trace->is_damaged = !take_event(&trace->events, &trace->header, &event->payload);
            if (!trace->is_damaged && describe(trace, event))
                return NETTRACE_EVENT;
            continue;
        }
        enum nettrace_result result = take_object(trace);
        trace->is_damaged = result == NETTRACE_DAMAGED;
        if (result != NETTRACE_EVENT)
            return result;
    }
    return NETTRACE_DAMAGED;
}
