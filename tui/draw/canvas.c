#include "tui/draw/canvas.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* More than any line can show, so that a huge name costs no more than a long one. */
enum {
    TEXT_LIMIT_BYTES = 4096
};

void canvas_reset(struct canvas *canvas, int width, int height, const struct glyphs *glyphs)
{
    canvas->width = MAX(width, 1);
    canvas->height = MAX(height, 1);
    canvas->glyphs = glyphs;
    canvas->hotspots.count = 0;
    size_t count = (size_t)canvas->width * (size_t)canvas->height;
    canvas->cells = xrealloc(canvas->cells, count, sizeof(struct cell));
    for (size_t i = 0; i < count; i++)
        canvas->cells[i] = (struct cell){.glyph = L' '};
}

void canvas_finish(struct canvas *canvas)
{
    free(canvas->cells);
    vec_finish(&canvas->hotspots);
}

struct rect canvas_area(const struct canvas *canvas)
{
    return (struct rect){0, 0, canvas->width, canvas->height};
}

struct cell *canvas_cell(const struct canvas *canvas, int x, int y)
{
    if (!rect_contains(canvas_area(canvas), x, y))
        return NULL;
    return &canvas->cells[(size_t)y * (size_t)canvas->width + (size_t)x];
}

/* Invisible, or apt to make terminals disagree about the width of their neighbours. */
static bool is_format_character(wchar_t code)
{
    return (code >= 0x200b && code <= 0x206f) || (code >= 0xfe00 && code <= 0xfeff) ||
           code >= 0xe0000;
}

static struct character next_character(const struct canvas *canvas, const char *text)
{
    struct character character = text_character(text);
    bool is_shown = (unsigned char)text[0] < 0x80 ||
                    (!canvas->glyphs->ascii && character.width >= 0 &&
                     (character.width > 0 || !is_format_character(character.code)));
    return is_shown ? character : (struct character){L'?', 1, character.bytes};
}

static void put_character(struct canvas *canvas, int x, int y, unsigned style,
                          struct character character)
{
    struct cell *first = canvas_cell(canvas, x, y);
    struct cell *last = canvas_cell(canvas, x + character.width - 1, y);
    if (!first || !last)
        return;
    /* Half of a wide character cannot stay. */
    if (first->glyph == 0)
        first[-1] = (struct cell){.glyph = L' ', .style = first->style};
    if (x + character.width < canvas->width && last[1].glyph == 0)
        last[1].glyph = L' ';
    *last = (struct cell){.style = (uint16_t)style};
    *first = (struct cell){.glyph = character.code, .style = (uint16_t)style};
}

void canvas_put(struct canvas *canvas, int x, int y, unsigned style, const char *glyph)
{
    put_character(canvas, x, y, style, next_character(canvas, glyph));
}

void canvas_fill(struct canvas *canvas, struct rect area, unsigned style, const char *glyph)
{
    struct character character = next_character(canvas, glyph);
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            put_character(canvas, x, y, style, character);
}

void canvas_emphasize(struct canvas *canvas, struct rect area, unsigned flags)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            struct cell *cell = canvas_cell(canvas, x, y);
            if (cell)
                cell->style |= flags;
        }
    }
}

void canvas_add_hotspot(struct canvas *canvas, struct rect area, enum action action, int argument)
{
    vec_push(&canvas->hotspots, (struct hotspot){area, {action, argument}});
}

struct request canvas_click(const struct canvas *canvas, int x, int y)
{
    struct request request = {ACTION_NONE, 0};
    vec_each(hotspot, &canvas->hotspots)
        if (rect_contains(hotspot->area, x, y))
            request = hotspot->request;
    return request;
}

static char *clean(const char *text)
{
    return text_clean(text, strnlen(text, TEXT_LIMIT_BYTES));
}

static int measure_clean(const struct canvas *canvas, const char *text)
{
    int width = 0;
    while (*text) {
        struct character character = next_character(canvas, text);
        width += character.width;
        text += character.bytes;
    }
    return width;
}

int canvas_measure(const struct canvas *canvas, const char *text)
{
    char *cleaned = clean(text);
    int width = measure_clean(canvas, cleaned);
    free(cleaned);
    return width;
}

struct pen pen_at(struct canvas *canvas, struct rect area, int line)
{
    int width = line >= 0 && line < area.height ? area.width : 0;
    return (struct pen){canvas, area.x, area.y + line, area.x + width};
}

int pen_room(const struct pen *pen)
{
    return MAX(pen->end - pen->x, 0);
}

void pen_skip(struct pen *pen, int columns)
{
    pen->x += layout_clamp(columns, 0, pen_room(pen));
}

void pen_text(struct pen *pen, unsigned style, const char *text)
{
    if (pen_room(pen) == 0)
        return;
    char *cleaned = clean(text);
    bool cut = measure_clean(pen->canvas, cleaned) > pen_room(pen);
    struct cell *previous = NULL;
    for (const char *rest = cleaned; *rest;) {
        struct character character = next_character(pen->canvas, rest);
        if (character.width > pen_room(pen) - cut)
            break;
        if (character.width > 0) {
            put_character(pen->canvas, pen->x, pen->y, style, character);
            previous = canvas_cell(pen->canvas, pen->x, pen->y);
        } else if (previous && !previous->accent) {
            previous->accent = character.code;
        }
        pen->x += character.width;
        rest += character.bytes;
    }
    if (cut) {
        canvas_put(pen->canvas, pen->x, pen->y, style, pen->canvas->glyphs->ellipsis);
        pen->x = pen->end;
    }
    free(cleaned);
}

void pen_printf(struct pen *pen, unsigned style, const char *format, ...)
{
    char text[TEXT_LIMIT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_right(struct pen *pen, unsigned style, const char *text)
{
    int width = canvas_measure(pen->canvas, text);
    if (width > pen_room(pen))
        return;
    struct pen tail = {pen->canvas, pen->end - width, pen->y, pen->end};
    pen_text(&tail, style, text);
    pen->end -= width;
}

void pen_center(struct pen *pen, unsigned style, const char *text)
{
    pen_skip(pen, (pen_room(pen) - canvas_measure(pen->canvas, text)) / 2);
    pen_text(pen, style, text);
}

static size_t character_bytes(const char *text)
{
    size_t bytes = 1;
    while (bytes < 4 && ((unsigned char)text[bytes] & 0xc0) == 0x80)
        bytes++;
    return bytes;
}

size_t pen_words(struct pen *pen, unsigned style, const char *text)
{
    size_t length = 0, last_space = 0;
    for (int room = pen_room(pen); text[length] && text[length] != '\n';) {
        char character[5] = {0};
        size_t bytes = character_bytes(text + length);
        memcpy(character, text + length, bytes);
        if (character[0] == ' ')
            last_space = length;
        room -= canvas_measure(pen->canvas, character);
        if (room < 0 && length > 0) {
            length = last_space ? last_space : length;
            break;
        }
        length += bytes;
    }
    char *words = xstrndup(text, length);
    pen_text(pen, style, words);
    free(words);
    return length + (text[length] == ' ' || text[length] == '\n');
}

void pen_separator(struct pen *pen)
{
    if (pen_room(pen) > 3)
        pen_printf(pen, INK_MUTED, " %s ", pen->canvas->glyphs->dot);
    else
        pen->end = pen->x;
}
