#include "cli/rules/fields.h"

#include "cli/rules/syntax.h"
#include "collectors/arguments/path.h"
#include "collectors/rows/field_specs.h"
#include "collectors/symbols/usdt.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_ARGUMENTS = USDT_MAX_OPERANDS,
    LONGEST_NAME = 64,
    MOST_RESULTS = 9, /* words: Go returns that many in registers */
    NO_ARGUMENT = INT_MIN,
};

static const struct {
    const char *name;
    enum value_kind kind;
    uint16_t size;
} number_types[] = {
    {"i8", VALUE_SIGNED, 1},    {"i16", VALUE_SIGNED, 2},   {"i32", VALUE_SIGNED, 4},
    {"i64", VALUE_SIGNED, 8},   {"u8", VALUE_UNSIGNED, 1},  {"u16", VALUE_UNSIGNED, 2},
    {"u32", VALUE_UNSIGNED, 4}, {"u64", VALUE_UNSIGNED, 8}, {"hex", VALUE_HEX, 8},
};

struct parser {
    struct arena *arena;
    struct field_spec fields[SELECTION_MAX_FIELDS];
    const char *length_names[SELECTION_MAX_FIELDS]; /* NULL unless a field gives the length */
    size_t count;
    int next_argument;
    int next_parameter; /* of which a Go string is one, and not two */
};

/* Moves *text past `word` and any space, if it starts with that word. */
static bool take(const char **text, const char *word)
{
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    *text += strspn(*text, " \t");
    return true;
}

static bool take_number(const char **text, long lowest, long highest, long *number)
{
    char *end = NULL;
    *number = strtol(*text, &end, strncasecmp(*text + (**text == '-'), "0x", 2) == 0 ? 16 : 10);
    if (end == *text || *number < lowest || *number > highest)
        return false;
    *text = end + strspn(end, " \t");
    return true;
}

static bool take_argument(const char **text, int *argument)
{
    long number = 0;
    if (!take(text, "arg") || !take_number(text, 0, MOST_ARGUMENTS - 1, &number))
        return false;
    *argument = (int)number;
    return true;
}

static bool parse_type(struct field_spec *field, const char **text, struct error *error)
{
    const char *type = *text;
    int length = (int)strcspn(type, "(@- \t");
    for (size_t i = 0; i < COUNT_OF(number_types); i++) {
        if (length == (int)strlen(number_types[i].name) && take(text, number_types[i].name)) {
            field->kind = number_types[i].kind;
            field->size = number_types[i].size;
            return true;
        }
    }
    field->is_go_string = take(text, "gostr");
    field->is_type_name = !field->is_go_string && take(text, "cxxtype");
    if ((!field->is_go_string && !field->is_type_name && !take(text, "str")) ||
        isalpha((unsigned char)**text))
        return error_usage(
            error, "unknown type '%.*s'; use i8 to i64, u8 to u64, hex, str, gostr or cxxtype",
            length, type);
    long size = SELECTION_TEXT_BYTES;
    if (isdigit((unsigned char)**text) && !take_number(text, 1, SELECTION_MAX_TEXT_BYTES, &size))
        return error_usage(error, "a string can keep 1 to %d bytes", SELECTION_MAX_TEXT_BYTES);
    field->kind = VALUE_TEXT;
    field->size = (uint16_t)size;
    return true;
}

static bool parse_length(struct parser *parser, const char **text, struct error *error)
{
    if (!take(text, "("))
        return true;
    const char *end = strchr(*text, ')');
    if (!end || parser->fields[parser->count].kind != VALUE_TEXT)
        return error_usage(error, "a length belongs to a string, as in data:str(size)");
    parser->length_names[parser->count] = syntax_trim(parser->arena, *text, (size_t)(end - *text));
    *text = end;
    return take(text, ")");
}

/* Whether the first `length` bytes of `text` are `word` and perhaps a number. */
static bool is_numbered(const char *text, size_t length, const char *word)
{
    size_t letters = strlen(word);
    return strncasecmp(text, word, letters) == 0 &&
           letters + strspn(text + letters, "0123456789") == length;
}

/* Of a symbol or a path. An arrow with a number after it is no part of that. */
static size_t place_length(const char *text)
{
    size_t length = 0;
    for (;;) {
        const char *rest = text + length;
        if (strncmp(rest, "->", 2) == 0 && (isalpha((unsigned char)rest[2]) || rest[2] == '_'))
            length += 2;
        else if (isalnum((unsigned char)*rest) || (*rest && strchr("_./:[]", *rest)))
            length++;
        else
            return length;
    }
}

