#include "collectors/runtimes/dotnet/event_rows.h"

#include "base/text.h"
#include "collectors/runtimes/dotnet/payload.h"

enum {
    MOST_ROWS = 2048,
    MOST_NAMES_TOLD = 12,
};

struct event_rows {
    struct monitor_handles *handles;
    struct event_rules *rules;
    struct event_spans *spans;
    VEC(struct event_row *) all;
    struct table by_name;
};

struct event_rows *event_rows_create(struct monitor_handles *handles, struct event_rules *rules,
                                     struct event_spans *spans)
{
    struct event_rows *rows = xcalloc(1, sizeof *rows);
    *rows = (struct event_rows){handles, rules, .spans = spans};
    return rows;
}

void event_rows_destroy(struct event_rows *rows)
{
    vec_each(row, &rows->all)
        event_row_destroy(*row);
    vec_finish(&rows->all);
    table_finish(&rows->by_name);
    free(rows);
}

static void add_point(struct event_row *row, struct event_span *span, struct span_point point)
{
    if (!span)
        return;
    event_span_add_source(span, row->source, point.index == 0);
    vec_push(&row->points, (struct event_point){span, point.index, point.fallback,
                                                row->type.opcode == OPCODE_START});
}

static void add_named_spans(struct event_rows *rows, struct event_row *row, size_t first_new)
{
    /* Backwards, so that an event which ends one span and begins the next does so in that order. */
    for (size_t i = rows->rules->all.count; i-- > 0;) {
        struct event_rule *rule = &rows->rules->all.items[i];
        if (!rule->span || !text_glob(rule->pattern, row->name))
            continue;
        const struct span_rule *named = rule->span;
        struct event_span *span = event_spans_get(rows->spans, named);
        struct probe_rule settings = {
            named->name,           .category = named->category,
            .by = named->by,       .by_form = named->by_form,
            .where = named->where, .stuck_after_ns = named->stuck_after_ns};
        struct probe_rule of_point = {0};
        event_rules_apply(rows->rules, row->name, &of_point);
        settings.stacks = of_point.stacks;
        if (span && rule->point.index == 0 && (i >= first_new || !event_span_is_removed(span)))
            event_span_configure(span, &settings);
        add_point(row, span, rule->point);
        rule->matched = true;
    }
}

static bool is_newly_selected(const struct event_rules *rules, const char *name, size_t first_new)
{
    for (size_t i = first_new; i < rules->all.count; i++) {
        const struct event_rule *rule = &rules->all.items[i];
        if (!rule->span && event_rule_selects(rule) && text_glob(rule->pattern, name))
            return true;
    }
    return false;
}

/* It is selected by its own name, or by both of its events. It is split as either of those is, and
 * filtered as its start is. */
static void add_activity_span(struct event_rows *rows, struct event_row *row, size_t first_new)
{
    uint8_t opcode = row->type.opcode;
    size_t stem = strlen(row->name) - strlen(opcode == OPCODE_START ? "Start" : "Stop");
    char *name = xstrndup(row->name, event_task_length(row->name, opcode));
    char *start = xprintf("%.*sStart", (int)stem, row->name);
    char *stop = xprintf("%.*sStop", (int)stem, row->name);
    struct probe_rule settings = {0};
    bool has_both = event_rules_apply(rows->rules, stop, &settings);
    settings.where = NULL;
    has_both &= event_rules_apply(rows->rules, start, &settings);
    if (event_rules_apply(rows->rules, name, &settings) || has_both) {
        const struct span_point points[] = {{0, .probe = start}, {1, .probe = stop}};
        struct event_span *span = event_spans_get(
            rows->spans, &(struct span_rule){name, .points = {points, COUNT_OF(points)}});
        if (span &&
            (!event_span_is_removed(span) || is_newly_selected(rows->rules, name, first_new)))
            event_span_configure(span, &settings);
        add_point(row, span, points[opcode == OPCODE_STOP]);
    }
    free(name);
    free(start);
    free(stop);
}

static bool passes_filter(const struct event_rules *rules, const struct event_row *row)
{
    bool has_keyword = !rules->keywords.count || event_rules_give_keyword(rules, row->name);
    vec_each(word, &rules->keywords)
        has_keyword |= row->source->keyword_names &&
                       row->type.keywords & keyword_bits(row->source->keyword_names, *word);
    return row->source->known || (row->type.level <= rules->level && has_keyword);
}

