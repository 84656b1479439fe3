#include "collectors/maps/cells.h"

#include <bpf/bpf.h>
#include <string.h>

struct round {
    struct maps *maps;
    cell_visitor *visit;
    void *context;
};

static bool stays(const struct round *round, const struct pd_cell *cell)
{
    return round->visit(round->context, (pid_t)(cell->key >> 32), (uint32_t)cell->key, cell);
}

static void on_hashed_cell(void *context, const void *key, const void *cell)
{
    const struct round *round = context;
    if (((const struct pd_cell *)cell)->pid && !stays(round, cell))
        bpf_map_delete_elem(round->maps->cells_fd, key);
}

void cells_each(struct maps *maps, cell_visitor *visit, void *context)
{
    struct round round = {maps, visit, context};
    for (size_t i = 0; i < PD_CELL_DIRECT_SLOTS; i++) {
        struct pd_cell *cell = mapped_at(&maps->cell_direct_slots, i);
        if (!cell || !SHARED_LOAD(cell->pid) || stays(&round, cell))
            continue;
        memset(&cell->pid, 0, sizeof *cell - offsetof(struct pd_cell, pid));
        SHARED_STORE(cell->key, 0);
    }
    /* Even an empty hash map has a megabyte of buckets to go through. */
    if (SHARED_LOAD(maps->control->has_hashed_cells))
        maps_each_entry(maps->cells_fd, sizeof(uint64_t), sizeof(struct pd_cell), on_hashed_cell,
                        &round);
}

bool cells_have(struct maps *maps, pid_t tid, uint32_t row_id)
{
    uint64_t key = pd_cell_key((uint32_t)tid, row_id);
    const struct pd_cell *direct_slot =
        mapped_at(&maps->cell_direct_slots, pd_cell_direct_slot(key));
    struct pd_cell cell;
    return (direct_slot && SHARED_LOAD(direct_slot->key) == key &&
            SHARED_LOAD(direct_slot->calls)) ||
           (bpf_map_lookup_elem(maps->cells_fd, &key, &cell) == 0 && cell.calls);
}
