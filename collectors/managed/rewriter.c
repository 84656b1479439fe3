#include "collectors/managed/rewriter.h"

#include "agent/recorder.h"
#include "base/progress.h"
#include "collectors/runtimes/dotnet/utf16.h"

struct definer {
    struct rewriter *rewriter;
    uint64_t module;
};

void rewriter_finish(struct rewriter *rewriter)
{
    table_finish(&rewriter->tokens);
}

static bool request(struct rewriter *rewriter, uint32_t kind, struct bytes payload, uint32_t *value,
                    struct error *error)
{
    struct agent_reply reply;
    if (!agent_link_request(rewriter->link, kind, payload, &reply, error))
        return false;
    if (value)
        *value = reply.value;
    rewriter->changed_count += kind == DOTNET_SET_BODY;
    if (reply.status == DOTNET_BODY_DIFFERS)
        return error_fail(error, "its code in the process is not that in its file");
    return reply.status >= 0 ||
           error_fail(error, "the runtime refuses to change it (error %#x)", reply.status);
}

static uint32_t define(void *context, const struct definition *definition, struct error *error)
{
    const struct definer *definer = context;
    struct byte_list payload = {0};
    const struct dotnet_definition header = {definer->module, definition->parent,
                                             definition->signature.size};
    byte_list_add(&payload, &header, sizeof header);
    byte_list_add(&payload, definition->signature.data, definition->signature.size);
    byte_list_add_number(&payload, 0, payload.count % 2);
    uint16_t name[64] = {0};
    byte_list_add(&payload, name,
                  sizeof *name * (utf16_from_utf8(definition->name ?: "", name) + 1));
    uint64_t key = definition->kind;
    vec_each(byte, &payload)
        key = hash_number(key, *byte);
    uint32_t token = (uintptr_t)table_get(&definer->rewriter->tokens, key);
    if (!token &&
        !request(definer->rewriter, definition->kind, bytes_of_list(&payload), &token, error))
        token = 0;
    else if (token)
        table_put(&definer->rewriter->tokens, key, (void *)(uintptr_t)token);
    else
        error_fail(error, "the runtime refuses to change its assembly");
    vec_finish(&payload);
    return token;
}

/* By this map, the program's own stack traces keep their lines. The runtime never frees it, so it
 * leaves out the middle of expressions: only calls and the starts of statements are asked for. */
static struct byte_list offset_map(const struct method_code *code, const struct il_wrapped *wrapped)
{
    struct byte_list map = {0};
    bool is_in_expression = false;
    vec_each(move, &wrapped->moves) {
        struct il_instruction instruction;
        il_decode(code->body.code, move->from, &instruction);
        enum il_opcode opcode = instruction.opcode;
        if (!is_in_expression || opcode == IL_CALL || opcode == IL_CALLI || opcode == IL_CALLVIRT ||
            opcode == IL_NEWOBJ)
            byte_list_add(&map, &(struct dotnet_map_entry){move->from, move->to, true},
                          sizeof(struct dotnet_map_entry));
        is_in_expression = il_leaves_value(opcode);
    }
    return map;
}

static bool send_body(struct rewriter *rewriter, uint64_t module, const struct method_code *code,
                      const struct il_wrapped *wrapped, struct error *error)
{
    struct bytes original = code->body.whole;
    struct byte_list map = offset_map(code, wrapped);
    const struct dotnet_body header = {
        .module = module,
        .method = code->method.code,
        .original_bytes = original.size,
        .original_hash = dotnet_body_hash(original.data, original.size),
        .map_count = map.count / sizeof(struct dotnet_map_entry),
        .body_bytes = wrapped->body.count,
    };
    struct byte_list payload = {0};
    byte_list_add(&payload, &header, sizeof header);
    byte_list_add(&payload, map.items, map.count);
    vec_finish(&map);
    byte_list_add(&payload, wrapped->body.items, wrapped->body.count);
    bool ok = payload.count <= AGENT_MAX_REQUEST_BYTES
                  ? request(rewriter, DOTNET_SET_BODY, bytes_of_list(&payload), NULL, error)
                  : error_fail(error, "it is too long");
    vec_finish(&payload);
    return ok;
}

bool rewriter_probe(struct rewriter *rewriter, uint64_t module, const struct method_code *code,
                    uint32_t row, const struct method_values *values, struct error *error)
{
    const struct agent_greeting *greeting = &rewriter->link->greeting;
    const struct probing probing = {recorder_probe((uint32_t)greeting->session, row),
                                    greeting->stubs, values, define,
                                    &(struct definer){rewriter, module}};
    struct il_wrapped wrapped;
    bool ok = probed_body_write(code, &probing, &wrapped, error) &&
              send_body(rewriter, module, code, &wrapped, error);
    il_wrapped_finish(&wrapped);
    return ok;
}

/* It is compiled anew from its own IL. Its old machine code may have probed methods inlined. */
bool rewriter_restore(struct rewriter *rewriter, uint64_t module, uint32_t method,
                      struct error *error)
{
    const struct dotnet_body header = {.module = module, .method = method};
    return request(rewriter, DOTNET_SET_BODY, (struct bytes){(const void *)&header, sizeof header},
                   NULL, error);
}

bool rewriter_apply(struct rewriter *rewriter, struct error *error)
{
    bool ok = true;
    struct progress progress = {0};
    for (size_t done = 0; ok;) {
        uint32_t count = 0;
        ok = request(rewriter, DOTNET_APPLY, (struct bytes){0}, &count, error);
        done += count;
        if (!count || done >= rewriter->changed_count)
            break;
        if (!progress_report(&progress, "probing methods: %zu of %zu", done,
                             rewriter->changed_count))
            ok = error_fail(error, "interrupted");
    }
    rewriter->changed_count = 0;
    return ok;
}
