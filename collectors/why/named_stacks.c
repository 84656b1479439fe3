#include "collectors/why/named_stacks.h"

#include <string.h>

struct stack named_stack(struct target *target, struct arena *arena, const struct space *space,
                         struct addresses_seen addresses)
{
    VEC(const struct frame *) frames = {0};
    for (size_t i = 0; space && i < addresses.count; i++) {
        uint64_t pc = addresses.items[i];
        struct stack inlined = unwinder_describe_inlined(target->unwinder, space, pc, i > 0);
        vec_each(frame, &inlined)
            vec_push(&frames, *frame);
        if (!inlined.count)
            vec_push(&frames, unwinder_describe(target->unwinder, space, pc, i > 0));
    }
    struct stack stack = {arena_copy_vec(arena, &frames), frames.count};
    vec_finish(&frames);
    return stack;
}

struct stack bare_stack(struct target *target, struct arena *arena, const struct space *space,
                        struct addresses_seen addresses)
{
    size_t count = space ? addresses.count : 0;
    const struct frame **frames = arena_new(arena, const struct frame *, count);
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = arena_new(arena, struct frame, 1);
        frame->function = unwinder_function(target->unwinder, space, addresses.items[i], i > 0);
        frames[i] = frame;
    }
    return (struct stack){frames, count};
}

static bool is_at(const struct frame *frame, const struct frame *place)
{
    return place && frame->address == place->address && frame->module == place->module;
}

struct stack stack_inside_call(struct arena *arena, struct stack stack,
                               const struct frame *function, const struct frame *caller)
{
    static const struct frame gap = {.function = "..."};
    for (size_t i = stack.count; i-- > 0;) {
        const struct frame *frame = stack.items[i];
        if (frame->function && strcmp(frame->function, function->function) == 0)
            return (struct stack){stack.items, i + 1};
    }
    /* A thread that is inside a probe is at an address of the kernel's making. */
    if (stack.count == 1 && !stack.items[0]->module && !stack.items[0]->function)
        stack.count = 0;
    const struct frame **frames = arena_new(arena, const struct frame *, stack.count + 2);
    size_t count = 0;
    for (; count < stack.count && !is_at(stack.items[count], caller); count++)
        frames[count] = stack.items[count];
    if (count && count == stack.count)
        frames[count++] = &gap;
    else if (count && !frames[count - 1]->module && !frames[count - 1]->function)
        count--; /* the function itself, in generated code that has no name yet */

    frames[count++] = function;
    return (struct stack){frames, count};
}