static bool parse_place(struct field_spec *field, const char **text, struct error *error)
{
    size_t length = place_length(*text);
    if (is_numbered(*text, length, "return")) {
        long word = 0;
        take(text, "return");
        if (length > strlen("return") && !take_number(text, 0, MOST_RESULTS - 1, &word))
            return error_usage(error, "expected @return0 to @return%d", MOST_RESULTS - 1);
        field->argument = FIELD_RESULT;
        field->result = (uint8_t)word;
        return true;
    }
    if (!length || isdigit((unsigned char)**text) || is_numbered(*text, length, "arg"))
        return take_argument(text, &field->argument) ||
               error_usage(error, "expected @arg0 to @arg%d, @return, a global variable or a path",
                           MOST_ARGUMENTS - 1);
    if (length >= sizeof field->variable)
        return error_usage(error, "a variable's name has at most %zu characters",
                           sizeof field->variable - 1);
    field->argument = FIELD_VARIABLE;
    memcpy(field->variable, *text, length);
    return take(text, field->variable);
}

static bool parse_source(struct field_spec *field, const char **text, struct error *error)
{
    if (take(text, "@") && !parse_place(field, text, error))
        return false;
    while (take(text, "->")) {
        long offset = 0;
        if (field->hop_count == COUNT_OF(field->hops))
            return error_usage(error, "at most %zu pointers can be followed",
                               COUNT_OF(field->hops));
        if (!take_number(text, INT32_MIN, INT32_MAX, &offset))
            return error_usage(error, "expected an offset in bytes after ->");
        field->hops[field->hop_count++] = (int32_t)offset;
    }
    return !**text || error_usage(error, "unexpected '%s'", *text);
}

static bool check_unused(const struct parser *parser, const char *name, struct error *error)
{
    for (size_t i = 0; i < parser->count; i++)
        if (strcmp(parser->fields[i].name, name) == 0)
            return error_usage(error, "that name is already taken");
    return true;
}

static bool check_name(const struct parser *parser, const char *name, struct error *error)
{
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("_-.", *letter))
            return error_usage(error, "a name is made of letters, digits and underscores");
    if (strlen(name) > LONGEST_NAME)
        return error_usage(error, "a name has at most %d characters", LONGEST_NAME);
    return check_unused(parser, name, error);
}

/* A type follows a single colon. Two are part of a C++ or Rust name. */
static bool has_type(const char *entry)
{
    const char *colon = strchr(entry, ':');
    return colon && colon[1] != ':';
}

static bool parse_path(struct parser *parser, const char *entry, struct error *error)
{
    struct path path;
    if (!*entry)
        return error_usage(error, "expected a path such as order.id, NAME:TYPE such as fd:i32, or "
                                  "_ to skip an argument");
    if ((strcmp(entry, "*") != 0 && !path_parse(&path, entry, error)) ||
        !check_unused(parser, entry, error))
        return false;
    parser->fields[parser->count++] = field_spec_of_path(entry);
    return true;
}

/* An entry without a place takes the next argument. */
static void take_position(struct parser *parser, struct field_spec *field)
{
    if (field->argument != NO_ARGUMENT) {
        field->parameter = (uint8_t)MAX(field->argument, 0);
        return;
    }
    field->argument = parser->next_argument;
    field->parameter = (uint8_t)parser->next_parameter++;
    parser->next_argument += field->is_go_string && !field->hop_count ? 2 : 1;
}

static bool parse_entry(struct parser *parser, const char *entry, struct error *error)
{
    if (strcmp(entry, "_") == 0 || strncmp(entry, "_:", 2) == 0) {
        parser->next_argument++;
        parser->next_parameter++;
        return true;
    }
    if (parser->count == SELECTION_MAX_FIELDS)
        return error_usage(error, "a probe has at most %d fields", SELECTION_MAX_FIELDS);
    if (!has_type(entry))
        return parse_path(parser, entry, error);
    struct field_spec *field = &parser->fields[parser->count];
    *field = (struct field_spec){.argument = NO_ARGUMENT, .length_argument = -1};
    const char *rest = NULL;
    if (!syntax_cut(parser->arena, entry, strchr(entry, ':'), &field->name, &rest))
        return error_usage(error, "expected NAME:TYPE, such as fd:i32, or _ to skip an argument");
    if (strcasecmp(field->name, "return") == 0) {
        field->name = "return";
        field->argument = FIELD_RESULT;
    }
    if (!check_name(parser, field->name, error) || !parse_type(field, &rest, error) ||
        !parse_length(parser, &rest, error) || !parse_source(field, &rest, error))
        return false;
    take_position(parser, field);
    bool is_result = field->argument == FIELD_RESULT;
    if (field->is_go_string && field->argument == FIELD_VARIABLE)
        return error_usage(error, "a gostr is no variable: write its path alone, or use str");
    if (field->is_go_string && is_result && field->hop_count > 0)
        return error_usage(error,
                           "a gostr must be a result itself, or be reached from an argument");
    if (is_result && parser->length_names[parser->count])
        return error_usage(error, "the length of a result cannot be an argument");
    if (field->is_go_string && !field->hop_count)
        field->length_argument = (is_result ? field->result : field->argument) + 1;
    if (MAX(field->argument, field->length_argument) >= MOST_ARGUMENTS)
        return error_usage(error, "only the first %d arguments can be read", MOST_ARGUMENTS);
    parser->count++;
    return true;
}

