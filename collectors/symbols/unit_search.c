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
    FEW_UNITS = 4, /* are walked sooner than all strings are searched for one more word */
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

enum candidacy {
    MAY_HAVE_IT,
    IS_LISTED, /* an index has said so: a walk would tell no more */
    LACKS_IT,
};

/* One search. */
struct query {
    const struct debug_data *data;
    struct unit_facts *facts;
    const char *text;
    uint8_t *candidacies;       /* one for each unit */
    struct unit_reader *reader; /* made when it is first needed */
    size_t walk_count;
    uint64_t tally;
    struct progress *progress;
    struct error *error;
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

/* False if it is damaged. A split unit that is missing stays unwalked, and so a candidate: whoever
 * opens it learns why. */
static bool walk_unit(struct query *query, const struct debug_unit *unit, struct unit_facts *facts)
{
    if (query->walk_count++ % WALKS_PER_READER == 0) {
        unit_reader_destroy(query->reader);
        query->reader = unit_reader_create(query->data);
    }
    Dwarf_Die entry;
    bool is_open = unit_reader_open(query->reader, unit, &entry, NULL);
    if (is_open) {
        struct word_walk walk = {.words = &facts->words};
        facts->is_walked = debug_walk(&entry, visit, &walk);
        table_finish(&walk.origins);
        sort_uniquely(&facts->words);
    }
    unit_reader_close(query->reader, unit);
    /* Its strings lie all over their section. */
    debug_data_count_read(query->data, &query->tally, 8 * unit->size);
    return !is_open || facts->is_walked ||
           error_fail(query->error, "the unit at 0x%" PRIx64 " is damaged", unit->offset);
}

static bool go_on(struct query *query, size_t index)
{
    return progress_report(
               query->progress, "searching the debug information of %s for %.200s: unit %zu of %zu",
               query->data->owner.name, query->text, index + 1, query->data->units.count) ||
           error_fail(query->error, "interrupted");
}

static void narrow_by_indexes(struct query *query, const struct key_word *word)
{
    size_t count = query->data->units.count;
    uint8_t *of_copies = xcalloc(count, 1), *of_gdb = xcalloc(count, 1);
    debug_names_judge(query->data, word, of_copies);
    gdb_index_judge(query->data, word, of_gdb);
    for (size_t i = 0; i < count; i++) {
        uint8_t verdict =
            of_copies[i] || query->data->units.items[i].borrows_names ? of_copies[i] : of_gdb[i];
        if (verdict != INDEX_SILENT)
            query->candidacies[i] = verdict == INDEX_HAS ? IS_LISTED : LACKS_IT;
    }
    free(of_copies);
    free(of_gdb);
}

static size_t count_candidates(const struct query *query)
{
    size_t count = 0;
    for (size_t i = 0; i < query->data->units.count; i++)
        count += query->candidacies[i] != LACKS_IT;
    return count;
}

static bool narrow_by_mentions(struct query *query, const struct key_word *word, bool is_own_name)
{
    struct mentions *mentions = mentions_create(query->data, word, !is_own_name);
    bool ok = true;
    for (size_t i = 0; ok && i < query->data->units.count; i++) {
        const struct debug_unit *unit = &query->data->units.items[i];
        bool is_known =
            is_own_name && (query->candidacies[i] == IS_LISTED || query->facts[i].is_walked);
        if (query->candidacies[i] != LACKS_IT && !is_known && !unit->borrows_names &&
            !mentions_in_entries(mentions, unit))
            query->candidacies[i] = LACKS_IT;
        ok = go_on(query, i);
    }
    mentions_destroy(mentions);
    return ok;
}

static bool narrow_by_walks(struct query *query, const struct key_word *word)
{
    uint32_t hash = hash_word(word->text, word->length);
    for (size_t i = 0; i < query->data->units.count; i++) {
        struct unit_facts *facts = &query->facts[i];
        if (query->candidacies[i] != MAY_HAVE_IT)
            continue;
        if (!facts->is_walked &&
            !(walk_unit(query, &query->data->units.items[i], facts) && go_on(query, i)))
            return false;
        if (facts->is_walked &&
            !bsearch(&hash, facts->words.items, facts->words.count, sizeof hash, compare_hashes))
            query->candidacies[i] = LACKS_IT;
    }
    return true;
}

static bool narrow(struct query *query, const struct key_words *words)
{
    if (words->has_own_name)
        narrow_by_indexes(query, &words->items[0]);
    for (size_t i = 0; i < words->count && (!i || count_candidates(query) > FEW_UNITS); i++)
        if (!narrow_by_mentions(query, &words->items[i], !i && words->has_own_name))
            return false;
    return !words->has_own_name || narrow_by_walks(query, &words->items[0]);
}

bool unit_search_name(struct unit_search *search, const char *glob, struct unit_offsets *found,
                      struct progress *progress, struct error *error)
{
    const struct debug_data *data = search->data;
    struct query query = {
        data,          search->facts, glob, xcalloc(data->units.count, 1), .progress = progress,
        .error = error};
    struct key_words words = key_words_of_glob(glob);
    bool ok = narrow(&query, &words);
    for (size_t i = 0; i < data->units.count; i++)
        if (query.candidacies[i] != LACKS_IT)
            vec_push(found, data->units.items[i].offset);
    key_words_finish(&words);
    unit_reader_destroy(query.reader);
    free(query.candidacies);
    return ok || debug_data_blame(data, error);
}

bool unit_search_file(struct unit_search *search, const char *path, struct unit_offsets *found,
                      struct progress *progress, struct error *error)
{
    const struct debug_data *data = search->data;
    struct query query = {data, .text = path, .progress = progress, .error = error};
    struct key_word word = {basename(path), strlen(basename(path)), .is_end = true};
    bool is_any = !word.length || strpbrk(word.text, "*?\\");
    struct mentions *mentions = mentions_create(data, &word, false);
    bool ok = true;
    for (size_t i = 0; ok && i < data->units.count; i++) {
        const struct debug_unit *unit = &data->units.items[i];
        if (unit->has_code && (is_any || mentions_in_files(mentions, unit)))
            vec_push(found, unit->offset);
        ok = go_on(&query, i);
    }
    mentions_destroy(mentions);
    return ok || debug_data_blame(data, error);
}
