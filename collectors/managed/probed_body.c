#include "collectors/managed/probed_body.h"

enum {
    MOST_LOCALS = 0xfff0 - RECORDING_FIELDS,
    MORE_STACK = RECORDING_FIELDS + 6,
};

/* The locals that are added, after the method's own. A pinned one follows for each string. */
enum {
    LOCAL_TICKET,
    LOCAL_TASK,
    LOCAL_FAILURE, /* its address is also the call's anchor */
    LOCAL_PINNED,
};

struct writer {
    const struct method_code *code;
    const struct probing *probing;
    struct error *error;
    bool has_failed;
    uint32_t first_local, pinned_count, result_local;
    const struct method_value *result; /* NULL unless it is a field */
    uint32_t task_id;                  /* the token of Task.Id's getter */
    struct byte_list *out;
};

static uint32_t define(struct writer *writer, struct definition definition)
{
    const struct probing *probing = writer->probing;
    uint32_t token =
        writer->has_failed ? 0 : probing->define(probing->context, &definition, writer->error);
    writer->has_failed = !token;
    return token;
}

static uint32_t define_signature(struct writer *writer, struct byte_list *signature)
{
    uint32_t token = define(writer, (struct definition){DOTNET_DEFINE_SIGNATURE,
                                                        .signature = bytes_of_list(signature)});
    vec_finish(signature);
    return token;
}

static void op(struct writer *writer, enum il_opcode opcode)
{
    il_emit(writer->out, opcode, 0, 0);
}

static void on_local(struct writer *writer, enum il_opcode opcode, uint32_t added)
{
    il_emit(writer->out, opcode, writer->first_local + added, 2);
}

static void on_own_field(struct writer *writer, enum il_opcode opcode, uint32_t field)
{
    op(writer, IL_LDARG_0);
    il_emit(writer->out, opcode, field, 4);
}

static void push(struct writer *writer, uint64_t number)
{
    il_emit(writer->out, IL_LDC_I8, number, 8);
}

static void clear(struct writer *writer, uint32_t added)
{
    push(writer, 0);
    on_local(writer, IL_STLOC, added);
}

/* With the managed convention, a collection would have to wait for the stub. */
static void call(struct writer *writer, enum dotnet_stub stub, uint8_t argument_count)
{
    struct byte_list signature = {0};
    vec_push(&signature, SIGNATURE_C_CALL);
    vec_push(&signature, argument_count);
    for (int i = 0; i <= argument_count; i++)
        vec_push(&signature, ELEMENT_I8);
    push(writer, writer->probing->stubs[stub]);
    op(writer, IL_CONV_I);
    il_emit(writer->out, IL_CALLI, define_signature(writer, &signature), 4);
}

static void address_to_number(struct writer *writer)
{
    op(writer, IL_CONV_U);
    op(writer, IL_CONV_U8);
}

/* Replaces the object on the stack with its address, which holds until `unpin`. */
static void pin(struct writer *writer, uint32_t index)
{
    on_local(writer, IL_STLOC, LOCAL_PINNED + index);
    on_local(writer, IL_LDLOC, LOCAL_PINNED + index);
    address_to_number(writer);
}

static void unpin(struct writer *writer, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        op(writer, IL_LDNULL);
        on_local(writer, IL_STLOC, LOCAL_PINNED + i);
    }
}

