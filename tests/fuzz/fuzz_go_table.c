/* Go's table of functions. The first byte picks the layout, and the rest follows a valid header. */
#include "tests/fuzz/elf_seed.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct seed_section section = {".gopclntab", SHT_PROGBITS};
    static const uint64_t starts[] = {0x08010000fffffff0, 0x08010000fffffff1, 0x08010000fffffffa};
    if (size < 2)
        return 0;
    uint64_t header[] = {starts[data[0] % 3], data[1], 0, SEED_CODE, 72, 72, 72, 72, 72};
    uint8_t *table = xcalloc(sizeof header + size, 1);
    memcpy(table, header, sizeof header);
    /* With the top bit set, the input lies over the header's offsets too. */
    memcpy(table + (data[0] & 0x80 ? 3 * sizeof *header : sizeof header), data + 2, size - 2);
    struct image *image = seed_open(&section, 1, table, sizeof header + size);
    free(table);

    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = &symbols[i];
        assert(symbol->address >= SEED_CODE && symbol->address + symbol->size <= SEED_CONTENT);
        const char *file = NULL;
        int line = 0;
        uint32_t frame_bytes = 0;
        if (image_source_line(image, symbol->address + symbol->size / 2, &file, &line))
            assert(file && line >= 0);
        image_go_frame_size(image, symbol->address + symbol->size / 2, &frame_bytes);
    }
    image_destroy(image);
    return 0;
}
