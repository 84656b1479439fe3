/* Where a live session's figures go, apart from the dashboard, and the baseline that it reads. */
#pragma once

#include "cli/live/printer.h"
#include "cli/output/call_log.h"
#include "cli/output/metrics_server.h"
#include "cli/output/saver.h"
#include "collectors/session/session.h"

/* Set the members above the gap, and zero the rest. Pointers are NULL for what was not asked for.
 */
struct outputs {
    const struct settings *settings;
    struct notifier *notifier;
    struct jobs *jobs;
    struct ending *ending;

    struct printer printer;
    struct saver saver;
    struct call_log *log;
    bool is_logging; /* a key turns the log off and on */
    struct metrics_server *metrics;
    const struct snapshot *baseline;
};

/* Opens and checks everything, so that a fault shows before anything is attached. */
bool outputs_open(struct outputs *outputs, struct error *error);
void outputs_close(struct outputs *outputs);

/* At the end of each interval. */
void outputs_tick(struct outputs *outputs, struct session *session,
                  const struct snapshot *snapshot);

/* Once the session has stopped; the first only if there is a log. */
void outputs_flush_log(struct outputs *outputs);
void outputs_save_final(struct outputs *outputs, struct session *session,
                        const struct snapshot *snapshot);
