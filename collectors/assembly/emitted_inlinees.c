#include "collectors/assembly/emitted_inlinees.h"

/* Calls are matched by name alone, which can only err towards a note. */
static void read_method(struct emitted_inlinees *inlinees, const struct assembly *assembly,
                        uint32_t method)
{
    const struct metadata *metadata = &assembly->metadata;
    struct method_code code = {.method = {assembly, method, .code = method}};
    bool has_body = metadata_number(metadata, method, METHOD_ADDRESS) &&
                    il_body_read(&code.body, assembly, method, NULL);
    bool is_small = has_body && method_code_may_be_inlined_unprofiled(&code);
    il_each(instruction, has_body ? code.body.code : (struct bytes){0}) {
        enum il_opcode opcode = instruction.opcode;
        if (opcode != IL_LDFTN && opcode != IL_LDTOKEN &&
            !(is_small && (opcode == IL_CALL || opcode == IL_CALLVIRT)))
            continue;
        uint32_t token = (uint32_t)bytes_number(instruction.operand, 0, 4);
        if (token_table(token) == TABLE_METHOD_SPEC)
            token = metadata_number(metadata, token, METHOD_SPEC_METHOD);
        table_put(&inlinees->exposed_names, hash_text(0, member_name(metadata, token)), inlinees);
    }
    method_code_finish(&code);
}

/* Frameworks find the others by reflection: constructors, properties and public methods. */
static bool is_private(const struct metadata *metadata, uint32_t method)
{
    uint32_t flags = metadata_number(metadata, method, METHOD_FLAGS);
    return member_name(metadata, method)[0] == '<' ||
           (flags & (METHOD_ACCESS_MASK | METHOD_IS_SPECIAL | METHOD_IS_VIRTUAL)) ==
               METHOD_IS_PRIVATE;
}

bool emitted_inlinees_may_have(struct emitted_inlinees *inlinees, const struct method_code *code)
{
    const struct method *method = &code->method;
    const struct metadata *metadata = &method->assembly->metadata;
    if (method->kind != METHOD_PLAIN || !method_code_may_be_inlined_unprofiled(code))
        return false;
    if (!is_private(metadata, method->token))
        return true;
    if (!inlinees->is_read)
        tokens_each(token, metadata_all(metadata, TABLE_METHOD))
            read_method(inlinees, method->assembly, token);
    inlinees->is_read = true;
    return table_get(&inlinees->exposed_names, hash_text(0, member_name(metadata, method->token)));
}

void emitted_inlinees_finish(struct emitted_inlinees *inlinees)
{
    table_finish(&inlinees->exposed_names);
}
