#include "collectors/assembly/method_code.h"

#include "base/text.h"
#include "collectors/assembly/il_wrap.h"

enum {
    CODE_KIND_MASK = 0x1007, /* anything but IL */
    CODE_NO_INLINING = 0x8,
    CODE_AGGRESSIVE_INLINING = 0x100,
    CODE_RUNTIME_ASYNC = 0x2000,
    LONGEST_INLINED_BYTES = 1024, /* at a call that the runtime has found to be hot */
    LONGEST_UNPROFILED_BYTES = 256,
};

/* The runtime calls these in the midst of its own work: to cast, to unwind, to stop for a
 * collection, to call native code. So do the probes. */
static const char *const runtime_helpers[] = {
    "Internal.*",
    "Interop.*",
    "System.Buffer.*",
    "System.Diagnostics.StackFrame*",
    "System.Exception.*",
    "System.GC.*",
    "System.Object.*",
    "System.Runtime.CompilerServices.*",
    "System.Runtime.EH.*",
    "System.Runtime.Exception*",
    "System.Runtime.InteropServices.*",
    "System.Runtime.Intrinsics.*",
    "System.Runtime.StackFrameIterator.*",
    "System.Runtime.TypeCast.*",
    "System.SpanHelpers.*",
    "System.StubHelpers.*",
    "System.Threading.Tasks.Task.NewId",
    "System.Threading.Tasks.Task.get_Id",
    "System.Threading.Interlocked.*",
    "System.Threading.Thread.Poll*",
    "System.Threading.Volatile.*",
};

static bool is_runtime_helper(const struct method *method)
{
    if (strcmp(method->assembly->name, "System.Private.CoreLib") != 0)
        return false;
    char *name = method_name(method->assembly, method->token);
    bool is_helper = false;
    for (size_t i = 0; i < COUNT_OF(runtime_helpers); i++)
        is_helper |= text_glob(runtime_helpers[i], name);
    free(name);
    return is_helper;
}

static bool is_intrinsic(const struct method *method)
{
    const struct metadata *metadata = &method->assembly->metadata;
    return member_attribute(metadata, method->token, "IntrinsicAttribute", NULL) ||
           member_attribute(metadata, member_owner(metadata, method->token), "IntrinsicAttribute",
                            NULL);
}

static const char *refusal_of(const struct method_code *code)
{
    const struct method *method = &code->method;
    uint32_t flags = metadata_number(&method->assembly->metadata, method->code, METHOD_CODE_FLAGS);
    if (flags & CODE_KIND_MASK)
        return "it has no IL: the runtime or native code implements it";
    if (flags & CODE_RUNTIME_ASYNC)
        return "the runtime itself makes it async, which is not supported";
    if (method->kind == METHOD_ASYNC_ITERATOR)
        return "it is an async iterator, which is not supported";
    if (code->code_signature.flags & (SIGNATURE_CONVENTION_MASK | SIGNATURE_EXPLICIT_THIS))
        return "its calling convention is not supported";
    if (is_intrinsic(method))
        return "the JIT compiler may replace its calls with code of its own";
    return is_runtime_helper(method) ? "the runtime relies on it in the midst of its own work"
                                     : NULL;
}

bool method_code_read(struct method_code *code, const struct method *method, struct error *error)
{
    const struct metadata *metadata = &method->assembly->metadata;
    *code = (struct method_code){.method = *method};
    if (!method->code)
        return error_fail(error, "its state machine is not in its assembly");
    if (!signature_of_method(member_signature(metadata, method->token), &code->signature) ||
        !signature_of_method(member_signature(metadata, method->code), &code->code_signature))
        return error_fail(error, "its signature is not understood");
    const char *refusal = refusal_of(code);
    if (refusal)
        return error_fail(error, "%s", refusal);
    return il_body_read(&code->body, method->assembly, method->code, error) &&
           il_can_wrap(&code->body, error) &&
           (method->kind != METHOD_ASYNC ||
            state_machine_read(&code->machine, method, &code->body, error));
}

void method_code_finish(struct method_code *code)
{
    il_body_finish(&code->body);
}

const char *method_code_note(const struct method_code *code)
{
    const struct signature_type *result = &code->signature.result;
    if (code->method.kind == METHOD_ITERATOR)
        return "it is an iterator: each step to its next element counts as a call";
    bool is_named = result->element == ELEMENT_CLASS || result->element == ELEMENT_STRUCT ||
                    result->element == ELEMENT_GENERIC;
    const char *name =
        is_named ? type_own_name(&code->method.assembly->metadata, result->number) : "";
    static const char *const tasks[] = {"Task", "Task`1", "ValueTask", "ValueTask`1"};
    for (size_t i = 0; code->method.kind == METHOD_PLAIN && i < COUNT_OF(tasks); i++)
        if (strcmp(name, tasks[i]) == 0)
            return "it is not async, so its time ends when it returns its task, and not when that "
                   "completes";
    return NULL;
}

static bool may_be_inlined(const struct method_code *code, size_t longest_bytes)
{
    uint32_t flags =
        metadata_number(&code->method.assembly->metadata, code->method.code, METHOD_CODE_FLAGS);
    vec_each(clause, &code->body.clauses)
        if (clause->kind == IL_CLAUSE_CATCH)
            return false;
    return !(flags & CODE_NO_INLINING) &&
           (flags & CODE_AGGRESSIVE_INLINING || code->body.code.size <= longest_bytes);
}

bool method_code_may_be_inlined(const struct method_code *code)
{
    return may_be_inlined(code, LONGEST_INLINED_BYTES);
}

bool method_code_may_be_inlined_unprofiled(const struct method_code *code)
{
    return may_be_inlined(code, LONGEST_UNPROFILED_BYTES);
}