static void configure(struct event_rows *rows, struct event_row *row, size_t first_new)
{
    row->settings = (struct probe_rule){0};
    row->points.count = 0;
    row->is_selected = false;
    if (!passes_filter(rows->rules, row))
        return;
    row->is_selected = event_rules_apply(rows->rules, row->name, &row->settings);
    choices_apply(&row->choices, &row->settings);
    row->splitter.is_wanted =
        row->settings.by &&
        occurrence_field(&(struct occurrence){.fields = row->described}, row->settings.by);
    row->coverage.is_removed &= !is_newly_selected(rows->rules, row->name, first_new);
    add_named_spans(rows, row, first_new);
    if (row->type.opcode == OPCODE_START || row->type.opcode == OPCODE_STOP)
        add_activity_span(rows, row, first_new);
}

void event_rows_reconfigure(struct event_rows *rows, size_t first_new)
{
    vec_each(each, &rows->all) {
        struct event_row *row = *each;
        bool was_selected = row->is_selected;
        configure(rows, row, first_new);
        if (!was_selected)
            row->coverage.seen = *row->source;
    }
}

static void describe(struct event_row *row, const struct trace_type *type, struct arena *arena)
{
    struct payload_room *room = xcalloc(1, sizeof *room);
    row->described =
        occurrence_fields(&(struct occurrence){.fields = payload_describe(type, room)}, arena);
    for (size_t i = 0; i < type->field_count; i++)
        row->has_other_fields |= type->fields[i].type == TYPE_ARRAY;
    free(room);
}

static void name_keywords(struct event_rows *rows, struct source *source)
{
    struct target *target = rows->handles->target;
    const char *provider = source->provider.name;
    struct keyword_names *names = arena_new(target->arena, struct keyword_names, 1);
    bool has_words =
        rows->rules->keywords.count && event_rules_keywords(rows->rules) == ALL_KEYWORDS;
    source->keyword_names = names;
    if (!keyword_names_read(names, source->pid, provider, has_words, target->arena) && has_words)
        journal_note(
            &target->journal,
            "the names of the keywords of %s cannot be read: give --keyword their bits, as in 0x4",
            provider);
}

struct event_row *event_rows_get(struct event_rows *rows, struct source *source,
                                 const struct trace_type *type, bool is_described)
{
    struct target *target = rows->handles->target;
    char *name = event_full_name(type);
    struct event_row *row = table_get(&rows->by_name, hash_text(0, name));
    if (!row && rows->all.count == MOST_ROWS) {
        journal_note(&target->journal, "only the first %d kinds of .NET event are counted",
                     MOST_ROWS);
    } else if (!row) {
        row = xcalloc(1, sizeof *row);
        *row = (struct event_row){
            .id = monitor_new_row_id(rows->handles),
            .name = arena_strdup(target->arena, name),
            .source = source,
            .type = {arena_strdup(target->arena, type->provider), .id = type->id,
                     .level = type->level, .opcode = type->opcode, .keywords = type->keywords},
            .has_other_fields = !is_described,
            .distribution = TALLY_EMPTY,
            .recent = kept_calls_create(true),
        };
        describe(row, type, target->arena);
        if (type->keywords && !source->known && !source->keyword_names)
            name_keywords(rows, source);
        configure(rows, row, rows->rules->all.count);
        vec_push(&rows->all, row);
        table_put(&rows->by_name, hash_text(0, name), row);
    }
    free(name);
    return row;
}

static void append_name(char **list, const char *name)
{
    char *longer = xprintf("%s%s%s", *list, **list ? ", " : "", name);
    free(*list);
    *list = longer;
}

/* A span has the fields of both of its events. */
static bool is_named_by(const struct event_row *row, const struct event_rule *rule)
{
    char *task = xstrndup(row->name, event_task_length(row->name, row->type.opcode));
    bool is_named = text_glob(rule->pattern, row->name) || text_glob(rule->pattern, task);
    free(task);
    return is_named;
}

