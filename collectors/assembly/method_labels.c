#include "collectors/assembly/method_labels.h"

#include "base/text.h"
#include "collectors/symbols/managed_names.h"
#include "snapshot/catalog.h"

/* One of the methods that share a name. */
struct namesake {
    uint32_t token;
    uint64_t order;
    char *label; /* the latest that was tried */
    bool is_settled;
};

struct namesakes VEC_OF(struct namesake);

static uint64_t name_key(const struct assembly *assembly, uint32_t token)
{
    char *name = method_name(assembly, token);
    uint64_t key = hash_text(0, name);
    free(name);
    return key;
}

static void index_names(const struct assembly *assembly)
{
    struct label_cache *cache = assembly->labels;
    tokens_each(token, metadata_all(&assembly->metadata, TABLE_METHOD)) {
        if (!method_is_written(assembly, token))
            continue;
        uint64_t key = name_key(assembly, token);
        void *earlier = table_get(&cache->last_by_name, key);
        if (earlier)
            table_put(&cache->earlier, token, earlier);
        table_put(&cache->last_by_name, key, (void *)(uintptr_t)token);
    }
}

/*
 * The compiler spreads a method's lambdas over several types, but numbers the method and each
 * lambda: <Place>b__3_0, or <Place>b__1 in <>c__DisplayClass3_0. 0 for what is no lambda.
 */
static uint64_t lambda_order(const struct metadata *metadata, uint32_t token)
{
    const char *mark = strrchr(member_name(metadata, token), '>');
    if (!mark || !text_glob(">b__*", mark))
        return 0;
    char *end = NULL;
    uint64_t first = strtoull(mark + strlen(">b__"), &end, 10);
    if (*end == '_')
        return first << 32 | strtoull(end + 1, NULL, 10);
    const char *type = type_own_name(metadata, member_owner(metadata, token));
    return strtoull(type + strcspn(type, "0123456789"), NULL, 10) << 32 | first;
}

static int compare_namesakes(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->token, b->token);
}

/* Conversions differ only in their results. */
static char *type_arguments_of(const struct metadata *metadata, uint32_t token)
{
    struct method_signature signature;
    if (!text_glob("op_*plicit", member_name(metadata, token)) ||
        !signature_of_method(member_signature(metadata, token), &signature))
        return generic_parameters_text(metadata, token);
    char *result = type_text(metadata, token, &signature.result);
    char *text = xprintf("<%s>", result);
    free(result);
    return text;
}

static char *with_types(const struct assembly *assembly, uint32_t token, size_t number)
{
    (void)number;
    return method_text(assembly, token, false);
}

char *method_generic_text(const struct assembly *assembly, uint32_t token)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t type = member_owner(metadata, token);
    char *full_name = type_full_name(metadata, type);
    char *type_name = managed_method_name(full_name, "");
    char *name = method_name(assembly, token);
    char *of_type = generic_parameters_text(metadata, type);
    char *of_method = type_arguments_of(metadata, token);
    char *parameters = method_parameters_text(assembly, token, false);
    char *label = xprintf("%s%s%s%s%s", type_name, of_type, name + strnlen(name, strlen(type_name)),
                          of_method, parameters);
    char *const parts[] = {full_name, type_name, name, of_type, of_method, parameters};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
    return label;
}

static char *with_generics(const struct assembly *assembly, uint32_t token, size_t number)
{
    (void)number;
    return method_generic_text(assembly, token);
}

static char *with_number(const struct assembly *assembly, uint32_t token, size_t number)
{
    char *name = method_name(assembly, token);
    char *parameters = method_parameters_text(assembly, token, true);
    char *label = xprintf("%s#%zu%s", name, number, parameters);
    free(name);
    free(parameters);
    return label;
}

/* Settles those whose labels in this form differ from all the others'. */
static void try_form(const struct assembly *assembly, struct namesakes *all,
                     char *(*form)(const struct assembly *, uint32_t, size_t))
{
    struct table counts = {0};
    vec_each(one, all) {
        if (!one->is_settled) {
            free(one->label);
            one->label = form(assembly, one->token, (size_t)(one - all->items) + 1);
        }
        ++*(size_t *)table_get_or_add(&counts, hash_text(0, one->label), sizeof(size_t));
    }
    vec_each(one, all)
        one->is_settled |= *(size_t *)table_get(&counts, hash_text(0, one->label)) == 1;
    table_finish_freeing(&counts);
}

static void label_namesakes(const struct assembly *assembly, uint32_t last)
{
    struct label_cache *cache = assembly->labels;
    struct namesakes all = {0};
    for (uint32_t token = last; token; token = (uintptr_t)table_get(&cache->earlier, token))
        vec_push(&all, (struct namesake){token, .order = lambda_order(&assembly->metadata, token)});
    vec_sort(&all, compare_namesakes);
    try_form(assembly, &all, with_types);
    try_form(assembly, &all, with_generics);
    try_form(assembly, &all, with_number);
    vec_each(one, &all) {
        table_put(&cache->by_token, one->token, one->label);
        table_put(&cache->owners, hash_text(0, one->label), (void *)(uintptr_t)one->token);
    }
    vec_finish(&all);
}

/* NULL if its name is enough. */
static const char *longer_label(const struct assembly *assembly, uint32_t token)
{
    struct label_cache *cache = assembly->labels;
    if (!cache->last_by_name.count)
        index_names(assembly);
    uint32_t last = (uintptr_t)table_get(&cache->last_by_name, name_key(assembly, token));
    if (table_get(&cache->earlier, last) && !table_get(&cache->by_token, last))
        label_namesakes(assembly, last);
    return table_get(&cache->by_token, token);
}

char *method_label(const struct assembly *assembly, uint32_t token)
{
    const char *label = longer_label(assembly, token);
    return label ? xstrdup(label) : method_name(assembly, token);
}

bool method_text_is_taken(const struct assembly *assembly, uint32_t token)
{
    if (!longer_label(assembly, token))
        return false;
    char *text = method_text(assembly, token, false);
    uint32_t owner = (uintptr_t)table_get(&assembly->labels->owners, hash_text(0, text));
    free(text);
    return owner && owner != token;
}

char *method_probe(const struct assembly *assembly, uint32_t token)
{
    char *label = method_label(assembly, token);
    char *probe =
        catalog_entry_probe(&(struct catalog_entry){.name = label, .module = assembly->name});
    free(label);
    return probe;
}
