/* Fills a profile by watching one process for a while, without stopping it. */
#pragma once

#include "collectors/survey/cpu_profile.h"

/* Samples the threads that run, and looks now and then at those that are blocked. What the kernel
 * does not allow is left out. Returns early if the process ends. */
void watch_process(struct cpu_profile *cpu_profile, pid_t pid, int64_t duration_ns);
