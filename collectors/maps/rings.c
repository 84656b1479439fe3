#include "collectors/maps/rings.h"

#include "base/memory.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

struct ring {
    const struct maps *maps;
    int fd;
    struct ring_buffer *buffer; /* NULL until it is mapped */
    ring_handler *handle;
    void *context;
    int budget;
};

/* libbpf goes on for as long as records keep coming, unless it gets a negative value. */
static int on_record(void *context, void *record, size_t size)
{
    struct ring *ring = context;
    ring->handle(ring->context, record, size);
    return --ring->budget > 0 && !maps_alarm_is_raised(ring->maps) ? 0 : -EAGAIN;
}

struct ring *ring_create_unmapped(const struct maps *maps, int fd, ring_handler *handle,
                                  void *context)
{
    struct ring *ring = xcalloc(1, sizeof *ring);
    *ring = (struct ring){.maps = maps, .fd = fd, .handle = handle, .context = context};
    return ring;
}

static bool map(struct ring *ring)
{
    ring->buffer = ring_buffer__new(ring->fd, on_record, ring, NULL);
    return ring->buffer != NULL;
}

struct ring *ring_create(const struct maps *maps, int fd, ring_handler *handle, void *context,
                         struct error *error)
{
    struct ring *ring = ring_create_unmapped(maps, fd, handle, context);
    if (!maps_have_kernel(maps) || map(ring))
        return ring;
    error_system(error, errno, "cannot map a ring buffer");
    free(ring);
    return NULL;
}

/* Returns whether it stopped before the ring was empty. */
static bool consume(struct ring *ring)
{
    struct pollfd waiting = {ring->fd, .events = POLLIN};
    if (!ring->buffer && (ring->fd < 0 || poll(&waiting, 1, 0) <= 0 || !map(ring)))
        return false;
    return ring_buffer__consume(ring->buffer) == -EAGAIN;
}

void ring_destroy(struct ring *ring)
{
    if (ring)
        ring_buffer__free(ring->buffer);
    free(ring);
}

void ring_drain(struct ring *ring, int most)
{
    ring->budget = most;
    while (consume(ring) && ring->budget > 0)
        continue;
}

bool ring_read(struct ring *ring, int most)
{
    ring->budget = most;
    return consume(ring);
}
