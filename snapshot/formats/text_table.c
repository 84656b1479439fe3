#include "snapshot/formats/text_table.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum {
    WIDEST_COLUMN = 56 /* a longer name is never cut, but shifts only its own row */
};

__attribute__((format(printf, 1, 0))) static char *format_clean(const char *format,
                                                                va_list arguments)
{
    char *raw = NULL;
    int length = vasprintf(&raw, format, arguments);
    if (length < 0)
        abort();
    char *clean = text_clean(raw, (size_t)length);
    free(raw);
    return clean;
}

void text_put(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_clean(format, arguments);
    va_end(arguments);
    fputs(text, stream);
    free(text);
}

void text_put_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_clean(format, arguments);
    va_end(arguments);
    fprintf(stream, "%s\n", text);
    free(text);
}

/* Outside a UTF-8 locale, each character counts as one column. */
static int width_of(const char *text)
{
    int width = 0;
    while (*text && width <= WIDEST_COLUMN) {
        struct character character = text_character(text);
        width += character.width >= 0 ? character.width : 1;
        text += character.bytes;
    }
    return width;
}

/* `text` is clean. */
static void add_cell(struct text_table *table, char mark, const char *text)
{
    struct text_cell cell = {.start = table->bytes.count, .width = (mark != 0) + width_of(text)};
    if (mark)
        vec_push(&table->bytes, mark);
    for (; *text; text++)
        vec_push(&table->bytes, *text);
    cell.size = table->bytes.count - cell.start;
    vec_push(&table->cells, cell);
}

void text_table_add(struct text_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_clean(format, arguments);
    va_end(arguments);
    add_cell(table, 0, text);
    free(text);
}

void text_table_add_units(struct text_table *table, char mark, struct unit_text text)
{
    add_cell(table, mark, text.text);
}

void text_table_add_counted(struct text_table *table, enum accuracy accuracy,
                            enum accuracy count_accuracy, struct unit_text text)
{
    enum accuracy worst = accuracy_worst(accuracy, count_accuracy);
    if (worst == ACCURACY_EXACT || strcmp(text.text, "-") == 0) {
        add_cell(table, 0, text.text);
        return;
    }
    table->has_estimates |= accuracy == ACCURACY_ESTIMATED;
    table->has_bounds |= accuracy == ACCURACY_AT_LEAST;
    table->has_inexact_counts |= count_accuracy != ACCURACY_EXACT;
    text_table_add(table, "%s%s", accuracy_mark(worst), text.text);
}

void text_table_add_marked(struct text_table *table, enum accuracy accuracy, struct unit_text text)
{
    text_table_add_counted(table, accuracy, ACCURACY_EXACT, text);
}

void text_table_explain_marks(const struct text_table *table, FILE *stream)
{
    if (table->has_estimates)
        fputs("~ estimated: probed for only a part of the time, to limit overhead\n", stream);
    if (table->has_bounds)
        fputs(">= at least: probes were out for a part of the time, to limit overhead\n", stream);
    if (table->has_inexact_counts)
        fputs(">= at least, ~ about: optimised code cannot be counted exactly; see the notes\n",
              stream);
}

void text_table_add_all(struct text_table *table, const char *const *titles)
{
    for (; *titles; titles++)
        text_table_add(table, "%s", *titles);
}

void text_table_add_count(struct text_table *table, int64_t count)
{
    text_table_add_units(table, 0, units_exact(count));
}

void text_table_add_duration(struct text_table *table, int64_t ns, bool ascii)
{
    text_table_add_units(table, 0, units_duration(ns, ascii));
}

void text_table_end_row(struct text_table *table)
{
    if (!table->columns)
        table->columns = table->cells.count;
    while (table->columns && table->cells.count % table->columns)
        add_cell(table, 0, "");
}

static void write_row(const struct text_table *table, const struct text_cell *cells,
                      const int *widths, FILE *stream)
{
    int owed = 0; /* spaces are written only before text, so that no line ends with any */
    for (size_t i = 0; i < table->columns; i++) {
        int padding = MAX(widths[i] - cells[i].width, 0);
        bool left = i < table->text_columns;
        owed += left ? 0 : padding;
        if (cells[i].size) {
            for (; owed; owed--)
                fputc_unlocked(' ', stream);
            fwrite_unlocked(table->bytes.items + cells[i].start, 1, cells[i].size, stream);
        }
        owed += 2 + (left ? padding : 0);
    }
    fputc_unlocked('\n', stream);
}

void text_table_flush(struct text_table *table, FILE *stream)
{
    int *widths = xcalloc(table->columns + 1, sizeof *widths);
    for (size_t i = 0; table->columns && i < table->cells.count; i++) {
        int *widest = &widths[i % table->columns];
        *widest = MAX(*widest, MIN(table->cells.items[i].width, WIDEST_COLUMN));
    }
    flockfile(stream);
    for (size_t i = 0; table->columns && i < table->cells.count; i += table->columns)
        write_row(table, table->cells.items + i, widths, stream);
    funlockfile(stream);
    free(widths);
    vec_finish(&table->cells);
    vec_finish(&table->bytes);
    table->columns = 0;
}
