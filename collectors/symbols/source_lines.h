/* Finds the code of a source line, by DWARF. */
#pragma once

#include "collectors/symbols/image.h"
#include "collectors/symbols/snippet.h"

/*
 * `path` is the end of a source file's path, in whole components. The result lives as long as the
 * image. NULL if the line has no code there: `has_file` then tells whether the error is about this
 * line, as opposed to a file or debug information that the image lacks.
 */
struct snippets *source_line_find(struct image *image, const char *path, int line, bool *has_file,
                                  struct error *error);
