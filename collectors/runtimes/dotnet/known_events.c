/* The layouts and the meanings of numbers are as in the runtime's manifest, ClrEtwAll.man. */
#include "collectors/runtimes/dotnet/known_events.h"

#include "base/memory.h"
#include "collectors/runtimes/dotnet/web_requests.h"
#include "collectors/symbols/managed_names.h"

#include <stdio.h>
#include <stdlib.h>

/* Later versions of an event add fields, so these are only the first. */
#define FIELDS(list) .fields = (list), .field_count = COUNT_OF(list), .may_have_more = true
#define RUNTIME_EVENT(text, number, gravity, list) \
    .type = {RUNTIME_PROVIDER, text, .id = (number), .level = (gravity), FIELDS(list)}
#define REQUEST_EVENT(text, code) \
    .type = {"Microsoft.AspNetCore", text, .level = LEVEL_INFO, .opcode = (code)}

enum {
    POOL_STARVATION = 6,
    POOL_BLOCKING = 8,
    WEB_EVENT_NS = 3000, /* measured: the provider reads properties by reflection */
};

static const struct provider collections = {RUNTIME_PROVIDER, 0x1, .level = LEVEL_INFO};
static const struct provider loading = {RUNTIME_PROVIDER, 0x8, .level = LEVEL_INFO};
static const struct provider compiling = {RUNTIME_PROVIDER, 0x10, .level = LEVEL_VERBOSE};
static const struct provider contention = {RUNTIME_PROVIDER, 0x4000, .level = LEVEL_INFO};
static const struct provider exceptions = {RUNTIME_PROVIDER, 0x8000, .level = LEVEL_ERROR};
static const struct provider thread_pool = {RUNTIME_PROVIDER, 0x10000, .level = LEVEL_INFO};

static void set_text(struct field *field, const char *text)
{
    field->value = (struct value){VALUE_TEXT, .text = text};
}

/* A number that is newer than the list stays a number. */
static void name_number(struct field *field, const char *const *names, size_t count)
{
    if (field->value.kind == VALUE_UNSIGNED && field->value.number < count)
        set_text(field, names[field->value.number]);
}

static const struct trace_field collection[] = {
    {"number", .type = TYPE_UINT32},
    {"generation", .type = TYPE_UINT32},
    {"reason", .type = TYPE_UINT32},
    {"type", .type = TYPE_UINT32},
};

static const struct trace_field collection_end[] = {
    {"number", .type = TYPE_UINT32},
    {"generation", .type = TYPE_UINT32},
};

static bool rewrite_collection(struct fields *fields, struct payload_room *room)
{
    static const char *const reasons[] = {
        "AllocSmall",
        "Induced",
        "LowMemory",
        "Empty",
        "AllocLarge",
        "OutOfSpaceSOH",
        "OutOfSpaceLOH",
        "InducedNotForced",
        "Stress",
        "InducedLowMemory",
        "InducedCompacting",
        "LowMemoryHost",
        "ProvisionalFull",
        "LowMemoryHostBlocking",
    };
    static const char *const types[] = {"blocking", "background", "foreground"};
    (void)fields;
    name_number(&room->fields[2], reasons, COUNT_OF(reasons));
    name_number(&room->fields[3], types, COUNT_OF(types));
    return true;
}

static const struct trace_field exception[] = {
    {"type", .type = TYPE_STRING},
    {"message", .type = TYPE_STRING},
};

static const struct trace_field compilation[] = {
    {"method_id", .type = TYPE_UINT64}, {"module_id", .type = TYPE_UINT64},
    {"token", .type = TYPE_UINT32},     {"il_bytes", .type = TYPE_UINT32},
    {"type", .type = TYPE_STRING},      {"method", .type = TYPE_STRING},
};

static bool rewrite_compilation(struct fields *fields, struct payload_room *room)
{
    struct field *all = room->fields;
    if (all[5].value.kind != VALUE_TEXT)
        return false;
    char *name = managed_method_name(all[4].value.text, all[5].value.text);
    snprintf(room->made_text, sizeof room->made_text, "%s", name);
    free(name);
    set_text(&all[5], room->made_text);
    all[0].value.kind = VALUE_HEX;
    const struct field kept[] = {all[5], all[3], all[0]};
    *fields = (struct fields){memcpy(all, kept, sizeof kept), COUNT_OF(kept)};
    return true;
}

static const struct trace_field compiled[] = {
    {"method_id", .type = TYPE_UINT64}, {"module_id", .type = TYPE_UINT64},
    {"address", .type = TYPE_UINT64},   {"code_bytes", .type = TYPE_UINT32},
    {"token", .type = TYPE_UINT32},     {"tier", .type = TYPE_UINT32},
};

