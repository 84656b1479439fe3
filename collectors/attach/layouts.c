#include "collectors/attach/layouts.h"

#include "collectors/arch/operands.h"
#include "collectors/arguments/evidence.h"
#include "collectors/attach/rules.h"
#include "collectors/attach/source_fields.h"
#include "collectors/rows/field_specs.h"

#include <string.h>

/* Where a site keeps its arguments. */
struct source {
    struct instance site;
    const struct usdt_site *event; /* NULL unless it is a static event's */
    bool on_fiber;
    bool is_inside;      /* a function's code, so that no convention holds there */
    bool memory_differs; /* as in struct arrival */
    int32_t frame_offset;
    int32_t object_offset; /* of an inlined future, from the register that stands for it */
    struct source_fields debug;
    struct moves moves; /* from where `debug` has its locations to the site */
};

static struct pd_operand argument_of(const struct source *source, int argument)
{
    if (source->is_inside)
        return (struct pd_operand){0};
    if (!source->event)
        return operand_of_argument(argument, source->on_fiber, source->frame_offset);
    return (size_t)argument < source->event->operand_count
               ? operand_of_usdt(&source->event->operands[argument])
               : (struct pd_operand){0};
}

static struct pd_operand result_of(const struct source *source, int word)
{
    return source->event || source->is_inside ? (struct pd_operand){0}
                                              : operand_of_result(word, source->on_fiber);
}

/* It is found from the site, since the file may be anywhere in each process. */
static struct pd_operand variable_of(const struct source *source, const struct field_spec *spec)
{
    uint64_t address = 0;
    bool is_pointer = spec->kind == VALUE_TEXT || spec->hop_count;
    return operand_of_usdt(&(struct usdt_operand){
        .decoded = image_variable(source->site.image, spec->variable, &address),
        .in_memory = true,
        .size = is_pointer ? sizeof address : (uint8_t)spec->size,
        .base = USDT_SITE_ADDRESS,
        .index = USDT_NO_REGISTER,
        .displacement = (int64_t)(address - source->site.address),
    });
}

static struct pd_operand value_of(const struct source *source, const struct field_spec *spec)
{
    if (spec->argument == FIELD_VARIABLE)
        return variable_of(source, spec);
    return spec->argument == FIELD_RESULT ? result_of(source, spec->result)
                                          : argument_of(source, spec->argument);
}

/* The rest of the register of an `int` may hold anything. */
static struct pd_operand as_declared(struct pd_operand length, const struct probe_rule *rule,
                                     const struct field_spec *spec)
{
    vec_each(other, &rule->fields) {
        if (spec->length_argument < 0 || other->argument != spec->length_argument ||
            other->hop_count || (other->kind != VALUE_SIGNED && other->kind != VALUE_UNSIGNED))
            continue;
        length.size = (uint8_t)MIN(length.size, other->size);
        length.flags |= other->kind == VALUE_SIGNED ? PD_OPERAND_SIGNED : 0;
    }
    return length;
}

static struct pd_operand length_of(const struct source *source, const struct field_spec *spec)
{
    return spec->argument == FIELD_RESULT ? result_of(source, spec->length_argument)
                                          : argument_of(source, spec->length_argument);
}

/* These two return NULL, or why the field is null: "" if it is simply not there. */
static const char *place_by_machine(struct pd_field *field, const struct field_spec *spec,
                                    const struct source *source)
{
    field->value = value_of(source, spec);
    field->flags |= spec->kind == VALUE_SIGNED ? PD_FIELD_SIGNED : 0;
    field->step_count = source_fields_hops(spec, field->steps);
    bool has_length = spec->kind == VALUE_TEXT && spec->length_argument >= 0;
    if (has_length)
        field->length = length_of(source, spec);
    field->flags |= has_length || spec->is_go_string ? PD_FIELD_HAS_LENGTH : 0;
    if (field->value.flags && (!has_length || field->length.flags & PD_OPERAND_KNOWN))
        return NULL;
    return source->is_inside ? "it cannot be read in the midst of a function" : "";
}

