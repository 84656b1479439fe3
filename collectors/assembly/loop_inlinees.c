#include "collectors/assembly/loop_inlinees.h"

#include "collectors/assembly/callees.h"

enum {
    MOST_CALLS_FOLLOWED = 256
};

/* A method whose code may be part of the first one's. */
struct visit {
    const struct assembly *assembly;
    uint32_t token;
    bool is_in_loop;
};

struct offsets {
    uint32_t first, end;
};

struct search {
    struct loop_inlinees *inlinees;
    const struct loaded_assemblies *loaded;
    bool enters_framework;
    VEC(struct visit) visits;
    struct table seen, calls;
};

static uint64_t key_of(const struct assembly *assembly, uint32_t token, bool is_in_loop)
{
    return hash_number((uintptr_t)assembly, (uint64_t)token << 1 | is_in_loop);
}

static bool is_first_time(struct table *table, uint64_t key)
{
    bool is_first = !table_get(table, key);
    table_put(table, key, table);
    return is_first;
}

/* From the first instruction that is branched back to, up to the last that branches back. */
static struct offsets looping_part(struct bytes code)
{
    struct offsets part = {UINT32_MAX, 0};
    il_each(instruction, code) {
        for (size_t i = 0; i < il_target_count(&instruction); i++) {
            int64_t target = il_target(&instruction, i);
            if (target >= 0 && target <= instruction.offset)
                part = (struct offsets){MIN(part.first, (uint32_t)target), instruction.offset};
        }
    }
    return part;
}

static void follow_call(struct search *search, const struct assembly *from,
                        const struct il_instruction *call, bool is_virtual, bool is_in_loop)
{
    uint32_t token = (uint32_t)bytes_number(call->operand, 0, 4);
    if (!is_first_time(&search->calls, key_of(from, token, is_in_loop)))
        return;
    if (search->calls.count > MOST_CALLS_FOLLOWED) {
        search->inlinees->may_be_any |= is_in_loop;
        return;
    }
    search->inlinees->may_be_any |=
        is_in_loop && is_virtual && strcmp(member_name(&from->metadata, token), "Invoke") == 0;
    struct methods callees = {0};
    callees_of_call(search->loaded, from, token, is_virtual, search->enters_framework, &callees);
    vec_each(callee, &callees)
        if (is_first_time(&search->seen, key_of(callee->assembly, callee->token, is_in_loop)))
            vec_push(&search->visits, (struct visit){callee->assembly, callee->token, is_in_loop});
    vec_finish(&callees);
}

static void follow_calls(struct search *search, struct visit visit, struct bytes code)
{
    struct offsets loops = looping_part(code);
    bool is_constrained = false;
    il_each(instruction, code) {
        enum il_opcode opcode = instruction.opcode;
        bool is_in_loop = loops.first <= instruction.offset && instruction.offset < loops.end;
        if (opcode == IL_CALL || opcode == IL_CALLVIRT || opcode == IL_NEWOBJ)
            follow_call(search, visit.assembly, &instruction,
                        opcode == IL_CALLVIRT || is_constrained, visit.is_in_loop || is_in_loop);
        is_constrained = opcode == IL_CONSTRAINED;
    }
}

void loop_inlinees_find(struct loop_inlinees *inlinees, const struct loaded_assemblies *loaded,
                        const struct assembly *assembly, uint32_t token, bool enters_framework)
{
    *inlinees = (struct loop_inlinees){0};
    struct search search = {inlinees, loaded, .enters_framework = enters_framework};
    vec_push(&search.visits, (struct visit){assembly, .token = token});
    for (size_t i = 0; i < search.visits.count; i++) {
        struct visit visit = search.visits.items[i];
        struct method_code code = {.method = {visit.assembly, visit.token, .code = visit.token}};
        bool is_part = il_body_read(&code.body, visit.assembly, visit.token, NULL) &&
                       (!i || method_code_may_be_inlined(&code));
        if (is_part && visit.is_in_loop)
            table_put(&inlinees->found, key_of(visit.assembly, visit.token, true), inlinees);
        if (is_part)
            follow_calls(&search, visit, code.body.code);
        method_code_finish(&code);
    }
    vec_finish(&search.visits);
    table_finish(&search.seen);
    table_finish(&search.calls);
}

void loop_inlinees_finish(struct loop_inlinees *inlinees)
{
    table_finish(&inlinees->found);
}

bool loop_inlinees_have(const struct loop_inlinees *inlinees, const struct method *method)
{
    return table_get(&inlinees->found, key_of(method->assembly, method->code, true));
}