/* A value is read through its address, which takes no more than its size to be valid IL. */
static void push_value(struct writer *writer, const struct method_value *value, uint32_t *pinned)
{
    static const enum il_opcode loads[ELEMENT_PINNED + 1] = {
        [ELEMENT_BOOL] = IL_LDIND_U1,    [ELEMENT_CHAR] = IL_LDIND_U2, [ELEMENT_I1] = IL_LDIND_I1,
        [ELEMENT_U1] = IL_LDIND_U1,      [ELEMENT_I2] = IL_LDIND_I2,   [ELEMENT_U2] = IL_LDIND_U2,
        [ELEMENT_I4] = IL_LDIND_I4,      [ELEMENT_U4] = IL_LDIND_U4,   [ELEMENT_R4] = IL_LDIND_U4,
        [ELEMENT_STRING] = IL_LDIND_REF,
    };
    if (value->place == PLACE_ARGUMENT)
        il_emit(writer->out, IL_LDARGA, value->index, 2);
    else if (value->place == PLACE_FIELD)
        on_own_field(writer, IL_LDFLDA, value->index);
    else
        il_emit(writer->out, IL_LDLOCA, writer->result_local, 2);
    enum il_opcode load = loads[value->element] ? loads[value->element] : IL_LDIND_I8;
    op(writer, load);
    bool is_signed = load == IL_LDIND_I1 || load == IL_LDIND_I2 || load == IL_LDIND_I4;
    if (load == IL_LDIND_REF)
        pin(writer, (*pinned)++);
    else
        op(writer, is_signed ? IL_CONV_I8 : IL_CONV_U8);
}

static bool is_at_entry(const struct method_values *values, size_t index)
{
    return index < values->count && (values->items[index].place == PLACE_ARGUMENT ||
                                     values->items[index].place == PLACE_FIELD);
}

static uint64_t string_bits(const struct method_values *values)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < values->count; i++)
        bits |= (uint64_t)(is_at_entry(values, i) && values->items[i].element == ELEMENT_STRING)
                << i;
    return bits;
}

static void push_probe_and_anchor(struct writer *writer, uint64_t strings)
{
    push(writer, writer->probing->probe | strings << DOTNET_STRING_BITS_SHIFT);
    on_local(writer, IL_LDLOCA, LOCAL_FAILURE);
    address_to_number(writer);
}

static void write_enter(struct writer *writer)
{
    const struct method_values *values = writer->probing->values;
    uint32_t pinned = 0;
    push_probe_and_anchor(writer, string_bits(values));
    for (size_t i = 0; values->count && i < RECORDING_FIELDS; i++) {
        if (is_at_entry(values, i))
            push_value(writer, &values->items[i], &pinned);
        else
            push(writer, 0);
    }
    if (values->count)
        call(writer, STUB_ENTER_WITH, 2 + RECORDING_FIELDS);
    else
        call(writer, STUB_ENTER, 2);
    on_local(writer, IL_STLOC, LOCAL_TICKET);
    unpin(writer, pinned);
}

static void push_call(struct writer *writer, uint64_t strings)
{
    push(writer, writer->probing->probe | strings << DOTNET_STRING_BITS_SHIFT);
    on_local(writer, IL_LDLOC, LOCAL_TICKET);
    if (writer->code->method.kind == METHOD_ASYNC)
        on_local(writer, IL_LDLOC, LOCAL_TASK);
    else
        push(writer, 0);
}

static void write_leave(struct writer *writer)
{
    uint32_t pinned = 0;
    push_call(writer, writer->result && writer->result->element == ELEMENT_STRING);
    if (writer->result)
        push_value(writer, writer->result, &pinned);
    else
        push(writer, 0);
    call(writer, STUB_LEAVE, 4);
    op(writer, IL_POP);
    unpin(writer, pinned);
}

/* Takes the exception off the stack. */
static void write_classify(struct writer *writer)
{
    on_local(writer, IL_STLOC, LOCAL_PINNED);
    push(writer, writer->probing->probe);
    on_local(writer, IL_LDLOC, LOCAL_PINNED);
    address_to_number(writer);
    call(writer, STUB_CLASSIFY, 2);
    on_local(writer, IL_STLOC, LOCAL_FAILURE);
    unpin(writer, 1);
}

static void write_fail(struct writer *writer)
{
    push_call(writer, 0);
    on_local(writer, IL_LDLOC, LOCAL_FAILURE);
    call(writer, STUB_FAIL, 4);
    op(writer, IL_POP);
}

/* The builder starts with the task, so its address is that of a reference to it. */
static void write_task_id(struct writer *writer)
{
    on_own_field(writer, IL_LDFLDA, writer->code->machine.builder);
    op(writer, IL_LDIND_REF);
    size_t has_none = il_emit_branch(writer->out, IL_BRFALSE);
    on_own_field(writer, IL_LDFLDA, writer->code->machine.builder);
    op(writer, IL_LDIND_REF);
    il_emit(writer->out, IL_CALL, writer->task_id, 4);
    op(writer, IL_CONV_U8);
    on_local(writer, IL_STLOC, LOCAL_TASK);
    il_land(writer->out, has_none);
}

