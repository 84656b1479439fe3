#include "collectors/assembly/emitted_inlinees.h"

#include "base/text.h"

enum {
    DEEPEST_INLINING = 20, /* the JIT compiler's limit */
    LONGEST_NAME = 128,
};

enum mention {
    MENTION_CALLED = 1,
    MENTION_EXPOSED = 2, /* emitted code may call it, or have inlined a caller */
};

struct small_method {
    const struct assembly *assembly;
    uint32_t token;
    bool is_followed;
};

struct small_methods VEC_OF(struct small_method);

/* ASP.NET calls these by convention. */
static const char *const conventional_names[] = {"Invoke", "InvokeAsync", "TryParse", "BindAsync"};

/* Overloads share their keys, which errs towards a note. */
static uint64_t key_of(const struct metadata *metadata, uint32_t method)
{
    return hash_text(hash_text(0, type_own_name(metadata, member_owner(metadata, method))),
                     member_name(metadata, method));
}

/* Of every override, also one that has its interface before its name. */
static uint64_t virtual_key_of(const struct metadata *metadata, uint32_t method)
{
    const char *name = member_name(metadata, method), *dot = strrchr(name, '.');
    return hash_text(1, dot ? dot + 1 : name);
}

static uint64_t string_key_of(const char *text)
{
    return hash_text(2, text);
}

static uintptr_t mentions(const struct emitted_inlinees *inlinees, uint64_t key)
{
    return (uintptr_t)table_get(&inlinees->mentioned, key);
}

static void mention(struct emitted_inlinees *inlinees, uint64_t key, enum mention how)
{
    table_put(&inlinees->mentioned, key, (void *)(mentions(inlinees, key) | how));
}

/* It may be a method's name, for GetMethod or `dynamic`. */
static void mention_string(struct emitted_inlinees *inlinees, struct bytes utf16)
{
    char text[LONGEST_NAME] = "";
    for (size_t i = 0; i < MIN(utf16.size / 2, sizeof text - 1); i++)
        text[i] = (char)utf16.data[2 * i];
    mention(inlinees, string_key_of(text), MENTION_EXPOSED);
}

/* These only ever call a delegate. Others may take its method, as MapGet does. */
static bool only_calls_delegates(const struct metadata *metadata, uint32_t method)
{
    char *type = type_full_name(metadata, member_owner(metadata, method));
    bool only_calls =
        strcmp(type, "System.Linq.Enumerable") == 0 || text_glob("System.Threading.*", type);
    free(type);
    return only_calls;
}

static uint32_t operand_of(const struct metadata *metadata,
                           const struct il_instruction *instruction)
{
    uint32_t token = (uint32_t)bytes_number(instruction->operand, 0, 4);
    return token_table(token) == TABLE_METHOD_SPEC
               ? metadata_number(metadata, token, METHOD_SPEC_METHOD)
               : token;
}

static void read_code(struct emitted_inlinees *inlinees, const struct metadata *metadata,
                      struct bytes code, enum mention of_callees)
{
    uint32_t target = 0; /* of the latest delegate, which the next call is taken to get */
    il_each(instruction, code) {
        enum il_opcode opcode = instruction.opcode;
        bool is_call = opcode == IL_CALL || opcode == IL_CALLVIRT;
        if (!is_call && opcode != IL_LDFTN && opcode != IL_LDTOKEN && opcode != IL_LDSTR)
            continue;
        uint32_t token = operand_of(metadata, &instruction);
        if (opcode == IL_LDSTR) {
            mention_string(inlinees, metadata_literal(metadata, token));
            continue;
        }
        if (target && !(is_call && only_calls_delegates(metadata, token)))
            mention(inlinees, key_of(metadata, target), MENTION_EXPOSED);
        target = opcode == IL_LDFTN ? token : 0;
        enum mention how = is_call ? of_callees : target ? MENTION_CALLED : MENTION_EXPOSED;
        mention(inlinees, key_of(metadata, token), how);
        mention(inlinees, virtual_key_of(metadata, token), how);
    }
    if (target)
        mention(inlinees, key_of(metadata, target), MENTION_EXPOSED);
}