/* The piece as of the site, where its register may have been copied or have moved. */
static struct pd_operand operand_at_site(const struct source *source, struct piece piece,
                                         bool is_result)
{
    struct usdt_operand operand = {
        .decoded = is_result || piece.base == PIECE_NO_BASE || piece.base == MACHINE_PC,
        .in_memory = piece.kind == PIECE_MEMORY,
        .size = (uint8_t)piece.size,
        .shift = (uint8_t)(piece.offset * 8),
        .base = piece.base == PIECE_NO_BASE ? USDT_NO_REGISTER : piece.base,
        .index = USDT_NO_REGISTER,
    };
    if (piece.base == MACHINE_FIRST_ARGUMENT)
        piece = piece_plus(piece, (uint64_t)source->object_offset);
    if (piece.base == MACHINE_PC)
        piece = piece_plus(piece, -source->site.address);
    if (!operand.decoded && piece.base == MACHINE_STACK_POINTER && !source->is_inside) {
        piece = piece_plus(piece, (uint64_t)source->frame_offset);
        operand.decoded = true;
    }
    for (int i = 0; !operand.decoded && i < MACHINE_PC; i++) {
        operand.base = (int8_t)((piece.base + i) % MACHINE_PC);
        const struct piece *held = &source->moves.registers[operand.base];
        operand.decoded =
            piece_is_register(held) && held->base == piece.base &&
            held->size >= (operand.in_memory ? MACHINE_WORD : piece.offset + piece.size);
    }
    operand.displacement = piece.displacement;
    return operand_of_usdt(&operand);
}

static const char *place_by_source(struct pd_field *field, const struct field_spec *spec,
                                   struct source *source, struct arena *scratch)
{
    struct reading reading;
    struct error error = {0};
    if (!source_fields_read(&source->debug, spec, scratch, &reading, &error))
        return spec->argument == FIELD_VARIABLE && !strpbrk(spec->variable, ".[>")
                   ? ""
                   : arena_strdup(scratch, error.message);
    if (reading.missing)
        return reading.missing;
    bool has_own_type = !spec->path || *spec->variable;
    if (reading.is_result != (spec->argument == FIELD_RESULT) ||
        (!has_own_type &&
         (reading.kind != spec->kind || (spec->kind != VALUE_TEXT && reading.size != spec->size))))
        return "it has another type in this copy of the function";
    if (source->memory_differs &&
        (reading.step_count || reading.value.kind != PIECE_VALUE || reading.kind == VALUE_TEXT))
        return "in some places it is in memory, and the compiler has moved a store past the probe";
    field->value =
        operand_at_site(source, reading.value, reading.is_result && !reading.is_by_entry);
    if (reading.length.kind != PIECE_UNKNOWN)
        field->length = operand_at_site(source, reading.length, reading.is_result);
    if (!field->value.flags || (reading.length.kind != PIECE_UNKNOWN && !field->length.flags))
        return "its register is overwritten before the first place where a probe can go";
    field->length.flags |= reading.has_signed_length ? PD_OPERAND_SIGNED : 0;
    field->flags |= (reading.kind == VALUE_SIGNED ? PD_FIELD_SIGNED : 0) |
                    (reading.has_length ? PD_FIELD_HAS_LENGTH : 0) |
                    (reading.is_by_entry ? PD_FIELD_KEPT : 0);
    field->size = reading.size ? (uint16_t)MIN(reading.size, spec->size) : spec->size;
    if (reading.kind == VALUE_TEXT && field->size == reading.size)
        field->flags |= PD_FIELD_ARRAY;
    field->step_count = reading.step_count;
    memcpy(field->steps, reading.steps, sizeof field->steps);
    return NULL;
}

static void note_null(struct probes *probes, struct live_row *row, const struct field_spec *spec,
                      const char *reason, struct arena *scratch)
{
    const char *note = arena_printf(scratch, "field '%s' is null: %s", spec->name, reason);
    if (!*reason && spec->argument == FIELD_VARIABLE)
        note = arena_printf(scratch, "%s%s has no global variable called %s", note, row->module,
                            spec->variable);
    else if (!*reason)
        note = arena_printf(scratch,
                            "field '%s' is null where its argument is missing, or is kept in a "
                            "way that cannot be decoded",
                            spec->name);
    row_add_note(probes->live_rows, row, note);
}

static struct pd_field field_of(struct probes *probes, struct live_row *row,
                                const struct field_spec *spec, struct source *source,
                                struct arena *scratch)
{
    struct pd_field field = {
        .size = spec->size,
        .flags = (spec->kind == VALUE_TEXT ? PD_FIELD_TEXT : 0) |
                 (spec->argument == FIELD_RESULT ? PD_FIELD_AT_EXIT : 0),
    };
    if (spec->kind == VALUE_TEXT && rules_compare_field(probes->rules, spec->name))
        field.flags |= PD_FIELD_HASHED;
    const char *reason = source_fields_cover(&source->debug, spec)
                             ? place_by_source(&field, spec, source, scratch)
                             : place_by_machine(&field, spec, source);
    if (spec->argument != FIELD_RESULT && !spec->is_go_string)
        field.length = as_declared(field.length, &row->rule, spec);
    if (reason) {
        field.value = (struct pd_operand){0};
        note_null(probes, row, spec, reason, scratch);
    }
    return field;
}

