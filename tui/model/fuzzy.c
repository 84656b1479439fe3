#include "tui/model/fuzzy.h"

#include <string.h>

enum {
    NAME_LIMIT_BYTES = 1024,
    BLOCK_BYTES = 16,
    LENGTH_PENALTY_LIMIT = 20,
    GAP_PENALTY_LIMIT = 50,

    SCORE_LAST_PART = 220,
    SCORE_START = 180,
    SCORE_WORD = 150,
    SCORE_RUN = 125,
    SCORE_SCATTERED = 80,
};

static char lower(char letter)
{
    return (char)(letter + ((unsigned char)(letter - 'A') < 26 ? 'a' - 'A' : 0));
}

static void copy_lower(char *restrict to, const char *restrict from, size_t length)
{
    size_t i = 0;
    /* Blocks of a fixed size are what the compiler turns into vector code. */
    for (; i + BLOCK_BYTES <= length; i += BLOCK_BYTES)
        for (size_t j = 0; j < BLOCK_BYTES; j++)
            to[i + j] = lower(from[i + j]);
    for (; i < length; i++)
        to[i] = lower(from[i]);
    to[length] = '\0';
}

char *fuzzy_lower(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, 1);
    copy_lower(copy, text, strlen(text));
    return copy;
}

void fuzzy_add(struct fuzzy_index *index, const char *name)
{
    size_t length = strnlen(name, NAME_LIMIT_BYTES);
    if (index->size + length + 1 > index->capacity) {
        index->capacity = 2 * (index->size + length + 1);
        index->text = xrealloc(index->text, index->capacity, 1);
    }
    copy_lower(index->text + index->size, name, length);
    index->size += length + 1;
    vec_push(&index->ends, index->size);
}

void fuzzy_finish(struct fuzzy_index *index)
{
    free(index->text);
    vec_finish(&index->ends);
    *index = (struct fuzzy_index){0};
}

static int score_run(const char *name, const char *run, size_t length, const char *end)
{
    bool opens_part = run == name || run[-1] == ':' || run[-1] == '.';
    if (opens_part && run + length == end)
        return run == name ? FUZZY_BEST : SCORE_LAST_PART;
    if (opens_part)
        return SCORE_START;
    return run[-1] < 'a' || run[-1] > 'z' ? SCORE_WORD : SCORE_RUN;
}

int fuzzy_score(const struct fuzzy_index *index, size_t entry, const char *query, size_t length)
{
    const char *name = index->text + (entry ? index->ends.items[entry - 1] : 0);
    const char *end = index->text + index->ends.items[entry] - 1;
    const char *first = name, *at = name;
    for (size_t i = 0; i < length; i++, at++) {
        at = *at == query[i] ? at : memchr(at, query[i], (size_t)(end - at));
        if (!at)
            return 0;
        first = i == 0 ? at : first;
    }

    int score = SCORE_SCATTERED - (int)MIN((size_t)(at - first) - length, GAP_PENALTY_LIMIT);
    const char *run = (size_t)(at - first) == length ? first : strstr(first, query);
    if (run)
        score = score_run(name, run, length, end);
    /* The first run may not be the best: "get" in "widget::get". */
    if (run && run + length < end && memcmp(end - length, query, length) == 0)
        score = MAX(score, score_run(name, end - length, length, end));
    return score - (int)MIN(((size_t)(end - name) - length + 1) / 2, LENGTH_PENALTY_LIMIT);
}
