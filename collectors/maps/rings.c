#include "collectors/maps/rings.h"

#include "base/memory.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

struct ring {
    const struct maps *maps;
    struct ring_buffer *buffer;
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

struct ring *ring_create(const struct maps *maps, int fd, ring_handler *handle, void *context,
                         struct error *error)
{
    struct ring *ring = xcalloc(1, sizeof *ring);
    *ring = (struct ring){.maps = maps, .handle = handle, .context = context};
    if (!maps_have_kernel(maps))
        return ring;
    ring->buffer = ring_buffer__new(fd, on_record, ring, NULL);
    if (ring->buffer)
        return ring;
    error_system(error, errno, "cannot map a ring buffer");
    free(ring);
    return NULL;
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
    while (ring->buffer && ring_buffer__consume(ring->buffer) == -EAGAIN && ring->budget > 0)
        continue;
}

bool ring_read(struct ring *ring, int most)
{
    ring->budget = most;
    return ring->buffer && ring_buffer__consume(ring->buffer) == -EAGAIN;
}
