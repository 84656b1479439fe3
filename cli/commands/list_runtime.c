#include "cli/commands/list_runtime.h"

#include "base/text.h"
#include "cli/common/message.h"
#include "cli/rules/profile.h"
#include "snapshot/formats/text_table.h"

#include <string.h>

/* It names the functions of a program that is called "counter", if there is one. */
static bool means_all_counters(const struct space *space, const char *probe)
{
    bool has_namesake = false;
    for (size_t i = 0; i < space->module_count; i++)
        has_namesake |= strstr(image_name(space->modules[i].image), "counter") != NULL;
    return !has_namesake && strcmp(probe, "counter:*") == 0;
}

bool runtime_listing_takes(const struct space *space, const char *probe)
{
    return means_all_counters(space, probe) || probe_is_source_event(probe) ||
           probe_is_counter(probe);
}

/* `probe` may be NULL. False if the process has no inventory. */
static bool add_matches(struct runtime_listing *listing, const struct space *space,
                        const struct probe *probe, struct error *error)
{
    struct inventory *inventory = inventory_create(
        space, (struct inventory_options){.counters = probe ? probe->pattern : "*:*"}, error);
    if (!inventory)
        return false;
    if (!listing->arena)
        listing->arena = arena_create();
    struct catalog_entries all = {0};
    inventory_list(inventory, listing->arena, &all);
    inventory_destroy(inventory);
    vec_each(entry, &all)
        if (!probe || probe_names_entry(probe, entry))
            vec_push(&listing->entries, *entry);
    vec_finish(&all);
    return true;
}

bool runtime_listing_add(struct runtime_listing *listing, const struct space *space,
                         const char *text, struct error *error)
{
    struct error refusal = {0};
    if (!text) {
        if (!add_matches(listing, space, NULL, &refusal) && refusal.kind)
            message_print("%s", refusal.message);
        return true;
    }
    struct probe probe;
    if (!probe_parse(&probe, means_all_counters(space, text) ? "counter:*:*" : text, error))
        return false;
    size_t before = listing->entries.count;
    bool has_inventory = add_matches(listing, space, &probe, &refusal);
    probe_finish(&probe);
    if (refusal.kind)
        return error_fail(error, "%s", refusal.message);
    if (!has_inventory)
        return error_fail(error, "'%s' needs a running .NET process", text);
    return listing->entries.count > before || error_fail(error, "nothing matches '%s'", text);
}

static int by_name(const void *a, const void *b)
{
    const struct catalog_entry *first = a, *second = b;
    int order = strcmp(second->prefix, first->prefix);
    return order ? order : strcmp(first->name, second->name);
}

void runtime_listing_print(struct runtime_listing *listing)
{
    vec_sort(&listing->entries, by_name);
    vec_each(entry, &listing->entries)
        if (entry == listing->entries.items || by_name(entry - 1, entry) != 0)
            text_put_line(stdout, "%s:%s  (%s)", entry->prefix, entry->name, entry->detail);
}

void runtime_listing_finish(struct runtime_listing *listing)
{
    vec_finish(&listing->entries);
    arena_release(listing->arena);
}
