#include "collectors/assembly/il_wrap.h"

enum {
    MOST_CLAUSES = 1 << 16,
};

/* A branch operand that still has to be filled in. */
struct fixup {
    size_t at, base; /* the operand, and the end of its instruction */
    uint32_t old_target;
};

struct writer {
    const struct il_wrapping *wrapping;
    struct byte_list code;
    uint32_t *new_offsets; /* by old offset; the code's end is one too */
    VEC(struct fixup) fixups;
    VEC(size_t) returns; /* branches to the epilogue */
};

void il_emit(struct byte_list *code, enum il_opcode opcode, uint64_t operand, size_t operand_bytes)
{
    if (opcode >> 8)
        vec_push(code, (uint8_t)(opcode >> 8));
    vec_push(code, (uint8_t)opcode);
    byte_list_add_number(code, operand, operand_bytes);
}

size_t il_emit_branch(struct byte_list *code, enum il_opcode opcode)
{
    il_emit(code, opcode, 0, 4);
    return code->count;
}

static void patch(struct byte_list *code, size_t at, size_t base, size_t target)
{
    uint32_t distance = (uint32_t)(target - base);
    memcpy(code->items + at, &distance, sizeof distance);
}

void il_land(struct byte_list *code, size_t branch)
{
    patch(code, branch - 4, branch, code->count);
}

static bool falls_through(enum il_opcode opcode)
{
    static const enum il_opcode ends[] = {IL_RET,   IL_BR,      IL_BR_S,       IL_THROW,
                                          IL_LEAVE, IL_LEAVE_S, IL_ENDFINALLY, IL_RETHROW};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (opcode == ends[i])
            return false;
    return true;
}

/* Marks where control may enter: at each instruction that no prefix belongs to, and at the end. */
static bool mark_starts(struct bytes code, bool *is_start, struct error *error)
{
    struct il_instruction last = {0};
    il_each(instruction, code) {
        if (instruction.opcode == IL_JMP)
            return error_fail(error, "it uses jmp, which cannot be done from inside a try");
        if (instruction.opcode == IL_TAIL)
            return error_fail(error, "it relies on tail calls, which would fill its stack");
        is_start[instruction.offset] = !il_is_prefix(last.opcode);
        last = instruction;
    }
    is_start[code.size] = true;
    if (last.offset + last.size != code.size)
        return error_fail(error, "it has an unknown instruction at %#x", last.offset + last.size);
    return !falls_through(last.opcode) || error_fail(error, "its code runs off its end");
}

static bool is_region(struct bytes code, const bool *is_start, uint64_t offset, uint64_t size)
{
    return size && offset + size <= code.size && is_start[offset] && is_start[offset + size];
}

static bool is_sound_clause(struct bytes code, const bool *is_start, const struct il_clause *clause)
{
    bool is_known = clause->kind <= IL_CLAUSE_FINALLY || clause->kind == IL_CLAUSE_FAULT;
    return is_known && is_region(code, is_start, clause->try_offset, clause->try_bytes) &&
           is_region(code, is_start, clause->handler_offset, clause->handler_bytes) &&
           (clause->kind != IL_CLAUSE_FILTER || (clause->class_or_filter < clause->handler_offset &&
                                                 is_start[clause->class_or_filter]));
}

static bool check_targets(const struct il_body *body, const bool *is_start, struct error *error)
{
    il_each(instruction, body->code) {
        for (size_t i = 0; i < il_target_count(&instruction); i++) {
            int64_t target = il_target(&instruction, i);
            if (target < 0 || target >= (int64_t)body->code.size || !is_start[target])
                return error_fail(error, "its branch at %#x leads to no instruction",
                                  instruction.offset);
        }
    }
    vec_each(clause, &body->clauses)
        if (!is_sound_clause(body->code, is_start, clause) || body->clauses.count > MOST_CLAUSES)
            return error_fail(error, "it has an exception handler that is not understood");
    return true;
}

static bool check(const struct il_body *body, const struct il_wrapping *wrapping,
                  struct error *error)
{
    bool *is_start = xcalloc(body->code.size + 1, sizeof *is_start);
    bool ok = mark_starts(body->code, is_start, error) && check_targets(body, is_start, error);
    for (size_t i = 0; ok && i < wrapping->insertion_count; i++) {
        uint32_t offset = wrapping->insertions[i].offset;
        ok = (offset < body->code.size && is_start[offset]) ||
             error_fail(error, "nothing can be put in at %#x", offset);
    }
    free(is_start);
    return ok;
}

bool il_can_wrap(const struct il_body *body, struct error *error)
{
    return check(body, &(struct il_wrapping){0}, error);
}

static void add(struct writer *writer, struct bytes code)
{
    byte_list_add(&writer->code, code.data, code.size);
}

/* Every branch is made long, since the code between it and its target may grow. */
static void write_branch(struct writer *writer, const struct il_instruction *instruction)
{
    size_t count = il_target_count(instruction);
    enum il_opcode opcode = instruction->opcode;
    if (instruction->operand.size == 1)
        opcode = opcode == IL_LEAVE_S ? IL_LEAVE : opcode + (IL_BR - IL_BR_S);
    il_emit(&writer->code, opcode, count, opcode == IL_SWITCH ? 4 : 0);
    size_t end = writer->code.count + 4 * count;
    for (size_t i = 0; i < count; i++) {
        vec_push(&writer->fixups,
                 (struct fixup){writer->code.count, end, (uint32_t)il_target(instruction, i)});
        byte_list_add_number(&writer->code, 0, 4);
    }
}