static void write_async_prologue(struct writer *writer)
{
    clear(writer, LOCAL_TASK);
    on_own_field(writer, IL_LDFLD, writer->code->machine.state);
    op(writer, IL_LDC_I4_M1);
    size_t resumes = il_emit_branch(writer->out, IL_BNE_UN);
    write_enter(writer);
    size_t has_entered = il_emit_branch(writer->out, IL_BR);
    il_land(writer->out, resumes);
    write_task_id(writer);
    push_probe_and_anchor(writer, 0);
    on_local(writer, IL_LDLOC, LOCAL_TASK);
    call(writer, STUB_RESUME, 3);
    on_local(writer, IL_STLOC, LOCAL_TICKET);
    il_land(writer->out, has_entered);
    /* The branches above must not lead to the start of the `try`. */
    clear(writer, LOCAL_FAILURE);
}

/* After a later run, another thread may have ended the task and cleared its state machine. The
 * first run has a copy of its own. */
static void write_async_epilogue(struct writer *writer)
{
    on_local(writer, IL_LDLOC, LOCAL_TICKET);
    size_t has_ended = il_emit_branch(writer->out, IL_BRFALSE);
    on_local(writer, IL_LDLOC, LOCAL_TASK);
    size_t has_task = il_emit_branch(writer->out, IL_BRTRUE);
    write_task_id(writer);
    il_land(writer->out, has_task);
    on_local(writer, IL_LDLOC, LOCAL_TICKET);
    on_local(writer, IL_LDLOC, LOCAL_TASK);
    call(writer, STUB_SUSPEND, 2);
    op(writer, IL_POP);
    il_land(writer->out, has_ended);
}

/* The result or the exception is on the stack, for the call that follows. */
static void write_completion(struct writer *writer, bool has_failed)
{
    if (has_failed || writer->result)
        op(writer, IL_DUP);
    if (has_failed) {
        write_classify(writer);
        write_fail(writer);
    } else {
        if (writer->result)
            il_emit(writer->out, IL_STLOC, writer->result_local, 2);
        write_leave(writer);
    }
    clear(writer, LOCAL_TICKET);
    clear(writer, LOCAL_TASK);
}

static uint32_t define_task_id(struct writer *writer)
{
    static const uint8_t getter[] = {SIGNATURE_HAS_THIS, 0, ELEMENT_I4};
    uint32_t scope = writer->code->machine.task_id_or_scope;
    if (token_table(scope) == TABLE_METHOD)
        return scope;
    uint32_t task = define(writer, (struct definition){DOTNET_DEFINE_TYPE_REF, scope,
                                                       .name = "System.Threading.Tasks.Task"});
    return define(writer, (struct definition){
                              DOTNET_DEFINE_MEMBER_REF, task, {getter, sizeof getter}, "get_Id"});
}

/* Sets `*types` to those of the method's own locals. */
static bool read_locals(struct writer *writer, struct bytes *types)
{
    const struct method_code *code = writer->code;
    struct bytes rest =
        metadata_blob(&code->method.assembly->metadata, code->body.locals, SIGNATURE_BYTES);
    bool ok = !code->body.locals || bytes_number(rest, 0, 1) == SIGNATURE_LOCALS;
    rest = bytes_from(rest, 1);
    ok = ok && (!code->body.locals || metadata_take_number(&rest, &writer->first_local)) &&
         writer->first_local < MOST_LOCALS;
    *types = rest;
    struct signature_type type;
    for (uint32_t i = 0; ok && i < writer->first_local; i++)
        ok = signature_take_type(&rest, &type);
    types->size -= rest.size;
    return ok || error_fail(writer->error, "its locals are not understood");
}

