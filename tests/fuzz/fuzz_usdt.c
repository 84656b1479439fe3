/* The notes of static events: each input is tried as a section of notes, and as one note's text. */
#include "collectors/symbols/usdt.h"
#include "tests/fuzz/elf_seed.h"

#include <assert.h>

static void read_notes(const uint8_t *data, size_t size)
{
    static const struct seed_section sections[] = {{".note.stapsdt", SHT_NOTE},
                                                   {".symtab", SHT_SYMTAB}};
    struct image *image = seed_open(sections, COUNT_OF(sections), data, size);
    size_t count = 0;
    const struct usdt_site *sites = image_usdt_sites(image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct usdt_site *site = &sites[i];
        assert(site->address >= SEED_CODE && site->address < SEED_CONTENT);
        assert(!site->semaphore_offset || site->semaphore_offset >= SEED_CONTENT);
        assert(site->operand_count <= USDT_MAX_OPERANDS);
        for (size_t k = 0; k < site->operand_count; k++) {
            const struct usdt_operand *operand = &site->operands[k];
            assert(operand->base <= USDT_SITE_ADDRESS && operand->index < USDT_SITE_ADDRESS);
            assert(operand->size <= 8 && __builtin_popcount(operand->size) == 1);
        }
    }
    image_destroy(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_notes(data, size);
    struct __attribute__((packed)) {
        Elf64_Nhdr header;
        char owner[8];
        uint64_t site, base, semaphore;
        char names[4];
    } head = {
        {8, 3 * sizeof(uint64_t) + 4 + size + 1, 3}, "stapsdt", SEED_CODE, 0, SEED_CONTENT, "p\0n"};
    uint8_t *note = xcalloc(sizeof head + size + 1, 1);
    memcpy(note, &head, sizeof head);
    if (size)
        memcpy(note + sizeof head, data, size);
    read_notes(note, sizeof head + size + 1);
    free(note);
    return 0;
}
