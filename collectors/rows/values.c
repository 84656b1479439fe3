#include "collectors/rows/values.h"

#include "collectors/rows/field_specs.h"
#include "collectors/symbols/demangle.h"
#include "collectors/target/processes.h"

#include <string.h>

/* `room` has `most` + 1 bytes, and may hold `text`. */
static struct value text_value(const char *text, size_t length, bool cut, char *room, size_t most)
{
    memmove(room, text, MIN(length, most));
    room[MIN(length, most)] = '\0';
    return (struct value){.kind = VALUE_TEXT, .cut = cut || length > most, .text = room};
}

/*
 * The kernel cannot read a page that the process has not touched yet, which is common for literals.
 * A constant is the same in its file, so it is taken from there. `place` is as struct pd_values
 * describes.
 */
static struct value constant_at(const struct space *space, uint64_t place, char *room, size_t most)
{
    uint64_t address = place & ((UINT64_C(1) << PD_ADDRESS_BITS) - 1);
    size_t length = place >> PD_ADDRESS_BITS;
    for (size_t i = 0; space && i < space->module_count; i++) {
        const struct module *module = &space->modules[i];
        size_t available = 0;
        const char *text =
            (const char *)image_read_only_bytes(module->image, address - module->bias, &available);
        if (!text)
            continue;
        size_t found = strnlen(text, MIN(MIN(length, most + 1), available));
        if (found == available && found != length)
            break;
        return text_value(text, found, length != UINT16_MAX && found < length, room, most);
    }
    return (struct value){.kind = VALUE_UNREADABLE};
}

static struct value type_named(struct value mangled, char *room, size_t most)
{
    static const char prefix[] = "typeinfo name for ";
    if (mangled.kind != VALUE_TEXT || mangled.cut)
        return mangled;
    /* GCC puts a star before the name of a type that is local to its file. */
    char *symbol = xprintf("_ZTS%s", mangled.text + (mangled.text[0] == '*'));
    char *name = demangle(symbol, true);
    struct value value = mangled;
    if (name && strncmp(name, prefix, strlen(prefix)) == 0)
        value = text_value(name + strlen(prefix), strlen(name) - strlen(prefix), false, room, most);
    free(name);
    free(symbol);
    return value;
}

static struct value text_of(const struct live_rows *live_rows, const struct field_spec *spec,
                            const struct capture *capture, size_t index, size_t offset, char *room)
{
    bool read = capture->values->read >> index & 1;
    bool cut = capture->values->cut >> index & 1;
    /* The kernel sends little more of the text than is used. */
    size_t bytes = offset < capture->text_bytes
                       ? MIN(fields_text_room(spec), capture->text_bytes - offset)
                       : 0;
    struct value value = {.kind = VALUE_UNREADABLE};
    if (read && bytes && memchr(capture->text + offset, 0, bytes))
        value = (struct value){.kind = VALUE_TEXT, .cut = cut, .text = capture->text + offset};
    else if (!read && cut)
        value = constant_at(processes_space(live_rows->target, capture->pid),
                            capture->values->numbers[index], room, spec->size);
    return spec->is_type_name ? type_named(value, room, spec->size) : value;
}

struct capture capture_of_record(const struct pd_record *record, const char *text)
{
    return (struct capture){&record->values, text, record->text_bytes, .pid = (pid_t)record->pid,
                            .start_ns = (int64_t)record->start_ns};
}

struct fields values_decode(const struct live_rows *live_rows, const struct live_row *row,
                            const struct capture *capture, struct values_room *room)
{
    size_t count = 0;
    size_t offset = 0;
    if (capture->start_ns < row->fields_since_ns)
        return (struct fields){room->fields, 0};
    for (size_t i = 0; i < row->rule.fields.count; i++) {
        const struct field_spec *spec = &row->rule.fields.items[i];
        struct value value = {.kind = VALUE_UNREADABLE};
        if (spec->kind == VALUE_TEXT)
            value = text_of(live_rows, spec, capture, i, offset, room->text + offset);
        else if (capture->values->read >> i & 1)
            value = field_value(spec, capture->values->numbers[i]);
        offset += fields_text_room(spec);
        if (!capture->open || row->kind == ROW_SPAN || spec->argument != FIELD_RESULT)
            room->fields[count++] = (struct field){spec->name, value};
    }
    return (struct fields){room->fields, count};
}

struct fields values_keep(const struct live_rows *live_rows, struct arena *arena,
                          const struct live_row *row, const struct capture *capture)
{
    struct values_room room;
    size_t count = values_decode(live_rows, row, capture, &room).count;
    for (size_t i = 0; i < count; i++)
        room.fields[i].value.text = arena_strdup(arena, room.fields[i].value.text);
    return (struct fields){arena_copy(arena, room.fields, count, sizeof *room.fields), count};
}

static const struct field_spec *split_field(const struct live_row *row)
{
    return &row->rule.fields.items[row->kernel->by_field];
}

void values_settle_split(const struct live_rows *live_rows, const struct live_row *row,
                         struct pd_split *split)
{
    const struct field_spec *spec = split_field(row);
    if (spec->kind != VALUE_TEXT || (!split->read && !split->cut))
        return;
    size_t most = MIN(spec->size, sizeof split->text - 1);
    struct value value = {.kind = VALUE_TEXT, .cut = split->cut, .text = split->text};
    if (!split->read)
        value = constant_at(processes_space(live_rows->target, (pid_t)split->pid), split->number,
                            split->text, most);
    if (spec->is_type_name)
        value = type_named(value, split->text, most);
    split->read = value.kind == VALUE_TEXT;
    split->cut = value.cut;
}

struct value values_of_split(struct arena *arena, const struct live_row *row,
                             const struct pd_split *split)
{
    enum value_kind kind = split_field(row)->kind;
    if (!split->read)
        return (struct value){.kind = VALUE_UNREADABLE};
    if (kind != VALUE_TEXT) {
        struct value value = field_value(split_field(row), split->number);
        value.text = arena_strdup(arena, value.text);
        return value;
    }
    return (struct value){.kind = kind,
                          .cut = split->cut,
                          .text = arena_strndup(arena, split->text, sizeof split->text)};
}
