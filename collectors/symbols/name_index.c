/* The hash tables are of no use here, since they are of whole names. All names are gone through. */
#include "collectors/symbols/name_index.h"

#include <dwarf.h>

enum {
    NAMES_BETWEEN_COUNTS = 1024,
    GDB_UNIT_MASK = 0xffffff,
    MAX_ABBREVIATIONS = 4096,
    /* The attributes of an entry in `.debug_names`, which libdw's header lacks. */
    INDEX_COMPILE_UNIT = 1,
    INDEX_TYPE_UNIT = 2,
};

struct judge {
    const struct debug_data *data;
    const struct key_word *word;
    uint8_t *verdicts;
    uint64_t tally, name_count;
    uint64_t steps_left; /* names may share their lists, so the size of an index is no bound */
};

static void raise_verdict(struct judge *judge, uint64_t unit_offset, enum index_verdict verdict)
{
    const struct debug_unit *unit = debug_data_unit(judge->data, unit_offset);
    if (!unit)
        return;
    uint8_t *old = &judge->verdicts[unit - judge->data->units.items];
    *old = MAX(*old, verdict);
}

static bool has_word(struct judge *judge, struct bytes strings, uint64_t offset)
{
    if (++judge->name_count % NAMES_BETWEEN_COUNTS == 0)
        debug_data_count_read(judge->data, &judge->tally, 0);
    const char *name = bytes_string(strings, offset);
    return name && name_has_word(name, judge->word);
}

/* An index that is damaged says nothing. */
static void conclude(const struct judge *judge, bool is_sound)
{
    if (!is_sound)
        memset(judge->verdicts, INDEX_SILENT, judge->data->units.count);
}

static struct bytes between(struct bytes bytes, uint64_t start, uint64_t end)
{
    return bytes_slice(bytes, start, end - start);
}

struct gdb_symbol {
    uint32_t name, units; /* offsets in the pool */
};

struct gdb_symbols VEC_OF(struct gdb_symbol);

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct gdb_symbol *)left)->name,
                   ((const struct gdb_symbol *)right)->name);
}

/* In the order of the pool, so that only a part of it is in memory at a time. */
static struct gdb_symbols read_gdb_symbols(struct bytes slots)
{
    struct gdb_symbols symbols = {0};
    struct gdb_symbol symbol;
    for (size_t i = 0; bytes_item(slots, i, &symbol, sizeof symbol); i++)
        if (symbol.name || symbol.units)
            vec_push(&symbols, symbol);
    vec_sort(&symbols, compare_symbols);
    return symbols;
}

/* A linker lists every unit, but has names only for those compiled with -ggnu-pubnames. */
void gdb_index_judge(const struct debug_data *data, const struct key_word *word, uint8_t *verdicts)
{
    struct bytes index = data->main.content.sections.of[DEBUG_GDB_INDEX];
    uint64_t version = bytes_number(index, 0, 4);
    if (version < 7 || version > 9)
        return;
    struct bytes units = between(index, bytes_number(index, 4, 4), bytes_number(index, 8, 4));
    struct bytes slots = between(index, bytes_number(index, 16, 4), bytes_number(index, 20, 4));
    struct bytes pool = bytes_from(index, bytes_number(index, version == 9 ? 24 : 20, 4));
    struct judge judge = {data, word, verdicts, .steps_left = 8 * index.size};
    size_t unit_count = units.size / 16;
    uint8_t *listed = xcalloc(unit_count, 1);
    bool is_known = false;
    uint32_t item = 0;
    struct gdb_symbols symbols = read_gdb_symbols(slots);
    for (size_t i = 0; judge.steps_left && i < symbols.count; i++) {
        const struct gdb_symbol *symbol = &symbols.items[i];
        uint8_t verdict = has_word(&judge, pool, symbol->name) ? INDEX_HAS : INDEX_LACKS;
        is_known |= verdict == INDEX_HAS;
        struct bytes list = bytes_slice(pool, symbol->units + UINT64_C(4),
                                        4 * bytes_number(pool, symbol->units, 4));
        judge.steps_left -= MIN(judge.steps_left, list.size / 4);
        for (size_t k = 0; bytes_item(list, k, &item, sizeof item); k++)
            if ((item &= GDB_UNIT_MASK) < unit_count)
                listed[item] = MAX(listed[item], verdict);
    }
    for (size_t i = 0; i < unit_count; i++)
        raise_verdict(&judge, bytes_number(units, 16 * i, 8), listed[i]);
    free(listed);
    vec_finish(&symbols);
    /* It leaves out what is declared inside a function, so a name that it lacks may be such. */
    conclude(&judge, is_known && judge.steps_left);
}

/* One table of `.debug_names`. Unless the linker has merged them, there is one for each unit. */
struct names_table {
    uint64_t unit_count, name_count;
    struct bytes units, strings, entry_offsets, abbreviations, entries;
};

