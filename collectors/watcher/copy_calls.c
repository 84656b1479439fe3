#include "collectors/watcher/copy_calls.h"

#include "collectors/maps/slots.h"
#include "collectors/rows/copies.h"
#include "collectors/symbols/coroutines.h"

#include <string.h>

static const struct snippet *copy_at(const struct live_row *row, const struct image *image,
                                     uint64_t address)
{
    vec_each(own, &row->snippets) {
        const struct snippet *copy =
            own->image == image ? snippets_at(own->snippets, address) : NULL;
        if (copy)
            return copy;
    }
    return NULL;
}

void copy_calls_find(struct watcher_handles *handles, const struct strand *strand,
                     const struct look *look, size_t index, struct copy_owners *owners)
{
    const struct raw_frame *host = &look->frames[index + 1];
    const struct module *module = space_module_at(look->process->space, host->pc - 1);
    vec_each(each, &handles->live_rows->held_back) {
        struct live_row *row = *each;
        const struct snippet *snippet =
            module && row_is_watched(row) && row->on_fiber == (strand->fiber != 0)
                ? copy_at(row, module->image, host->pc - 1 - module->bias)
                : NULL;
        if (!snippet || !row_is_live_in(row, look->process))
            continue;
        uint32_t body = 0;
        const struct live_copy *copy = copy_get(handles->live_rows, module->image, snippet, &body);
        uint64_t seed = pd_copy_seed(pd_stack_key(strand->exec_id, strand->fiber), copy->key);
        if (!slot_has_row_at(handles->maps, seed, host->frame - strand->stack_top, row->id))
            vec_push(owners, (struct frame_owner){row, body});
    }
}

size_t copy_calls_frame(const struct stack *stack, size_t callee, const struct live_row *row)
{
    const char *name = row->coroutine ? row->coroutine->frame_name : row->name;
    for (size_t i = callee + 1; i < stack->count && stack->items[i]->inlined; i++)
        if (strcmp(stack->items[i]->function, name) == 0)
            return i;
    return callee;
}
