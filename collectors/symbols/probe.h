/* A PROBE as the user types it, taken apart, and the things that it can match. */
#pragma once

#include "collectors/symbols/image.h"
#include "collectors/symbols/usdt_site.h"

enum probe_kind {
    PROBE_NAME,
    PROBE_ADDRESS,
    PROBE_EVENT,
    PROBE_SOURCE_EVENT, /* of a .NET EventSource */
    PROBE_COUNTER,      /* a .NET EventCounter, or an instrument of a Meter */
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
/* Whether it is `event:PROVIDER:NAME`. */
bool probe_is_source_event(const char *text);
bool probe_is_counter(const char *text);

struct match {
    struct image *image;
    uint64_t address;              /* a function's first instruction */
    const char *symbol;            /* the name that matched, as in the file; NULL if it has none */
    char *note;                    /* why its figures may mislead, or NULL */
    const struct usdt_site *sites; /* an event's sites in this image; NULL for a function */
    size_t site_count;
};

struct matches VEC_OF(struct match);
