/* From a PROBE, as the user types it, to the code that it names. */
#pragma once

#include "collectors/symbols/probe.h"
#include "collectors/symbols/space.h"
#include "collectors/symbols/usdt.h"

/*
 * Appends what `probe` names in `space`, one match for each address or event. An IFUNC gives the
 * variant that process `pid` uses (0: there is no process). A module given by path matches even if
 * it is not mapped yet. False if nothing matches: the error says why and offers the nearest names.
 * That search takes time, so it is skipped when `error` is NULL.
 */
bool probe_resolve(const struct probe *probe, struct image_cache *cache, const struct space *space,
                   pid_t pid, struct matches *matches, struct error *error);
void matches_finish(struct matches *matches);
/* Gives its inlined copies to a function that was found by its address, if that is quick. */
void match_add_copies(struct match *match);
/* A number that tells it from all else that can be matched in its image: its address, if it has
 * code of its own. */
uint64_t match_identity(const struct match *match);
/* Whether it is a static event or a source line. */
bool match_is_event(const struct match *match);
