#include "tui/draw/layout.h"

int layout_clamp(int value, int low, int high)
{
    if (value > high)
        value = high;
    return value < low ? low : value;
}

struct rect rect_cut_top(struct rect *rect, int height)
{
    struct rect strip = *rect;
    strip.height = layout_clamp(height, 0, rect->height);
    rect->y += strip.height;
    rect->height -= strip.height;
    return strip;
}

struct rect rect_cut_bottom(struct rect *rect, int height)
{
    struct rect strip = *rect;
    *rect = rect_cut_top(&strip, strip.height - height);
    return strip;
}

struct rect rect_cut_left(struct rect *rect, int width)
{
    struct rect strip = *rect;
    strip.width = layout_clamp(width, 0, rect->width);
    rect->x += strip.width;
    rect->width -= strip.width;
    return strip;
}

struct rect rect_cut_right(struct rect *rect, int width)
{
    struct rect strip = *rect;
    *rect = rect_cut_left(&strip, strip.width - width);
    return strip;
}

struct rect rect_inset(struct rect rect, int columns, int lines)
{
    rect_cut_left(&rect, columns);
    rect_cut_right(&rect, columns);
    rect_cut_top(&rect, lines);
    rect_cut_bottom(&rect, lines);
    return rect;
}

bool rect_contains(struct rect rect, int x, int y)
{
    return x >= rect.x && x < rect.x + rect.width && y >= rect.y && y < rect.y + rect.height;
}

static struct slot *least_needed(struct slot *slots, size_t count)
{
    struct slot *least = NULL;
    for (struct slot *slot = slots; slot < slots + count; slot++)
        if (!slot->dropped && slot->priority > 0 && (!least || slot->priority >= least->priority))
            least = slot;
    return least;
}

int layout_fit(struct slot *slots, size_t count, int width)
{
    for (size_t i = 0; i < count; i++)
        width -= slots[i].dropped ? 0 : slots[i].width;
    for (struct slot *least; width < 0 && (least = least_needed(slots, count));) {
        least->dropped = true;
        width += least->width;
    }
    return width;
}
