/* The state of a live session, and the parts of the event loop that share it. */
#pragma once

#include "cli/common/jobs.h"
#include "cli/live/live.h"
#include "cli/output/call_log.h"
#include "cli/output/metrics_server.h"
#include "cli/output/saver.h"
#include "cli/watch/successor.h"
#include "collectors/session/session.h"

/* The tag of a request for a snapshot is an enum destination, or this if it is not to be saved. */
enum {
    FOR_A_LOOK = DESTINATION_COUNT
};

/* A process of `run` that waits for its probes. */
struct held {
    pid_t pid;
    struct follow_plan plan;
};

struct live {
    struct settings *settings; /* its profile grows as probes are added */
    struct error *error;       /* the failure that ends the run */
    struct notifier notifier;  /* has the dashboard, once that is open */
    int signal_fd;
    struct jobs *jobs;
    struct watchdog *watchdog;
    struct successors successors;

    struct pids pids;
    pid_t survey_pid; /* whose functions the picker lists */
    bool attaching, surveying;
    struct profile attached; /* the session's own copy */
    struct session *session;
    const struct snapshot *latest; /* NULL until the session's first report */
    int64_t end_ns;                /* or INT64_MAX */
    bool target_gone, adopting;
    bool ending;
    int ending_signal; /* or 0 */
    bool signalled_by_terminal;

    struct call_log *log;
    bool logging;
    struct metrics_server *metrics;
    const struct snapshot *baseline;
    const struct snapshot *printed; /* where the next interval of batch output starts */
    bool printing, stdout_closed;
    struct saver saver;

    struct launch *launch; /* NULL unless this is `run` */
    VEC(struct held) held; /* the processes that wait for the session to catch up */
    pid_t first_held;      /* the program that waits for its first probes, or 0 */
    struct follow_plan first_plan;
    bool early_release_noted;
    bool command_has_run;
};

/* live.c */
/* Ends the run with `cause`, unless it has already failed. */
void live_fail(struct live *live, const struct error *cause);

/* attaching.c: starts the session in the background. `held` is a program that has not run. */
void attaching_start(struct live *live, pid_t held);
void attaching_warn_unmatched(struct live *live, const struct error *cause);

/* reports.c */
void reports_handle(struct live *live);
/* Looks for successors. Returns when to call it again, or INT64_MAX. */
int64_t reports_tend_successors(struct live *live);

/* dashboard.c */
bool dashboard_open(struct live *live, struct error *error);
void dashboard_handle_keys(struct live *live);
void dashboard_close(struct live *live);

/* pickers.c */
void pickers_list_processes(struct live *live);
void pickers_list_functions(struct live *live);

/* outputs.c: all but the dashboard. */
/* Opens and checks everything, so that a fault shows before anything is attached. */
bool outputs_open(struct live *live, struct error *error);
void outputs_tick(struct live *live, const struct snapshot *snapshot);
/* Once the session has stopped; the first only if there is a log. */
void outputs_flush_log(struct live *live);
void outputs_save_final(struct live *live, const struct snapshot *snapshot);
void outputs_close(struct live *live);

/* printing.c: batch output. */
void printing_interval(struct live *live, const struct snapshot *snapshot);
/* Returns once all is printed, or a signal says not to wait for a slow reader. */
void printing_final(struct live *live, const struct snapshot *snapshot);

/* holding.c: the command of `run`, and the programs that it starts. */
void holding_tend(struct live *live);
/* The session has probed the process of the hold with this serial, which can now go on. */
void holding_caught_up(struct live *live, int serial);
/* Lets the first program go, once it has the probes that it waits for. */
void holding_release_first(struct live *live);
/* Returns the command's exit status. */
int holding_finish(struct live *live);
