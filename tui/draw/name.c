#include "tui/draw/name.h"

#include "base/text.h"

#include <string.h>

enum {
    NAME_LIMIT_BYTES = 4096,
    DEEPEST_KEPT = 3,
};

/* Whether the bracket at `at` is part of a name such as operator<<= or operator->. */
static bool is_operator(const char *name, const char *at)
{
    const size_t length = strlen("operator");
    const char *start = at;
    while (start > name && at - start < 2 && strchr("<>=-", start[-1]))
        start--;
    return (size_t)(start - name) >= length && strncmp(start - length, "operator", length) == 0;
}

/* Replaces what is nested deeper than `kept` with an ellipsis. The caller frees the result. */
static char *fold_brackets(const char *name, int kept, const char *ellipsis)
{
    char *folded = xcalloc(strlen(name) + 1, 1 + strlen(ellipsis));
    char *out = folded;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        /* A Rust name may open with a bracket, which holds its type. */
        bool opens = strchr("<[", *at) && at > name && !is_operator(name, at);
        bool closes = strchr(">]", *at) && depth > 0 && at[-1] != '-';
        depth -= closes;
        if (depth <= kept)
            *out++ = *at;
        if (opens && depth++ == kept)
            out = stpcpy(out, ellipsis);
    }
    return folded;
}

/* The separator before the next scope, or NULL. */
static const char *next_scope(const char *name)
{
    for (const char *at = name + 1; *at; at++)
        if (((*at == '.' || *at == '/') && at[1]) || (at[0] == ':' && at[1] == ':' && at[2]))
            return at;
    return NULL;
}

static void write_without_middle(struct pen *pen, unsigned style, const char *name)
{
    int tail_width = (pen_room(pen) - 1) / 2;
    const char *tail = name + strlen(name);
    for (const char *at = tail; at-- > name;) {
        if (((unsigned char)*at & 0xc0) == 0x80)
            continue;
        if (canvas_measure(pen->canvas, at) > tail_width)
            break;
        tail = at;
    }
    struct pen head = *pen;
    head.end -= canvas_measure(pen->canvas, tail);
    pen_text(&head, style, name);
    pen->x = head.x;
    pen_text(pen, style, tail);
}

static void write_without_scopes(struct pen *pen, unsigned style, const char *name)
{
    const char *rest = name;
    for (const char *scope; (scope = next_scope(rest));) {
        rest = scope + strspn(scope, ":./");
        if (!*rest)
            rest = scope + strlen(scope) - 1;
        if (canvas_measure(pen->canvas, rest) < pen_room(pen)) {
            pen_text(pen, style, pen->canvas->glyphs->ellipsis);
            break;
        }
    }
    if (canvas_measure(pen->canvas, rest) <= pen_room(pen))
        pen_text(pen, style, rest);
    else
        write_without_middle(pen, style, rest);
}

void pen_name(struct pen *pen, unsigned style, const char *name, int width)
{
    struct pen part = *pen;
    part.end = pen->x + layout_clamp(width, 0, pen_room(pen));
    char *whole = text_clean(name, strnlen(name, NAME_LIMIT_BYTES));
    char *text = xstrdup(whole);
    for (int kept = DEEPEST_KEPT; kept >= 0 && canvas_measure(pen->canvas, text) > pen_room(&part);
         kept--) {
        free(text);
        text = fold_brackets(whole, kept, pen->canvas->glyphs->ellipsis);
    }
    if (canvas_measure(pen->canvas, text) <= pen_room(&part))
        pen_text(&part, style, text);
    else
        write_without_scopes(&part, style, text);
    pen->x = part.x;
    free(text);
    free(whole);
}
