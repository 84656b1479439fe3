/* A coroutine's parameters are in its object, to which its resume function gets a pointer. */
#include "collectors/arguments/signature.h"
#include "collectors/symbols/coroutines.h"

#include <string.h>

static struct formal formal_of(const struct coroutine *coroutine, const struct member *member)
{
    struct piece place = {
        .kind = PIECE_MEMORY,
        .base = coroutine->frame.argument ? MACHINE_SECOND_ARGUMENT : MACHINE_FIRST_ARGUMENT,
        .displacement = (int64_t)member->offset,
    };
    struct formal formal = {member->name, .type = member->type};
    location_add(&formal.location, place, 0, type_size(member->type));
    return formal;
}

/* In C++ the object also holds the local variables. */
static void pick_parameters(const struct coroutine *coroutine, const struct members *members,
                            struct formals *parameters)
{
    vec_each(formal, parameters) {
        formal->missing = "the debug information does not say where its coroutine keeps it";
        vec_each(member, members)
            if (*formal->name && strcmp(member->name, formal->name) == 0 && !member->is_unplaced)
                *formal = formal_of(coroutine, member);
    }
}

void coroutine_formals(struct type_reader *reader, const struct coroutine *coroutine,
                       struct formals *parameters)
{
    struct members members = {0};
    if (coroutine->frame.parameters.addr)
        type_members(reader, coroutine->frame.parameters, &members);
    if (coroutine->compiler != COROUTINE_RUSTC)
        pick_parameters(coroutine, &members, parameters);
    else
        vec_each(member, &members)
            if (parameters->count < SIGNATURE_MAX_FORMALS && !member->is_unplaced)
                vec_push(parameters, formal_of(coroutine, member));
    vec_finish(&members);
}
