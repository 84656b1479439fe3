#include "collectors/runtimes/dotnet/keywords.h"

#include "collectors/assembly/loaded.h"
#include "collectors/assembly/members.h"

#include <strings.h>

enum {
    MOST_NAME_BYTES = 128
};

/* A source is called after its class, unless its attribute has `Name = "..."`. */
static bool is_source_called(const struct metadata *metadata, uint32_t type, const char *provider)
{
    static const char argument[] = "\4Name";
    struct bytes value = {0};
    member_attribute(metadata, type, "EventSourceAttribute", &value);
    const uint8_t *at =
        value.size ? memmem(value.data, value.size, argument, strlen(argument)) : NULL;
    if (!at)
        return strcmp(type_own_name(metadata, type), provider) == 0;
    struct bytes name = bytes_from(value, (size_t)(at - value.data) + strlen(argument));
    uint32_t length = 0;
    return metadata_take_number(&name, &length) && length == strlen(provider) && length &&
           length <= name.size && memcmp(name.data, provider, length) == 0;
}

static void read_constants(struct keyword_names *names, const struct metadata *metadata,
                           uint32_t type, struct arena *arena)
{
    tokens_each(field, metadata_list(metadata, type, TYPE_FIELDS)) {
        struct tokens constants = metadata_find(metadata, CONSTANT_OWNER, field);
        if (constants.first == constants.end)
            continue;
        uint64_t bits =
            bytes_number(metadata_blob(metadata, constants.first, CONSTANT_VALUE), 0, 8);
        const char *name = member_name(metadata, field);
        if (__builtin_popcountll(bits) == 1 && !names->of_bit[__builtin_ctzll(bits)])
            names->of_bit[__builtin_ctzll(bits)] =
                arena_strndup(arena, name, strnlen(name, MOST_NAME_BYTES));
    }
}

static bool search(struct keyword_names *names, const struct assembly *assembly,
                   const char *provider, struct arena *arena)
{
    const struct metadata *metadata = &assembly->metadata;
    tokens_each(type, metadata_all(metadata, TABLE_TYPE)) {
        uint32_t outer =
            strcmp(type_own_name(metadata, type), "Keywords") == 0 ? type_outer(metadata, type) : 0;
        if (outer && is_source_called(metadata, outer, provider)) {
            read_constants(names, metadata, type, arena);
            return true;
        }
    }
    return false;
}

bool keyword_names_read(struct keyword_names *names, pid_t pid, const char *provider,
                        bool in_framework, struct arena *arena)
{
    struct loaded_assemblies loaded = {.pid = pid};
    loaded_refresh(&loaded);
    bool is_found = false;
    vec_each(each, &loaded.all) {
        if (is_found ||
            ((*each)->name && assembly_name_is_framework((*each)->name) && !in_framework))
            continue;
        const struct assembly *assembly = loaded_read(&loaded, *each);
        is_found = assembly && search(names, assembly, provider, arena);
    }
    loaded_finish(&loaded);
    return is_found;
}

uint64_t keyword_bits(const struct keyword_names *names, const char *word)
{
    char *end = NULL;
    uint64_t bits = strtoull(word, &end, 0);
    if (!*end)
        return bits;
    for (size_t i = 0; i < COUNT_OF(names->of_bit); i++)
        if (names->of_bit[i] && strcasecmp(names->of_bit[i], word) == 0)
            return UINT64_C(1) << i;
    return 0;
}
