#include "cli/rules/spans.h"

#include "cli/rules/syntax.h"

#include <string.h>
#include <strings.h>

enum {
    MOST_ALTERNATIVES = 64 /* over all the points of one span */
};

struct points VEC_OF(struct span_point);

static bool cut_suffix(const char *text, size_t *length, const char *suffix)
{
    size_t suffix_length = strlen(suffix);
    if (*length < suffix_length ||
        strncasecmp(text + *length - suffix_length, suffix, suffix_length) != 0)
        return false;
    *length -= suffix_length;
    return true;
}

static bool add_point(struct points *points, int index, const char *text, struct arena *arena,
                      struct error *error)
{
    size_t length = strlen(text);
    struct span_point point = {.index = index};
    point.optional = cut_suffix(text, &length, "%optional");
    point.fallback = cut_suffix(text, &length, "%fallback");
    point.on_return = cut_suffix(text, &length, "%return");
    point.probe = syntax_trim(arena, text, length);
    if (!*point.probe)
        return error_usage(error, "a point is empty");
    if (!syntax_check_probe(point.probe, error))
        return false;
    if (point.on_return && syntax_is_event(point.probe))
        return error_usage(error, "%s is an event, which has no return", point.probe);
    if (points->count == MOST_ALTERNATIVES)
        return error_usage(error, "a span names at most %d probes", MOST_ALTERNATIVES);
    vec_push(points, point);
    return true;
}

static bool add_alternatives(struct points *points, int index, const char *text,
                             struct arena *arena, struct error *error)
{
    struct words alternatives = {0};
    syntax_split(arena, text, "|", &alternatives);
    bool ok = true;
    vec_each(alternative, &alternatives)
        ok = ok && add_point(points, index, *alternative, arena, error);
    vec_finish(&alternatives);
    return ok;
}

static void replace_points(struct span_rule *span, struct points *points, struct arena *arena)
{
    span->points.items = arena_copy_vec(arena, points);
    span->points.count = points->count;
    vec_finish(points);
}

bool span_parse_points(struct span_rule *span, const char *text, struct arena *arena,
                       struct error *error)
{
    struct words steps = {0};
    struct points points = {0};
    syntax_split(arena, text, "..", &steps);
    bool ok = (steps.count >= 2 && steps.count <= SELECTION_MAX_POINTS) ||
              error_usage(error, "a span has 2 to %d points with .. between them, not %zu",
                          SELECTION_MAX_POINTS, steps.count);
    for (size_t i = 0; ok && i < steps.count; i++)
        ok = add_alternatives(&points, (int)i, steps.items[i], arena, error);
    vec_each(point, &span->points)
        if (point->index == SPAN_CANCEL)
            vec_push(&points, *point);
    replace_points(span, &points, arena);
    vec_finish(&steps);
    return ok;
}

bool span_parse_cancel(struct span_rule *span, const char *text, struct arena *arena,
                       struct error *error)
{
    struct points points = {0};
    vec_each(point, &span->points)
        vec_push(&points, *point);
    bool ok = add_alternatives(&points, SPAN_CANCEL, text, arena, error);
    replace_points(span, &points, arena);
    return ok;
}

static const char *describe(const struct span_rule *span, bool cancel, struct arena *arena)
{
    const char *text = "";
    int previous = 0;
    vec_each(point, &span->points) {
        if ((point->index == SPAN_CANCEL) != cancel)
            continue;
        const char *separator = point->index == previous ? " | " : " .. ";
        text = arena_printf(arena, "%s%s%s%s%s%s", text, *text ? separator : "",
                            syntax_escape(arena, point->probe, "|;#"),
                            point->on_return ? "%return" : "", point->fallback ? "%fallback" : "",
                            point->optional ? "%optional" : "");
        previous = point->index;
    }
    return text;
}

const char *span_describe_points(const struct span_rule *span, struct arena *arena)
{
    return describe(span, false, arena);
}

const char *span_describe_cancel(const struct span_rule *span, struct arena *arena)
{
    return describe(span, true, arena);
}

const char *span_take_key_scope(struct span_rule *span, const char *text)
{
    const char *rest =
        strncasecmp(text, "thread", strlen("thread")) == 0 ? text + strlen("thread") : "";
    rest += strspn(rest, " \t");
    span->key_on_thread = *rest == '+';
    return span->key_on_thread ? rest + 1 + strspn(rest + 1, " \t") : text;
}

const char *span_describe_key(const struct span_rule *span, struct arena *arena)
{
    return span->key_on_thread ? arena_printf(arena, "thread+%s", span->key) : span->key;
}
