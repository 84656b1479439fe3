#include "collectors/runtimes/dotnet/method_table.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/utf16.h"
#include "collectors/symbols/managed_names.h"

#include <string.h>

enum event_id {
    GC_RESTART_END = 3,
    GC_SUSPEND_BEGIN = 9,
    METHOD_LOAD = 143,
    MODULE_LOAD = 152,
    READY_TO_RUN_ENTRY = 159,
    RUNDOWN_METHOD = 144,
    RUNDOWN_MODULE = 154,
};

enum {
    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_BACKGROUND_GC = 6,
    NAME_BYTES = 2048,
    EVENTS_AT_A_TIME = 8192,
    MOST_MODULES = 1 << 16,
};

static bool take_text(struct bytes *bytes, char text[NAME_BYTES])
{
    struct bytes string;
    if (!utf16_take(bytes, &string))
        return false;
    utf16_to_utf8(string, text, NAME_BYTES, NULL);
    return true;
}

/* Takes a method's type, name and signature off `*bytes`. The caller frees the result. */
static char *take_method_name(struct bytes *bytes)
{
    char type[NAME_BYTES], method[NAME_BYTES];
    struct bytes signature;
    if (!take_text(bytes, type) || !take_text(bytes, method) || !utf16_take(bytes, &signature))
        return NULL;
    return managed_method_name(type, method);
}

static void add_code(struct method_table *table, struct generated_code code, char *name)
{
    code.name = name;
    if (name && *name && code.address)
        code_map_add(&table->code, code);
    free(name);
}

/* Its id, its module's id, its address, size, token and flags, and then its names. */
static void add_method(struct method_table *table, struct bytes payload)
{
    struct generated_code code = {.address = bytes_number(payload, 16, 8),
                                  .size = bytes_number(payload, 24, 4),
                                  .module_id = bytes_number(payload, 8, 8),
                                  .token = bytes_number(payload, 28, 4)};
    enum code_tier tier = code_tier_of(bytes_number(payload, 32, 4));
    code.is_unoptimized = tier == TIER_UNOPTIMIZED || tier == TIER_0 || tier == TIER_0_INSTRUMENTED;
    struct bytes names = bytes_from(payload, 36);
    add_code(table, code, take_method_name(&names));
}

/* A precompiled method that is used for the first time: its id, its names and its address. */
static void add_precompiled(struct method_table *table, struct bytes payload)
{
    struct bytes rest = bytes_from(payload, 8);
    char *name = take_method_name(&rest);
    add_code(table, (struct generated_code){.address = bytes_number(rest, 0, 8)}, name);
}

/* Its id, its assembly's id, two words of flags, and its path. */
static void add_module(struct method_table *table, struct bytes payload, bool is_new)
{
    char path[NAME_BYTES];
    struct bytes rest = bytes_from(payload, 24);
    uint64_t id = bytes_number(payload, 0, 8);
    if (!id || !take_text(&rest, path) || table->module_names.count == MOST_MODULES)
        return;
    /* No managed code runs before this one is loaded. */
    table->is_whole |= is_new && strcmp(basename(path), "System.Private.CoreLib.dll") == 0;
    free(table_get(&table->module_names, id));
    table_put(&table->module_names, id, xstrndup(basename(path), 128));
}

/* The runtime also suspends itself for other ends, such as a debugger or a sampler. */
static void add_suspension(struct method_table *table, const struct trace_event *event)
{
    uint64_t reason = bytes_number(event->payload, 0, 4);
    if (reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_BACKGROUND_GC)
        table->paused_since_ns = event->at_ns;
}

static void add_restart(struct method_table *table, const struct trace_event *event)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t wall_offset_ns = clock_wall_ns() - now_ns;
    if (table->paused_since_ns > 0 && event->at_ns > table->paused_since_ns &&
        event->at_ns <= now_ns)
        gc_pauses_add(&table->pauses, table->paused_since_ns + wall_offset_ns,
                      event->at_ns + wall_offset_ns);
    table->paused_since_ns = 0;
    gc_pauses_trim(&table->pauses);
}

void method_table_add(struct method_table *table, const struct trace_event *event)
{
    uint32_t id = event->type->id;
    bool is_rundown = strcmp(event->type->provider, RUNTIME_PROVIDER "Rundown") == 0;
    if (!is_rundown && strcmp(event->type->provider, RUNTIME_PROVIDER) != 0)
        return;
    if (id == (is_rundown ? RUNDOWN_METHOD : METHOD_LOAD))
        add_method(table, event->payload);
    else if (id == (is_rundown ? RUNDOWN_MODULE : MODULE_LOAD))
        add_module(table, event->payload, !is_rundown);
    else if (!is_rundown && id == READY_TO_RUN_ENTRY)
        add_precompiled(table, event->payload);
    else if (!is_rundown && id == GC_SUSPEND_BEGIN)
        add_suspension(table, event);
    else if (!is_rundown && id == GC_RESTART_END)
        add_restart(table, event);
}

struct code_name method_table_name_at(const struct method_table *table, uint64_t address,
                                      bool is_settled)
{
    const struct generated_code *code = code_map_find(&table->code, address);
    if (!code || (!code->size && !(is_settled && table->is_whole)))
        return (struct code_name){0};
    const char *module = table_get(&table->module_names, code->module_id);
    /* A rundown lists the modules after their methods. */
    if (!module && !table->is_whole && !is_settled)
        return (struct code_name){0};
    return (struct code_name){code->name, module, code->token, code->is_unoptimized};
}

void method_table_finish(struct method_table *table)
{
    code_map_finish(&table->code);
    table_finish_freeing(&table->module_names);
    vec_finish(&table->pauses);
}

struct eventpipe *rundown_start(pid_t pid, struct error *error)
{
    /* A session must name some provider. Every version takes the request of the oldest. */
    static const struct provider nobody = {"perfdash", .level = LEVEL_CRITICAL};
    struct endpoint endpoint;
    if (!endpoint_open(&endpoint, pid, error))
        return NULL;
    struct eventpipe *rundown = eventpipe_create(
        &endpoint, 0, &(struct eventpipe_request){&nobody, 1, .rundown = true}, error);
    endpoint_close(&endpoint);
    if (rundown)
        eventpipe_stop(rundown);
    return rundown;
}

bool rundown_read(struct eventpipe *rundown, struct method_table *table)
{
    const struct trace_event *event = NULL;
    for (int i = 0; i < EVENTS_AT_A_TIME && (event = eventpipe_peek(rundown)); i++) {
        method_table_add(table, event);
        eventpipe_advance(rundown);
    }
    table->is_whole |= eventpipe_state(rundown) == EVENTPIPE_ENDED;
    return eventpipe_state(rundown) >= EVENTPIPE_ENDED;
}