static struct bytes take(struct bytes *rest, uint64_t size)
{
    struct bytes taken = bytes_slice(*rest, 0, size);
    *rest = bytes_from(*rest, size);
    return taken;
}

static uint64_t take_count(struct bytes *rest)
{
    return bytes_number(take(rest, 4), 0, 4);
}

static bool read_names_table(struct bytes rest, struct names_table *table)
{
    uint64_t version = take_count(&rest);
    table->unit_count = take_count(&rest);
    uint64_t local_types = take_count(&rest), foreign_types = take_count(&rest);
    uint64_t bucket_count = take_count(&rest);
    table->name_count = take_count(&rest);
    uint64_t abbreviation_bytes = take_count(&rest);
    struct bytes producer = take(&rest, (take_count(&rest) + 3) & ~UINT64_C(3));
    table->units = take(&rest, 4 * table->unit_count);
    take(&rest, 4 * local_types + 8 * foreign_types + 4 * bucket_count +
                    (bucket_count ? 4 * table->name_count : 0));
    table->strings = take(&rest, 4 * table->name_count);
    table->entry_offsets = take(&rest, 4 * table->name_count);
    table->abbreviations = take(&rest, abbreviation_bytes);
    table->entries = rest;
    /* gdb writes a dialect of its own, without inlined copies. */
    return version == 5 && rest.size && producer.size >= 4 && memcmp(producer.data, "LLVM", 4) == 0;
}

/* The pairs of an attribute and a form that follow this code and its tag; empty if there are none.
 */
static struct bytes find_abbreviation(struct bytes rest, uint64_t code)
{
    uint64_t own_code = 0, name = 0, form = 0;
    for (int i = 0; i < MAX_ABBREVIATIONS && bytes_take_varint(&rest, &own_code) && own_code; i++) {
        bytes_take_varint(&rest, &name);
        if (own_code == code)
            return rest;
        while (bytes_take_varint(&rest, &name) && bytes_take_varint(&rest, &form) && name)
            continue;
    }
    return (struct bytes){0};
}

static bool take_value(struct bytes *entry, uint64_t form, uint64_t *value)
{
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1, [DW_FORM_ref1] = 1, [DW_FORM_data2] = 2, [DW_FORM_ref2] = 2,
        [DW_FORM_data4] = 4, [DW_FORM_ref4] = 4, [DW_FORM_data8] = 8, [DW_FORM_ref8] = 8,
    };
    if (form == DW_FORM_udata || form == DW_FORM_ref_udata)
        return bytes_take_varint(entry, value);
    size_t size = form < COUNT_OF(sizes) ? sizes[form] : 0;
    *value = bytes_number(take(entry, size), 0, size);
    return size || form == DW_FORM_flag_present;
}

static bool judge_entries(struct judge *judge, const struct names_table *table, struct bytes entry)
{
    for (uint64_t code = 0; bytes_take_varint(&entry, &code) && code;) {
        struct bytes pairs = find_abbreviation(table->abbreviations, code);
        uint64_t name = 0, form = 0, value = 0, unit = 0;
        bool is_type = false;
        if (!pairs.size || judge->steps_left < table->abbreviations.size)
            return false;
        judge->steps_left -= table->abbreviations.size;
        while (bytes_take_varint(&pairs, &name) && bytes_take_varint(&pairs, &form) && name) {
            if (!take_value(&entry, form, &value))
                return false;
            unit = name == INDEX_COMPILE_UNIT ? value : unit;
            is_type |= name == INDEX_TYPE_UNIT;
        }
        if (!is_type && unit < table->unit_count)
            raise_verdict(judge, bytes_number(table->units, 4 * unit, 4), INDEX_HAS);
    }
    return true;
}

static bool judge_table(struct judge *judge, const struct names_table *table)
{
    struct bytes strings = judge->data->main.content.sections.of[DEBUG_STR];
    for (uint64_t i = 0; i < table->unit_count; i++)
        raise_verdict(judge, bytes_number(table->units, 4 * i, 4), INDEX_LACKS);
    for (uint64_t i = 0; i < table->name_count; i++)
        if (has_word(judge, strings, bytes_number(table->strings, 4 * i, 4)) &&
            !judge_entries(
                judge, table,
                bytes_from(table->entries, bytes_number(table->entry_offsets, 4 * i, 4))))
            return false;
    return true;
}

void debug_names_judge(const struct debug_data *data, const struct key_word *word,
                       uint8_t *verdicts)
{
    struct bytes rest = data->main.content.sections.of[DEBUG_NAMES];
    struct judge judge = {data, word, verdicts, .steps_left = 64 * rest.size};
    bool is_sound = true;
    while (is_sound && rest.size) {
        struct names_table table;
        uint64_t length = take_count(&rest);
        if (length)
            is_sound = read_names_table(take(&rest, length), &table) && judge_table(&judge, &table);
        debug_data_count_read(data, &judge.tally, length);
    }
    conclude(&judge, is_sound);
}
