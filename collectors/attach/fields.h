/* From a row's field specifications to what the kernel captures, and from that to values. */
#pragma once

#include "collectors/attach/probed.h"
#include "collectors/symbols/usdt.h"

/* Tells the kernel's row about its fields, its split and what it measures. */
bool fields_configure(struct engine *engine, struct probed *probed, struct error *error);

/* The layout for one entry site, or for one site of an event. 0 for a row without fields. */
uint32_t fields_function_layout(struct engine *engine, struct probed *probed, int32_t frame_offset);
uint32_t fields_event_layout(struct engine *engine, struct probed *probed,
                             const struct usdt_site *site);

/* How many leading arguments a rule reads, and whether it reads the result. */
uint8_t fields_argument_count(const struct probe_rule *rule);
bool fields_need_result(const struct probe_rule *rule);

/* Fills `fields`, which has room for all, and returns how many there are. Strings point into
 * `text`. With `open`, results are left out. */
size_t fields_decode(const struct probed *probed, const struct pd_values *values, const char *text,
                     size_t text_bytes, bool open, struct field *fields);
/* Like fields_decode, with the list and its strings in `arena`. */
struct fields fields_keep(struct arena *arena, const struct probed *probed,
                          const struct pd_values *values, const char *text, size_t text_bytes,
                          bool open);
