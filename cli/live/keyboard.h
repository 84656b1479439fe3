/* Carries out the commands that the dashboard makes of the user's keys. */
#pragma once

#include "cli/live/attacher.h"
#include "cli/live/outputs.h"
#include "cli/live/pickers.h"

struct keyboard {
    struct settings *settings; /* its profile grows as probes are added */
    struct notifier *notifier; /* has the dashboard */
    struct ending *ending;
    const struct attachment *attachment;
    struct attacher *attacher;
    struct outputs *outputs;
    struct pickers *pickers;
};

/* Handles all keys that are waiting. It does nothing while there is no dashboard. */
void keyboard_handle(struct keyboard *keyboard);
