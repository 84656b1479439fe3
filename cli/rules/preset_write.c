#include "cli/rules/preset.h"

#include "base/text.h"
#include "cli/rules/conditions.h"
#include "cli/rules/fields.h"
#include "cli/rules/spans.h"

#include <string.h>

/* Cleaned, since a name with a newline in it must not add a line of its own. */
static void write_pair(FILE *stream, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    char *clean = text_clean(value, strlen(value));
    fprintf(stream, "%s = %s\n", key, clean);
    free(clean);
}

static void write_time(FILE *stream, const char *key, int64_t ns, struct arena *arena)
{
    if (ns == STUCK_NEVER)
        write_pair(stream, key, "never");
    else if (ns > 0)
        write_pair(stream, key, syntax_format_time(arena, ns));
}

static bool same_subject(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void write_limit(FILE *stream, const struct limit *limit, struct arena *arena)
{
    fprintf(stream, "limit = %s > %s\n", limit->statistic,
            syntax_format_time(arena, limit->above_ns));
}

static void write_limits(FILE *stream, const struct profile *profile, const char *subject,
                         struct arena *arena)
{
    vec_each(limit, &profile->limits)
        if (same_subject(limit->subject, subject))
            write_limit(stream, limit, arena);
}

static void write_general(FILE *stream, const struct profile *profile, struct arena *arena)
{
    const struct tuning *tuning = &profile->tuning;
    fputs("# Use this with: perfdash attach TARGET --preset FILE\n\n[preset]\n", stream);
    write_time(stream, "interval", tuning->interval_ns, arena);
    if (tuning->max_overhead < 0)
        write_pair(stream, "max-overhead", "off");
    else if (tuning->max_overhead > 0)
        fprintf(stream, "max-overhead = %.6g\n", tuning->max_overhead * 100);
    if (tuning->has_returns && tuning->returns != RETURNS_TRAMPOLINE)
        write_pair(stream, "returns", tuning_returns_name(tuning->returns));
    write_time(stream, "stuck", profile->selection.stuck_after_ns, arena);
    write_limits(stream, profile, NULL, arena);
}

/* The lines that follow a rule's probe. The caller frees them. */
static char *describe_rule(const struct probe_rule *rule, struct arena *arena)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        abort();
    write_pair(stream, "optional", rule->optional ? "yes" : NULL);
    write_pair(stream, "span-only", rule->implied ? "yes" : NULL);
    write_pair(stream, "category", rule->category);
    write_pair(stream, "fields", fields_describe(rule, arena));
    write_pair(stream, "by", split_name(arena, rule->by, rule->by_form));
    write_pair(stream, "where", where_describe(rule->where, arena));
    write_pair(stream, "measure", rule->measure);
    write_pair(stream, "level", rule->level);
    vec_each(keyword, &rule->keywords)
        write_pair(stream, "keywords", *keyword);
    write_pair(stream, "stacks", rule->stacks ? "yes" : NULL);
    write_time(stream, "stuck", rule->stuck_after_ns, arena);
    fclose(stream);
    return text;
}

static void write_probe(FILE *stream, const char *probe, struct arena *arena)
{
    write_pair(stream, "probe", syntax_escape(arena, probe, ",;#"));
}

/* Neighbours that are alike share a section. */
static void write_rules(FILE *stream, const struct selection *selection, struct arena *arena)
{
    char *pending = NULL;
    vec_each(rule, &selection->probes) {
        char *lines = describe_rule(rule, arena);
        if (!pending || strcmp(pending, lines) != 0)
            fprintf(stream, "%s\n[probes]\n", pending ? pending : "");
        write_probe(stream, rule->probe, arena);
        free(pending);
        pending = lines;
    }
    fputs(pending ? pending : "", stream);
    free(pending);
}

static void write_span(FILE *stream, const struct profile *profile, const struct span_rule *span,
                       struct arena *arena)
{
    char *name = text_clean(span->name, strlen(span->name));
    fprintf(stream, "\n[span %s]\n", name);
    free(name);
    write_pair(stream, "points", span_describe_points(span, arena));
    write_pair(stream, "cancel", span_describe_cancel(span, arena));
    write_pair(stream, "key", span_describe_key(span, arena));
    write_pair(stream, "category", span->category);
    write_pair(stream, "by", split_name(arena, span->by, span->by_form));
    write_pair(stream, "where", where_describe(span->where, arena));
    write_time(stream, "stuck", span->stuck_after_ns, arena);
    write_limits(stream, profile, span->name, arena);
}

bool preset_write(FILE *stream, const void *context, struct error *error)
{
    const struct profile *profile = context;
    if (profile_is_empty(profile))
        return error_fail(error, "nothing is probed, so there is no preset to save");
    struct arena *arena = arena_create();
    write_general(stream, profile, arena);
    write_rules(stream, &profile->selection, arena);
    vec_each(span, &profile->selection.spans)
        write_span(stream, profile, span, arena);
    vec_each(limit, &profile->limits) {
        if (!limit->subject || profile_find_span(profile, limit->subject))
            continue;
        /* The rules above decide whether it is probed. */
        fputs("\n[probes]\n", stream);
        write_probe(stream, limit->subject, arena);
        write_pair(stream, "optional", "yes");
        write_limit(stream, limit, arena);
    }
    arena_release(arena);
    return true;
}
