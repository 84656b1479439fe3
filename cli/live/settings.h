/* All that the options of `attach`, `run` and `demo` say. */
#pragma once

#include "cli/common/terminal.h"
#include "cli/rules/rule_options.h"
#include "cli/watch/watchdog.h"

extern const struct option_spec target_options[], output_options[], watchdog_options[];

/* For `struct command`. */
extern const char *const live_most_used[];
#define LIVE_OPTIONS \
    target_options, rule_options, output_options, watchdog_options, terminal_options

enum display {
    DISPLAY_DASHBOARD,
    DISPLAY_TEXT,
    DISPLAY_JSON,
    DISPLAY_NOTHING,
};

struct settings {
    struct profile profile; /* as asked for */
    struct tuning tuning;   /* in force: the profile's, and the defaults */
    struct event_filter filter;
    size_t auto_count; /* how many functions to choose by sampling */
    bool children, wait, plain_plans, reattach, allows_agent;
    int64_t duration_ns; /* 0: no end */

    enum display display;
    struct tui_options looks;
    const char *output, *log, *listen, *baseline; /* each may be NULL */
    int64_t log_above_ns;
    bool listen_fields;
    bool stdout_is_data; /* a snapshot, a log or JSON lines: nothing else may go there */
    struct watchdog_options watchdog;
};

/* `default_overhead` is for the guard: a share, or negative for none. The caller finishes
 * `settings`, also after a failure. */
bool settings_init(struct settings *settings, const struct arguments *arguments,
                   const char *const *probes, size_t probe_count, double default_overhead,
                   struct error *error);
void settings_finish(struct settings *settings);
