#include "collectors/runtimes/dotnet/registry.h"

#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/detect.h"

/* The provider that the runtime makes first, by which its list is recognised. */
#define OWN_PROVIDER "Microsoft-DotNETCore-EventPipeConfiguration"

enum {
    MOST_NODES = 4096,
    MOST_NAME_BYTES = 256,
    MOST_METADATA_BYTES = 16 << 10,
    METADATA_BUDGET = 4 << 20,
};

/* The beginnings of the runtime's structures, which are the same from .NET 8 to 10. */
struct remote_configuration {
    uint64_t providers, own_provider, metadata_event, own_name;
};

struct remote_provider {
    uint64_t keywords, sessions, name, name_utf16, events;
};

/* This comes after a few words, whose number varies. */
struct remote_event {
    uint64_t metadata, provider;
    uint32_t id, version, metadata_bytes;
};

struct remote_node {
    uint64_t item, next;
};

#define READ(pid, address, place) \
    (task_memory_read(pid, address, place, sizeof *(place)) == sizeof *(place))

static bool read_name(pid_t pid, uint64_t address, char name[MOST_NAME_BYTES])
{
    size_t size = task_memory_read(pid, address, name, MOST_NAME_BYTES);
    return memchr(name, '\0', size) && name[0];
}

static bool is_configuration(pid_t pid, const struct remote_configuration *candidate)
{
    char name[MOST_NAME_BYTES];
    struct remote_provider provider;
    return dotnet_may_be_allocated(candidate->providers) &&
           dotnet_may_be_allocated(candidate->own_provider) &&
           dotnet_may_be_allocated(candidate->metadata_event) &&
           READ(pid, candidate->own_provider, &provider) && read_name(pid, provider.name, name) &&
           strcmp(name, OWN_PROVIDER) == 0;
}

uint64_t registry_find(const struct space *space, pid_t pid)
{
    struct addresses words = dotnet_read_variables(space, pid);
    struct bytes rest = {(const uint8_t *)words.items, words.count * sizeof *words.items};
    struct remote_configuration candidate;
    uint64_t address = 0;
    for (; !address && bytes_item(rest, 0, &candidate, sizeof candidate);
         rest = bytes_from(rest, 8))
        address = is_configuration(pid, &candidate) ? candidate.providers : 0;
    vec_finish(&words);
    return address;
}

/* A list begins with the address of its first node. */
static struct addresses list_items(pid_t pid, uint64_t list)
{
    struct addresses items = {0};
    struct remote_node node = {0};
    if (READ(pid, list, &node.next))
        while (items.count < MOST_NODES && node.next && READ(pid, node.next, &node))
            vec_push(&items, node.item);
    return items;
}

void registry_read(pid_t pid, uint64_t address, struct arena *arena, struct registry *providers)
{
    struct addresses items = list_items(pid, address);
    vec_each(item, &items) {
        char name[MOST_NAME_BYTES];
        struct remote_provider provider;
        if (READ(pid, *item, &provider) && read_name(pid, provider.name, name))
            vec_push(providers,
                     (struct registered){arena_strdup(arena, name), *item, provider.events});
    }
    vec_finish(&items);
}

static bool read_event(pid_t pid, uint64_t address, uint64_t provider, struct remote_event *event)
{
    for (uint64_t skipped = 2; skipped < 6; skipped++)
        if (READ(pid, address + 8 * skipped, event) && event->provider == provider)
            return true;
    return false;
}

void registry_read_events(pid_t pid, const struct registered *provider, struct arena *arena,
                          struct trace_types *types)
{
    struct addresses items = list_items(pid, provider->events_address);
    size_t budget = METADATA_BUDGET;
    vec_each(item, &items) {
        struct remote_event event;
        uint8_t metadata[MOST_METADATA_BYTES];
        if (!read_event(pid, *item, provider->address, &event) ||
            event.metadata_bytes > sizeof metadata)
            continue;
        struct bytes bytes = {
            metadata, task_memory_read(pid, event.metadata, metadata, event.metadata_bytes)};
        const struct trace_type *type = metadata_read(bytes, provider->name, arena, &budget);
        if (type && type->id == event.id && type->name[0])
            vec_push(types, type);
    }
    vec_finish(&items);
}