/* Most sites of a glob or an event have the same layout, and share it. */
static uint32_t store_layout(struct mapped_array *layouts, const struct pd_layout *layout)
{
    for (uint32_t index = layouts->last; index; index--)
        if (memcmp(mapped_at(layouts, index), layout, sizeof *layout) == 0)
            return index;
    uint32_t index = mapped_add(layouts);
    if (index)
        memcpy(mapped_at(layouts, index), layout, sizeof *layout);
    return index;
}

static uint32_t make_layout(struct probes *probes, struct live_row *row, struct source *source)
{
    struct arena *scratch = arena_create();
    if (row->rule.left_out)
        row_add_note(probes->live_rows, row,
                     arena_printf(scratch,
                                  "some of its parameters are not captured (a row has %d "
                                  "fields, each one value): %s",
                                  PD_MAX_FIELDS, row->rule.left_out));
    struct pd_layout layout = {0};
    size_t text_offset = 0;
    vec_each(spec, &row->rule.fields) {
        struct pd_field *field = &layout.fields[layout.count++];
        *field = field_of(probes, row, spec, source, scratch);
        field->text_offset = (uint16_t)text_offset;
        text_offset += fields_text_room(spec);
    }
    arena_release(scratch);
    source_fields_finish(&source->debug);
    uint32_t index = layout.count ? store_layout(&probes->maps->layouts, &layout) : 0;
    if (layout.count && !index)
        row_add_note(probes->live_rows, row, "its fields are null: too many probes have fields");
    return index;
}

/* Without debug information, nothing tells which arguments such a copy still takes. */
static void note_clone(struct probes *probes, struct live_row *row, struct instance function)
{
    const struct symbol *symbol = image_symbol_at(function.image, function.address);
    const char *name = symbol ? symbol->names[0] : "";
    if (strstr(name, ".constprop") || strstr(name, ".isra") || strstr(name, ".part"))
        row_add_note(
            probes->live_rows, row,
            "its fields count registers, and may be wrong: this is a clone, from which the "
            "compiler may have dropped arguments. Build it with -g, and name them");
}

/* The instance whose entry the site is. */
static struct instance function_of(const struct live_row *row, struct instance site)
{
    struct instance function = {site.image, 0};
    vec_each(instance, &row->instances)
        if (instance->image == site.image && instance->address <= site.address)
            function.address = MAX(function.address, instance->address);
    return function;
}

uint32_t fields_function_layout(struct probes *probes, struct live_row *row, struct instance site,
                                int32_t frame_offset)
{
    if (!row->rule.fields.count && !row->rule.left_out)
        return 0;
    struct instance function = function_of(row, site);
    struct source source = {site, .on_fiber = row->on_fiber, .frame_offset = frame_offset};
    source_fields_init(&source.debug,
                       (struct code_point){function.image, .address = function.address},
                       &row->rule);
    if (source.debug.signature &&
        !evidence_moves_until(source.debug.signature, site.address, &source.moves))
        source.moves = (struct moves){0};
    bool has_places = false;
    vec_each(spec, &row->rule.fields)
        has_places |= spec->argument >= 0;
    if (has_places && !source.debug.counts_parameters)
        note_clone(probes, row, function);
    return make_layout(probes, row, &source);
}

uint32_t fields_inlined_layout(struct probes *probes, struct live_row *row, struct instance site,
                               const struct snippet *snippet, struct arrival arrival)
{
    if (!row->rule.fields.count)
        return 0;
    struct source source = {site, .is_inside = true, .memory_differs = arrival.memory_differs};
    moves_init(&source.moves);
    for (int number = 0; number < MACHINE_PC; number++)
        if (arrival.changed >> number & 1)
            source.moves.registers[number] = (struct piece){0};
    uint64_t address = arrival.address ? arrival.address : site.address;
    const struct line_scope *line = snippet->entry ? NULL : snippet_scope_at(snippet, address);
    source_fields_init(&source.debug,
                       (struct code_point){site.image, address, snippet->entry, line, &arrival},
                       &row->rule);
    return make_layout(probes, row, &source);
}

uint32_t fields_future_layout(struct probes *probes, struct live_row *row, struct instance site,
                              const Dwarf_Die *copy, int base, int32_t offset)
{
    if (!row->rule.fields.count && !row->rule.left_out)
        return 0;
    struct source source = {site, .is_inside = true, .object_offset = offset};
    source.moves.registers[base] = piece_in_register(MACHINE_FIRST_ARGUMENT);
    source_fields_init(&source.debug, (struct code_point){site.image, site.address, .copy = copy},
                       &row->rule);
    return make_layout(probes, row, &source);
}

uint32_t fields_event_layout(struct probes *probes, struct live_row *row, struct image *image,
                             const struct usdt_site *site)
{
    struct source source = {{image, site->address}, .event = site, .debug.image = image};
    return make_layout(probes, row, &source);
}