static bool resolve_length(struct field_spec *field, const char *name,
                           const struct probe_rule *rule, struct error *error)
{
    const struct field_spec *length = fields_find(rule, name);
    const char *rest = name;
    if (length && length->kind != VALUE_TEXT && length->argument >= 0 && length->hop_count == 0)
        field->length_argument = length->argument;
    else if (length || !take_argument(&rest, &field->length_argument) || *rest)
        return error_usage(error, "field '%s': its length, '%s', is no integer argument",
                           field->name, name);
    field->length_parameter = length ? length->parameter : (uint8_t)field->length_argument;
    field->is_go_string = false;
    return true;
}

static bool finish_list(const struct parser *parser, struct probe_rule *rule, struct error *error)
{
    if (parser->count == 0)
        return error_usage(error, "the list names no field");
    struct field_spec *fields =
        arena_copy(parser->arena, parser->fields, parser->count, sizeof *fields);
    rule->fields.items = fields;
    rule->fields.count = parser->count;
    size_t text_bytes = 0;
    for (size_t i = 0; i < parser->count; i++) {
        const char *length = parser->length_names[i];
        if (length && !resolve_length(&fields[i], length, rule, error))
            return false;
        text_bytes += fields[i].kind == VALUE_TEXT ? fields[i].size : 0;
    }
    return text_bytes <= SELECTION_MAX_TEXT_BYTES ||
           error_usage(error, "the strings of one probe can keep %d bytes together, not %zu",
                       SELECTION_MAX_TEXT_BYTES, text_bytes);
}

bool fields_parse(struct probe_rule *rule, const char *text, struct arena *arena,
                  struct error *error)
{
    struct parser parser = {.arena = arena};
    struct words entries = {0};
    syntax_split(arena, text, ",", &entries);
    bool ok = true;
    for (size_t i = 0; ok && i < entries.count; i++) {
        bool after_last_comma = i > 0 && i + 1 == entries.count && !*entries.items[i];
        ok = after_last_comma || parse_entry(&parser, entries.items[i], error) ||
             error_prefix(error, "field '%.80s'", entries.items[i]);
    }
    vec_finish(&entries);
    return ok && finish_list(&parser, rule, error);
}

static const char *describe_type(const struct probe_rule *rule, const struct field_spec *field,
                                 struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(number_types); i++)
        if (number_types[i].kind == field->kind && number_types[i].size == field->size)
            return number_types[i].name;
    const char *type = field->is_go_string ? "gostr" : "str";
    if (field->is_type_name)
        type = "cxxtype";
    if (field->size != SELECTION_TEXT_BYTES)
        type = arena_printf(arena, "%s%d", type, field->size);
    if (field->length_argument < 0 || field->is_go_string)
        return type;
    vec_each(other, &rule->fields)
        if (other->argument == field->length_argument && other->argument != other->parameter &&
            other->parameter == field->length_parameter)
            return arena_printf(arena, "%s(%s)", type, other->name);
    return arena_printf(arena, "%s(arg%d)", type, field->length_argument);
}

/* Where the entries without a place have got to. */
struct position {
    int argument, parameter;
};

static const char *describe_typed(const struct probe_rule *rule, const struct field_spec *field,
                                  struct position *next, struct arena *arena)
{
    const char *text = arena_printf(arena, "%s:%s", field->name, describe_type(rule, field, arena));
    bool named_return = strcmp(field->name, "return") == 0;
    /* After a Go string, no one number can say which argument and which parameter it is. */
    bool needs_turn = field->argument >= 0 && field->argument != field->parameter;
    for (; needs_turn && next->parameter < field->parameter; next->parameter++, next->argument++)
        text = arena_printf(arena, "_, %s", text);
    if (*field->variable) {
        text = arena_printf(arena, "%s@%s", text, field->variable);
    } else if (field->argument == FIELD_RESULT && field->result) {
        text = arena_printf(arena, "%s@return%d", text, field->result);
    } else if (field->argument == FIELD_RESULT) {
        text = named_return ? text : arena_printf(arena, "%s@return", text);
    } else if (field->argument == next->argument && field->parameter == next->parameter &&
               !named_return) {
        next->argument += field->is_go_string && !field->hop_count ? 2 : 1;
        next->parameter++;
    } else {
        text = arena_printf(arena, "%s@arg%d", text, field->argument);
    }
    for (size_t i = 0; i < field->hop_count; i++)
        text = arena_printf(arena, "%s->%d", text, field->hops[i]);
    return text;
}

const char *fields_describe(const struct probe_rule *rule, struct arena *arena)
{
    const char *text = "";
    struct position next = {0};
    vec_each(field, &rule->fields) {
        bool is_path = field->path && !*field->variable;
        text = arena_printf(arena, "%s%s%s", text, *text ? ", " : "",
                            is_path ? field->path : describe_typed(rule, field, &next, arena));
    }
    return text;
}

const struct field_spec *fields_find(const struct probe_rule *rule, const char *name)
{
    vec_each(field, &rule->fields)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}
