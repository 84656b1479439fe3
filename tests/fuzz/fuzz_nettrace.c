/* A .NET runtime's stream of events, in pieces of several sizes, with every payload decoded. */
#include "base/memory.h"
#include "collectors/runtimes/dotnet/event_rules.h"
#include "collectors/runtimes/dotnet/nettrace.h"
#include "collectors/runtimes/dotnet/occurrence.h"
#include "collectors/runtimes/dotnet/payload.h"

#include <assert.h>

static void decode(const struct trace_event *event)
{
    static struct payload_room room;
    struct occurrence occurrence = occurrence_of(event, payload_decode(event, &room));
    assert(occurrence.fields.count <= PAYLOAD_MOST_FIELDS && event->at_ns >= 0);
    free(occurrence_copy(&occurrence, occurrence.fields));
    char *name = event_full_name(event->type);
    assert(event_task_length(name, event->type->opcode) > strlen(event->type->provider));
    free(name);
}

/* Returns the number of events. */
static size_t read_all(struct bytes rest, size_t piece_bytes, bool decodes)
{
    struct nettrace *trace = nettrace_create();
    size_t count = 0;
    enum nettrace_result result = NETTRACE_HUNGRY;
    for (; result == NETTRACE_HUNGRY && rest.size; rest = bytes_from(rest, piece_bytes)) {
        nettrace_put(trace, bytes_slice(rest, 0, MIN(piece_bytes, rest.size)));
        for (struct trace_event event; (result = nettrace_next(trace, &event)) == NETTRACE_EVENT;) {
            count++;
            if (decodes)
                decode(&event);
        }
    }
    assert(nettrace_dropped(trace) >= 0);
    nettrace_destroy(trace);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t whole = read_all((struct bytes){data, size}, size, true);
    size_t in_pieces = read_all((struct bytes){data, size}, 61, false);
    assert(whole == in_pieces);
    return 0;
}
