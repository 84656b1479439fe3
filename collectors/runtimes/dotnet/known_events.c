#include "collectors/runtimes/dotnet/known_events.h"

#include "base/memory.h"

/* Later versions of an event add fields, so these are only the first. */
#define FIELDS(list) .fields = (list), .field_count = COUNT_OF(list), .may_have_more = true
#define RUNTIME_EVENT(text, number, gravity, list) \
    .type = {RUNTIME_PROVIDER, text, .id = (number), .level = (gravity), FIELDS(list)}

static const struct provider collections = {RUNTIME_PROVIDER, 0x1, .level = LEVEL_INFO};
static const struct provider exceptions = {RUNTIME_PROVIDER, 0x8000, .level = LEVEL_ERROR};

static const struct trace_field collection[] = {
    {"number", .type = TYPE_UINT32},
    {"generation", .type = TYPE_UINT32},
};

static const struct trace_field exception[] = {
    {"type", .type = TYPE_STRING},
    {"message", .type = TYPE_STRING},
};

const struct known_event known_events[] = {
    {RUNTIME_EVENT("GCStart", 1, LEVEL_INFO, collection), &collections},
    {RUNTIME_EVENT("GCEnd", 2, LEVEL_INFO, collection), &collections},
    {RUNTIME_EVENT("ExceptionThrown", 80, LEVEL_ERROR, exception), &exceptions},
    {.source = NULL},
};
