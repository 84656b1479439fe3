/* Static events (USDT) from an image's notes. */
#pragma once

#include "collectors/symbols/image.h"
#include "collectors/symbols/usdt_site.h"

/* Sorted by provider, name and address. */
const struct usdt_site *image_usdt_sites(struct image *image, size_t *count);
