#include "collectors/symbols/mentions.h"

#include "collectors/symbols/pattern.h"
#include "collectors/symbols/split_file.h"

#include <dwarf.h>

enum {
    CHUNK_BYTES = 4 << 20,
    MAX_OFFSETS = 1 << 20,
    MAX_PREFIX_BYTES = 4096, /* of a name, before the word */
};

/* The strings of one section that hold the word. */
struct string_set {
    const uint8_t *section;
    VEC(uint32_t) offsets; /* ascending; of larger ones, the low half */
    bool is_everything;    /* there are too many to list */
    bool low_halves[1 << 16];
};

struct sought {
    struct key_word word;
    struct string_set main, split;
};

struct mentions {
    const struct debug_data *data;
    struct sought plain;
    struct sought mangled; /* for a scope, in a unit that may have it only inside mangled names */
    bool may_be_scope, is_in_mangled_names;
    uint64_t tally;
};

struct mentions *mentions_create(const struct debug_data *data, const struct key_word *word,
                                 bool may_be_scope)
{
    struct mentions *mentions = xcalloc(1, sizeof *mentions);
    struct pattern pattern;
    pattern_init(&pattern, word->text);
    mentions->data = data;
    mentions->plain.word = *word;
    mentions->mangled.word = (struct key_word){word->text, .length = word->length};
    mentions->may_be_scope = may_be_scope;
    mentions->is_in_mangled_names = pattern.required != NULL;
    pattern_finish(&pattern);
    return mentions;
}

void mentions_destroy(struct mentions *mentions)
{
    vec_finish(&mentions->plain.main.offsets);
    vec_finish(&mentions->plain.split.offsets);
    vec_finish(&mentions->mangled.main.offsets);
    vec_finish(&mentions->mangled.split.offsets);
    free(mentions);
}

/* NULL if there is no telling. */
static struct sought *sought_in(struct mentions *mentions, bool spells_scopes)
{
    if (!mentions->may_be_scope || spells_scopes)
        return &mentions->plain;
    return mentions->is_in_mangled_names ? &mentions->mangled : NULL;
}

/* The next place from `*at`, and before `limit`, where the word stands and may end. */
static bool find_word(const struct key_word *word, struct bytes bytes, size_t *at, size_t limit)
{
    limit = MIN(limit + word->length - 1, bytes.size);
    for (; *at < limit; ++*at) {
        const uint8_t *found = memmem(bytes.data + *at, limit - *at, word->text, word->length);
        if (!found)
            break;
        *at = (size_t)(found - bytes.data);
        if (!word->is_end || !is_word_character(bytes_number(bytes, *at + word->length, 1)))
            return true;
    }
    return false;
}

static bool spells_word(const struct key_word *word, struct bytes bytes)
{
    size_t at = 0;
    return find_word(word, bytes, &at, bytes.size);
}

/* A linker lets "get" share the end of "forget", so a string may start anywhere before the word. */
static void add_strings_around(struct string_set *set, const struct key_word *word,
                               struct bytes strings, size_t at)
{
    size_t start = at;
    if (!word->is_start || !at || !is_word_character(strings.data[at - 1]))
        while (start && strings.data[start - 1] && at - start < MAX_PREFIX_BYTES)
            start--;
    /* A type among template arguments has an entry of its own, whose name starts with the word. */
    if (word->is_start && memchr(strings.data + start, '<', at - start)) {
        uint64_t next = bytes_number(strings, at + word->length, 1);
        start = word->is_end && next && next != '<' ? at + 1 : at;
    }
    for (; start <= at; start++) {
        vec_push(&set->offsets, (uint32_t)start);
        set->low_halves[(uint16_t)start] = true;
    }
    set->is_everything = set->offsets.count > MAX_OFFSETS;
}

