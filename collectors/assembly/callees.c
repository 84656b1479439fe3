#include "collectors/assembly/callees.h"

#include "base/table.h"

enum {
    MOST_CALLS = 256,
    MOST_OVERRIDES = 16,
};

struct finder {
    const struct loaded_assemblies *loaded;
    const struct assembly *caller;
    bool enters_framework;
    bool takes_helpers; /* and any number of overrides */
    struct table seen;
    struct methods *callees;
};

/* A method as a call names it. */
struct wanted {
    const char *name;
    uint32_t parameter_count;
    bool is_static;
};

static uint32_t parameter_count(const struct metadata *metadata, uint32_t method)
{
    struct method_signature signature;
    return signature_of_method(member_signature(metadata, method), &signature)
               ? signature.parameter_count
               : UINT32_MAX;
}

static bool is_static(const struct metadata *metadata, uint32_t method)
{
    return !(bytes_number(member_signature(metadata, method), 0, 1) & SIGNATURE_HAS_THIS);
}

/* One that implements an interface explicitly has that before its name. */
static const char *called_name(const struct metadata *metadata, uint32_t method)
{
    const char *name = member_name(metadata, method);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot + 1 : name;
}

static bool is_wanted(const struct metadata *metadata, uint32_t method, struct wanted wanted)
{
    return strcmp(called_name(metadata, method), wanted.name) == 0 &&
           parameter_count(metadata, method) == wanted.parameter_count &&
           is_static(metadata, method) == wanted.is_static;
}

/* 0 if there is none. A static method may implement an interface's, and has no flag for it. */
static uint32_t first_virtual(const struct assembly *assembly, const char *name)
{
    const struct metadata *metadata = &assembly->metadata;
    struct virtual_index *index = assembly->virtuals;
    struct tokens all = metadata_all(metadata, TABLE_METHOD);
    for (uint32_t method = all.end; !index->is_built && method-- > all.first;) {
        if (!(metadata_number(metadata, method, METHOD_FLAGS) &
              (METHOD_IS_VIRTUAL | METHOD_IS_STATIC)))
            continue;
        uint64_t key = hash_text(0, called_name(metadata, method));
        void *next = table_get(&index->first_by_name, key);
        if (next)
            table_put(&index->next, method, next);
        table_put(&index->first_by_name, key, (void *)(uintptr_t)method);
    }
    index->is_built = true;
    return (uintptr_t)table_get(&index->first_by_name, hash_text(0, name));
}

static void add(struct finder *finder, const struct assembly *assembly, uint32_t token)
{
    uint64_t key = hash_number((uintptr_t)assembly, token);
    if (table_get(&finder->seen, key) ||
        !(finder->takes_helpers || method_is_written(assembly, token)))
        return;
    table_put(&finder->seen, key, finder);
    vec_push(finder->callees, finder->takes_helpers ? (struct method){assembly, .token = token}
                                                    : method_at(assembly, token));
}

static void add_overrides(struct finder *finder, struct wanted wanted)
{
    size_t end = finder->takes_helpers ? SIZE_MAX : finder->callees->count + MOST_OVERRIDES;
    vec_each(one, &finder->loaded->all) {
        bool is_sought = (*one)->assembly == finder->caller || !(*one)->name ||
                         !assembly_name_is_framework((*one)->name);
        const struct assembly *assembly = is_sought ? loaded_read(finder->loaded, *one) : NULL;
        if (!assembly)
            continue;
        for (uint32_t method = first_virtual(assembly, wanted.name);
             method && finder->callees->count < end;
             method = (uintptr_t)table_get(&assembly->virtuals->next, method))
            if (is_wanted(&assembly->metadata, method, wanted))
                add(finder, assembly, method);
    }
}

static void add_call(struct finder *finder, uint32_t token, bool is_virtual)
{
    const struct assembly *home = finder->caller;
    const struct metadata *own = &home->metadata;
    if (token_table(token) == TABLE_METHOD_SPEC)
        token = metadata_number(own, token, METHOD_SPEC_METHOD);
    struct wanted wanted = {member_name(own, token), parameter_count(own, token),
                            is_static(own, token)};
    uint32_t type = member_owner(own, token);
    bool is_left_out =
        !finder->enters_framework && assembly_name_is_framework(type_assembly_name(own, type));
    if (is_left_out && is_virtual && finder->takes_helpers)
        add_overrides(finder, wanted);
    /* The default comparers only pass a call on to their first argument. */
    if (is_left_out && finder->takes_helpers && text_glob("*Comparer`1", type_own_name(own, type)))
        add_overrides(
            finder, (struct wanted){strcmp(wanted.name, "Compare") == 0 ? "CompareTo" : wanted.name,
                                    .parameter_count = wanted.parameter_count - 1});
    if (is_left_out || !loaded_resolve_type(finder->loaded, &home, &type))
        return;
    tokens_each(method, metadata_list(&home->metadata, type, TYPE_METHODS)) {
        if (token_table(token) == TABLE_METHOD ? method != token
                                               : !is_wanted(&home->metadata, method, wanted))
            continue;
        add(finder, home, method);
        if (metadata_number(&home->metadata, method, METHOD_FLAGS) & METHOD_IS_VIRTUAL)
            add_overrides(finder, wanted);
    }
}

static bool is_special(const struct method *method)
{
    return metadata_number(&method->assembly->metadata, method->token, METHOD_FLAGS) &
           METHOD_IS_SPECIAL;
}

void callees_find(const struct loaded_assemblies *loaded, const struct method_code *code,
                  struct methods *callees)
{
    struct methods found = {0};
    struct finder finder = {loaded, code->method.assembly, .callees = &found};
    table_put(&finder.seen, hash_number((uintptr_t)code->method.assembly, code->method.token),
              &finder);
    struct table calls = {0};
    il_each(instruction, code->body.code) {
        enum il_opcode opcode = instruction.opcode;
        uint32_t token = (uint32_t)bytes_number(instruction.operand, 0, 4);
        if ((opcode != IL_CALL && opcode != IL_CALLVIRT && opcode != IL_NEWOBJ &&
             opcode != IL_LDFTN) ||
            table_get(&calls, token) || calls.count == MOST_CALLS)
            continue;
        table_put(&calls, token, &calls);
        add_call(&finder, token, opcode == IL_CALLVIRT);
    }
    for (int wants_special = 0; wants_special < 2; wants_special++)
        vec_each(method, &found)
            if (is_special(method) == wants_special)
                vec_push(callees, *method);
    vec_finish(&found);
    table_finish(&calls);
    table_finish(&finder.seen);
}

void callees_of_call(const struct loaded_assemblies *loaded, const struct assembly *from,
                     uint32_t token, bool is_virtual, bool enters_framework,
                     struct methods *callees)
{
    struct finder finder = {loaded, from, enters_framework, .takes_helpers = true,
                            .callees = callees};
    add_call(&finder, token, is_virtual);
    table_finish(&finder.seen);
}
