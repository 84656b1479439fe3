/*
 * A source is one provider as it is enabled: a feed of its own, so that the guard can sample one
 * that floods and leave the others exact. Here is how much of the time it has been read.
 */
#pragma once

#include "collectors/runtimes/dotnet/feeds.h"
#include "collectors/runtimes/dotnet/keywords.h"

struct source {
    struct provider provider;
    struct eventpipe_request request;
    const struct provider *known; /* as in known_events.h; NULL for a plain EventSource */
    int64_t making_ns;            /* likewise */
    int announcements_due;        /* see web_requests.h */
    struct feed *feed;
    struct table rows_by_type; /* of the streams that are open */
    void *owner;
    pid_t pid;                                 /* of a process that has it */
    const struct keyword_names *keyword_names; /* NULL until they are needed */
    bool is_registered;                        /* some process is known to have it */
    bool has_rows;                             /* for all the events that it declares */
    bool is_unused;                            /* its rows have been removed */

    int running;       /* in so many processes */
    bool is_held_back; /* the guard samples it */
    bool has_rested, was_cut_off;
    int64_t dropped;
    int64_t since_ns; /* when its clocks were last settled */
    bool is_skipping; /* since then */
    int64_t probed_ns, skipped_ns;

    int64_t events, cost_ns; /* since attach */
    /* While it rests, it is taken to go on at this rate; 0 if that is not known. */
    double likely_per_ns;
    double likely_events;
    int64_t likely_ns;
};

struct sources VEC_OF(struct source *);

/* Brings its clocks up to `at_ns`. */
void source_settle(struct source *source, int64_t at_ns);
void source_start(struct source *source, int64_t at_ns);
void source_end(struct source *source, enum feed_ending ending, int64_t at_ns);

/* What a row of the source says of itself. */
struct coverage {
    enum row_state state;
    int64_t probed_ns, skipped_ns;
    struct unseen unseen;
    LIST(const char *) notes;
};

/* A row's own part in that. Zeroed is new. */
struct row_coverage {
    bool is_removed;
    int64_t probed_ns, skipped_ns, likely_ns;
    double likely;
    struct source seen; /* as of the last time */
    int64_t count;      /* likewise */
    double share;       /* of the source's events, lately */
};

/* `count` is of the row's events so far. `note` is added to the notes unless it is NULL. */
struct coverage source_cover(const struct source *source, struct row_coverage *row, int64_t count,
                             const char *note, struct arena *arena);

/* Puts it into a struct row or a struct event. */
#define COVER(row, coverage)                                                       \
    ((row)->state = (coverage).state, (row)->probed_ns = (coverage).probed_ns,     \
     (row)->skipped_ns = (coverage).skipped_ns, (row)->unseen = (coverage).unseen, \
     (row)->notes.items = (coverage).notes.items, (row)->notes.count = (coverage).notes.count)
