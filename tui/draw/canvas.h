/*
 * A screen as a grid of cells, with the places that can be clicked. All text gets there through
 * pen_text, which cleans it and clips it by display width: no caller has to trust a string.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "tui/draw/action.h"
#include "tui/draw/glyphs.h"
#include "tui/draw/layout.h"
#include "tui/draw/style.h"

#include <stdint.h>
#include <wchar.h>

struct cell {
    wchar_t glyph;  /* 0 in the right half of a wide character */
    wchar_t accent; /* a combining character, or 0 */
    uint16_t style;
};

struct hotspot {
    struct rect area;
    struct request request;
};

struct canvas {
    int width, height;
    const struct glyphs *glyphs;
    struct cell *cells;
    VEC(struct hotspot) hotspots;
};

/* Makes it blank, at this size. A zeroed canvas may be passed. */
void canvas_reset(struct canvas *canvas, int width, int height, const struct glyphs *glyphs);
void canvas_finish(struct canvas *canvas);
struct rect canvas_area(const struct canvas *canvas);
/* NULL outside the canvas. */
struct cell *canvas_cell(const struct canvas *canvas, int x, int y);

void canvas_put(struct canvas *canvas, int x, int y, unsigned style, const char *glyph);
void canvas_fill(struct canvas *canvas, struct rect area, unsigned style, const char *glyph);
/* Adds style flags to what is already there. */
void canvas_emphasize(struct canvas *canvas, struct rect area, unsigned flags);

void canvas_add_hotspot(struct canvas *canvas, struct rect area, enum action action, int argument);
/* What a click asks for. Later hotspots lie over earlier ones. */
struct request canvas_click(const struct canvas *canvas, int x, int y);

/* The columns that pen_text would take. */
int canvas_measure(const struct canvas *canvas, const char *text);

/* Writes along one line, up to but not including column `end`. */
struct pen {
    struct canvas *canvas;
    int x, y, end;
};

/* A pen for a line outside `area` has no room. */
struct pen pen_at(struct canvas *canvas, struct rect area, int line);
int pen_room(const struct pen *pen);
void pen_skip(struct pen *pen, int columns);
/* Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, unsigned style, const char *text);
void pen_printf(struct pen *pen, unsigned style, const char *format, ...) PRINTF_LIKE(3);
/* Writes at the far end, if it fits whole, and takes that room from the pen. */
void pen_right(struct pen *pen, unsigned style, const char *text);
void pen_center(struct pen *pen, unsigned style, const char *text);
/* Writes as much as fits, breaking at a space or newline. Returns the length of what it took. */
size_t pen_words(struct pen *pen, unsigned style, const char *text);
/* The dot between two facts. */
void pen_separator(struct pen *pen);