static bool check_field(const struct event_rows *rows, const struct event_rule *rule,
                        const char *field, struct error *error)
{
    char *present = xstrdup("");
    size_t told = 0;
    bool may_exist = !field;
    bool has_rows = false;
    vec_each(row, &rows->all) {
        if (may_exist || !is_named_by(*row, rule))
            continue;
        has_rows = true;
        may_exist = (*row)->has_other_fields ||
                    occurrence_field(&(struct occurrence){.fields = (*row)->described}, field);
        vec_each(each, &(*row)->described)
            if (told++ < MOST_NAMES_TOLD)
                append_name(&present, each->name);
    }
    bool ok = may_exist || !has_rows ||
              error_usage(error, "%s has no field '%s'; it has %s", rule->settings.probe, field,
                          *present ? present : "none");
    free(present);
    return ok;
}

bool event_rows_check_fields(const struct event_rows *rows, size_t first, struct error *error)
{
    bool ok = true;
    for (size_t i = first; ok && i < rows->rules->all.count; i++) {
        const struct event_rule *rule = &rows->rules->all.items[i];
        const struct filter *where = rule->settings.where;
        ok = check_field(rows, rule, rule->settings.by, error) &&
             check_field(rows, rule, rule->settings.measure, error);
        for (size_t k = 0; ok && where && k < where->tests.count; k++)
            ok = check_field(rows, rule, where->tests.items[k].field, error);
    }
    return ok;
}

bool event_rows_resemble(const struct event_rows *rows, const char *pattern)
{
    vec_each(row, &rows->all)
        if (text_glob(pattern, (*row)->name) ||
            text_edit_distance(pattern, (*row)->name, 2) != SIZE_MAX)
            return true;
    return false;
}

char *event_rows_names(const struct event_rows *rows, const char *provider_pattern)
{
    char *names = xstrdup("");
    size_t told = 0;
    vec_each(row, &rows->all)
        if (text_glob(provider_pattern, (*row)->type.provider) && told++ <= MOST_NAMES_TOLD)
            append_name(&names, told > MOST_NAMES_TOLD ? "..." : strchr((*row)->name, ':') + 1);
    return names;
}

static struct event_row *find(const struct event_rows *rows, uint32_t row_id)
{
    vec_each(row, &rows->all)
        if ((*row)->id == row_id)
            return *row;
    return NULL;
}

bool event_rows_have(const struct event_rows *rows, uint32_t row_id)
{
    return find(rows, row_id) != NULL;
}

bool event_rows_remove(struct event_rows *rows, uint32_t row_id)
{
    struct event_row *row = find(rows, row_id);
    if (row)
        row->coverage.is_removed = true;
    return row != NULL;
}

const struct parameter_listing *event_rows_list_fields(const struct event_rows *rows,
                                                       uint32_t row_id)
{
    const struct event_row *row = find(rows, row_id);
    return row ? choices_list(row_id, row->example ? row->example->fields : (struct fields){0})
               : NULL;
}

bool event_rows_edit(struct event_rows *rows, const struct row_edit *edit, struct error *error)
{
    struct event_row *row = find(rows, edit->row_id);
    if (!choices_edit(&row->choices, edit, row->example ? row->example->fields : row->described,
                      rows->handles->target->arena, error))
        return false;
    if (edit->kind == EDIT_SPLIT)
        splitter_finish(&row->splitter);
    choices_apply(&row->choices, &row->settings);
    row->splitter.is_wanted |= row->choices.by != NULL;
    return true;
}

void event_rows_list_edited(const struct event_rows *rows, struct edited_rows *edited)
{
    vec_each(row, &rows->all)
        if ((*row)->choices.has_split || (*row)->choices.has_filter)
            vec_push(edited, (struct edited_row){(*row)->id, (*row)->settings});
}

bool event_rows_use(const struct event_rows *rows, const struct source *source)
{
    vec_each(row, &rows->all)
        if ((*row)->source == source && event_row_is_used(*row))
            return true;
    return false;
}

void event_rows_collect(struct event_rows *rows, struct snapshot *snapshot)
{
    struct event *events = arena_new(snapshot->arena, struct event, rows->all.count);
    struct snapshot more = {.events.items = events};
    vec_each(row, &rows->all)
        if ((*row)->is_selected)
            events[more.events.count++] =
                event_row_collect(*row, rows->handles->target, snapshot->arena);
    monitor_append(snapshot, &more);
}
