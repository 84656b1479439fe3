#include "collectors/symbols/usdt.h"

#include "collectors/arch/scan.h"
#include "collectors/arch/usdt_operand.h"
#include "collectors/symbols/image_private.h"

enum {
    NOTE_TYPE = 3,
    MAX_SITES = 1 << 18,
    MAX_SYMBOL_LOOKUPS = 1024, /* each reads the symbol tables through */
};

struct reader {
    struct image *image;
    bool has_base;
    uint64_t base;        /* of `.stapsdt.base` */
    struct table symbols; /* by name: an Elf64_Sym, zeroed if there is none */
};

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    struct reader *reader = context;
    uint64_t key = hash_text(0, name);
    Elf64_Sym *symbol = table_get(&reader->symbols, key);
    if (!symbol) {
        if (reader->symbols.count >= MAX_SYMBOL_LOOKUPS)
            return false;
        symbol = xcalloc(1, sizeof *symbol);
        if (!image_find_raw_symbol(reader->image, name, symbol))
            *symbol = (Elf64_Sym){0};
        table_put(&reader->symbols, key, symbol);
    }
    *address = symbol->st_value;
    return symbol->st_value && ELF64_ST_TYPE(symbol->st_info) != STT_TLS;
}

/* The kernel adds to the semaphore in the target's memory, so a note must not aim it at code or
 * constants. */
static bool locate_semaphore(const struct image *image, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    return segment && (segment->p_flags & (PF_W | PF_X)) == PF_W &&
           image_bytes_from(image, address).size >= sizeof(uint16_t) &&
           image_file_offset(image, address, offset) && *offset % sizeof(uint16_t) == 0 &&
           *offset <= UINT32_MAX;
}

static void add_site(struct reader *reader, struct bytes note)
{
    struct image *image = reader->image;
    uint64_t words[3]; /* the site, the base and the semaphore, as linked */
    if (!bytes_item(note, 0, words, sizeof words))
        return;
    const char *texts[3]; /* provider, name and operands */
    for (size_t i = 0, offset = sizeof words; i < COUNT_OF(texts); i++) {
        texts[i] = bytes_string(note, offset);
        if (!texts[i])
            return;
        offset += strlen(texts[i]) + 1;
    }
    /* prelink moves a file's code and leaves its notes as they were. */
    uint64_t shift = reader->has_base && words[1] ? reader->base - words[1] : 0;
    struct usdt_site site = {.provider = texts[0], .name = texts[1], .address = words[0] + shift};
    if (!ranges_find(&image->code, site.address) ||
        !scan_is_nop(image_bytes_from(image, site.address)) ||
        (words[2] && !locate_semaphore(image, words[2] + shift, &site.semaphore_offset)))
        return;
    struct usdt_operand operands[USDT_MAX_OPERANDS];
    struct usdt_scope scope = {site.address, find_symbol, reader};
    site.operand_count = usdt_parse_operands(texts[2], &scope, operands);
    site.operands = arena_copy(image->arena, operands, site.operand_count, sizeof *operands);
    vec_push(&image->usdt, site);
}

static int compare_sites(const void *left, const void *right)
{
    const struct usdt_site *a = left, *b = right;
    int order = strcmp(a->provider, b->provider);
    if (!order)
        order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->address, b->address);
}

static void load_sites(struct image *image)
{
    struct reader reader = {.image = image};
    struct section base;
    reader.has_base = elf_file_find_section(&image->file, ".stapsdt.base", &base);
    reader.base = base.header.sh_addr;
    struct bytes notes = elf_file_named_bytes(&image->file, ".note.stapsdt");
    for (struct note note; image->usdt.count < MAX_SITES && note_next(&notes, &note);)
        if (note.type == NOTE_TYPE && strcmp(note.owner, "stapsdt") == 0)
            add_site(&reader, note.content);
    table_finish_freeing(&reader.symbols);
    vec_sort(&image->usdt, compare_sites);
    /* A linker that folds identical functions leaves several notes for one site. */
    size_t kept = 0;
    vec_each(site, &image->usdt)
        if (!kept || compare_sites(site, &image->usdt.items[kept - 1]) != 0)
            image->usdt.items[kept++] = *site;
    image->usdt.count = kept;
    image_trim(image);
}

const struct usdt_site *image_usdt_sites(struct image *image, size_t *count)
{
    if (!image->loaded.usdt) {
        image->loaded.usdt = true;
        load_sites(image);
    }
    *count = image->usdt.count;
    return image->usdt.items;
}
