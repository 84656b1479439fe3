/*
 * Searches a catalog by what the user has typed, which may have the parts of a PROBE: a MODULE: or
 * usdt: narrows the search, a glob matches as it would on the command line, and the rest is fuzzy.
 */
#pragma once

#include "snapshot/catalog.h"
#include "tui/model/fuzzy.h"

/* Zeroed is a search with no catalog. */
struct search {
    const struct catalog *catalog;
    struct fuzzy_index names;
    uint8_t *scores; /* of each entry, for `query` */
    char *query;
    size_t match_count;
    VEC(const struct catalog_entry *) best; /* the best first; equals in the catalog's order */
};

void search_set_catalog(struct search *search, const struct catalog *catalog);
void search_finish(struct search *search);
/* Fills `best` with at most `limit` entries. Repeating a search costs nothing. */
void search_run(struct search *search, const char *text, size_t limit);

bool search_is_glob(const char *query);
/* Whether it starts with MODULE: or usdt:. */
bool search_has_prefix(const char *query);
