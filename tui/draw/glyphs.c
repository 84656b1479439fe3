#include "tui/draw/glyphs.h"

static const struct glyphs unicode_glyphs = {
    .horizontal = "─",
    .vertical = "│",
    .top_left = "╭",
    .top_right = "╮",
    .bottom_left = "╰",
    .bottom_right = "╯",
    .dotted = "┊",
    .thumb = "┃",
    .cursor = "▸",
    .open = "−",
    .closed = "+",
    .ascending = "▲",
    .descending = "▼",
    .dot = "·",
    .ellipsis = "…",
    .near_floor = "≈",
    .at_least = "≥",
    .paused = "=",
    .removed = "×",
    .marked = "●",
    .overlay = "○",
    .meter_full = "■",
    .meter_empty = "·",
    .bars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    .shades = {"░", "▒", "▓", "█"},
};

static const struct glyphs ascii_glyphs = {
    .ascii = true,
    .horizontal = "-",
    .vertical = "|",
    .top_left = "+",
    .top_right = "+",
    .bottom_left = "+",
    .bottom_right = "+",
    .dotted = ":",
    .thumb = "#",
    .cursor = ">",
    .open = "-",
    .closed = "+",
    .ascending = "^",
    .descending = "v",
    .dot = "|",
    .ellipsis = "~",
    .near_floor = "<",
    .at_least = ">",
    .paused = "=",
    .removed = "x",
    .marked = "*",
    .overlay = "o",
    .meter_full = "#",
    .meter_empty = ".",
    .bars = {" ", "_", "_", ".", "-", "=", "=", "#", "#"},
    .shades = {".", ":", "*", "#"},
};

const struct glyphs *glyphs_get(bool ascii)
{
    return ascii ? &ascii_glyphs : &unicode_glyphs;
}