/* Returns whether it is small enough to be inlined. */
static bool read_method(struct emitted_inlinees *inlinees, const struct assembly *assembly,
                        uint32_t method, enum mention of_callees)
{
    struct method_code code = {.method = {assembly, method, .code = method}};
    bool has_body = metadata_number(&assembly->metadata, method, METHOD_ADDRESS) &&
                    il_body_read(&code.body, assembly, method, NULL);
    bool is_small = has_body && method_code_may_be_inlined_unprofiled(&code);
    if (has_body)
        read_code(inlinees, &assembly->metadata, code.body.code, of_callees);
    method_code_finish(&code);
    return is_small;
}

/* Frameworks find constructors, properties, actions, and public methods that no IL calls. */
static bool is_exposed(const struct emitted_inlinees *inlinees, const struct metadata *metadata,
                       uint32_t method)
{
    uint32_t flags = metadata_number(metadata, method, METHOD_FLAGS);
    const char *name = member_name(metadata, method);
    const char *type = type_own_name(metadata, member_owner(metadata, method));
    uintptr_t how =
        mentions(inlinees, key_of(metadata, method)) | mentions(inlinees, string_key_of(name));
    if (flags & METHOD_IS_VIRTUAL)
        how |= mentions(inlinees, virtual_key_of(metadata, method));
    bool is_private =
        name[0] == '<' || (flags & (METHOD_ACCESS_MASK | METHOD_IS_VIRTUAL)) == METHOD_IS_PRIVATE;
    return how & MENTION_EXPOSED || (flags & METHOD_IS_SPECIAL && strcmp(name, ".cctor") != 0) ||
           (!is_private && (!how || text_glob("*Controller", type) || text_glob("*Hub", type)));
}

static void follow_exposed(struct emitted_inlinees *inlinees, struct small_methods *methods)
{
    bool has_grown = true;
    for (int depth = 0; has_grown && depth < DEEPEST_INLINING; depth++) {
        has_grown = false;
        vec_each(one, methods) {
            if (one->is_followed || !is_exposed(inlinees, &one->assembly->metadata, one->token))
                continue;
            read_method(inlinees, one->assembly, one->token, MENTION_EXPOSED);
            one->is_followed = has_grown = true;
        }
    }
}

static bool is_own(const struct loaded_assembly *one)
{
    return !one->name || !assembly_name_is_framework(one->name);
}

static void read_program(struct emitted_inlinees *inlinees, const struct loaded_assemblies *loaded)
{
    table_finish(&inlinees->mentioned);
    for (size_t i = 0; i < COUNT_OF(conventional_names); i++)
        mention(inlinees, string_key_of(conventional_names[i]), MENTION_EXPOSED);
    struct small_methods methods = {0};
    vec_each(one, &loaded->all) {
        const struct assembly *assembly = is_own(*one) ? loaded_read(loaded, *one) : NULL;
        if (!assembly)
            continue;
        enum mention of_callees = (*one)->is_collectible ? MENTION_EXPOSED : MENTION_CALLED;
        tokens_each(token, metadata_all(&assembly->metadata, TABLE_METHOD))
            if (read_method(inlinees, assembly, token, of_callees))
                vec_push(&methods, (struct small_method){assembly, .token = token});
    }
    follow_exposed(inlinees, &methods);
    vec_finish(&methods);
}

bool emitted_inlinees_may_have(struct emitted_inlinees *inlinees,
                               const struct loaded_assemblies *loaded,
                               const struct method_code *code)
{
    const struct method *method = &code->method;
    if (method->kind != METHOD_PLAIN || !method_code_may_be_inlined_unprofiled(code))
        return false;
    if (assembly_name_is_framework(method->assembly->name))
        return true;
    size_t own_count = 0;
    vec_each(one, &loaded->all)
        own_count += is_own(*one);
    if (inlinees->read_count != own_count)
        read_program(inlinees, loaded);
    inlinees->read_count = own_count;
    return is_exposed(inlinees, &method->assembly->metadata, method->token);
}

void emitted_inlinees_finish(struct emitted_inlinees *inlinees)
{
    table_finish(&inlinees->mentioned);
    inlinees->read_count = 0;
}
