/*
 * Turns the fields that a rule asks for into a *layout*: the list that tells the BPF program which
 * register or memory to read for each.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/symbols/usdt.h"

/* Tells the kernel's row about its fields, its split and what it measures. */
bool fields_configure(struct probes *probes, struct live_row *row, struct error *error);

/* The layout for one entry site, or for one site of an event. 0 for a row without fields. */
uint32_t fields_function_layout(struct probes *probes, struct live_row *row, struct instance site,
                                int32_t frame_offset);
uint32_t fields_event_layout(struct probes *probes, struct live_row *row, struct image *image,
                             const struct usdt_site *site);
