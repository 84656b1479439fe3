#include "tui/theme/theme.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The three keys of a gradient follow each other. */
enum key {
    MAIN_BG,
    MAIN_FG,
    TITLE,
    HI_FG,
    SELECTED_BG,
    SELECTED_FG,
    INACTIVE_FG,
    GRAPH_TEXT,
    PROC_BOX,
    DIV_LINE,
    WARNING_FG,
    ALERT_FG,
    CPU_START,
    CPU_MID,
    CPU_END,
    DOWNLOAD_START,
    DOWNLOAD_MID,
    DOWNLOAD_END,
    TEMP_START,
    TEMP_MID,
    TEMP_END,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    "main_bg",     "main_fg",    "title",    "hi_fg",          "selected_bg",  "selected_fg",
    "inactive_fg", "graph_text", "proc_box", "div_line",       "warning_fg",   "alert_fg",
    "cpu_start",   "cpu_mid",    "cpu_end",  "download_start", "download_mid", "download_end",
    "temp_start",  "temp_mid",   "temp_end",
};

enum {
    /* The least difference in brightness at which text can be read. */
    LEGIBLE_CONTRAST = 80,
};

static int channel(int32_t color, int shift)
{
    return color >> shift & 0xff;
}

/* The colour at `share` (0 to 1) of the way between two. */
static int32_t color_mix(int32_t from, int32_t to, double share)
{
    if (from == THEME_DEFAULT_COLOR || to == THEME_DEFAULT_COLOR)
        return share < 0.5 ? from : to;
    int32_t mixed = 0;
    for (int shift = 0; shift <= 16; shift += 8)
        mixed |= (int32_t)(channel(from, shift) * (1 - share) + channel(to, shift) * share + 0.5)
                 << shift;
    return mixed;
}

