#include "collectors/poll/cells.h"

#include <bpf/bpf.h>
#include <string.h>

struct round {
    struct program *program;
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
        bpf_map_delete_elem(round->program->cells_fd, key);
}

void cells_each(struct program *program, cell_visitor *visit, void *context)
{
    struct round round = {program, visit, context};
    for (size_t i = 0; i < PD_CELL_SEATS; i++) {
        struct pd_cell *cell = mapped_at(&program->cell_seats, i);
        if (!cell || !SHARED_LOAD(cell->pid) || stays(&round, cell))
            continue;
        memset(&cell->pid, 0, sizeof *cell - offsetof(struct pd_cell, pid));
        SHARED_STORE(cell->key, 0);
    }
    /* Even an empty hash map has a megabyte of buckets to go through. */
    if (SHARED_LOAD(program->control->has_hashed_cells))
        program_each_entry(program->cells_fd, sizeof(uint64_t), sizeof(struct pd_cell),
                           on_hashed_cell, &round);
}

bool cells_have(struct program *program, pid_t tid, uint32_t row_id)
{
    uint64_t key = pd_cell_key((uint32_t)tid, row_id);
    const struct pd_cell *seat = mapped_at(&program->cell_seats, pd_cell_seat(key));
    struct pd_cell cell;
    return (seat && SHARED_LOAD(seat->key) == key && SHARED_LOAD(seat->calls)) ||
           (bpf_map_lookup_elem(program->cells_fd, &key, &cell) == 0 && cell.calls);
}
