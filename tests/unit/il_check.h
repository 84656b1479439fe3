/* What must hold of any wrapped body, for the property tests and the fuzzer. */
#pragma once

#include "collectors/assembly/il_wrap.h"

#define IL_CHECK(condition) ((condition) ? (void)0 : abort())

/* Where an old offset, which may be the code's end, has gone. `end` is where that has. */
static inline uint32_t moved(const struct il_wrapped *wrapped, int64_t offset, uint32_t end)
{
    size_t low = 0, high = wrapped->moves.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (wrapped->moves.items[middle].from < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == wrapped->moves.count)
        return end;
    IL_CHECK(wrapped->moves.items[low].from == offset);
    return wrapped->moves.items[low].to;
}

static inline void check_same_instruction(const struct il_wrapped *wrapped,
                                          const struct il_instruction *old,
                                          const struct il_instruction *new)
{
    IL_CHECK(il_target_count(old) == il_target_count(new));
    for (size_t i = 0; i < il_target_count(old); i++)
        IL_CHECK(il_target(new, i) == moved(wrapped, il_target(old, i), 0));
    if (il_target_count(old) && old->operand.size == 1) {
        IL_CHECK(new->opcode == (old->opcode == IL_LEAVE_S ? IL_LEAVE : old->opcode + 13));
        return;
    }
    IL_CHECK(old->opcode == new->opcode && old->size == new->size);
    IL_CHECK(il_target_count(old) || !old->operand.size ||
             memcmp(old->operand.data, new->operand.data, old->operand.size) == 0);
}

static inline void check_same_clauses(const struct il_body *old, const struct il_body *new,
                                      const struct il_wrapped *wrapped, uint32_t end)
{
    for (size_t i = 0; i < old->clauses.count; i++) {
        const struct il_clause *was = &old->clauses.items[i], *is = &new->clauses.items[i];
        IL_CHECK(is->kind == was->kind);
        IL_CHECK(is->try_offset == moved(wrapped, was->try_offset, end));
        IL_CHECK(is->try_offset + is->try_bytes ==
                 moved(wrapped, was->try_offset + was->try_bytes, end));
        IL_CHECK(is->handler_offset == moved(wrapped, was->handler_offset, end));
        IL_CHECK(is->handler_offset + is->handler_bytes ==
                 moved(wrapped, was->handler_offset + was->handler_bytes, end));
        IL_CHECK(is->class_or_filter == (was->kind == IL_CLAUSE_FILTER
                                             ? moved(wrapped, was->class_or_filter, end)
                                             : was->class_or_filter));
    }
}

/* The new body is sound, does what the old one did inside its `try`, and has no way out of that but
 * the epilogue and the fault handler. */
static inline void check_wrapped(const struct il_body *old, const struct il_wrapping *wrapping,
                                 const struct il_wrapped *wrapped)
{
    struct il_body new;
    IL_CHECK(il_body_parse(&new, bytes_of_list(&wrapped->body), NULL) && il_can_wrap(&new, NULL));
    IL_CHECK(new.whole.size == wrapped->body.count &&new.inits_locals == old->inits_locals);
    IL_CHECK(new.max_stack > old->max_stack &&new.locals == wrapping->locals);
    IL_CHECK(new.clauses.count == old->clauses.count + 1 + (wrapping->filter.size > 0));
    const struct il_clause *inner = &new.clauses.items[old->clauses.count];
    const struct il_clause *fault = &new.clauses.items[new.clauses.count - 1];
    IL_CHECK(fault->kind == IL_CLAUSE_FAULT && fault->try_offset == wrapping->prologue.size);
    uint32_t end = inner->try_offset + inner->try_bytes;
    uint32_t at = inner->try_offset;
    il_each(was, old->code) {
        IL_CHECK(moved(wrapped, was.offset, end) == at);
        for (size_t i = 0; i < wrapping->insertion_count; i++)
            at += wrapping->insertions[i].offset == was.offset ? wrapping->insertions[i].code.size
                                                               : 0;
        struct il_instruction is;
        IL_CHECK(il_decode(new.code, at, &is));
        if (was.opcode == IL_RET && wrapping->result_local != IL_NO_LOCAL)
            IL_CHECK(is.opcode == IL_STLOC && il_decode(new.code, at + is.size, &is));
        if (was.opcode == IL_RET)
            IL_CHECK(is.opcode == IL_LEAVE &&
                     il_target(&is, 0) == fault->handler_offset + fault->handler_bytes);
        else
            check_same_instruction(wrapped, &was, &is);
        at = is.offset + is.size;
    }
    IL_CHECK(at == end);
    check_same_clauses(old, &new, wrapped, end);
    il_body_finish(&new);
}

/* Wraps it in pieces of `nop`s, whose sizes come from `choice`. Returns whether it was taken. */
static inline bool wrap_and_check(const struct il_body *body, uint64_t choice)
{
    static const uint8_t nops[256];
    const struct il_insertion insertion = {(choice >> 32) % body->code.size,
                                           {nops, choice >> 24 & 0xff}};
    const struct il_wrapping wrapping = {
        .prologue = {nops, choice & 7},
        .fault = {nops, choice >> 3 & 7},
        .epilogue = {nops, choice >> 6 & 7},
        .filter = {nops, choice >> 9 & 1},
        .insertions = &insertion,
        .insertion_count = choice >> 10 & 1,
        .locals = 0x11000001,
        .result_local = choice >> 11 & 1 ? 3 : IL_NO_LOCAL,
    };
    struct il_wrapped wrapped;
    bool is_taken = il_wrap(body, &wrapping, &wrapped, NULL);
    if (is_taken)
        check_wrapped(body, &wrapping, &wrapped);
    il_wrapped_finish(&wrapped);
    return is_taken;
}
