#include "cli/rules/preset.h"

#include "base/table.h"
#include "cli/common/suggest.h"
#include "cli/rules/conditions.h"
#include "cli/rules/fields.h"
#include "cli/rules/ini_file.h"
#include "cli/rules/spans.h"

#include <string.h>
#include <strings.h>

enum section {
    IN_PRESET = 1 << 0,
    IN_PROBES = 1 << 1,
    IN_SPAN = 1 << 2,
};

/* A field that a line names, which may be captured further down. */
struct field_use {
    const char *name;
    int line;
};

/* The keys of a section may come in any order, so its rules are made when it ends. */
struct reader {
    struct preset *preset;
    struct arena *arena;
    enum section section;
    int section_line, line;
    int blamed_line; /* for a fault that shows only later; else 0 */
    uint32_t keys_seen;
    struct probe_rule rule;
    struct span_rule *span;
    struct words probes, keywords;
    size_t first_limit;
    VEC(struct field_use) field_uses;
};

static bool parse_flag(const char *value, bool *flag, struct error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return error_usage(error, "expected yes or no, not '%s'", value);
}

static bool add_probes(struct reader *reader, struct words *list, const char *value,
                       struct error *error)
{
    size_t first = list->count;
    syntax_split(reader->arena, value, ",", list);
    if (list->count > first + 1 && !*list->items[list->count - 1])
        list->count--;
    if (list->count + reader->preset->profile.selection.probes.count > PRESET_MAX_RULES)
        return error_usage(error, "a preset holds at most %d probes", PRESET_MAX_RULES);
    for (size_t i = first; i < list->count; i++)
        if (!syntax_check_probe(list->items[i], error))
            return false;
    return true;
}

static bool use_field(struct reader *reader, const char **use, const char *name)
{
    *use = name;
    vec_push(&reader->field_uses, (struct field_use){name, reader->line});
    return true;
}

static bool read_preset_key(struct reader *reader, const char *key, const char *value,
                            struct error *error)
{
    struct preset *preset = reader->preset;
    if (strcmp(key, "description") == 0) {
        preset->description = value;
        return true;
    }
    if (strcmp(key, "fits") == 0)
        return add_probes(reader, &preset->fits, value, error);
    if (strcmp(key, "stuck") == 0)
        return syntax_parse_time(value, &preset->profile.selection.stuck_after_ns, error);
    if (!tuning_set(&preset->profile.tuning, key, value, error))
        return false;
    return preset->profile.tuning.returns != RETURNS_TRAMPOLINE ||
           error_usage(error,
                       "the trampoline can crash a program, so only --returns can ask for it");
}

/* Also for the keys that a span shares with probes. */
static bool read_probes_key(struct reader *reader, const char *key, const char *value,
                            struct error *error)
{
    struct probe_rule *rule = &reader->rule;
    if (strcmp(key, "probe") == 0)
        return add_probes(reader, &reader->probes, value, error);
    if (strcmp(key, "fields") == 0)
        return fields_parse(rule, value, reader->arena, error);
    if (strcmp(key, "by") == 0) {
        rule->by = split_name_parse(reader->arena, value, &rule->by_form);
        return use_field(reader, &rule->by, rule->by);
    }
    if (strcmp(key, "where") == 0)
        return (rule->where = filter_parse(value, reader->arena, error)) != NULL;
    if (strcmp(key, "measure") == 0)
        return use_field(reader, &rule->measure, value);
    if (strcmp(key, "stuck") == 0)
        return syntax_parse_stuck(value, &rule->stuck_after_ns, error);
    if (strcmp(key, "level") == 0)
        return event_level_parse(value, &rule->level, error);
    if (strcmp(key, "optional") == 0)
        return parse_flag(value, &rule->optional, error);
    if (strcmp(key, "stacks") == 0)
        return parse_flag(value, &rule->stacks, error);
    if (strcmp(key, "span-only") == 0)
        return parse_flag(value, &rule->implied, error);
    if (strcmp(key, "keywords") == 0)
        syntax_split(reader->arena, value, ",", &reader->keywords);
    else
        rule->category = value;
    return true;
}

static bool read_span_key(struct reader *reader, const char *key, const char *value,
                          struct error *error)
{
    if (strcmp(key, "points") == 0)
        return span_parse_points(reader->span, value, reader->arena, error);
    if (strcmp(key, "cancel") == 0)
        return span_parse_cancel(reader->span, value, reader->arena, error);
    if (strcmp(key, "key") == 0)
        return use_field(reader, &reader->span->key, span_take_key_scope(reader->span, value));
    return read_probes_key(reader, key, value, error);
}

