/* Framed panels, and pages of text that may be longer than their panel. */
#pragma once

#include "tui/draw/canvas.h"

struct panel {
    struct rect inside;
    struct pen title, status; /* along the top and the bottom of the frame */
};

struct panel panel_draw(struct canvas *canvas, struct rect area);
/* Adds a label to the title or the status. */
void panel_label(struct pen *edge, unsigned style, const char *format, ...) PRINTF_LIKE(3);
/* Like panel_label for a function's name, which leaves room for more. */
void panel_name(struct pen *edge, const char *name);
/* What an empty panel says, in its middle: what is the case, and what to do next. */
void panel_notice(struct canvas *canvas, struct rect area, const char *fact, const char *advice);

struct page {
    struct canvas *canvas;
    struct rect area;
    int scroll; /* lines above the area */
    int length; /* lines so far, seen or not */
};

/* A pen for the next line. It has no room where the line is out of sight. */
struct pen page_line(struct page *page);
/* The next line, after a label in the margin. */
struct pen page_labelled(struct page *page, const char *label);
/* Wrapped text, after a label in the margin unless that is NULL. */
void page_paragraph(struct page *page, const char *label, unsigned style, const char *text);
/* A heading, with an empty line between it and any text above. */
void page_heading(struct page *page, const char *text);
int page_lines_below(const struct page *page);
