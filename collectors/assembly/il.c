#include "collectors/assembly/il.h"

#include <errno.h>

enum {
    TINY_HEADER = 2,
    TINY_MAX_STACK = 8,
    FAT_HEADER_BYTES = 12,
    SMALL_CLAUSE_BYTES = 12,
    USUAL_BODY_BYTES = 1024,
};

/* The bytes of each opcode's operand. A branch is b if it is short and B if it is long, a switch is
 * s, and - is no opcode, or one that the runtime does not take. */
static const char one_byte_operands[] = "0000000000000011"
                                        "1111000000000001"
                                        "4848-004440bbbbb"
                                        "bbbbbbbbBBBBBBBB"
                                        "BBBBBs0000000000"
                                        "0000000000000000"
                                        "0000000000000004"
                                        "4444440--4044444"
                                        "4400000000004404"
                                        "0000000000000000"
                                        "000444----------"
                                        "---00000000-----"
                                        "--40--4---------"
                                        "4000000000000Bb0"
                                        "0";
static const char two_byte_operands[] = "00000044-2222220"
                                        "-01004400-0-400";

static char operand_kind(enum il_opcode opcode)
{
    const char *kinds = opcode >> 8 ? two_byte_operands : one_byte_operands;
    size_t count = opcode >> 8 ? sizeof two_byte_operands : sizeof one_byte_operands;
    return (opcode & 0xffU) < count - 1 ? kinds[opcode & 0xff] : '-';
}

bool il_decode(struct bytes code, uint32_t offset, struct il_instruction *instruction)
{
    struct bytes rest = bytes_from(code, offset);
    size_t opcode_bytes = bytes_number(rest, 0, 1) == 0xfe ? 2 : 1;
    if (rest.size < opcode_bytes)
        return false;
    enum il_opcode opcode = opcode_bytes == 2 ? 0xfe00 | rest.data[1] : rest.data[0];
    char kind = operand_kind(opcode);
    uint64_t size = kind == 'b' ? 1 : 4;
    if (kind == 's')
        size += 4 * bytes_number(rest, 1, 4);
    else if (kind >= '0' && kind <= '8')
        size = (uint64_t)(kind - '0');
    *instruction = (struct il_instruction){offset, opcode_bytes + size, opcode,
                                           bytes_slice(rest, opcode_bytes, size)};
    return kind != '-' && instruction->operand.size == size;
}

size_t il_target_count(const struct il_instruction *instruction)
{
    char kind = operand_kind(instruction->opcode);
    return kind == 's' ? instruction->operand.size / 4 - 1 : kind == 'b' || kind == 'B';
}

int64_t il_target(const struct il_instruction *instruction, size_t index)
{
    struct bytes operand = instruction->operand;
    int64_t end = (int64_t)instruction->offset + instruction->size;
    if (operand.size == 1)
        return end + (int8_t)operand.data[0];
    return end +
           (int32_t)bytes_number(operand, 4 * (index + (instruction->opcode == IL_SWITCH)), 4);
}

bool il_is_prefix(enum il_opcode opcode)
{
    return opcode == IL_UNALIGNED || opcode == IL_VOLATILE || opcode == IL_TAIL ||
           opcode == IL_CONSTRAINED || opcode == IL_READONLY;
}

