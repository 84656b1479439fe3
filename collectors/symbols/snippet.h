/*
 * A snippet is the code that one piece of source has become inside one function, its host: an
 * inlined copy of a function, or a source line. The compiler may have scattered it among the host's
 * own instructions, and may have duplicated it. A pass is one run through it.
 *
 * This is only what the debug information claims. plan/snippets.h checks it against the code.
 */
#pragma once

#include "collectors/symbols/image_raw.h"

/* One row of a line table. It holds up to the next row. */
struct line_row {
    uint64_t address;
    const char *file;
    int line; /* 0 for code that is of no one line */
    uint16_t column;
    bool is_statement;
};

/* By ascending address, and in the compiler's order at one address. */
struct line_table {
    const struct line_row *rows;
    size_t count;
    bool has_markers; /* the rows with `is_statement` are markers */
};

/* Whose variables a line sees where it begins. The instruction there need not tell: it may be of a
 * function that the line calls, or of the caller. */
struct line_scope {
    const void *function; /* libdw's Dwarf_Die for the host or copy that holds the line */
    uint64_t address;     /* of some of the line's code, which tells the blocks that it is in */
    int line;
    uint32_t view; /* at a marker: which of the rows at its address it is */
    bool has_view;
    bool is_unsure; /* it may as well be another copy of that function */
};

/*
 * GCC marks the place in the control flow at which each statement and each inlined call begins,
 * wherever it has moved their instructions. This sums up its markers at one address.
 */
struct marker {
    uint64_t address;
    enum {
        BEGINS_NEVER,
        BEGINS_IF_OUTSIDE, /* unless the marker before it was the snippet's too */
        BEGINS_ALWAYS,
    } begins;
    bool is_inside;          /* the last of them is the snippet's */
    struct line_scope scope; /* where a line begins */
};

/* How a pass begins, as seen from its entry site. Registers have a bit for each DWARF number. */
struct arrival {
    uint64_t address;    /* where it begins, a little before or after the site; 0 if that varies */
    uint32_t prepared;   /* the caller has just written these */
    uint32_t changed;    /* these differ at the site */
    bool memory_differs; /* at the site, from what the source would have as the pass begins */
};

/* Code of a call that is inlined into a copy. */
struct inner_range {
    struct range range;
    uint64_t call; /* tells it from the other calls */
};

struct snippet {
    uint64_t host; /* where that function starts */
    const struct range *ranges;
    size_t range_count;
    const struct marker *markers; /* by ascending address; none if the compiler wrote none */
    size_t marker_count;
    const struct line_table *lines;
    struct line_scope scope; /* of a line; its markers have their own */

    /* The rest is for an inlined copy. */
    const struct range *blocks; /* the parts of it that are in a nested scope, as a loop's are */
    size_t block_count;
    const struct inner_range *inner; /* its own inlined calls, each before those inside it */
    size_t inner_count;
    bool is_in_block; /* it is called from such a scope */
    bool is_remnant;  /* it only continues the calls of another copy, which GCC split or merged */
    bool is_merged;   /* the compiler has made it, or a copy that it is in, of several calls */
    bool has_lost_marker; /* other copies have markers, and it has none or too few */
    bool is_in_itself;    /* the host is the same function */
    uint8_t depth;        /* 1 if the host itself calls it */
    uint8_t recursion;    /* how many copies of the same function it is inside */
    const char *caller;   /* the function that calls it, which may be inlined too */
    const char *call_file;
    int call_line;
    bool caller_is_inlined;
    void *entry; /* libdw's Dwarf_Die for it */
};

/* Declares `each`, a pointer to each of its ranges in turn. */
#define snippet_each_range(each, snippet)              \
    for (const struct range *each = (snippet)->ranges; \
         (each) && (each) < (snippet)->ranges + (snippet)->range_count; (each)++)

/* All the snippets of one function or line in one image, by host and then by recursion. */
struct snippets {
    const char *name; /* a function's, as a symbol would have it; or FILE:LINE */
    const char *file;
    int line;
    bool is_line;
    bool has_lost_calls; /* some copies of its callers have no code left of a call that others have
                          */
    uint64_t address;    /* of some of its code */
    struct snippet *items;
    size_t count;
};

/* The index of the first row at or after `address`. */
size_t line_table_seek(const struct line_table *table, uint64_t address);
/* The row that describes the instruction at `address`, or NULL. */
const struct line_row *line_table_at(const struct line_table *table, uint64_t address);
/* For a pass of a line that begins at `address`. */
const struct line_scope *snippet_scope_at(const struct snippet *snippet, uint64_t address);
/* The first that has code at `address`, or NULL. */
const struct snippet *snippets_at(const struct snippets *snippets, uint64_t address);
/* The number of snippets from `first` on that have its host and its recursion. */
size_t snippets_group_size(const struct snippets *snippets, size_t first);
/* Tells apart functions of one name, by where they are declared. `file` may be NULL. */
uint64_t snippets_identity(const char *name, const char *file, int line);
