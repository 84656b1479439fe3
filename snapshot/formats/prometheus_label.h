/* Labels of Prometheus's text format. */
#pragma once

#include "base/arena.h"

/* The labels `before`, which may be "", and one more. `value` may be untrusted. */
const char *prometheus_label(struct arena *arena, const char *before, const char *name,
                             const char *value);
