#include "collectors/stacks/code_map.h"

#include <string.h>

enum {
    MOST_NAME_BYTES = 512,
    MOST_FUNCTION_BYTES = 1 << 20,
    REGION_BITS = 16,
    UNKNOWN_SIZE_BYTES = 1 << 15,
};

/* A function, in the list of one region of memory that it touches. The latest come first. */
struct entry {
    struct generated_code code;
    const struct entry *next;
};

static uint64_t reach_of(const struct generated_code *code)
{
    return code->size ? code->size : UNKNOWN_SIZE_BYTES;
}

void code_map_add(struct code_map *map, struct generated_code code)
{
    if (code.size > MOST_FUNCTION_BYTES)
        return;
    if (!map->arena)
        map->arena = arena_create();
    code.name = arena_strndup(map->arena, code.name, strnlen(code.name, MOST_NAME_BYTES));
    uint64_t last = (code.address + reach_of(&code) - 1) >> REGION_BITS;
    for (uint64_t region = code.address >> REGION_BITS; region <= last; region++) {
        struct entry entry = {code, table_get(&map->regions, region)};
        table_put(&map->regions, region, arena_copy(map->arena, &entry, 1, sizeof entry));
        map->count++;
    }
}

const struct generated_code *code_map_find(const struct code_map *map, uint64_t address)
{
    const struct generated_code *nearest = NULL;
    for (const struct entry *entry = table_get(&map->regions, address >> REGION_BITS); entry;
         entry = entry->next) {
        const struct generated_code *code = &entry->code;
        if (address - code->address < code->size)
            return code;
        if (code->address <= address && (!nearest || code->address > nearest->address))
            nearest = code;
    }
    return nearest && address - nearest->address < reach_of(nearest) ? nearest : NULL;
}

void code_map_finish(struct code_map *map)
{
    arena_release(map->arena);
    table_finish(&map->regions);
    *map = (struct code_map){0};
}
