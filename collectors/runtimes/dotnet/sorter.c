#include "collectors/runtimes/dotnet/sorter.h"

enum {
    MOST_BYTES = 64 << 20
};

/* Its payload and its stack follow. */
struct held_event {
    struct trace_event event;
    uint64_t serial;
};

static size_t size_of(const struct trace_event *event)
{
    return sizeof(struct held_event) + event->payload.size + event->stack.size;
}

static bool is_before(const struct held_event *a, const struct held_event *b)
{
    return a->event.at_ns != b->event.at_ns ? a->event.at_ns < b->event.at_ns
                                            : a->serial < b->serial;
}

static uint8_t *move_bytes(struct bytes *bytes, uint8_t *room)
{
    if (bytes->size)
        bytes->data = memcpy(room, bytes->data, bytes->size);
    return room + bytes->size;
}

void sorter_put(struct sorter *sorter, const struct trace_event *event)
{
    struct held_event *held = xrealloc(NULL, size_of(event), 1);
    *held = (struct held_event){*event, sorter->serial++};
    move_bytes(&held->event.stack, move_bytes(&held->event.payload, (uint8_t *)(held + 1)));
    sorter->bytes += size_of(event);
    vec_push(&sorter->heap, held);
    struct held_event **heap = sorter->heap.items;
    size_t at = sorter->heap.count - 1;
    for (; at && is_before(held, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = held;
}

static void remove_earliest(struct sorter *sorter)
{
    struct held_event **heap = sorter->heap.items;
    size_t count = --sorter->heap.count;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

const struct trace_event *sorter_take(struct sorter *sorter, int64_t until_ns)
{
    if (!sorter->heap.count ||
        (sorter->heap.items[0]->event.at_ns > until_ns && sorter->bytes < MOST_BYTES))
        return NULL;
    free(sorter->taken);
    sorter->taken = sorter->heap.items[0];
    sorter->bytes -= size_of(&sorter->taken->event);
    remove_earliest(sorter);
    return &sorter->taken->event;
}

void sorter_finish(struct sorter *sorter)
{
    vec_each(held, &sorter->heap)
        free(*held);
    vec_finish(&sorter->heap);
    free(sorter->taken);
}
