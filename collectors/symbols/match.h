/* From a PROBE, as the user types it, to the code that it names. */
#pragma once

#include "base/vec.h"
#include "collectors/symbols/space.h"
#include "collectors/symbols/usdt.h"

enum probe_kind {
    PROBE_NAME,
    PROBE_ADDRESS,
    PROBE_EVENT,
};

struct probe {
    enum probe_kind kind;
    char *text;    /* as typed */
    char *module;  /* NULL if none was given */
    char *pattern; /* a glob; "provider:name" for an event */
    char *table;   /* a glob of variables, one of which must point to the function; or NULL */
    uint64_t address;
};

bool probe_parse(struct probe *probe, const char *text, struct error *error);
void probe_finish(struct probe *probe);

struct match {
    struct image *image;
    uint64_t address;              /* a function's first instruction */
    const char *symbol;            /* the name that matched, as in the file; NULL if it has none */
    char *note;                    /* why its figures may mislead, or NULL */
    const struct usdt_site *sites; /* an event's sites in this image; NULL for a function */
    size_t site_count;
};

struct matches VEC_OF(struct match);

/*
 * Appends what `probe` names in `space`, one match for each address or event. An IFUNC gives the
 * variant that process `pid` uses (0: there is no process). A module given by path matches even if
 * it is not mapped yet. False if nothing matches: the error says why and offers the nearest names.
 * That search takes time, so it is skipped when `error` is NULL.
 */
bool probe_resolve(const struct probe *probe, struct image_cache *cache, const struct space *space,
                   pid_t pid, struct matches *matches, struct error *error);
void matches_finish(struct matches *matches);

/* Where a call through the GOT slot at `slot` of `from` arrives in process `pid`, whether or not
 * the loader has bound it yet. */
bool import_resolve(const struct space *space, pid_t pid, struct image *from, uint64_t slot,
                    struct image **image, uint64_t *address);
