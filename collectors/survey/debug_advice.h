/* Where the symbols of a stripped file are to be had. */
#pragma once

#include "collectors/symbols/image.h"

#include <sys/types.h>

/* A sentence that names the debug package or the debug file for an image of process `pid`, by the
 * files under that process's root. The caller frees it. */
char *debug_advice(struct image *image, pid_t pid);
