/*
 * Wraps a method's code in other code. This is a pure function of bytes.
 *
 *     prologue
 *     try {
 *         try { the code, with the insertions, and each `ret` as "keep the result; leave" }
 *         filter { filter; 0 }                           which so never catches
 *     } fault { fault }
 *     epilogue
 *     ret the result
 *
 * Code that is not fully understood is refused, and so is code that a `try` would change.
 */
#pragma once

#include "collectors/assembly/il.h"
#include "collectors/assembly/signature.h"

enum {
    IL_NO_LOCAL = -1
};

/* Code to run just before an instruction, also when that is branched to. */
struct il_insertion {
    uint32_t offset;
    struct bytes code;
};

/* Each piece of code branches only within itself, and leaves the stack as it found it. */
struct il_wrapping {
    struct bytes prologue, fault, epilogue;
    struct bytes filter; /* it takes the exception off the stack. If it is empty there is none */
    const struct il_insertion *insertions;
    size_t insertion_count;
    uint32_t locals;      /* the token of the old ones, followed by those that the pieces use */
    int32_t result_local; /* or IL_NO_LOCAL */
    uint16_t more_stack;
};

struct il_move {
    uint32_t from, to;
};

struct il_wrapped {
    struct byte_list body;
    VEC(struct il_move) moves; /* of each instruction, in order */
};

/* Whether il_wrap would take it. The error is a clause such as "it uses jmp". */
bool il_can_wrap(const struct il_body *body, struct error *error);
/* Finish `wrapped` also after a failure. */
bool il_wrap(const struct il_body *body, const struct il_wrapping *wrapping,
             struct il_wrapped *wrapped, struct error *error);
void il_wrapped_finish(struct il_wrapped *wrapped);

/* Appends an instruction with an operand of so many bytes. */
void il_emit(struct byte_list *code, enum il_opcode opcode, uint64_t operand, size_t operand_bytes);
/* Appends a long branch, and returns what il_land takes to make it lead to the end of the code. */
size_t il_emit_branch(struct byte_list *code, enum il_opcode opcode);
void il_land(struct byte_list *code, size_t branch);
