#include "collectors/rows/bodies.h"

uint32_t body_find(const struct live_rows *live_rows, const struct image *image, uint64_t address)
{
    return (uint32_t)(uintptr_t)table_get(&live_rows->bodies,
                                          hash_number((uintptr_t)image, address));
}

uint32_t body_get(struct live_rows *live_rows, const struct image *image, uint64_t address)
{
    uintptr_t number = body_find(live_rows, image, address);
    if (!number) {
        number = live_rows->bodies.count + 1;
        table_put(&live_rows->bodies, hash_number((uintptr_t)image, address), (void *)number);
    }
    return (uint32_t)number;
}