bool il_leaves_value(enum il_opcode opcode)
{
    static const enum il_opcode ranges[][2] = {
        {IL_LDARG_0, IL_LDLOC_3}, {IL_LDARG_S, IL_LDARGA_S},   {IL_LDLOC_S, IL_LDLOCA_S},
        {IL_LDNULL, IL_DUP},      {IL_LDIND_I1, IL_LDIND_REF}, {IL_ADD, IL_CONV_U8},
        {IL_LDSTR, IL_LDSTR},     {IL_LDFLD, IL_LDFLDA},       {IL_LDSFLD, IL_LDSFLD},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (ranges[i][0] <= opcode && opcode <= ranges[i][1])
            return true;
    return false;
}

static bool is_cut_short(struct error *error)
{
    error_fail(error, "its code is cut short, or longer than %d bytes", IL_MAX_BODY_BYTES);
    if (error)
        error->code = ENODATA;
    return false;
}

static struct il_clause small_clause(struct bytes bytes)
{
    return (struct il_clause){bytes_number(bytes, 0, 2), bytes_number(bytes, 2, 2),
                              bytes_number(bytes, 4, 1), bytes_number(bytes, 5, 2),
                              bytes_number(bytes, 7, 1), bytes_number(bytes, 8, 4)};
}

static bool parse_clauses(struct il_body *body, struct bytes bytes, struct error *error)
{
    size_t start = (body->whole.size + 3) / 4 * 4;
    unsigned kind = bytes_number(bytes, start, 1);
    bool is_fat = kind & IL_SECTION_FAT;
    size_t each = is_fat ? sizeof(struct il_clause) : SMALL_CLAUSE_BYTES;
    /* Some compilers leave the section's own header out of its size. */
    size_t count = bytes_number(bytes, start + 1, is_fat ? 3 : 1) / each;
    body->whole = bytes_slice(bytes, 0, start + 4 + count * each);
    if (!body->whole.size)
        return is_cut_short(error);
    if ((kind & ~IL_SECTION_FAT) != IL_SECTION_CLAUSES)
        return error_fail(error, "its code has a section of an unknown kind");
    struct bytes clauses = bytes_from(body->whole, start + 4);
    for (size_t i = 0; i < count; i++) {
        struct il_clause clause = small_clause(bytes_from(clauses, i * each));
        if (is_fat)
            bytes_item(clauses, i, &clause, sizeof clause);
        vec_push(&body->clauses, clause);
    }
    return true;
}

bool il_body_parse(struct il_body *body, struct bytes bytes, struct error *error)
{
    *body = (struct il_body){.max_stack = TINY_MAX_STACK};
    unsigned flags = bytes_number(bytes, 0, 2);
    size_t header_bytes = 1, code_bytes = bytes_number(bytes, 0, 1) >> 2;
    if (bytes_number(bytes, 0, 1) % 4 == TINY_HEADER) {
        flags = 0;
    } else if ((flags & ~(IL_MORE_SECTIONS | IL_INIT_LOCALS)) == IL_FAT_HEADER) {
        header_bytes = FAT_HEADER_BYTES;
        code_bytes = bytes_number(bytes, 4, 4);
        body->inits_locals = flags & IL_INIT_LOCALS;
        body->max_stack = bytes_number(bytes, 2, 2);
        body->locals = bytes_number(bytes, 8, 4);
    } else {
        return error_fail(error, "its code has a header of an unknown kind");
    }
    body->whole = bytes_slice(bytes, 0, header_bytes + code_bytes);
    body->code = bytes_from(body->whole, header_bytes);
    if (!body->code.size)
        return is_cut_short(error);
    return !(flags & IL_MORE_SECTIONS) || parse_clauses(body, bytes, error);
}

bool il_body_read(struct il_body *body, const struct assembly *assembly, uint32_t method,
                  struct error *error)
{
    uint32_t address = metadata_number(&assembly->metadata, method, METHOD_ADDRESS);
    for (size_t size = USUAL_BODY_BYTES;; size *= 4) {
        struct bytes bytes = assembly_read(assembly, address, size);
        struct error failure = {0};
        struct il_body read;
        bool ok = il_body_parse(&read, bytes, &failure);
        read.owned = (void *)bytes.data;
        if (ok || failure.code != ENODATA || bytes.size < size || size >= IL_MAX_BODY_BYTES) {
            *body = read;
            return ok || error_fail(error, "%s", failure.message);
        }
        il_body_finish(&read);
    }
}

void il_body_finish(struct il_body *body)
{
    vec_finish(&body->clauses);
    free(body->owned);
    *body = (struct il_body){0};
}
