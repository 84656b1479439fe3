/* Static events (USDT) from an image's notes. */
#pragma once

#include "collectors/arch/machine.h"
#include "collectors/symbols/image.h"

/* Registers go by their DWARF numbers. */
enum {
    USDT_NO_REGISTER = -1,
    USDT_SITE_ADDRESS = MACHINE_PC,
    USDT_MAX_OPERANDS = 12,
};

/* The value is base + index * scale + displacement, or what memory holds there. */
struct usdt_operand {
    bool decoded; /* false: the form is not understood, and the value is unknown */
    bool in_memory;
    bool is_signed;
    uint8_t size;  /* bytes: 1, 2, 4 or 8 */
    uint8_t shift; /* bits to drop first: 8 for %ah */
    int8_t base, index;
    uint8_t scale;
    int64_t displacement;
};

struct usdt_site {
    const char *provider, *name;
    uint64_t address;          /* checked to hold a nop */
    uint64_t semaphore_offset; /* in the file; 0 if there is none */
    size_t operand_count;
    const struct usdt_operand *operands;
};

/* Sorted by provider, name and address. */
const struct usdt_site *image_usdt_sites(struct image *image, size_t *count);
