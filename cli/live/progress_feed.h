/* Brings the texts of base/progress.h from the threads that are at work to the event loop. */
#pragma once

#include "cli/common/notifier.h"

struct progress_feed {
    int fds[2]; /* the first is readable while there are texts */
};

/* It must not move. Finish it also after a failure. */
bool progress_feed_init(struct progress_feed *feed, struct error *error);
void progress_feed_finish(struct progress_feed *feed);
void progress_feed_show(struct progress_feed *feed, struct notifier *notifier);