static void add_strings(struct mentions *mentions, const struct key_word *word,
                        struct string_set *set, struct bytes strings)
{
    for (size_t chunk = 0; chunk < strings.size && !set->is_everything; chunk += CHUNK_BYTES) {
        for (size_t at = chunk;
             !set->is_everything && find_word(word, strings, &at, chunk + CHUNK_BYTES); at++)
            add_strings_around(set, word, strings, at);
        debug_data_count_read(mentions->data, &mentions->tally,
                              MIN(strings.size - chunk, CHUNK_BYTES));
    }
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Makes `set` that of these two sections, unless it is already. */
static void fill(struct mentions *mentions, const struct key_word *word, struct string_set *set,
                 struct bytes strings, struct bytes more_strings)
{
    const uint8_t *section = strings.size ? strings.data : more_strings.data;
    if (set->section == section)
        return;
    vec_finish(&set->offsets);
    memset(set, 0, sizeof *set);
    set->section = section;
    add_strings(mentions, word, set, strings);
    add_strings(mentions, word, set, more_strings);
    vec_sort(&set->offsets, compare_offsets);
}

static bool holds_offset(const struct string_set *set, struct bytes bytes, size_t step)
{
    if (set->is_everything || !set->offsets.count)
        return set->is_everything;
    for (size_t at = 0; at + sizeof(uint32_t) <= bytes.size; at += step) {
        uint32_t value = 0;
        memcpy(&value, bytes.data + at, sizeof value);
        if (set->low_halves[(uint16_t)value] &&
            bsearch(&value, set->offsets.items, set->offsets.count, sizeof value, compare_offsets))
            return true;
    }
    return false;
}

static bool mentions_in_split_unit(struct mentions *mentions, const struct debug_unit *unit)
{
    struct split_file file;
    bool is_open = split_file_open(&file, mentions->data, unit, NULL);
    struct sought *sought =
        is_open && !file.borrows_names ? sought_in(mentions, file.spells_scopes) : NULL;
    bool found = !sought;
    if (sought) {
        fill(mentions, &sought->word, &sought->split, file.sections.of[DEBUG_STR],
             (struct bytes){0});
        found = holds_offset(&sought->split, split_file_string_offsets(&file), 4) ||
                spells_word(&sought->word, file.sections.of[DEBUG_INFO]);
        debug_data_count_read(mentions->data, &mentions->tally, file.sections.of[DEBUG_INFO].size);
    }
    /* The next .dwo file may be mapped at the same address. */
    if (sought && !file.is_in_package)
        fill(mentions, &sought->word, &sought->split, (struct bytes){0}, (struct bytes){0});
    split_file_finish(&file);
    return found;
}

/* The array that starts at `base` follows its length, a version and padding. */
static struct bytes string_offsets_of(const struct debug_sections *sections,
                                      const struct debug_unit *unit)
{
    struct bytes all = sections->of[DEBUG_STR_OFFSETS];
    uint64_t base = unit->string_offsets;
    uint64_t length = bytes_number(all, base - 4 - unit->offset_size, unit->offset_size);
    return bytes_slice(all, base, length - 4);
}

bool mentions_in_entries(struct mentions *mentions, const struct debug_unit *unit)
{
    if (unit->dwo_name)
        return mentions_in_split_unit(mentions, unit);
    struct sought *sought = sought_in(mentions, unit->spells_scopes);
    if (!sought)
        return true;
    const struct debug_data *data = mentions->data;
    const struct debug_sections *sections = &data->main.content.sections;
    fill(mentions, &sought->word, &sought->main, sections->of[DEBUG_STR],
         data->shared.content.sections.of[DEBUG_STR]);
    struct bytes entries = bytes_slice(sections->of[DEBUG_INFO], unit->offset, unit->size);
    struct bytes offsets = string_offsets_of(sections, unit);
    bool found = (offsets.size ? holds_offset(&sought->main, offsets, 4)
                               : holds_offset(&sought->main, entries, 1)) ||
                 spells_word(&sought->word, entries);
    debug_data_count_read(data, &mentions->tally, unit->size);
    return found;
}

static struct bytes line_table_header(struct bytes table)
{
    size_t size = bytes_number(table, 0, 4) == DWARF3_LENGTH_64_BIT ? 8 : 4;
    struct bytes rest = bytes_from(table, size == 8 ? 12 : 4);
    rest = bytes_from(rest, bytes_number(rest, 0, 2) >= 5 ? 4 : 2);
    return bytes_slice(rest, size, bytes_number(rest, 0, size));
}

bool mentions_in_files(struct mentions *mentions, const struct debug_unit *unit)
{
    const struct debug_sections *sections = &mentions->data->main.content.sections;
    struct sought *sought = &mentions->plain;
    fill(mentions, &sought->word, &sought->main, sections->of[DEBUG_LINE_STR], (struct bytes){0});
    struct bytes header = line_table_header(bytes_from(sections->of[DEBUG_LINE], unit->lines));
    debug_data_count_read(mentions->data, &mentions->tally, header.size);
    return holds_offset(&sought->main, header, 1) || spells_word(&sought->word, header);
}
