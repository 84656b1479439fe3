/* Tells the user what happens during a session: in the dashboard if there is one, else on stderr.
 */
#pragma once

#include "base/vec.h"
#include "tui/tui.h"

/* Zeroed is ready for use. */
struct notifier {
    struct tui *tui; /* or NULL */
    VEC(char *) kept;
    size_t not_kept;
};

void notify(struct notifier *notifier, enum tui_tone tone, const char *format, ...) PRINTF_LIKE(3);
/* For what the user will need afterwards: it is printed again when the dashboard has closed. */
void notify_lasting(struct notifier *notifier, enum tui_tone tone, const char *format, ...)
    PRINTF_LIKE(3);
/* Call it once the terminal has been given back. Later messages go to stderr. */
void notifier_leave_dashboard(struct notifier *notifier);
