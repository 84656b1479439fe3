/* Quick looks at code, for finding functions and their callers without the planner. */
#pragma once

#include "base/bytes.h"

struct addresses;
struct image;

/* Finds the next bytes from `*offset` on that read as a direct call, and steps past their first. */
bool scan_next_call(struct bytes code, uint64_t address, size_t *offset, uint64_t *target);
/* Appends the addresses that the code loads into registers. */
void scan_loaded_addresses(struct bytes code, uint64_t address, struct addresses *addresses);
/* Whether the code starts with a no-op of any length. */
bool scan_is_nop(struct bytes code);

/* These go by the bytes alone, without decoding, so what they find is only a candidate. */
typedef void scan_call_visitor(void *context, uint64_t target, uint64_t return_address);
void scan_each_direct_call(struct image *image, scan_call_visitor *visit, void *context);
/* Where the call before `return_address` goes if it is a direct one, or else 0. */
uint64_t scan_direct_callee(struct image *image, uint64_t return_address);
/* The slot that it takes its target from if that has a fixed address, or else 0. */
uint64_t scan_callee_slot(struct image *image, uint64_t return_address);
