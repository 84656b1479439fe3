#include "tui/terminal/palette.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    BLACK = 0,
    BLUE = 4,
    CYAN = 6,
    WHITE = 7,
    BRIGHT = 8,
    FIRST_CUBE_COLOR = 16,
    FIRST_GREY = 232,
    DIRECT_COLORS = 1 << 24,
    /* Differences between colours, out of 255. */
    LEGIBLE_ON_SELECTION = 115,
    VISIBLE_ON_SELECTION = 30,
    LEAST_SATURATION = 56,
};

static int32_t xterm_color(int number)
{
    static const int32_t levels[] = {0, 95, 135, 175, 215, 255};
    if (number >= FIRST_GREY)
        return (8 + 10 * (number - FIRST_GREY)) * 0x010101;
    number -= FIRST_CUBE_COLOR;
    return levels[number / 36] << 16 | levels[number / 6 % 6] << 8 | levels[number % 6];
}

/* The first 16 are left out: users redefine them. */
static int nearest_of_256(int32_t color)
{
    int best = FIRST_CUBE_COLOR, best_distance = INT32_MAX;
    for (int number = FIRST_CUBE_COLOR; number < 256; number++) {
        int distance = 0;
        for (int shift = 0; shift <= 16; shift += 8) {
            int difference = (color >> shift & 0xff) - (xterm_color(number) >> shift & 0xff);
            distance += difference * difference;
        }
        if (distance < best_distance) {
            best = number;
            best_distance = distance;
        }
    }
    return best;
}

static int exact_color(int32_t color, int colors)
{
    if (color == THEME_DEFAULT_COLOR)
        return -1;
    /* A direct-colour terminal reads the lowest numbers as the basic colours. */
    if (colors >= DIRECT_COLORS)
        return color < BRIGHT ? BRIGHT : color;
    return nearest_of_256(color);
}

/* The basic colour of the same hue, or -1 for a grey. */
static int basic_hue(int32_t color)
{
    int red = color >> 16 & 0xff, green = color >> 8 & 0xff, blue = color & 0xff;
    int high = MAX(red, MAX(green, blue)), low = MIN(red, MIN(green, blue));
    if (color == THEME_DEFAULT_COLOR || high - low < LEAST_SATURATION)
        return -1;
    int middle = (high + low) / 2;
    return (red > middle) | (green > middle) << 1 | (blue > middle) << 2;
}

/* With so few colours only hues are kept, so that text can never vanish into its background. */
static void paint_basic(struct paint *paint, const struct theme *theme, int colors, int32_t color)
{
    bool own_paper = theme->background != THEME_DEFAULT_COLOR;
    bool light = own_paper && color_brightness(theme->background) > 127;
    int hue = basic_hue(color);
    if (light) {
        paint->background = colors >= 16 ? WHITE + BRIGHT : WHITE;
        paint->foreground = hue < 0 ? BLACK : hue;
        return;
    }
    if (own_paper) {
        paint->background = BLACK;
        paint->foreground = WHITE;
    }
    if (hue >= 0 && colors >= 16)
        paint->foreground = hue + BRIGHT;
    else if (hue >= 0)
        paint->foreground = hue == BLUE ? CYAN : hue;
}

struct paint palette_paint(const struct theme *theme, int colors, unsigned style)
{
    unsigned ink = style & STYLE_INK_MASK;
    int32_t color = theme->inks[ink < INK_COUNT ? ink : INK_TEXT];
    bool selected = style & STYLE_SELECTED;
    bool faint = ink == INK_MUTED || ink == INK_FRAME || ink == INK_RULE;
    struct paint paint = {-1, -1, .bold = style & STYLE_BOLD, .reverse = style & STYLE_REVERSE};

    if (colors < 256 || (selected && theme->selected_background == THEME_DEFAULT_COLOR)) {
        paint.reverse |= selected;
        paint.dim = faint && !paint.reverse;
        if (colors >= 8)
            paint_basic(&paint, theme, colors, selected ? THEME_DEFAULT_COLOR : color);
        return paint;
    }
    int32_t paper = selected ? theme->selected_background : theme->background;
    /* Inks keep their colour on the selection only where they can still be made out. */
    int contrast = ink < INK_RATE ? LEGIBLE_ON_SELECTION : VISIBLE_ON_SELECTION;
    if (selected && (ink < INK_WARNING || color == THEME_DEFAULT_COLOR ||
                     abs(color_brightness(color) - color_brightness(paper)) < contrast))
        color = theme->selected_text;
    paint.foreground = exact_color(color, colors);
    paint.background = exact_color(paper, colors);
    paint.dim = faint && color == THEME_DEFAULT_COLOR;
    return paint;
}
