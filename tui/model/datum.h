/* The value in one cell of a listing. The same value is drawn and sorted by, so they agree. */
#pragma once

#include "base/units.h"
#include "snapshot/estimate.h"
#include "snapshot/snapshot.h"
#include "tui/draw/canvas.h"

/* Before a self time that includes the time of callees, because they have no probes. */
#define CALLEES_MARK "+"

enum datum_kind {
    DATUM_NONE,
    DATUM_TEXT,
    DATUM_NAME, /* of a function: shortened with care */
    DATUM_NUMBER,
    DATUM_COUNT,
    DATUM_DURATION,
    DATUM_TIME_OF_DAY,
    DATUM_RATE,
    DATUM_QUANTITY, /* of a counter: it may be negative */
    DATUM_PERCENT,
    DATUM_METER,
    DATUM_SPARKLINE, /* of the row or event `whole` */
};

struct datum {
    enum datum_kind kind;
    unsigned style;
    int64_t whole;
    double real;
    const char *text;
    const char *mark;       /* goes before a number, and after a name if there is room; or NULL */
    enum accuracy accuracy; /* gives the mark, where there is no other */
    bool includes_callees;  /* a self time: it gets CALLEES_MARK, after any other */
    const struct history *history;
};

struct datum datum_text(const char *text, unsigned style);
struct datum datum_name(const char *name, const char *badge);
struct datum datum_whole(enum datum_kind kind, int64_t value);
/* A sum of times. It gets no heat colour, since every sum is long. */
struct datum datum_total(int64_t ns);
struct datum datum_real(enum datum_kind kind, double value);
/* Empty for NaN. */
struct datum datum_quantity(double value);
struct datum datum_marked(struct datum datum, const char *mark);
/* Marked as a lower bound if `at_least`. */
struct datum datum_at_least(struct datum datum, bool at_least);
/* Marked as no better than `accuracy`. */
struct datum datum_within(struct datum datum, enum accuracy accuracy);
/* A self time, marked if it is above 0 and `includes_callees`. */
struct datum datum_self(struct datum datum, bool includes_callees);
/* Its value or its lower bound, marked as such. A duration is taken to be a sum. */
struct datum datum_estimate(enum datum_kind kind, struct estimate estimate);
struct datum datum_sparkline(const struct history *history, uint32_t id);

bool datum_is_known(const struct datum *datum);
/* 0 for a text. */
double datum_number(const struct datum *datum);
/* A `style` other than 0 replaces the datum's own. */
void datum_draw(struct pen *pen, const struct datum *datum, unsigned style);

/* "", "~" or the glyph for a lower bound. */
const char *accuracy_glyph(enum accuracy accuracy, const struct glyphs *glyphs);
/* The ink that goes with a time: the longer, the hotter. */
unsigned duration_style(int64_t ns);
