#include "tui/widgets/listing.h"

#include <math.h>
#include <string.h>

void listing_finish(struct listing *listing)
{
    vec_finish(&listing->lines);
    table_finish(&listing->toggled);
}

/* Small, since the slowest calls of 5,000 functions are 50,000 of these. */
struct sort_item {
    double rank;      /* the lowest comes first */
    const char *text; /* or NULL */
    const struct line *line;
};

static int compare_items(const void *left, const void *right, void *direction)
{
    const struct sort_item *a = left, *b = right;
    int order = COMPARE(a->rank, b->rank);
    if (order == 0 && a->text && b->text && a->text != b->text)
        order = *(const int *)direction > 0 ? strcasecmp(a->text, b->text)
                                            : strcasecmp(b->text, a->text);
    if (order == 0)
        order = COMPARE(b->line->weight, a->line->weight);
    return order ? order : COMPARE(a->line, b->line);
}

void listing_sort(const struct listing *listing, struct lines *lines)
{
    size_t count = lines->count;
    if (listing->sort < 0 || count < 2)
        return;
    bool ascending = (listing->columns[listing->sort].flags & COLUMN_TEXT) != 0;
    int direction = ascending != listing->inverted ? 1 : -1;
    struct sort_item *items = xcalloc(count, sizeof(*items));
    for (size_t i = 0; i < count; i++) {
        struct datum datum = listing->cell(listing->context, &lines->items[i], listing->sort);
        /* Unknown values go last in either direction. */
        double rank = datum_is_known(&datum) ? direction * datum_number(&datum) : INFINITY;
        items[i] = (struct sort_item){lines->items[i].urgent ? -INFINITY : rank, datum.text,
                                      &lines->items[i]};
    }
    qsort_r(items, count, sizeof(*items), compare_items, &direction);
    struct lines sorted = {xcalloc(count, sizeof(struct line)), count, count};
    for (size_t i = 0; i < count; i++)
        sorted.items[i] = *items[i].line;
    vec_finish(lines);
    *lines = sorted;
    free(items);
}

enum fold listing_fold(const struct listing *listing, uint64_t key, enum fold by_default)
{
    if (!table_get(&listing->toggled, key))
        return by_default;
    return by_default == FOLD_OPEN ? FOLD_CLOSED : FOLD_OPEN;
}

/* Quick enough for every line, and seldom too small: a control character is shown as \xNN. */
static size_t rough_width(const char *text)
{
    size_t width = 0;
    for (; *text && width < 200; text++)
        width += (unsigned char)*text < ' ' ? 4 : 1;
    return width;
}

static void measure_names(struct listing *listing)
{
    listing->longest_name = 0;
    for (int column = 0; listing->columns[column].title; column++) {
        if (!(listing->columns[column].flags & COLUMN_MAIN))
            continue;
        vec_each(line, &listing->lines) {
            struct datum name = listing->cell(listing->context, line, column);
            size_t length = 2 * (size_t)line->depth + (line->fold ? 2 : 0) +
                            (name.text ? rough_width(name.text) : 0) +
                            (name.mark ? strlen(name.mark) + 1 : 0);
            listing->longest_name = MAX(listing->longest_name, length);
        }
    }
}

void listing_settle(struct listing *listing)
{
    const struct lines *lines = &listing->lines;
    measure_names(listing);
    size_t first = 0;
    while (first < lines->count && lines->items[first].aside)
        first++;
    if (!listing->pinned) {
        listing->cursor = first < lines->count ? first : 0;
        listing->top = 0;
        return;
    }
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->items[i].key == listing->cursor_key) {
            listing->cursor = i;
            return;
        }
    }
    if (lines->count > 0)
        listing_select(listing, MAX(listing->cursor, first < lines->count ? first : 0));
}

const struct line *listing_selected(const struct listing *listing)
{
    return listing->cursor < listing->lines.count ? &listing->lines.items[listing->cursor] : NULL;
}

void listing_select(struct listing *listing, size_t index)
{
    if (listing->lines.count == 0)
        return;
    listing->cursor = MIN(index, listing->lines.count - 1);
    listing->cursor_key = listing->lines.items[listing->cursor].key;
    listing->pinned = true;
}