static const struct key {
    const char *name, *alias;
    unsigned sections;
    bool repeats;
} keys[] = {
    {"description", NULL, IN_PRESET, false},
    {"fits", NULL, IN_PRESET, true},
    {"interval", NULL, IN_PRESET, false},
    {"max-overhead", NULL, IN_PRESET, false},
    {"returns", NULL, IN_PRESET, false},
    {"stuck", NULL, IN_PRESET | IN_PROBES | IN_SPAN, false},
    {"limit", "limits", IN_PRESET | IN_PROBES | IN_SPAN, true},
    {"probe", "probes", IN_PROBES, true},
    {"category", NULL, IN_PROBES | IN_SPAN, false},
    {"fields", "field", IN_PROBES | IN_SPAN, false},
    {"by", NULL, IN_PROBES | IN_SPAN, false},
    {"where", NULL, IN_PROBES | IN_SPAN, false},
    {"optional", NULL, IN_PROBES, false},
    {"span-only", NULL, IN_PROBES, false},
    {"measure", NULL, IN_PROBES, false},
    {"level", NULL, IN_PROBES, false},
    {"keywords", "keyword", IN_PROBES, true},
    {"stacks", NULL, IN_PROBES, false},
    {"points", NULL, IN_SPAN, false},
    {"cancel", NULL, IN_SPAN, true},
    {"key", NULL, IN_SPAN, false},
};

static bool fail_unknown_key(const char *name, struct error *error)
{
    static const char *const forbidden[] = {"on-stuck", "on-limit", "command", "run",     "exec",
                                            "output",   "log",      "listen",  "evidence"};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (strcmp(name, forbidden[i]) == 0)
            return error_usage(error,
                               "'%s' belongs on the command line: a preset cannot run a command, "
                               "write a file or open a port",
                               name);
    struct suggestion nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        suggestion_consider(&nearest, keys[i].name);
    if (nearest.best)
        return error_usage(error, "unknown key '%s'; did you mean '%s'?", name, nearest.best);
    return error_usage(error, "unknown key '%s'", name);
}

static bool check_key(struct reader *reader, const struct key *key, struct error *error)
{
    if (!(key->sections & reader->section))
        return error_usage(error, "'%s' belongs in a %s section", key->name,
                           key->sections & IN_PRESET   ? "[preset]"
                           : key->sections & IN_PROBES ? "[probes]"
                                                       : "[span NAME]");
    uint32_t bit = UINT32_C(1) << (key - keys);
    if (reader->keys_seen & bit && !key->repeats)
        return error_usage(error, "this section already has '%s'; start a new section", key->name);
    reader->keys_seen |= bit;
    return true;
}

static bool read_value(struct reader *reader, const char *key, const char *value,
                       struct error *error)
{
    struct profile *profile = &reader->preset->profile;
    if (!*value && strcmp(key, "description") != 0)
        return error_usage(error, "the value is missing");
    if (strcmp(key, "limit") == 0)
        return profile_add_limit(profile, reader->span ? reader->span->name : NULL, value, error);
    if (reader->section == IN_PRESET)
        return read_preset_key(reader, key, value, error);
    return (reader->span ? read_span_key : read_probes_key)(reader, key, value, error);
}

static bool read_pair(void *context, const char *name, const char *value, int line,
                      struct error *error)
{
    struct reader *reader = context;
    reader->line = line;
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (strcmp(name, key->name) == 0 || (key->alias && strcmp(name, key->alias) == 0))
            return check_key(reader, key, error) && (read_value(reader, key->name, value, error) ||
                                                     error_prefix(error, "%s", key->name));
    return fail_unknown_key(name, error);
}

static bool end_probes(struct reader *reader, struct error *error)
{
    struct profile *profile = &reader->preset->profile;
    size_t limits_end = profile->limits.count;
    if (reader->probes.count == 0)
        return error_usage(error, "this section has no 'probe = NAME' line");
    if (limits_end + (limits_end - reader->first_limit) * reader->probes.count > PRESET_MAX_RULES)
        return error_usage(error, "a preset holds at most %d limits", PRESET_MAX_RULES);
    struct probe_rule rule = reader->rule;
    rule.keywords.items = arena_copy_vec(reader->arena, &reader->keywords);
    rule.keywords.count = reader->keywords.count;
    vec_each(probe, &reader->probes) {
        rule.probe = *probe;
        vec_push(&profile->selection.probes, rule);
        for (size_t i = reader->first_limit; i < limits_end; i++) {
            struct limit limit = profile->limits.items[i];
            limit.subject = *probe;
            if (probe == reader->probes.items)
                profile->limits.items[i] = limit;
            else
                vec_push(&profile->limits, limit);
        }
    }
    return true;
}

