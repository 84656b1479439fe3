/*
 * Downloads debug files through libdebuginfod, which keeps them in its cache. The library is not
 * even loaded until the user asks for downloads, and nothing else in perfdash uses it or libdwfl.
 */
#pragma once

#include "base/progress.h"

/* Allows downloads in the whole process. Call it before any thread starts. */
bool downloads_allow(struct error *error);
bool downloads_are_allowed(void);
/* A descriptor of the debug file with this build id, in hex, or -1. `name` is for the progress. */
int download_debug_file(const char *build_id, const char *name, struct progress *progress);
