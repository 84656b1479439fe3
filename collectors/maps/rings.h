/* Reading one of the kernel's ring buffers, in bounded steps. */
#pragma once

#include "collectors/maps/maps.h"

typedef void ring_handler(void *context, const void *record, size_t size);

/* `fd` is one of those in `maps`. NULL on failure. */
struct ring *ring_create(const struct maps *maps, int fd, ring_handler *handle, void *context,
                         struct error *error);
/* For a ring that most sessions never use. It takes none of our memory until it has a record. */
struct ring *ring_create_unmapped(const struct maps *maps, int fd, ring_handler *handle,
                                  void *context);
void ring_destroy(struct ring *ring);

/* Handles up to `most` records, and stops early for the guard's alarm. Returns whether there may be
 * more. */
bool ring_read(struct ring *ring, int most);
/* The same, but it does not give way to the guard. */
void ring_drain(struct ring *ring, int most);
