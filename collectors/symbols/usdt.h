/* Static events (USDT) from an image's notes. */
#pragma once

#include "collectors/arch/usdt_operand.h"
#include "collectors/symbols/image.h"

struct usdt_site {
    const char *provider, *name;
    uint64_t address;          /* checked to hold a nop */
    uint64_t semaphore_offset; /* in the file; 0 if there is none */
    size_t operand_count;
    const struct usdt_operand *operands;
};

/* Sorted by provider, name and address. */
const struct usdt_site *image_usdt_sites(struct image *image, size_t *count);
