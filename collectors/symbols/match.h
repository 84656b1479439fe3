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
