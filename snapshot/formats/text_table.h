/* Columns of text that line up. Cells are cleaned as they come in, so they may be untrusted. */
#pragma once

#include "base/units.h"
#include "base/vec.h"
#include "snapshot/estimate.h"

#include <stdio.h>

struct text_cell {
    size_t start, size; /* in the table's `bytes` */
    int width;
};

struct text_table {
    size_t columns;
    size_t text_columns; /* the first ones, which are aligned to the left */
    VEC(struct text_cell) cells;
    VEC(char) bytes;
    bool has_estimates, has_bounds, has_inexact_counts; /* since it was made, flushed or not */
};

void text_table_add(struct text_table *table, const char *format, ...) PRINTF_LIKE(2);
/* Adds each of `titles`, which ends with NULL. */
void text_table_add_all(struct text_table *table, const char *const *titles);
/* `mark` is one of ours, and comes first; 0 for none. */
void text_table_add_units(struct text_table *table, char mark, struct unit_text text);
/* With the mark for `accuracy`, unless it is unknown. */
void text_table_add_marked(struct text_table *table, enum accuracy accuracy, struct unit_text text);
/* The same for a count or a rate, whose row has this `count_accuracy` too. */
void text_table_add_counted(struct text_table *table, enum accuracy accuracy,
                            enum accuracy count_accuracy, struct unit_text text);
/* Explains the marks that text_table_add_marked has used. */
void text_table_explain_marks(const struct text_table *table, FILE *stream);
/* The exact number, or "-" for unknown. */
void text_table_add_count(struct text_table *table, int64_t count);
void text_table_add_duration(struct text_table *table, int64_t ns, bool ascii);
/* Ends a row, with empty cells if it is short. The first row sets the number of columns. */
void text_table_end_row(struct text_table *table);
/* Writes the table and empties it. */
void text_table_flush(struct text_table *table, FILE *stream);

/* Like fprintf, with the whole result cleaned: a newline has to be written separately. */
void text_put(FILE *stream, const char *format, ...) PRINTF_LIKE(2);
/* text_put and a newline. */
void text_put_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2);
