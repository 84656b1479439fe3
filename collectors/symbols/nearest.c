#include "collectors/symbols/nearest.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    EDIT = 100, /* the distance of one typing mistake */
    MAX_SHOWN_BYTES = 160,
};

void nearest_init(struct nearest *nearest, const char *glob)
{
    *nearest = (struct nearest){0};
    for (size_t length = 0; *glob && length < NEAREST_MAX_BYTES; glob++)
        if (!strchr("*?\\", *glob))
            nearest->wanted[length++] = (char)tolower((unsigned char)*glob);
}

/* Insertions, deletions, changes and swaps of neighbours; SIZE_MAX if more than `limit`. */
static size_t count_edits(const char *wanted, const char *name, size_t limit)
{
    size_t width = strlen(wanted), height = strlen(name);
    if (MAX(width, height) - MIN(width, height) > limit)
        return SIZE_MAX;
    size_t rows[3][NEAREST_MAX_BYTES + 1] = {0};
    for (size_t x = 0; x <= width; x++)
        rows[0][x] = x;
    for (size_t y = 1; y <= height; y++) {
        size_t *row = rows[y % 3], *above = rows[(y + 2) % 3], *two_above = rows[(y + 1) % 3];
        size_t least = row[0] = y;
        int letter = tolower((unsigned char)name[y - 1]);
        for (size_t x = 1; x <= width; x++) {
            row[x] = MIN(MIN(row[x - 1], above[x]) + 1, above[x - 1] + (wanted[x - 1] != letter));
            if (x > 1 && y > 1 && wanted[x - 2] == letter &&
                wanted[x - 1] == tolower((unsigned char)name[y - 2]))
                row[x] = MIN(row[x], two_above[x - 2] + 1);
            least = MIN(least, row[x]);
        }
        if (least > limit)
            return SIZE_MAX;
    }
    return rows[height % 3][width] <= limit ? rows[height % 3][width] : SIZE_MAX;
}

static size_t distance(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), limit = MIN((length + 1) / 3, 4), best = SIZE_MAX;
    size_t extra = MIN(strlen(name) - MIN(strlen(name), length), EDIT - 1);
    /* The name is also tried without each of its namespaces or packages. */
    for (const char *tail = name; length && *tail; tail += strspn(tail, ":./")) {
        size_t edits = count_edits(wanted, tail, limit);
        if (edits != SIZE_MAX)
            best = MIN(best, edits * EDIT + (tail == name ? 0 : extra));
        tail += strcspn(tail, ":./");
    }
    if (length >= 3 && strcasestr(name, wanted))
        best = MIN(best, EDIT + EDIT / 2 + extra);
    return best;
}

void nearest_offer(struct nearest *nearest, const char *prefix, const char *name)
{
    size_t score = strlen(name) <= MAX_SHOWN_BYTES ? distance(nearest->wanted, name) : SIZE_MAX;
    if (score == SIZE_MAX)
        return;
    char *text = xprintf("%s%s", prefix, name);
    size_t place = 0;
    while (place < NEAREST_COUNT && nearest->best[place].text &&
           nearest->best[place].distance <= score && strcmp(nearest->best[place].text, text) != 0)
        place++;
    if (place == NEAREST_COUNT ||
        (nearest->best[place].text && nearest->best[place].distance <= score)) {
        free(text);
        return;
    }
    free(nearest->best[NEAREST_COUNT - 1].text);
    for (size_t i = NEAREST_COUNT - 1; i > place; i--)
        nearest->best[i] = nearest->best[i - 1];
    nearest->best[place].text = text;
    nearest->best[place].distance = score;
}

char *nearest_finish(struct nearest *nearest)
{
    char *list = nearest->best[0].text;
    for (size_t i = 1; i < NEAREST_COUNT && nearest->best[i].text; i++) {
        bool is_last = i + 1 == NEAREST_COUNT || !nearest->best[i + 1].text;
        char *longer = xprintf("%s%s%s", list, is_last ? " or " : ", ", nearest->best[i].text);
        free(list);
        free(nearest->best[i].text);
        list = longer;
    }
    *nearest = (struct nearest){0};
    return list;
}
