#include "collectors/runtimes/dotnet/event_row.h"

#include "collectors/runtimes/dotnet/event_rules.h"
#include "collectors/target/threads.h"
#include "snapshot/value.h"

#include <inttypes.h>
#include <math.h>

void event_row_destroy(struct event_row *row)
{
    for (size_t i = 0; i < KEPT_SAMPLES; i++)
        free(row->latest[i]);
    free(row->example);
    kept_calls_destroy(row->recent);
    tally_finish(&row->distribution);
    splitter_finish(&row->splitter);
    vec_finish(&row->points);
    free(row);
}

static bool is_counted(const struct event_row *row)
{
    return row->is_selected && !row->coverage.is_removed;
}

bool event_row_is_used(const struct event_row *row)
{
    vec_each(point, &row->points)
        if (!event_span_is_removed(point->span))
            return true;
    return is_counted(row);
}

static bool is_integer(const struct value *value)
{
    return value->kind == VALUE_SIGNED || value->kind == VALUE_UNSIGNED;
}

/* A real number is rounded. */
static void measure(struct target *target, struct event_row *row,
                    const struct occurrence *occurrence)
{
    if (!row->measured)
        row->measured = row->settings.measure;
    for (size_t i = 0; !row->measured && row->count == 1 && i < occurrence->fields.count; i++)
        if (is_integer(&occurrence->fields.items[i].value))
            row->measured = arena_strdup(target->arena, occurrence->fields.items[i].name);
    const struct value *value = row->measured ? occurrence_field(occurrence, row->measured) : NULL;
    if (!value)
        return;
    int64_t amount = is_integer(value) ? (int64_t)value->number : UNKNOWN;
    if (value->kind == VALUE_REAL && value_real(value) >= 0 && value_real(value) < 0x1p62)
        amount = llround(value_real(value));
    if (amount >= 0 && amount < INT64_MAX / 2)
        tally_add(&row->distribution, amount, amount);
    else
        row->has_unmeasured = true;
}

static const char *category_of(const struct event_row *row)
{
    return row->settings.category ? row->settings.category : row->type.provider;
}

static void log_event(struct monitor_handles *handles, const struct event_row *row,
                      const struct occurrence *occurrence)
{
    struct log_row line = {
        .kind = LOG_EVENT,
        .at_ns = occurrence->at_ns + handles->target->wall_offset_ns,
        .pid = occurrence->pid,
        .tid = occurrence->tid,
        .thread = threads_name(handles->target, occurrence->tid),
        .category = category_of(row),
        .name = row->name,
        .step_ns = UNKNOWN,
        .total_ns = UNKNOWN,
        .fields = occurrence->fields,
    };
    handles->log(handles->log_context, &line);
}

void event_row_count(struct event_row *row, struct monitor_handles *handles,
                     struct event_spans *spans, const struct occurrence *occurrence)
{
    vec_each(point, &row->points)
        span_pairing_reach(spans, point, occurrence);
    if (!is_counted(row))
        return;
    if (row->settings.where &&
        filter_judge(row->settings.where, &occurrence->fields, false) != FILTER_PASSES) {
        row->filtered++;
        return;
    }
    struct occurrence **place = &row->latest[row->count++ % KEPT_SAMPLES];
    struct occurrence kept = *occurrence;
    kept.stack.size = row->settings.stacks ? kept.stack.size : 0;
    free(*place);
    *place = occurrence_copy(&kept, (struct fields){0});
    splitter_add(&row->splitter, &row->settings, occurrence, UNKNOWN);
    measure(handles->target, row, *place);
    if (!handles->log_above_ns && monitor_is_logging(handles))
        log_event(handles, row, *place);
}

static void keep_latest(struct target *target, struct event_row *row)
{
    for (size_t i = 0; i < KEPT_SAMPLES; i++) {
        struct occurrence *occurrence = row->latest[i];
        if (!occurrence)
            continue;
        struct arena *arena = arena_create();
        struct event_sample sample = {
            .at_ns = occurrence->at_ns + target->wall_offset_ns,
            .pid = occurrence->pid,
            .tid = occurrence->tid,
            .thread = arena_strdup(arena, threads_name(target, occurrence->tid)),
            .fields = occurrence_fields(occurrence, arena),
            .stack = occurrence_stack(occurrence, target, arena),
        };
        kept_calls_keep(row->recent, arena, arena_copy(arena, &sample, 1, sizeof sample),
                        occurrence->at_ns);
        free(row->example);
        row->example = occurrence;
        row->latest[i] = NULL;
    }
}

/* Those that a preset gives it, and its own. */
static void list_keywords(const struct event_row *row, struct arena *arena, struct event *event)
{
    const char **keywords = arena_new(arena, const char *, row->settings.keywords.count + 64);
    event->keywords.items = keywords;
    vec_each(keyword, &row->settings.keywords)
        keywords[event->keywords.count++] = *keyword;
    for (uint64_t left = row->type.keywords; left; left &= left - 1) {
        const struct keyword_names *names = row->source->keyword_names;
        const char *name = names ? names->of_bit[__builtin_ctzll(left)] : NULL;
        keywords[event->keywords.count++] =
            name ? name : arena_printf(arena, "0x%" PRIx64, left & -left);
    }
}

static const char *note_of(const struct event_row *row)
{
    if (!row->count && !row->filtered)
        return "it has not fired since attach";
    return row->has_unmeasured
               ? "some measured values are below 0 or no numbers, and are not in the distribution"
               : NULL;
}

struct event event_row_collect(struct event_row *row, struct target *target, struct arena *arena)
{
    keep_latest(target, row);
    const char *own_name = row->name + strlen(row->type.provider) + 1;
    size_t task_length = event_task_length(row->name, row->type.opcode);
    struct event event = {
        .id = row->id,
        .name = row->name,
        .module = row->type.provider,
        .category = category_of(row),
        .level = row->settings.level ? row->settings.level : event_level_name(row->type.level),
        .task = arena_strndup(arena, own_name, task_length - (size_t)(own_name - row->name)),
        .opcode = event_opcode_name(row->type.opcode, arena),
        .event_id = row->type.id,
        .count = row->count,
        .by_field = splitter_name(&row->splitter, &row->settings, arena),
        .where = row->settings.where ? row->settings.where->text : NULL,
        .filtered = row->filtered,
        .measured_field = row->measured,
        .distribution = tally_figures(&row->distribution, arena),
    };
    struct figures all = {.calls = row->count, .min_ns = UNKNOWN, .max_ns = UNKNOWN};
    struct splits by = splitter_list(&row->splitter, &all, &event.by_error, arena);
    event.by.items = by.items;
    event.by.count = by.count;
    struct coverage coverage =
        source_cover(row->source, &row->coverage, row->count, note_of(row), arena);
    COVER(&event, coverage);
    list_keywords(row, arena, &event);
    kept_calls_collect_event(row->recent, arena, &event);
    return event;
}
