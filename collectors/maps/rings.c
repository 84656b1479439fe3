#include "collectors/maps/rings.h"

#include "collectors/attach/following.h"
#include "collectors/calls/record_decode.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/overhead/caller_exits.h"
#include "collectors/overhead/guard.h"
#include "collectors/session/engine.h"

#include <bpf/libbpf.h>
#include <errno.h>

enum {
    NOTICES_AT_A_TIME = 256,
    EVIDENCE_AT_A_TIME = 256,
    LOG_RECORDS_AT_A_TIME = 8192,
};

typedef void record_handler(struct engine *engine, const void *data, size_t size);

struct record_ring {
    struct engine *engine;
    struct ring_buffer *buffer;
    record_handler *handle;
    int budget;
};

struct rings {
    struct record_ring notices, evidence, log;
};

static void on_notice(struct engine *engine, const void *data, size_t size)
{
    const struct pd_notice *notice = data;
    if (size < sizeof *notice)
        return;
    if (notice->kind == PD_NOTICE_CALLER)
        caller_exits_on_caller(engine, notice);
    else if (notice->kind != PD_NOTICE_ALARM) /* which only wakes us */
        following_on_notice(engine, notice);
}

/* libbpf goes on for as long as records keep coming, unless it gets a negative value. */
static int on_record(void *context, void *data, size_t size)
{
    struct record_ring *ring = context;
    ring->handle(ring->engine, data, size);
    return --ring->budget > 0 && !guard_is_called(ring->engine) ? 0 : -EAGAIN;
}

static bool ring_init(struct record_ring *ring, struct engine *engine, int fd,
                      record_handler *handle, struct error *error)
{
    *ring = (struct record_ring){.engine = engine, .handle = handle};
    ring->buffer = ring_buffer__new(fd, on_record, ring, NULL);
    return ring->buffer || error_system(error, errno, "cannot map a ring buffer");
}

static bool ring_read(struct record_ring *ring, int budget)
{
    ring->budget = budget;
    return ring_buffer__consume(ring->buffer) == -EAGAIN;
}

struct rings *rings_create(struct engine *engine, struct error *error)
{
    const struct maps *maps = engine->maps;
    struct rings *rings = xcalloc(1, sizeof *rings);
    if (ring_init(&rings->notices, engine, maps->notices_fd, on_notice, error) &&
        ring_init(&rings->evidence, engine, maps->evidence_fd, slow_calls_on_record, error) &&
        ring_init(&rings->log, engine, maps->log_fd, record_log, error))
        return rings;
    rings_destroy(rings);
    return NULL;
}

void rings_destroy(struct rings *rings)
{
    if (!rings)
        return;
    ring_buffer__free(rings->notices.buffer);
    ring_buffer__free(rings->evidence.buffer);
    ring_buffer__free(rings->log.buffer);
    free(rings);
}

bool rings_read_notices(struct rings *rings)
{
    return ring_read(&rings->notices, NOTICES_AT_A_TIME);
}

bool rings_read_records(struct rings *rings)
{
    bool more = ring_read(&rings->evidence, EVIDENCE_AT_A_TIME);
    return ring_read(&rings->log, LOG_RECORDS_AT_A_TIME) || more;
}
