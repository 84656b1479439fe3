/*
 * From events to counters. .NET has two kinds, and both report by events, once an interval.
 *
 * An EventCounter belongs to an EventSource, which sends an event "EventCounters" for each one.
 * An instrument belongs to a Meter. The source System.Diagnostics.Metrics speaks for all of those:
 * it sends an event for each instrument and set of tags, and then one that ends the report.
 */
#pragma once

#include "collectors/runtimes/dotnet/counter_tallies.h"
#include "collectors/runtimes/dotnet/metadata.h"

#define METRICS_PROVIDER "System.Diagnostics.Metrics"

struct counter_patterns VEC_OF(const char *); /* globs of "SOURCE:NAME" */

/* All who listen to a process's meters must agree on these. */
struct meter_settings {
    unsigned long most_histograms, most_series;
    double interval_s;
};

/* The counters of one process. Set the first five members, and zero the rest. */
struct counter_events {
    struct counter_tallies *tallies;
    const struct counter_patterns *patterns;
    pid_t pid;
    bool tags_pid;   /* its series get the tag "pid", to keep them apart from another process's */
    bool only_lists; /* an instrument gets a tally though it is not read */

    struct table instruments; /* the tallies of those that are read, by their addresses */
    VEC(char *) new_meters;   /* that have matching instruments; the owner takes and frees them */
    bool has_listed;          /* the instruments that it had when it was first read */
    bool has_late_meters;     /* `new_meters` has one that was made after that */
    int64_t meters_reported_ns;
    struct table sources_reported_ns; /* of int64_t, by the hash of an EventSource's name */
    struct meter_settings others;     /* what another listener has set, if ours were refused */
    const char *problem;              /* for the user, or NULL */
};

/* Ignores events of other kinds, and damaged ones. */
void counter_events_add(struct counter_events *counters, const struct trace_event *event);
/* Whether a source that reports has yet to do so for the time up to `at_ns`. */
bool counter_events_are_behind(const struct counter_events *counters, int64_t at_ns);
void counter_events_finish(struct counter_events *counters);