static bool rewrite_compiled(struct fields *fields, struct payload_room *room)
{
    static const char *const tiers[] = {
        "unknown", "unoptimized",          "optimized",           "tier 0",
        "tier 1",  "on-stack replacement", "tier 0 instrumented", "tier 1 instrumented",
    };
    struct field *all = room->fields;
    all[5].value.number = code_tier_of(all[5].value.number);
    name_number(&all[5], tiers, COUNT_OF(tiers));
    all[0].value.kind = all[0].value.kind == VALUE_UNSIGNED ? VALUE_HEX : VALUE_UNREADABLE;
    const struct field kept[] = {all[5], all[3], all[0]};
    *fields = (struct fields){memcpy(all, kept, sizeof kept), COUNT_OF(kept)};
    return true;
}

static const struct trace_field lock_wait[] = {
    {"flags", .type = TYPE_UINT8},      {"runtime", .type = TYPE_UINT16},
    {"lock", .type = TYPE_UINT64},      {"object", .type = TYPE_UINT64},
    {"owner_tid", .type = TYPE_UINT64},
};

static bool rewrite_lock_wait(struct fields *fields, struct payload_room *room)
{
    struct field *all = room->fields;
    all[2].value.kind = all[2].value.kind == VALUE_UNSIGNED ? VALUE_HEX : VALUE_UNREADABLE;
    const struct field kept[] = {all[2], all[4]};
    *fields = (struct fields){memcpy(all, kept, sizeof kept), COUNT_OF(kept)};
    return true;
}

static const struct trace_field lock_wait_end[] = {{"flags", .type = TYPE_UINT8}};

static bool drop_fields(struct fields *fields, struct payload_room *room)
{
    (void)room;
    fields->count = 0;
    return true;
}

static const struct trace_field pool_change[] = {
    {"throughput", .type = TYPE_DOUBLE},
    {"threads", .type = TYPE_UINT32},
    {"reason", .type = TYPE_UINT32},
};

/* Of all the changes to the pool's size, those because its threads were blocked. */
static bool rewrite_starvation(struct fields *fields, struct payload_room *room)
{
    struct field *all = room->fields;
    uint64_t reason = all[2].value.number;
    set_text(&all[2], reason == POOL_STARVATION ? "Starvation" : "CooperativeBlocking");
    *fields = (struct fields){&all[1], 2};
    return reason == POOL_STARVATION || reason == POOL_BLOCKING;
}

static const struct trace_field assembly[] = {
    {"id", .type = TYPE_UINT64},       {"domain", .type = TYPE_UINT64},
    {"binding", .type = TYPE_UINT64},  {"flags", .type = TYPE_UINT32},
    {"assembly", .type = TYPE_STRING},
};

/* Its full name goes on with a version, a culture and a key. */
static bool rewrite_assembly(struct fields *fields, struct payload_room *room)
{
    struct field *name = &room->fields[4];
    if (name->value.kind == VALUE_TEXT) {
        snprintf(room->made_text, sizeof room->made_text, "%.*s",
                 (int)strcspn(name->value.text, ","), name->value.text);
        set_text(name, room->made_text);
    }
    *fields = (struct fields){name, 1};
    return true;
}

const struct known_event known_events[] = {
    {RUNTIME_EVENT("GCStart", 1, LEVEL_INFO, collection), &collections,
     .rewrite = rewrite_collection},
    {RUNTIME_EVENT("GCEnd", 2, LEVEL_INFO, collection_end), &collections},
    {RUNTIME_EVENT("ExceptionThrown", 80, LEVEL_ERROR, exception), &exceptions, .is_throw = true},
    {RUNTIME_EVENT("MethodJittingStarted", 145, LEVEL_INFO, compilation), &compiling,
     .rewrite = rewrite_compilation, .is_left_by_throw = true},
    {RUNTIME_EVENT("MethodLoad", 143, LEVEL_INFO, compiled), &compiling,
     .rewrite = rewrite_compiled},
    {RUNTIME_EVENT("ContentionStart", 81, LEVEL_INFO, lock_wait), &contention,
     .rewrite = rewrite_lock_wait, .is_left_by_throw = true, .ends_with_tid = true},
    {RUNTIME_EVENT("ContentionStop", 91, LEVEL_INFO, lock_wait_end), &contention,
     .rewrite = drop_fields},
    {RUNTIME_EVENT("ThreadPoolStarvation", 55, LEVEL_WARNING, pool_change), &thread_pool,
     .rewrite = rewrite_starvation},
    {RUNTIME_EVENT("AssemblyLoad", 154, LEVEL_INFO, assembly), &loading,
     .rewrite = rewrite_assembly},
    {REQUEST_EVENT("RequestStart", OPCODE_START), &web_requests, "Activity1Start",
     web_request_start, WEB_EVENT_NS},
    {REQUEST_EVENT("RequestStop", OPCODE_STOP), &web_requests, "Activity1Stop", web_request_stop,
     WEB_EVENT_NS},
    {.source = NULL},
};
