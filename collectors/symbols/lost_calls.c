#include "collectors/symbols/lost_calls.h"

#include <dwarf.h>

struct caller {
    size_t copies; /* its own code included */
    bool is_split; /* by GCC, so that a copy may be of only one half */
};

struct call {
    const struct caller *caller;
    struct snippets *callee;
    size_t copies;
};

static struct caller *caller_of(struct lost_calls *lost, const struct scope *scope)
{
    return table_get_or_add(&lost->callers, scope_origin(scope), sizeof(struct caller));
}

void lost_calls_see(struct lost_calls *lost, struct image *image, const struct scope *scope,
                    struct snippets *callee)
{
    struct caller *own = caller_of(lost, scope);
    const struct symbol *symbol = scope->caller ? NULL : image_symbol_at(image, scope->host);
    own->copies++;
    own->is_split |= symbol ? symbol->flags & SYMBOL_PART : scope_is_second_half(scope);
    if (!callee || !scope->caller)
        return;
    Dwarf_Die entry = scope->entry;
    uint64_t key = hash_number(scope_origin(scope->caller), (uintptr_t)callee);
    key = hash_number(key, (uint64_t)entry_integer(&entry, DW_AT_call_line));
    key = hash_number(key, (uint64_t)entry_integer(&entry, DW_AT_call_column));
    struct call *call = table_get_or_add(&lost->calls, key, sizeof *call);
    *call = (struct call){caller_of(lost, scope->caller), callee, call->copies + 1};
}

void lost_calls_finish(struct lost_calls *lost)
{
    table_each(entry, &lost->calls) {
        const struct call *call = entry->value;
        call->callee->has_lost_calls |=
            call->copies < call->caller->copies && !call->caller->is_split;
    }
    table_finish_freeing(&lost->calls);
    table_finish_freeing(&lost->callers);
}
