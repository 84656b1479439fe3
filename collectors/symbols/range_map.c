#include "collectors/symbols/range_map.h"

bool range_map_add(struct range_map *map, Dwarf_Die *entry, size_t value, uint64_t lowest,
                   size_t *budget)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; *budget && (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;
         --*budget)
        if (start >= lowest && start < end)
            vec_push(map, (struct mapped_range){start, end, .value = value});
    return *budget > 0;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct mapped_range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->value, a->value);
}

void range_map_sort(struct range_map *map)
{
    vec_sort(map, compare_ranges);
    uint64_t reach = 0;
    vec_each(range, map)
        range->reach = reach = MAX(reach, range->end);
}

const struct mapped_range *range_map_next(const struct range_map *map, uint64_t address,
                                          const struct mapped_range *last)
{
    size_t low = 0, high = map->count;
    if (last)
        low = high = (size_t)(last - map->items);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && map->items[low].reach > address)
        if (map->items[low].end > address)
            return &map->items[low];
    return NULL;
}
