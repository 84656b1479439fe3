/*
 * A table with a cursor. A view supplies the lines and says what is in each cell; the listing
 * sorts, folds, scrolls and draws. The cursor follows a line's key, not its position.
 */
#pragma once

#include "base/table.h"
#include "tui/model/datum.h"

enum {
    COLUMN_LIMIT = 20
};

enum column_flag {
    COLUMN_TEXT = 1,      /* on the left, and sorted from A */
    COLUMN_MAIN = 2,      /* holds the indentation, and is as wide as its texts need */
    COLUMN_UNSORTED = 4,  /* nothing can be sorted by it */
    COLUMN_SPARKLINE = 8, /* its title tells the time that it covers */
};

struct column {
    const char *title;
    int width;
    int priority; /* the highest is dropped first, and 0 never */
    unsigned flags;
    int widest;       /* it takes spare room up to this width */
    const char *help; /* for the sort menu */
};

enum fold {
    FOLD_NONE,
    FOLD_LEAF, /* nothing to fold, but lined up with lines that have */
    FOLD_OPEN,
    FOLD_CLOSED,
};

struct line {
    uint64_t key;
    uint32_t row_id; /* the function, span or event that it is about, or 0 */
    int kind;        /* the view's own */
    int depth;
    enum fold fold;
    bool urgent;      /* sorted before the rest */
    bool aside;       /* the cursor does not start here */
    unsigned style;   /* for all of the line, unless 0 */
    const char *flag; /* a glyph for the margin, or NULL */
    int64_t weight;   /* the heavier of two lines that sort alike comes first */
    const void *item;
};

struct lines VEC_OF(struct line);

struct listing {
    const struct column *columns; /* up to one without a title */
    struct datum (*cell)(const void *context, const struct line *line, int column);
    const void *context;
    const struct history *history;
    bool has_long_values; /* names that cannot be shortened with care, and so get more room */
    unsigned hidden;      /* a bit for each column that has nothing to tell */

    struct lines lines;
    size_t cursor;
    size_t top;  /* as the user left it: a cursor that its line carries off scrolls only while it is
                    away */
    bool pinned; /* until then the cursor stays on the first line, whichever that is */
    uint64_t cursor_key;
    int sort; /* a column, or -1 for the order in which lines were added */
    bool inverted;
    struct table toggled; /* the keys of lines folded otherwise than by default */

    size_t longest_name;
    size_t first_drawn;
    int page;       /* lines in sight when last drawn */
    unsigned shown; /* the columns that fitted then */
};

enum listing_change {
    LISTING_UNCHANGED,
    LISTING_MOVED,
    LISTING_REARRANGED, /* the lines must be built again */
};

void listing_finish(struct listing *listing);

void listing_sort(const struct listing *listing, struct lines *lines);
enum fold listing_fold(const struct listing *listing, uint64_t key, enum fold by_default);
/* To be called once the lines have been replaced. */
void listing_settle(struct listing *listing);

/* NULL if there are no lines. */
const struct line *listing_selected(const struct listing *listing);
void listing_select(struct listing *listing, size_t index);
/* Selects the first line about this row, unless such a line is selected. */
void listing_seek(struct listing *listing, uint32_t row_id);
/* The line nearest to `top` that a page with the cursor on it can start at. */
size_t listing_first_in_sight(const struct listing *listing, size_t top);
enum listing_change listing_act(struct listing *listing, struct request request);

void listing_draw(struct listing *listing, struct canvas *canvas, struct rect area);
