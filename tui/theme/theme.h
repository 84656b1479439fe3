/*
 * A theme gives each ink a colour. Its file format is btop's: lines of `theme[key]="value"`, where
 * a value is #RRGGBB, #GG for a grey, "R G B", or empty.
 */
#pragma once

#include "base/error.h"
#include "tui/draw/style.h"

#include <stddef.h>
#include <stdint.h>

/* A colour is 0xRRGGBB, or the terminal's own. */
enum {
    THEME_DEFAULT_COLOR = -1
};

struct theme {
    char name[64];
    int32_t background, selected_background, selected_text;
    int32_t inks[INK_COUNT];
};

/* `origin` names the text in errors. */
bool theme_parse(const char *text, const char *origin, struct theme *theme, struct error *error);
/* By path, or by name: from the user's perfdash themes, the shipped ones, then btop's. */
bool theme_load(const char *name, struct theme *theme, struct error *error);

/* The shipped themes are compiled in. The first is the default. */
size_t theme_shipped_count(void);
void theme_load_shipped(size_t index, struct theme *theme);
/* Replaces `theme` with the shipped one after it. */
void theme_cycle(struct theme *theme, const struct theme *own);

/* From 0 to 255. */
int color_brightness(int32_t color);
