#include "collectors/symbols/unit_search.h"

#include "base/table.h"
#include "collectors/symbols/debug_walk.h"
#include "collectors/symbols/mentions.h"
#include "collectors/symbols/name_index.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/unit_reader.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    MAX_NAME_BYTES = 1024,
    /* A reader remembers some kilobytes for each unit, so it is replaced now and then. */
    WALKS_PER_READER = 2048,
};

struct word_hashes VEC_OF(uint32_t);

struct unit_facts {
    bool is_walked;
    struct word_hashes words; /* ascending */
};

struct unit_search {
    const struct debug_data *data;
    struct unit_facts *facts; /* one for each unit */
};

/* One search for a name. */
struct query {
    const struct debug_data *data;
    const struct key_word *word;
    uint8_t *by_debug_names, *by_gdb_index;
    struct mentions *mentions;
    struct unit_reader *reader; /* made when it is first needed */
    size_t walk_count;
    uint64_t tally;
    const struct debug_unit *damaged;
};

struct unit_search *unit_search_create(const struct debug_data *data)
{
    struct unit_search *search = xcalloc(1, sizeof *search);
    *search = (struct unit_search){data, xcalloc(data->units.count, sizeof *search->facts)};
    return search;
}

void unit_search_destroy(struct unit_search *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->data->units.count; i++)
        vec_finish(&search->facts[i].words);
    free(search->facts);
    free(search);
}

static uint32_t hash_word(const char *text, size_t length)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < length; at += sizeof hash) {
        uint64_t piece = 0;
        memcpy(&piece, text + at, MIN(length - at, sizeof piece));
        hash = hash_number(hash, piece);
    }
    return (uint32_t)hash;
}

struct word_walk {
    struct word_hashes *words;
    struct table origins; /* the entries whose names have been taken */
};

static void add_words(struct word_hashes *words, Dwarf_Die *entry, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(entry, attribute_name, &attribute));
    if (!name || (attribute_name != DW_AT_name && name_is_mangled(name)))
        return;
    char head[MAX_NAME_BYTES + 1] = "";
    name = strncat(head, name, MAX_NAME_BYTES);
    for (size_t length; (length = name_next_word(&name)); name += length)
        vec_push(words, hash_word(name, length));
}

/* Other units may only declare it. The words of its template's arguments are not its own. */
static void add_type_word(struct word_hashes *words, Dwarf_Die *type)
{
    const char *name = dwarf_hasattr(type, DW_AT_declaration) ? NULL : dwarf_diename(type);
    size_t length = name ? name_next_word(&name) : 0;
    if (length)
        vec_push(words, hash_word(name, MIN(length, MAX_NAME_BYTES)));
}

static bool visit(void *context, Dwarf_Die *entry)
{
    struct word_walk *walk = context;
    int tag = dwarf_tag(entry);
    bool may_hold_code = debug_may_hold_code(entry);
    Dwarf_Attribute attribute;
    Dwarf_Die named = *entry;
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
        add_type_word(walk->words, entry);
    if (tag == DW_TAG_inlined_subroutine)
        dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &named);
    else if (tag == DW_TAG_variable
                 ? !dwarf_attr(entry, DW_AT_location, &attribute) ||
                       attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_loclistx
                 : tag != DW_TAG_subprogram || !may_hold_code)
        return may_hold_code;
    if (!table_get(&walk->origins, (uintptr_t)named.addr)) {
        table_put(&walk->origins, (uintptr_t)named.addr, walk);
        add_words(walk->words, &named, DW_AT_name);
        add_words(walk->words, &named, DW_AT_linkage_name);
    }
    return may_hold_code;
}

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void sort_uniquely(struct word_hashes *words)
{
    vec_sort(words, compare_hashes);
    size_t kept = 0;
    vec_each(word, words)
        if (!kept || words->items[kept - 1] != *word)
            words->items[kept++] = *word;
    words->count = kept;
    words->capacity = MAX(kept, 1);
    words->items = xrealloc(words->items, words->capacity, sizeof *words->items);
}