int color_brightness(int32_t color)
{
    return (299 * channel(color, 16) + 587 * channel(color, 8) + 114 * channel(color, 0)) / 1000;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool parse_hex_color(const char *digits, int32_t *color)
{
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if ((length != 2 && length != 6) || *skip_blanks(digits + length))
        return false;
    *color = (int32_t)strtol(digits, NULL, 16) * (length == 2 ? 0x010101 : 1);
    return true;
}

static bool parse_color(const char *text, int32_t *color)
{
    text = skip_blanks(text);
    if (*text == '#')
        return parse_hex_color(text + 1, color);
    *color = *text ? 0 : THEME_DEFAULT_COLOR;
    for (int i = 0; i < 3 && *color != THEME_DEFAULT_COLOR; i++) {
        char *end = NULL;
        long value = strtol(text, &end, 10);
        if (!isdigit((unsigned char)*text) || value > 255)
            return false;
        *color = *color << 8 | (int32_t)value;
        text = skip_blanks(end);
    }
    return !*text;
}

/* Steps over `word`, in any letter case, and the blanks around it. */
static bool take(const char **text, const char *word)
{
    const char *start = skip_blanks(*text);
    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *text = skip_blanks(start + strlen(word));
    return true;
}

static bool parse_value(const char *text, int32_t *color, struct error *error)
{
    char *value = NULL;
    if (*text == '"' || *text == '\'') {
        const char *end = strchr(text + 1, *text);
        if (!end)
            return error_usage(error, "the closing quote is missing");
        value = xstrndup(text + 1, (size_t)(end - text - 1));
    } else {
        value = xstrdup(text);
    }
    bool ok = parse_color(value, color) ||
              error_usage(error, "'%.40s' is not a colour: write #RRGGBB, #GG or R G B", value);
    free(value);
    return ok;
}

static bool parse_line(const char *line, int32_t *colors, int *known, struct error *error)
{
    const char *rest = skip_blanks(line);
    if (!*rest || *rest == '#')
        return true;
    bool opened = take(&rest, "theme") && take(&rest, "[");
    const char *name = rest;
    size_t length = strcspn(name, "] \t");
    rest += length;
    if (!opened || !take(&rest, "]") || !take(&rest, "="))
        return error_usage(error, "expected theme[key]=\"value\"");
    for (int key = 0; key < KEY_COUNT; key++) {
        if (strlen(key_names[key]) == length && strncasecmp(name, key_names[key], length) == 0) {
            ++*known;
            return parse_value(rest, &colors[key], error);
        }
    }
    return true;
}

static int32_t either(int32_t color, int32_t fallback)
{
    return color != THEME_DEFAULT_COLOR ? color : fallback;
}

/* btop draws only graphs and frames in some colours that carry text here. */
static int32_t legible(int32_t color, const struct theme *theme)
{
    int32_t text = theme->inks[INK_TEXT];
    if (color == THEME_DEFAULT_COLOR || text == THEME_DEFAULT_COLOR)
        return color;
    int32_t paper = either(theme->background, color_brightness(text) > 127 ? 0 : 0xffffff);
    for (int i = 0;
         i < 8 && abs(color_brightness(color) - color_brightness(paper)) < LEGIBLE_CONTRAST; i++)
        color = color_mix(color, text, 0.15);
    return color;
}

static void fill_gradient(int32_t *inks, const int32_t *stops, int32_t fallback)
{
    int32_t start = either(stops[0], fallback), end = either(stops[2], either(stops[1], start));
    int32_t middle = either(stops[1], color_mix(start, end, 0.5));
    for (int i = 0; i < GRADIENT_STEPS; i++) {
        double share = 2.0 * i / (GRADIENT_STEPS - 1);
        inks[i] = share < 1 ? color_mix(start, middle, share) : color_mix(middle, end, share - 1);
    }
}

static void assign_inks(struct theme *theme, const int32_t *colors)
{
    int32_t *inks = theme->inks;
    theme->background = colors[MAIN_BG];
    /* The terminal's own text colour may not show on the theme's background. */
    inks[INK_TEXT] = colors[MAIN_FG];
    if (theme->background != THEME_DEFAULT_COLOR)
        inks[INK_TEXT] =
            either(colors[MAIN_FG], color_brightness(theme->background) > 127 ? 0 : 0xffffff);
    theme->selected_background = colors[SELECTED_BG];
    theme->selected_text = either(colors[SELECTED_FG], inks[INK_TEXT]);
    inks[INK_TITLE] = either(colors[TITLE], inks[INK_TEXT]);
    inks[INK_ACCENT] = legible(either(colors[HI_FG], inks[INK_TITLE]), theme);
    int32_t muted = either(colors[GRAPH_TEXT], either(colors[INACTIVE_FG], inks[INK_TEXT]));
    inks[INK_MUTED] = legible(muted, theme);
    inks[INK_FRAME] = either(colors[PROC_BOX], muted);
    inks[INK_RULE] = either(colors[DIV_LINE], inks[INK_FRAME]);

    fill_gradient(&inks[INK_LATENCY], &colors[CPU_START], inks[INK_TEXT]);
    fill_gradient(&inks[INK_RATE], &colors[DOWNLOAD_START], inks[INK_ACCENT]);
    bool has_heat = colors[TEMP_START] != THEME_DEFAULT_COLOR;
    fill_gradient(&inks[INK_HEAT], &colors[has_heat ? TEMP_START : CPU_START], inks[INK_TEXT]);
    for (int ink = INK_LATENCY; ink < INK_LATENCY + GRADIENT_STEPS; ink++)
        inks[ink] = legible(inks[ink], theme);
    inks[INK_WARNING] = either(colors[WARNING_FG], inks[style_gradient(INK_LATENCY, 0.5)]);
    inks[INK_ALERT] = either(colors[ALERT_FG], inks[style_gradient(INK_LATENCY, 1)]);
}

bool theme_parse(const char *text, const char *origin, struct theme *theme, struct error *error)
{
    int32_t colors[KEY_COUNT];
    for (int key = 0; key < KEY_COUNT; key++)
        colors[key] = THEME_DEFAULT_COLOR;
    int known = 0;
    for (int number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        char *line = xstrndup(text, length);
        bool ok = parse_line(line, colors, &known, error);
        free(line);
        if (!ok)
            return error_prefix(error, "%s:%d", origin, number);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    if (known == 0)
        return error_usage(error, "%s: not a theme: it has no line like theme[main_fg]=\"#cccccc\"",
                           origin);
    *theme = (struct theme){0};
    assign_inks(theme, colors);
    return true;
}
