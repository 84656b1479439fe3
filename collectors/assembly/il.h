/* Method bodies in .NET's intermediate language, IL (ECMA-335, II.25.4 and III). */
#pragma once

#include "collectors/assembly/assembly.h"

/* Those that perfdash looks for or writes. One of two bytes has the first in its high byte. */
enum il_opcode {
    IL_LDARG_0 = 0x02,
    IL_LDLOC_3 = 0x09,
    IL_LDARG_S = 0x0e,
    IL_LDARGA_S = 0x0f,
    IL_LDLOC_S = 0x11,
    IL_LDLOCA_S = 0x12,
    IL_LDNULL = 0x14,
    IL_LDC_I4_M1 = 0x15,
    IL_LDC_I4_0 = 0x16,
    IL_LDC_I8 = 0x21,
    IL_DUP = 0x25,
    IL_POP = 0x26,
    IL_JMP = 0x27,
    IL_CALL = 0x28,
    IL_CALLI = 0x29,
    IL_RET = 0x2a,
    IL_BR_S = 0x2b,
    IL_BR = 0x38,
    IL_BRFALSE = 0x39,
    IL_BRTRUE = 0x3a,
    IL_BNE_UN = 0x40,
    IL_SWITCH = 0x45,
    IL_LDIND_I1 = 0x46,
    IL_LDIND_U1 = 0x47,
    IL_LDIND_I2 = 0x48,
    IL_LDIND_U2 = 0x49,
    IL_LDIND_I4 = 0x4a,
    IL_LDIND_U4 = 0x4b,
    IL_LDIND_I8 = 0x4c,
    IL_LDIND_REF = 0x50,
    IL_ADD = 0x58,
    IL_CONV_I8 = 0x6a,
    IL_CONV_U8 = 0x6e,
    IL_CALLVIRT = 0x6f,
    IL_LDSTR = 0x72,
    IL_NEWOBJ = 0x73,
    IL_THROW = 0x7a,
    IL_LDFLD = 0x7b,
    IL_LDFLDA = 0x7c,
    IL_STFLD = 0x7d,
    IL_LDSFLD = 0x7e,
    IL_LDTOKEN = 0xd0,
    IL_CONV_I = 0xd3,
    IL_ENDFINALLY = 0xdc,
    IL_LEAVE = 0xdd,
    IL_LEAVE_S = 0xde,
    IL_CONV_U = 0xe0,
    IL_LDFTN = 0xfe06,
    IL_LDARGA = 0xfe0a,
    IL_LDLOC = 0xfe0c,
    IL_LDLOCA = 0xfe0d,
    IL_STLOC = 0xfe0e,
    IL_ENDFILTER = 0xfe11,
    IL_UNALIGNED = 0xfe12,
    IL_VOLATILE = 0xfe13,
    IL_TAIL = 0xfe14,
    IL_CONSTRAINED = 0xfe16,
    IL_RETHROW = 0xfe1a,
    IL_READONLY = 0xfe1e,
};

enum il_clause_kind {
    IL_CLAUSE_CATCH = 0,
    IL_CLAUSE_FILTER = 1,
    IL_CLAUSE_FINALLY = 2,
    IL_CLAUSE_FAULT = 4,
};

/* As it lies in a body, in its long form. */
struct il_clause {
    uint32_t kind;
    uint32_t try_offset, try_bytes, handler_offset, handler_bytes;
    uint32_t class_or_filter; /* a token, or an offset */
};

enum {
    IL_FAT_HEADER = 0x3003,
    IL_MORE_SECTIONS = 0x08,
    IL_INIT_LOCALS = 0x10,
    IL_SECTION_CLAUSES = 0x01,
    IL_SECTION_FAT = 0x40,
    IL_MAX_BODY_BYTES = 1 << 20,
};

struct il_body {
    struct bytes whole, code;
    bool inits_locals;
    uint16_t max_stack;
    uint32_t locals; /* a token, or 0 */
    VEC(struct il_clause) clauses;
    void *owned; /* the memory that it lies in, or NULL */
};

struct il_instruction {
    uint32_t offset, size;
    enum il_opcode opcode;
    struct bytes operand;
};

/* `bytes` may go on past its end. Finish it also after a failure. */
bool il_body_parse(struct il_body *body, struct bytes bytes, struct error *error);
bool il_body_read(struct il_body *body, const struct assembly *assembly, uint32_t method,
                  struct error *error);
void il_body_finish(struct il_body *body);

/* False at the end of the code, and for what is no instruction. */
bool il_decode(struct bytes code, uint32_t offset, struct il_instruction *instruction);
/* How many places it can branch to, and each of them. Those may lie outside the code. */
size_t il_target_count(const struct il_instruction *instruction);
int64_t il_target(const struct il_instruction *instruction, size_t index);
bool il_is_prefix(enum il_opcode opcode);
/* Whether it is one of the common ones that always leave a value on the stack. */
bool il_leaves_value(enum il_opcode opcode);

/* Declares `instruction`, each in turn, up to the first that cannot be decoded. */
#define il_each(instruction, code)                \
    for (struct il_instruction instruction = {0}; \
         il_decode(code, instruction.offset + instruction.size, &instruction);)
