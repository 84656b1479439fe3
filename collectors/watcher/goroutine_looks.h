/* Looks at the goroutines that are on no thread, in every Go process. */
#pragma once

#include "collectors/watcher/strands.h"

/* Zeroed is ready. */
struct goroutine_looks {
    struct table by_token; /* to a process's scan */
    struct strands *strands;
};

void goroutine_looks_finish(struct goroutine_looks *looks);
/* Scans each Go process once. */
void goroutine_looks_scan(struct engine *engine, struct goroutine_looks *looks);
/* The same, and then looks at the goroutines that call for it. */
void goroutine_looks_run(struct engine *engine, struct goroutine_looks *looks);