static uint32_t define_locals(struct writer *writer, struct bytes own, struct bytes result)
{
    struct byte_list signature = {0};
    vec_push(&signature, SIGNATURE_LOCALS);
    signature_add_number(&signature, writer->result_local + (result.size > 0));
    byte_list_add(&signature, own.data, own.size);
    for (int i = 0; i < LOCAL_PINNED; i++)
        vec_push(&signature, ELEMENT_I8);
    for (uint32_t i = 0; i < writer->pinned_count; i++)
        byte_list_add(&signature, (const uint8_t[]){ELEMENT_PINNED, ELEMENT_OBJECT}, 2);
    byte_list_add(&signature, result.data, result.size);
    return define_signature(writer, &signature);
}

enum piece {
    PROLOGUE,
    FILTER,
    FAULT,
    EPILOGUE,
    ON_EXCEPTION,
    ON_RESULT,
    PIECE_COUNT,
};

static void write_piece(struct writer *writer, enum piece piece, bool is_async)
{
    if (piece == FAULT) {
        write_fail(writer);
    } else if (piece == PROLOGUE && is_async) {
        write_async_prologue(writer);
    } else if (piece == PROLOGUE) {
        clear(writer, LOCAL_FAILURE);
        write_enter(writer);
    } else if (piece == EPILOGUE) {
        (is_async ? write_async_epilogue : write_leave)(writer);
    } else if (piece == FILTER && !is_async) {
        write_classify(writer);
    } else if (piece >= ON_EXCEPTION && is_async) {
        write_completion(writer, piece == ON_EXCEPTION);
    }
}

static bool wrap(struct writer *writer, struct bytes own_locals, struct il_wrapped *wrapped)
{
    const struct method_code *code = writer->code;
    bool is_async = code->method.kind == METHOD_ASYNC;
    bool returns = code->code_signature.result.element != ELEMENT_VOID;
    struct bytes result = returns ? code->code_signature.result.bytes : (struct bytes){0};
    if (is_async && writer->result)
        result = method_result_type(code).bytes;
    writer->task_id = is_async ? define_task_id(writer) : 0;
    struct byte_list pieces[PIECE_COUNT] = {0};
    for (enum piece piece = 0; piece < PIECE_COUNT; piece++) {
        writer->out = &pieces[piece];
        write_piece(writer, piece, is_async);
    }
    const struct il_insertion ends[] = {
        {code->machine.set_exception, bytes_of_list(&pieces[ON_EXCEPTION])},
        {code->machine.set_result, bytes_of_list(&pieces[ON_RESULT])},
    };
    const struct il_wrapping wrapping = {
        .prologue = bytes_of_list(&pieces[PROLOGUE]),
        .filter = bytes_of_list(&pieces[FILTER]),
        .fault = bytes_of_list(&pieces[FAULT]),
        .epilogue = bytes_of_list(&pieces[EPILOGUE]),
        .insertions = ends,
        .insertion_count = is_async ? 1 + (ends[1].offset != STATE_MACHINE_NOWHERE) : 0,
        .locals = define_locals(writer, own_locals, result),
        .result_local = returns ? (int32_t)writer->result_local : IL_NO_LOCAL,
        .more_stack = MORE_STACK,
    };
    bool ok = !writer->has_failed && il_wrap(&code->body, &wrapping, wrapped, writer->error);
    for (enum piece piece = 0; piece < PIECE_COUNT; piece++)
        vec_finish(&pieces[piece]);
    writer->out = NULL;
    return ok;
}

bool probed_body_write(const struct method_code *code, const struct probing *probing,
                       struct il_wrapped *wrapped, struct error *error)
{
    *wrapped = (struct il_wrapped){0};
    struct writer writer = {code, probing, .error = error};
    struct bytes own_locals;
    if (!read_locals(&writer, &own_locals))
        return false;
    vec_each(value, probing->values)
        writer.result = value->place == PLACE_RESULT ? value : writer.result;
    writer.pinned_count = MAX(__builtin_popcountll(string_bits(probing->values)), 1);
    writer.result_local = writer.first_local + LOCAL_PINNED + writer.pinned_count;
    return wrap(&writer, own_locals, wrapped);
}
