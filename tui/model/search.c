#include "tui/model/search.h"

#include "base/text.h"

#include <string.h>

enum {
    /* A function that was seen at work wins among matches of one kind. */
    SAMPLED_BONUS = 15,
    SCORE_COUNT = FUZZY_BEST + SAMPLED_BONUS + 1,
};

struct query {
    char *module;            /* NULL for any */
    const char *events_only; /* "usdt", "event" or "counter"; NULL for anything */
    bool is_glob;
    const char *name;
    char *lower;
    size_t length;
};

void search_finish(struct search *search)
{
    if (search->catalog)
        arena_release(search->catalog->arena);
    fuzzy_finish(&search->names);
    vec_finish(&search->best);
    free(search->scores);
    free(search->query);
    *search = (struct search){0};
}

void search_set_catalog(struct search *search, const struct catalog *catalog)
{
    arena_retain(catalog->arena);
    search_finish(search);
    search->catalog = catalog;
    search->scores = xcalloc(catalog->entries.count + 1, 1);
}

bool search_is_glob(const char *query)
{
    return strpbrk(query, "*?") != NULL;
}

/* The colon after a module, as opposed to one of a C++ scope; or NULL. */
static const char *module_colon(const char *query)
{
    const char *colon = strchr(query, ':');
    return colon && colon != query && colon[1] != ':' ? colon : NULL;
}

bool search_has_prefix(const char *query)
{
    return module_colon(query) != NULL;
}

static bool in_module(const char *module, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncmp(module, wanted, length) == 0 && strchr(".-", module[length]);
}

static bool has_module(const struct catalog *catalog, const char *wanted)
{
    const char *checked = NULL;
    vec_each(entry, &catalog->entries) {
        if (entry->module != checked && in_module(entry->module, wanted))
            return true;
        checked = entry->module;
    }
    return false;
}

static struct query parse_query(const struct catalog *catalog, const char *text)
{
    struct query query = {.name = text, .is_glob = search_is_glob(text)};
    const char *colon = module_colon(text);
    if (colon) {
        char *prefix = xstrndup(text, (size_t)(colon - text));
        static const char *const kinds[] = {"usdt", "event", "counter"};
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (strcmp(prefix, kinds[i]) == 0 && (i == 0 || !has_module(catalog, prefix)))
                query.events_only = kinds[i];
        /* Anything else before a colon is a provider, or a scope that is half typed. */
        if (!query.events_only && has_module(catalog, basename(prefix)))
            query.module = xstrdup(basename(prefix));
        if (query.events_only || query.module)
            query.name = colon + 1;
        free(prefix);
    }
    query.lower = fuzzy_lower(query.name);
    query.length = strlen(query.lower);
    return query;
}

static int score_entry(const struct search *search, size_t index, const struct query *query)
{
    const struct catalog_entry *entry = &search->catalog->entries.items[index];
    const char *kind = entry->prefix ? entry->prefix : "usdt";
    if ((query->events_only && (!entry->is_event || strcmp(kind, query->events_only) != 0)) ||
        (query->module && !in_module(entry->module, query->module)))
        return 0;
    if (query->length == 0 || query->is_glob)
        return query->length == 0 || text_glob(query->name, entry->name);
    int score = fuzzy_score(&search->names, index, query->lower, query->length);
    bool sampled = score > 0 && (entry->total_share > 0 || entry->blocked_threads > 0);
    return score + (sampled ? SAMPLED_BONUS : 0);
}

/* Whether only what matched the last query can match this one. */
static bool narrows(const char *last, const char *text)
{
    return last && strncmp(last, text, strlen(last)) == 0 && !search_is_glob(text) &&
           !search_has_prefix(last) && !search_has_prefix(text);
}

/* A counting sort: there are few scores, and it keeps the catalog's order among equals. */
static void collect_best(struct search *search, const size_t *counts, size_t limit)
{
    size_t next[SCORE_COUNT] = {0};
    search->match_count = 0;
    for (int score = SCORE_COUNT - 1; score > 0; score--) {
        next[score] = search->match_count;
        search->match_count += counts[score];
    }
    search->best.count = 0;
    while (search->best.count < MIN(search->match_count, limit))
        vec_push(&search->best, NULL);
    for (size_t i = 0; i < search->catalog->entries.count; i++) {
        uint8_t score = search->scores[i];
        if (score > 0 && next[score] < search->best.count)
            search->best.items[next[score]++] = &search->catalog->entries.items[i];
    }
}

void search_run(struct search *search, const char *text, size_t limit)
{
    if (!search->catalog || (search->query && strcmp(search->query, text) == 0))
        return;
    size_t count = search->catalog->entries.count;
    for (size_t i = search->names.ends.count; i < count; i++)
        fuzzy_add(&search->names, search->catalog->entries.items[i].name);

    struct query query = parse_query(search->catalog, text);
    bool narrowing = narrows(search->query, text);
    size_t counts[SCORE_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!narrowing || search->scores[i] > 0)
            search->scores[i] = (uint8_t)score_entry(search, i, &query);
        counts[search->scores[i]]++;
    }
    collect_best(search, counts, limit);
    free(query.module);
    free(query.lower);
    free(search->query);
    search->query = xstrdup(text);
}
