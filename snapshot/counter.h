/*
 * A counter is a number that the target keeps itself, and reports about once a second: items sold,
 * the size of a queue. These numbers may be fractions and may be negative, so here unknown is NaN.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum counter_kind {
    COUNTER_TOTAL,     /* it only grows. Its value is what it has gained since attach */
    COUNTER_GAUGE,     /* its value is the latest reading */
    COUNTER_HISTOGRAM, /* its value is the mean of the measurements since attach */
};

/* A counter's figures for one set of tags, or for all of them together. */
struct counter_series {
    uint32_t id;      /* for the history; no row, event or other series has it */
    const char *tags; /* "method=GET,status=200", or "" */
    double value;
    int64_t measured_ns; /* the time that the target's reports cover */
    /* Of a histogram's measurements, or a gauge's readings, since attach. */
    double count, sum, min, max;
    /* Of the latest report: its rate, and the percentiles of the last one that had any. */
    double last_rate, p50, p95, p99;
};

struct counter {
    const char *name; /* "SOURCE:NAME" */
    enum counter_kind kind;
    const char *unit, *description;
    struct counter_series all;
    struct {
        const struct counter_series *items; /* empty if it has no tags */
        size_t count;
    } by;
    struct {
        const char *const *items;
        size_t count;
    } notes;
};
