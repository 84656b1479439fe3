/* A PROBE as the user types it, taken apart, and the things that it can match. */
#pragma once

#include "collectors/symbols/image.h"
#include "collectors/symbols/usdt_site.h"

enum probe_kind {
    PROBE_NAME,
    PROBE_ADDRESS,
    PROBE_EVENT,
    PROBE_LINE,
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
    int line;          /* with FILE:LINE as the pattern */
    bool symbols_only; /* DWARF is not read for inlined copies */
};

bool probe_parse(struct probe *probe, const char *text, struct error *error);
void probe_finish(struct probe *probe);
/* Whether it is `event:PROVIDER:NAME`. */
bool probe_is_source_event(const char *text);
bool probe_is_counter(const char *text);

/* Whether it is FILE:LINE. */
bool probe_is_line(const char *text);

struct snippets;

struct match {
    struct image *image;
    uint64_t address;              /* a function's first instruction */
    const char *symbol;            /* the name that matched, as in the file; NULL if it has none */
    char *note;                    /* why its figures may mislead, or NULL */
    const struct usdt_site *sites; /* an event's sites in this image; NULL for a function */
    size_t site_count;
    struct snippets *snippets;  /* a function's inlined copies, or a line's code; or NULL */
    bool is_inlined_only;       /* there is nothing but those, and `address` is in one of them */
    const char *copies_failure; /* why its copies could not be sought, or NULL */
};

struct matches VEC_OF(struct match);
