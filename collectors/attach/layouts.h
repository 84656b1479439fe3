/*
 * Turns the fields of a row into a *layout*: the list that tells the BPF program which register or
 * memory to read for each, at one site. These give 0 for a row without fields.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/symbols/snippet.h"
#include "collectors/symbols/usdt.h"

#include <elfutils/libdw.h>

/* For an entry site of one of the row's instances. */
uint32_t fields_function_layout(struct probes *probes, struct live_row *row, struct instance site,
                                int32_t frame_offset);
/* For the entry of an inlined copy or a source line. */
uint32_t fields_inlined_layout(struct probes *probes, struct live_row *row, struct instance site,
                               const struct snippet *snippet, struct arrival arrival);
/* For the start of an inlined async body, whose object is at register `base` plus `offset`. */
uint32_t fields_future_layout(struct probes *probes, struct live_row *row, struct instance site,
                              const Dwarf_Die *copy, int base, int32_t offset);
uint32_t fields_event_layout(struct probes *probes, struct live_row *row, struct image *image,
                             const struct usdt_site *site);
