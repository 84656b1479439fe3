#include "collectors/attach/source_fields.h"

#include <string.h>

static bool is_positional(const struct field_spec *spec)
{
    return !spec->path && spec->argument >= 0;
}

/* `@NAME` is a symbol if the file has one, and otherwise a path. */
static const char *path_of(const struct source_fields *source, const struct field_spec *spec)
{
    uint64_t address = 0;
    if (spec->argument == FIELD_VARIABLE &&
        !image_variable(source->image, spec->variable, &address))
        return spec->variable;
    return spec->path;
}

/* Go's generic functions take a `.dict` that the source does not show. */
static const struct formal *parameter_at(const struct signature *signature, size_t index)
{
    vec_each(formal, &signature->parameters)
        if (*formal->name != '.' && !index--)
            return formal;
    return NULL;
}

/* The parameter that has the argument register or stack word with this index, if any. */
static const struct formal *parameter_in_word(const struct signature *signature, int word)
{
    enum convention_kind kind = signature_convention(signature);
    int registers = 0;
    for (int number = 0; number < MACHINE_PC; number++)
        registers += convention_argument_index(kind, number) >= 0;
    vec_each(formal, &signature->parameters) {
        vec_each(piece, &formal->location) {
            uint64_t on_stack = (uint64_t)(word - registers + 1) * MACHINE_WORD;
            if (piece->kind == PIECE_VECTOR)
                continue;
            if (piece->base == MACHINE_STACK_POINTER
                    ? word >= registers && on_stack - (uint64_t)piece->displacement < piece->size
                    : convention_argument_index(kind, piece->base) == word)
                return formal;
        }
    }
    return NULL;
}

/* A list that was written for the registers, as it must be without debug information, shows that by
 * running past the parameters, by its names, or by taking a Go value apart. */
static bool counts_registers(struct signature *signature, const struct field_spec *spec)
{
    const struct formal *by_source = parameter_at(signature, spec->parameter);
    const struct formal *by_word = parameter_in_word(signature, spec->argument);
    if (!by_source)
        return by_word != NULL;
    if (by_word && by_word != by_source && strcmp(by_word->name, spec->name) == 0)
        return true;
    if (signature->language != LANGUAGE_GO)
        return false;
    struct reading whole = object_read(&signature->reader, object_of(by_source), signature->arena);
    if (spec->is_go_string && !spec->hop_count)
        return whole.kind != VALUE_TEXT;
    bool takes_whole = spec->kind == VALUE_TEXT && spec->length_argument < 0 && !spec->hop_count;
    return type_size(by_source->type) > MACHINE_WORD && !takes_whole;
}

/* The C library's exported functions take what their manual says, and its DWARF is large. */
static bool is_c_library(const struct image *image)
{
    return strncmp(image_name(image), "libc.so", strlen("libc.so")) == 0;
}

void source_fields_init(struct source_fields *source, struct code_point point,
                        const struct probe_rule *rule)
{
    *source = (struct source_fields){.image = point.image};
    bool is_needed = false;
    vec_each(spec, &rule->fields)
        is_needed |= path_of(source, spec) ||
                     (is_positional(spec) && (point.copy || !is_c_library(point.image)));
    if (is_needed)
        source->signature = lookup_open(point, &source->error);
    source->counts_parameters = source->signature && source->signature->parameters.count &&
                                !source->signature->has_gaps && !point.line;
    vec_each(spec, &rule->fields)
        if (source->counts_parameters && !point.copy && is_positional(spec) &&
            counts_registers(source->signature, spec))
            source->counts_parameters = false;
}

void source_fields_finish(struct source_fields *source)
{
    signature_destroy(source->signature);
    source->signature = NULL;
}

bool source_fields_cover(const struct source_fields *source, const struct field_spec *spec)
{
    if (!is_positional(spec))
        return spec->path || (source->signature && path_of(source, spec));
    /* What follows `...` is found by its register. */
    return source->counts_parameters &&
           (parameter_at(source->signature, spec->parameter) || !source->signature->is_variadic ||
            source->signature->is_inside);
}

