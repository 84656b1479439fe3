#include "snapshot/formats/text_table.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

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

void text_table_add(struct text_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(&table->cells, format_clean(format, arguments));
    va_end(arguments);
}

void text_table_add_all(struct text_table *table, const char *const *titles)
{
    for (; *titles; titles++)
        text_table_add(table, "%s", *titles);
}

void text_table_add_count(struct text_table *table, int64_t count)
{
    if (count < 0)
        text_table_add(table, "-");
    else
        text_table_add(table, "%" PRId64, count);
}

void text_table_add_duration(struct text_table *table, int64_t ns, bool ascii)
{
    text_table_add(table, "%s", units_duration(ns, ascii).text);
}

void text_table_end_row(struct text_table *table)
{
    if (!table->columns)
        table->columns = table->cells.count;
    while (table->columns && table->cells.count % table->columns)
        vec_push(&table->cells, xstrdup(""));
}

/* Outside a UTF-8 locale, each character counts as one column. */
static int width_of(const char *text)
{
    int width = 0;
    for (; *text && width <= WIDEST_COLUMN; text++) {
        wchar_t wide = 0;
        if ((*text & 0xc0) == 0x80)
            continue;
        bool decoded =
            (*text & 0x80) && mbrtowc(&wide, text, strnlen(text, 4), &(mbstate_t){0}) <= 4;
        width += decoded && wcwidth(wide) >= 0 ? wcwidth(wide) : 1;
    }
    return width;
}

static void write_row(const struct text_table *table, char *const *cells, const int *widths,
                      FILE *stream)
{
    int owed = 0; /* spaces are written only before text, so that no line ends with any */
    for (size_t i = 0; i < table->columns; i++) {
        int padding = MAX(widths[i] - width_of(cells[i]), 0);
        bool left = i < table->text_columns;
        owed += left ? 0 : padding;
        if (*cells[i]) {
            fprintf(stream, "%*s%s", owed, "", cells[i]);
            owed = 0;
        }
        owed += 2 + (left ? padding : 0);
    }
    fputc('\n', stream);
}

void text_table_flush(struct text_table *table, FILE *stream)
{
    int *widths = xcalloc(table->columns + 1, sizeof *widths);
    for (size_t i = 0; table->columns && i < table->cells.count; i++) {
        int width = width_of(table->cells.items[i]);
        int *widest = &widths[i % table->columns];
        *widest = MAX(*widest, MIN(width, WIDEST_COLUMN));
    }
    for (size_t i = 0; table->columns && i < table->cells.count; i += table->columns)
        write_row(table, table->cells.items + i, widths, stream);
    free(widths);
    vec_each(cell, &table->cells)
        free(*cell);
    vec_finish(&table->cells);
    table->columns = 0;
}