void listing_seek(struct listing *listing, uint32_t row_id)
{
    const struct line *selected = listing_selected(listing);
    const struct line *found = selected && selected->row_id == row_id ? selected : NULL;
    vec_each(line, &listing->lines)
        if (!found && line->row_id == row_id)
            found = line;
    if (found)
        listing_select(listing, (size_t)(found - listing->lines.items));
}

size_t listing_first_in_sight(const struct listing *listing, size_t top)
{
    size_t page = (size_t)MAX(listing->page, 1), count = listing->lines.count;
    top = MIN(top, MIN(listing->cursor, count > page ? count - page : 0));
    return listing->cursor >= top + page ? listing->cursor - page + 1 : top;
}

static size_t offset(size_t index, long by)
{
    return by < 0 && (size_t)-by > index ? 0 : index + (size_t)by;
}

static enum listing_change move(struct listing *listing, long lines, bool with_page)
{
    listing_select(listing, offset(listing->cursor, lines));
    listing->top = listing->first_drawn =
        listing_first_in_sight(listing, offset(listing->first_drawn, with_page ? lines : 0));
    return LISTING_MOVED;
}

static enum listing_change toggle_fold(struct listing *listing)
{
    const struct line *line = listing_selected(listing);
    if (!line || line->fold == FOLD_NONE || line->fold == FOLD_LEAF)
        return LISTING_UNCHANGED;
    listing_select(listing, listing->cursor);
    if (!table_remove(&listing->toggled, line->key))
        table_put(&listing->toggled, line->key, listing);
    return LISTING_REARRANGED;
}

static enum listing_change fold_or_leave(struct listing *listing)
{
    const struct line *line = listing_selected(listing);
    if (!line || line->fold == FOLD_OPEN)
        return toggle_fold(listing);
    for (size_t i = listing->cursor; i-- > 0;)
        if (listing->lines.items[i].depth < line->depth)
            return move(listing, (long)i - (long)listing->cursor, false);
    return LISTING_UNCHANGED;
}

static enum listing_change sort_by(struct listing *listing, int column)
{
    if (column < 0 || (listing->columns[column].flags & COLUMN_UNSORTED))
        return LISTING_UNCHANGED;
    listing->top = 0;
    listing->inverted = column == listing->sort && !listing->inverted;
    listing->sort = column;
    return LISTING_REARRANGED;
}

static enum listing_change sort_by_neighbour(struct listing *listing, int step)
{
    int count = 0;
    while (listing->columns[count].title)
        count++;
    int column = listing->sort < 0 && step < 0 ? 0 : listing->sort;
    for (int tries = 0; tries < count; tries++) {
        column = (column + step + count) % count;
        if ((listing->shown & 1U << column) && !(listing->columns[column].flags & COLUMN_UNSORTED))
            return sort_by(listing, column);
    }
    return LISTING_UNCHANGED;
}

enum listing_change listing_act(struct listing *listing, struct request request)
{
    const struct line *line = listing_selected(listing);
    long page = MAX(listing->page, 1), count = (long)listing->lines.count;
    switch (request.action) {
    case ACTION_UP:
        return move(listing, -1, false);
    case ACTION_DOWN:
        return move(listing, 1, false);
    case ACTION_PAGE_UP:
        return move(listing, -page, true);
    case ACTION_PAGE_DOWN:
        return move(listing, page, true);
    case ACTION_FIRST:
        return move(listing, -count, false);
    case ACTION_LAST:
        return move(listing, count, false);
    case ACTION_SCROLL:
        return move(listing, request.argument, true);
    case ACTION_SELECT:
        return move(listing, request.argument - (long)listing->cursor, false);
    case ACTION_FOLD:
        return toggle_fold(listing);
    case ACTION_LEFT:
        return fold_or_leave(listing);
    case ACTION_RIGHT:
        return line && line->fold == FOLD_CLOSED ? toggle_fold(listing) : LISTING_UNCHANGED;
    case ACTION_SORT_LEFT:
        return sort_by_neighbour(listing, -1);
    case ACTION_SORT_RIGHT:
        return sort_by_neighbour(listing, 1);
    case ACTION_SORT_BY:
        return sort_by(listing, request.argument);
    case ACTION_SORT_INVERT:
        return sort_by(listing, listing->sort);
    default:
        return LISTING_UNCHANGED;
    }
}
