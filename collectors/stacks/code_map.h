/* Functions that a process has generated, by address. Of two that overlap, the later one counts. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

#include <stdbool.h>

struct generated_code {
    uint64_t address;
    uint64_t size; /* 0 if unknown: then it reaches up to the next function, within reason */
    const char *name;
    uint64_t module_id;  /* the runtime's own; or 0 */
    uint32_t token;      /* which function of its module, among those of one name; or 0 */
    bool is_unoptimized; /* so nothing is inlined into it */
};

/* Zeroed is empty. */
struct code_map {
    struct arena *arena;
    struct table regions;
    size_t count;
};

/* Copies the name, or the start of a very long one. Ignores a function of absurd size. */
void code_map_add(struct code_map *map, struct generated_code code);
/* NULL if there is none. Valid until the map is finished. */
const struct generated_code *code_map_find(const struct code_map *map, uint64_t address);
/* Leaves it empty. */
void code_map_finish(struct code_map *map);