static void walk_unit(struct query *query, const struct debug_unit *unit, struct unit_facts *facts)
{
    if (query->walk_count++ % WALKS_PER_READER == 0) {
        unit_reader_destroy(query->reader);
        query->reader = unit_reader_create(query->data);
    }
    Dwarf_Die entry;
    if (unit_reader_open(query->reader, unit, &entry, NULL)) {
        struct word_walk walk = {.words = &facts->words};
        facts->is_walked = debug_walk(&entry, visit, &walk);
        query->damaged = facts->is_walked ? NULL : unit;
        table_finish(&walk.origins);
        sort_uniquely(&facts->words);
    }
    unit_reader_close(query->reader, unit);
    /* Its strings lie all over their section. */
    debug_data_count_read(query->data, &query->tally, 8 * unit->size);
}

static bool may_have_name(struct query *query, size_t index, struct unit_facts *facts)
{
    const struct debug_unit *unit = &query->data->units.items[index];
    if (query->by_debug_names[index])
        return query->by_debug_names[index] == INDEX_HAS;
    bool is_whole = key_word_is_whole(query->word);
    if (!(is_whole && facts->is_walked) && !unit->borrows_names) {
        if (query->by_gdb_index[index] ? query->by_gdb_index[index] == INDEX_LACKS
                                       : !mentions_in_entries(query->mentions, unit))
            return false;
    }
    if (!is_whole)
        return true;
    if (!facts->is_walked)
        walk_unit(query, unit, facts);
    uint32_t hash = hash_word(query->word->text, query->word->length);
    /* A split unit that is missing is listed, so that whoever opens it learns why. */
    return !facts->is_walked ||
           bsearch(&hash, facts->words.items, facts->words.count, sizeof hash, compare_hashes);
}

static bool go_on(const struct debug_data *data, const struct key_word *word, size_t index,
                  struct progress *progress, struct error *error)
{
    return progress_report(progress, "searching the debug information of %s for %s: %zu%%",
                           data->owner.name, word->text ?: "names",
                           index * 100 / data->units.count) ||
           error_fail(error, "interrupted");
}

bool unit_search_name(struct unit_search *search, const struct key_word *word,
                      struct unit_offsets *found, struct progress *progress, struct error *error)
{
    const struct debug_data *data = search->data;
    size_t count = data->units.count;
    struct query query = {data, word, xcalloc(count, 1), xcalloc(count, 1),
                          .mentions = mentions_create(data, word)};
    if (key_word_is_whole(word)) {
        debug_names_judge(data, word, query.by_debug_names);
        gdb_index_judge(data, word, query.by_gdb_index);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (!word->text || may_have_name(&query, i, &search->facts[i]))
            vec_push(found, data->units.items[i].offset);
        ok = query.damaged
                 ? error_fail(error, "the unit at 0x%" PRIx64 " is damaged", query.damaged->offset)
                 : go_on(data, word, i, progress, error);
    }
    unit_reader_destroy(query.reader);
    mentions_destroy(query.mentions);
    free(query.by_debug_names);
    free(query.by_gdb_index);
    return ok || debug_data_blame(data, error);
}

bool unit_search_file(struct unit_search *search, const struct key_word *word,
                      struct unit_offsets *found, struct progress *progress, struct error *error)
{
    const struct debug_data *data = search->data;
    struct mentions *mentions = mentions_create(data, word);
    bool ok = true;
    for (size_t i = 0; ok && i < data->units.count; i++) {
        const struct debug_unit *unit = &data->units.items[i];
        if (unit->has_code && (!word->text || mentions_in_files(mentions, unit)))
            vec_push(found, unit->offset);
        ok = go_on(data, word, i, progress, error);
    }
    mentions_destroy(mentions);
    return ok || debug_data_blame(data, error);
}
