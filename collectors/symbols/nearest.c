#include "collectors/symbols/nearest.h"

#include "base/memory.h"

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
    for (size_t length = 0; *glob && length < TEXT_MAX_TYPED_BYTES; glob++)
        if (!strchr("*?\\", *glob))
            nearest->wanted[length++] = *glob;
}

static size_t distance(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), limit = MIN((length + 1) / 3, 4), best = SIZE_MAX;
    size_t extra = MIN(strlen(name) - MIN(strlen(name), length), EDIT - 1);
    /* The name is also tried without each of its namespaces or packages. */
    for (const char *tail = name; length && *tail; tail += strspn(tail, ":./")) {
        size_t edits = text_edit_distance(wanted, tail, limit);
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
