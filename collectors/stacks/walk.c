#include "collectors/stacks/walk.h"

#include <string.h>

static bool find_cfa(const struct walk *walk, const struct frame_place *place, uint64_t *cfa)
{
    if (place->expression.count > 0)
        return expression_evaluate(place->expression, &walk->registers, 0, walk->memory, cfa);
    *cfa = walk->registers.values[place->number] + (uint64_t)place->offset;
    return registers_have(&walk->registers, place->number);
}

/* Returns the address that the register was loaded from, or 0. */
static uint64_t restore(const struct walk *walk, const struct frame_place *place, uint64_t cfa,
                        struct registers *caller)
{
    uint64_t found = cfa + (uint64_t)place->offset;
    bool known =
        place->expression.count == 0 ||
        expression_evaluate(place->expression, &walk->registers, cfa, walk->memory, &found);
    /* Compilers leave a rule in force after the epilogue has popped its register. */
    if (known && !place->is_value && found < walk->registers.values[MACHINE_STACK_POINTER])
        return 0;
    uint64_t value = found;
    if (!known || (!place->is_value && !stack_memory_read(walk->memory, found, &value))) {
        caller->known &= ~(1U << place->number);
        return 0;
    }
    registers_set(caller, place->number, value);
    return place->is_value ? 0 : found;
}

/* The trampoline starts a page. */
static void reveal(const struct trampoline_lookup *trampoline_lookup, uint64_t slot,
                   uint64_t *return_address)
{
    if (*return_address % MACHINE_PAGE != 0 || !trampoline_lookup->return_address_at)
        return;
    uint64_t hidden = trampoline_lookup->return_address_at(trampoline_lookup->context, slot);
    if (hidden)
        *return_address = hidden;
}

/* Moves to the caller, and notes in `frame` where the way there was stored. */
static enum walk_state step(struct walk *walk, const struct frame_rule *rule,
                            struct raw_frame *frame)
{
    uint64_t cfa;
    if (!find_cfa(walk, &rule->cfa, &cfa))
        return WALK_LOST;
    struct registers caller = walk->registers;
    caller.known &= MACHINE_CALLEE_SAVED;
    registers_set(&caller, MACHINE_STACK_POINTER, cfa);
    uint64_t slot = 0;
    for (size_t i = 0; i < rule->saved_count; i++) {
        uint64_t address = restore(walk, &rule->saved[i], cfa, &caller);
        if (rule->saved[i].number == MACHINE_PC)
            slot = address;
    }
    if (!registers_have(&caller, MACHINE_PC) || !registers_have(&caller, MACHINE_STACK_POINTER))
        return WALK_LOST;

    bool is_call = rule->kind == RULE_CALL;
    /* Only the innermost function can have popped its return address, as vfork does. */
    uint64_t lowest = frame->stack_pointer + walk->at_return_address;
    if (is_call && caller.values[MACHINE_STACK_POINTER] < lowest)
        return WALK_LOST;
    frame->frame = is_call ? slot : 0;
    if (frame->frame)
        reveal(&walk->memory->trampoline_lookup, slot, &caller.values[MACHINE_PC]);
    walk->registers = caller;
    walk->at_return_address = is_call;
    if (is_call && caller.values[MACHINE_PC] == 0)
        return rule->guessed ? WALK_LOST : WALK_OUTERMOST;
    return WALK_GOING;
}

/* Outside of any file there is generated code, and the kernel's page for uprobes, which starts with
 * the trampoline that stands in for return addresses. */
static bool may_be_generated(const struct walk *walk, uint64_t pc)
{
    return walk->space->has_generated_code && pc % MACHINE_PAGE != 0;
}

bool walk_next(struct walk *walk, struct raw_frame *frame)
{
    if (walk->state != WALK_GOING)
        return false;
    uint64_t pc = walk->registers.values[MACHINE_PC];
    const struct frame_rule *rule =
        unwinder_rule(walk->unwinder, walk->space, pc, walk->at_return_address);
    if (!rule && may_be_generated(walk, pc))
        rule = unwinder_generated_rule(walk->unwinder, walk->space, pc);

    walk->state = WALK_LOST;
    if (rule ? rule->kind == RULE_BAD_RETURN : walk->started)
        return false;
    *frame = (struct raw_frame){
        .pc = pc + (walk->started && !walk->at_return_address),
        .stack_pointer = walk->registers.values[MACHINE_STACK_POINTER],
        .guessed = rule && rule->guessed,
    };
    walk->started = true;
    if (rule && rule->kind == RULE_OUTERMOST)
        walk->state = rule->starts_thread ? WALK_THREAD_START : WALK_OUTERMOST;
    else if (rule && rule->kind != RULE_DEAD_END)
        walk->state = step(walk, rule, frame);
    return true;
}

struct stack_memory stack_memory_of(const struct stack_copy *copy, struct memory_window *live)
{
    return (struct stack_memory){.address = copy->registers[MACHINE_STACK_POINTER],
                                 .bytes = copy->bytes,
                                 .size = copy->size,
                                 .trampoline_lookup = copy->trampoline_lookup,
                                 .live = live};
}

struct walk walk_from(struct unwinder *unwinder, const struct space *space,
                      struct stack_memory *memory, const struct stack_copy *copy)
{
    struct walk walk = {.unwinder = unwinder,
                        .space = space,
                        .memory = memory,
                        .registers.known = MACHINE_ALL_REGISTERS};
    memcpy(walk.registers.values, copy->registers, sizeof(copy->registers));
    return walk;
}

bool walk_is_complete(const struct walk *walk)
{
    return walk->state == WALK_OUTERMOST || walk->state == WALK_THREAD_START;
}

size_t unwind(struct unwinder *unwinder, const struct space *space, const struct stack_copy *copy,
              struct raw_frame *frames, size_t capacity, bool *complete)
{
    struct stack_memory memory = stack_memory_of(copy, NULL);
    struct walk walk = walk_from(unwinder, space, &memory, copy);
    size_t count = 0;
    while (count < capacity && walk_next(&walk, &frames[count]))
        count++;
    if (complete)
        *complete = walk_is_complete(&walk);
    return count;
}