static bool end_span(struct reader *reader, struct error *error)
{
    struct span_rule *span = reader->span;
    if (span->points.count == 0 || span->points.items[0].index == SPAN_CANCEL)
        return error_usage(error, "this span has no 'points = A..B' line");
    span->category = reader->rule.category;
    span->by = reader->rule.by;
    span->by_form = reader->rule.by_form;
    span->where = reader->rule.where;
    span->stuck_after_ns = reader->rule.stuck_after_ns;
    vec_each(point, &span->points) {
        struct probe_rule rule = {.probe = point->probe, .optional = true, .implied = true};
        rule.fields = reader->rule.fields;
        if (point->index == 0 && rule.fields.count > 0)
            vec_push(&reader->preset->profile.selection.probes, rule);
    }
    return true;
}

static bool end_section(struct reader *reader, struct error *error)
{
    if (reader->section != IN_PRESET && !(reader->span ? end_span : end_probes)(reader, error)) {
        reader->blamed_line = reader->section_line;
        return false;
    }
    reader->keys_seen = 0;
    reader->rule = (struct probe_rule){0};
    reader->span = NULL;
    reader->probes.count = reader->keywords.count = 0;
    reader->first_limit = reader->preset->profile.limits.count;
    return true;
}

static bool start_span(struct reader *reader, const char *name, struct error *error)
{
    struct profile *profile = &reader->preset->profile;
    if (!*name)
        return error_usage(error, "a span needs a name: [span NAME]");
    if (profile->selection.spans.count == PRESET_MAX_SPANS)
        return error_usage(error, "a preset holds at most %d spans", PRESET_MAX_SPANS);
    reader->span = profile_add_span(profile, name, error);
    return reader->span != NULL;
}

static bool read_heading(void *context, const char *heading, int line, struct error *error)
{
    static const struct {
        const char *word;
        enum section section;
    } kinds[] = {
        {"preset", IN_PRESET}, {"probes", IN_PROBES}, {"probe", IN_PROBES}, {"span", IN_SPAN}};

    struct reader *reader = context;
    if (!end_section(reader, error))
        return false;
    reader->section_line = line;
    size_t length = strcspn(heading, " :");
    const char *label = heading + length + strspn(heading + length, " :");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (length != strlen(kinds[i].word) || strncasecmp(heading, kinds[i].word, length) != 0)
            continue;
        reader->section = kinds[i].section;
        return reader->section != IN_SPAN ||
               start_span(reader, syntax_trim(reader->arena, label, strlen(label)), error);
    }
    return error_usage(error, "unknown section [%.60s]; use [preset], [probes] or [span NAME]",
                       heading);
}

static bool check_whole(struct reader *reader, struct error *error)
{
    const struct profile *profile = &reader->preset->profile;
    struct table captured = {0};
    vec_each(rule, &profile->selection.probes)
        vec_each(field, &rule->fields)
            table_put(&captured, hash_text(0, field->name), reader);
    vec_each(use, &reader->field_uses)
        if (!reader->blamed_line && !table_get(&captured, hash_text(0, use->name)) &&
            !profile_check_field(profile, use->name, error))
            reader->blamed_line = use->line;
    table_finish(&captured);
    return !reader->blamed_line &&
           (!profile_is_empty(profile) ||
            error_usage(error, "the preset ends without a [probes] or [span NAME] section"));
}

bool preset_parse(struct preset *preset, const char *text, const char *file, struct error *error)
{
    *preset = (struct preset){.description = ""};
    profile_init(&preset->profile);
    struct reader reader = {
        .preset = preset,
        .arena = preset->profile.selection.arena,
        .section = IN_PRESET,
    };
    const struct ini_visitor visitor = {read_heading, read_pair, &reader};
    int line = 0;
    bool ok = ini_file_read(text, PRESET_MAX_LINE_BYTES, &visitor, reader.arena, &line, error) &&
              end_section(&reader, error) && check_whole(&reader, error);
    vec_finish(&reader.probes);
    vec_finish(&reader.keywords);
    vec_finish(&reader.field_uses);
    return ok || error_prefix(error, "%s:%d", file,
                              reader.blamed_line ? reader.blamed_line : MAX(line, 1));
}