uint8_t source_fields_hops(const struct field_spec *spec, struct pd_step *steps)
{
    uint8_t count = 0;
    for (size_t i = 0; i < spec->hop_count; i++) {
        bool is_last = i + 1 == spec->hop_count;
        if (is_last && spec->is_go_string)
            steps[count++] = (struct pd_step){(int32_t)((uint32_t)spec->hops[i] + MACHINE_WORD),
                                              PD_STEP_LOAD_LENGTH, .size = MACHINE_WORD};
        bool is_pointer = spec->kind == VALUE_TEXT || !is_last;
        steps[count++] = (struct pd_step){spec->hops[i], PD_STEP_LOAD,
                                          .size = is_pointer ? MACHINE_WORD : (uint8_t)spec->size};
    }
    return count;
}

/* Makes a reading into one of the field's own type. A narrower number keeps its own sign. */
static void apply_type(struct reading *reading, const struct field_spec *spec)
{
    bool was_text = reading->kind == VALUE_TEXT;
    if (reading->step_count + spec->hop_count + spec->is_go_string > PD_MAX_STEPS)
        reading->missing = "its path goes through too many pointers";
    else
        reading->step_count += source_fields_hops(spec, reading->steps + reading->step_count);
    reading->enumerators = (struct enumerators){0};
    reading->has_length = spec->hop_count ? spec->is_go_string : reading->has_length;
    if (spec->kind == VALUE_TEXT) {
        reading->size = was_text && !spec->hop_count ? reading->size : 0;
        reading->kind = VALUE_TEXT;
    } else if (was_text || spec->hop_count || spec->size <= reading->size) {
        reading->size = spec->size;
        reading->kind = spec->kind;
    }
}

static struct reading read_word(const struct signature *signature, size_t index)
{
    const struct formal *formal = parameter_at(signature, index);
    return formal ? object_read_word(object_of(formal))
                  : (struct reading){.missing = "the function has fewer parameters"};
}

static struct reading read_positional(struct signature *signature, const struct field_spec *spec)
{
    const struct formal *formal = parameter_at(signature, spec->parameter);
    bool has_own_length = spec->length_argument >= 0 && !spec->is_go_string;
    if (formal && spec->kind == VALUE_TEXT && !spec->hop_count && !has_own_length) {
        struct reading whole = object_read(&signature->reader, object_of(formal), signature->arena);
        if (whole.kind == VALUE_TEXT)
            return whole;
    }
    struct reading reading = read_word(signature, spec->parameter);
    if (spec->is_go_string && !spec->hop_count && !reading.missing)
        reading.missing = "that parameter is no string";
    return reading;
}

static void add_length(struct reading *reading, const struct signature *signature,
                       const struct field_spec *spec)
{
    struct reading length = read_word(signature, spec->length_parameter);
    reading->length = length.value;
    reading->has_length = true;
    reading->has_signed_length = length.kind == VALUE_SIGNED;
    if (!reading->missing && (length.missing || length.step_count))
        reading->missing = "its length cannot be read";
}

bool source_fields_read(struct source_fields *source, const struct field_spec *spec,
                        struct arena *arena, struct reading *reading, struct error *error)
{
    struct signature *signature = source->signature;
    const char *path = path_of(source, spec);
    if (!signature)
        return error_usage(error, "%s; NAME:TYPE entries, such as count:i32, need none",
                           source->error.message);
    if (!path)
        *reading = read_positional(signature, spec);
    else if (!lookup_reading(signature, path, arena, reading, error))
        return false;
    if (path && !*spec->variable)
        return true;
    apply_type(reading, spec);
    if (spec->length_argument >= 0 && !spec->is_go_string)
        add_length(reading, signature, spec);
    return true;
}
