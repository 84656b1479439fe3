#include "cli/live/ending.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stream.h"
#include "cli/common/message.h"
#include "cli/common/signals.h"

#include <poll.h>

void ending_fail(struct ending *ending, const struct error *cause)
{
    if (ending->error->kind == ERROR_NONE)
        *ending->error = *cause;
    ending->has_begun = true;
}

void ending_wait(struct ending *ending, int wait_ms)
{
    struct pollfd inputs[] = {{jobs_fd(ending->jobs), POLLIN, 0}, {ending->signal_fd, POLLIN, 0}};
    poll(inputs, COUNT_OF(inputs), wait_ms);
    for (int signal; (signal = signals_next(ending->signal_fd, NULL));)
        if (signal_asks_to_end(signal))
            ending->signal = signal;
    if (ending->signal || clock_monotonic_ns() >= ending->due_ns || !ending->is_patient)
        streams_hurry();
    messages_flush();
    jobs_collect(ending->jobs);
}
