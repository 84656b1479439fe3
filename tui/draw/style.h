/* A style is an ink, named by its meaning, or-ed with flags. The theme gives inks their colours. */
#pragma once

enum {
    GRADIENT_STEPS = 10
};

enum ink {
    INK_TEXT,
    INK_TITLE,
    INK_ACCENT,
    INK_MUTED,
    INK_FRAME,
    INK_RULE,
    INK_WARNING,
    INK_ALERT,
    /* Each gradient takes GRADIENT_STEPS inks, from little to much. */
    INK_LATENCY,
    INK_RATE = INK_LATENCY + GRADIENT_STEPS,
    INK_HEAT = INK_RATE + GRADIENT_STEPS,
    INK_COUNT = INK_HEAT + GRADIENT_STEPS,
};

enum {
    STYLE_INK_MASK = 0x3f,
    STYLE_BOLD = 0x40,
    STYLE_REVERSE = 0x80,
    STYLE_SELECTED = 0x100, /* on the selection's background */
    STYLE_COUNT = 0x200,

    STYLE_HEADING = INK_TITLE | STYLE_BOLD,
    STYLE_KEY = INK_ACCENT | STYLE_BOLD,
    STYLE_ALARM = INK_ALERT | STYLE_BOLD,
};

/* The ink at `share` (0 to 1) along a gradient. */
static inline unsigned style_gradient(enum ink gradient, double share)
{
    if (!(share > 0))
        return gradient;
    return gradient + (share >= 1 ? GRADIENT_STEPS - 1 : (unsigned)(share * GRADIENT_STEPS));
}
