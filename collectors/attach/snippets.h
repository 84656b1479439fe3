/* Gives a row the uprobes for its inlined copies, or for its source line. */
#pragma once

#include "collectors/attach/placement.h"

/* Makes the match's snippets the row's, for snippets_place. If it has no code of its own, this
 * also gives the row its instance. */
void snippets_adopt(struct probes *probes, struct live_row *row, const struct match *match);
/* Whether the row has only snippets in this image, and no code of its own. */
bool snippets_stand_alone(const struct live_row *row, const struct image *image);
/* Places those that the row has in this image, if any. What is amiss goes into its notes. */
void snippets_place(struct probes *probes, const struct placement_context *context,
                    struct live_row *row, struct image *image);