static void write_return(struct writer *writer)
{
    if (writer->wrapping->result_local != IL_NO_LOCAL)
        il_emit(&writer->code, IL_STLOC, (uint64_t)writer->wrapping->result_local, 2);
    size_t branch = il_emit_branch(&writer->code, IL_LEAVE);
    vec_push(&writer->returns, branch);
}

static void write_code(struct writer *writer, struct bytes code, struct il_wrapped *wrapped)
{
    const struct il_wrapping *wrapping = writer->wrapping;
    il_each(instruction, code) {
        writer->new_offsets[instruction.offset] = (uint32_t)writer->code.count;
        vec_push(&wrapped->moves, (struct il_move){instruction.offset, writer->code.count});
        for (size_t i = 0; i < wrapping->insertion_count; i++)
            if (wrapping->insertions[i].offset == instruction.offset)
                add(writer, wrapping->insertions[i].code);
        if (instruction.opcode == IL_RET)
            write_return(writer);
        else if (il_target_count(&instruction))
            write_branch(writer, &instruction);
        else
            add(writer, bytes_slice(code, instruction.offset, instruction.size));
    }
    writer->new_offsets[code.size] = (uint32_t)writer->code.count;
    vec_each(fixup, &writer->fixups)
        patch(&writer->code, fixup->at, fixup->base, writer->new_offsets[fixup->old_target]);
}

static struct il_clause move_clause(const uint32_t *new_offsets, struct il_clause old)
{
    uint32_t try = new_offsets[old.try_offset], handler = new_offsets[old.handler_offset];
    return (struct il_clause){
        old.kind,
        try,
        new_offsets[old.try_offset + old.try_bytes] - try,
        handler,
        new_offsets[old.handler_offset + old.handler_bytes] - handler,
        old.kind == IL_CLAUSE_FILTER ? new_offsets[old.class_or_filter] : old.class_or_filter,
    };
}

/* These two protect all from the end of the prologue to the present end of the code. */
static struct il_clause write_filter(struct writer *writer)
{
    uint32_t try = writer->new_offsets[0], filter = writer->code.count;
    add(writer, writer->wrapping->filter);
    il_emit(&writer->code, IL_LDC_I4_0, 0, 0);
    il_emit(&writer->code, IL_ENDFILTER, 0, 0);
    uint32_t handler = writer->code.count;
    il_emit(&writer->code, IL_POP, 0, 0);
    il_emit(&writer->code, IL_RETHROW, 0, 0);
    return (struct il_clause){
        IL_CLAUSE_FILTER, try, filter - try, handler, writer->code.count - handler, filter};
}

static struct il_clause write_fault(struct writer *writer)
{
    uint32_t try = writer->new_offsets[0], handler = writer->code.count;
    add(writer, writer->wrapping->fault);
    il_emit(&writer->code, IL_ENDFINALLY, 0, 0);
    return (struct il_clause){
        IL_CLAUSE_FAULT, try, handler - try, handler, writer->code.count - handler, 0};
}

static void write_epilogue(struct writer *writer)
{
    vec_each(branch, &writer->returns)
        il_land(&writer->code, *branch);
    add(writer, writer->wrapping->epilogue);
    if (writer->wrapping->result_local != IL_NO_LOCAL)
        il_emit(&writer->code, IL_LDLOC, (uint64_t)writer->wrapping->result_local, 2);
    il_emit(&writer->code, IL_RET, 0, 0);
}

static void add_clause(struct byte_list *clauses, struct il_clause clause)
{
    byte_list_add(clauses, &clause, sizeof clause);
}

static void assemble(struct byte_list *whole, const struct il_body *body,
                     const struct writer *writer, struct bytes clauses)
{
    byte_list_add_number(
        whole, IL_FAT_HEADER | IL_MORE_SECTIONS | (body->inits_locals ? IL_INIT_LOCALS : 0), 2);
    byte_list_add_number(whole, body->max_stack + writer->wrapping->more_stack + 1U, 2);
    byte_list_add_number(whole, writer->code.count, 4);
    byte_list_add_number(whole, writer->wrapping->locals, 4);
    byte_list_add(whole, writer->code.items, writer->code.count);
    byte_list_add_number(whole, 0, -whole->count % 4);
    byte_list_add_number(whole, IL_SECTION_CLAUSES | IL_SECTION_FAT, 1);
    byte_list_add_number(whole, 4 + clauses.size, 3);
    byte_list_add(whole, clauses.data, clauses.size);
}

bool il_wrap(const struct il_body *body, const struct il_wrapping *wrapping,
             struct il_wrapped *wrapped, struct error *error)
{
    *wrapped = (struct il_wrapped){0};
    if (!check(body, wrapping, error))
        return false;
    if (body->max_stack + wrapping->more_stack >= UINT16_MAX)
        return error_fail(error, "its stack is too deep");
    struct writer writer = {wrapping,
                            .new_offsets = xcalloc(body->code.size + 1, sizeof(uint32_t))};
    add(&writer, wrapping->prologue);
    write_code(&writer, body->code, wrapped);
    /* A clause comes before those that enclose it. */
    struct byte_list clauses = {0};
    vec_each(clause, &body->clauses)
        add_clause(&clauses, move_clause(writer.new_offsets, *clause));
    if (wrapping->filter.size)
        add_clause(&clauses, write_filter(&writer));
    add_clause(&clauses, write_fault(&writer));
    write_epilogue(&writer);
    assemble(&wrapped->body, body, &writer, bytes_of_list(&clauses));
    vec_finish(&clauses);
    vec_finish(&writer.code);
    vec_finish(&writer.fixups);
    vec_finish(&writer.returns);
    free(writer.new_offsets);
    return true;
}

void il_wrapped_finish(struct il_wrapped *wrapped)
{
    vec_finish(&wrapped->body);
    vec_finish(&wrapped->moves);
}
