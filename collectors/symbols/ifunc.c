#include "collectors/symbols/ifunc.h"

#include "collectors/proc/task.h"
#include "collectors/symbols/image_private.h"

enum {
    MAX_RESOLVER_BYTES = 4096,
    MAX_VARIANTS = 1 << 16, /* in one image */
};

static void add_once(struct addresses *addresses, uint64_t address)
{
    vec_each(known, addresses)
        if (*known == address)
            return;
    vec_push(addresses, address);
}

/* An address that was read from the target, or guessed from code, is probed only if it is a
 * function's start. */
static bool is_variant(struct image *image, const struct symbol *ifunc, uint64_t address)
{
    return address != ifunc->address && !image_entry_refusal(image, address);
}

static void add_candidates(struct image *image, const struct symbol *ifunc, struct addresses *found)
{
    struct addresses loaded = {0};
    struct bytes code = image_bytes_from(image, ifunc->address);
    code.size = MIN(code.size, MIN(ifunc->size, MAX_RESOLVER_BYTES));
    scan_loaded_addresses(code, ifunc->address, &loaded);
    vec_each(address, &loaded)
        if (is_variant(image, ifunc, *address))
            add_once(found, *address);
    vec_finish(&loaded);
}

const struct symbol *ifunc_sharing(struct image *image, const struct symbol *ifunc,
                                   uint64_t address)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; !image->loaded.variants && i < count && image->variants.count < MAX_VARIANTS;
         i++) {
        if (!(symbols[i].flags & SYMBOL_IFUNC))
            continue;
        struct addresses candidates = {0};
        add_candidates(image, &symbols[i], &candidates);
        vec_each(candidate, &candidates)
            vec_push(&image->variants, (struct variant){&symbols[i], *candidate});
        vec_finish(&candidates);
    }
    image->loaded.variants = true;
    const struct symbol *best = NULL;
    vec_each(variant, &image->variants)
        if (variant->address == address && variant->ifunc != ifunc &&
            (!best || strlen(variant->ifunc->names[0]) < strlen(best->names[0])))
            best = variant->ifunc;
    return best;
}

static bool has_name(const struct symbol *symbol, const char *name)
{
    for (size_t i = 0; i < symbol->name_count; i++)
        if (strcmp(symbol->names[i], name) == 0)
            return true;
    return false;
}

/* The module that the slot points into, and the address in its file. NULL if it is not bound. */
static const struct module *read_slot(const struct space *space, pid_t tid,
                                      const struct module *from, uint64_t slot, uint64_t *address)
{
    uint64_t value = 0;
    if (!tid || task_memory_read(tid, from->bias + slot, &value, sizeof value) != sizeof value)
        return NULL;
    const struct module *module = space_module_at(space, value);
    if (!module || image_in_plt(module->image, value - module->bias))
        return NULL;
    *address = value - module->bias;
    return module;
}

static bool is_vdso(const struct module *module)
{
    return strcmp(image_path(module->image), "[vdso]") == 0;
}

enum ifunc_choice ifunc_variants(const struct space *space, pid_t tid, struct image *image,
                                 const struct symbol *ifunc, struct addresses *variants)
{
    for (size_t i = 0; tid && i < space->module_count; i++) {
        const struct module *from = &space->modules[i];
        vec_each(import, image_imports(from->image)) {
            if (import->name[0] ? !has_name(ifunc, import->name)
                                : from->image != image || import->addend != ifunc->address)
                continue;
            uint64_t address = 0;
            const struct module *to = read_slot(space, tid, from, import->slot, &address);
            if (to && is_vdso(to))
                return IFUNC_IN_VDSO;
            if (!to || to->image != image || !is_variant(image, ifunc, address))
                continue;
            /* An older version of the symbol is a plain function of the same name. */
            const struct symbol *named = image_symbol_at(image, address);
            if (named && has_name(named, import->name))
                continue;
            vec_push(variants, address);
            return IFUNC_CHOSEN;
        }
    }
    add_candidates(image, ifunc, variants);
    return IFUNC_UNBOUND;
}

/* The function that `image` exports as `name`. Of several versions, the one that new programs get.
 */
static const struct symbol *find_export(struct image *image, const char *name)
{
    enum {
        VERSION_HIDDEN = 0x8000
    };
    struct symbol_table table = image_dynamic_symbols(image);
    uint64_t versions_address = image_dynamic_value(image, DT_VERSYM);
    struct bytes versions =
        versions_address ? image_bytes_from(image, versions_address) : (struct bytes){0};
    const struct symbol *found = NULL;
    Elf64_Sym entry;
    for (size_t i = 0; bytes_item(table.symbols, i, &entry, sizeof entry); i++) {
        const char *text =
            entry.st_shndx == SHN_UNDEF ? NULL : bytes_string(table.strings, entry.st_name);
        if (!text || strcmp(text, name) != 0)
            continue;
        const struct symbol *symbol = image_symbol_at(image, entry.st_value);
        if (symbol && symbol->address == entry.st_value &&
            (!found || !(bytes_number(versions, 2 * i, 2) & VERSION_HIDDEN)))
            found = symbol;
    }
    return found;
}

static bool settle(const struct space *space, pid_t tid, struct image *image,
                   const struct symbol *symbol, uint64_t *address)
{
    *address = symbol->address;
    if (!(symbol->flags & SYMBOL_IFUNC))
        return true;
    struct addresses variants = {0};
    bool known = ifunc_variants(space, tid, image, symbol, &variants) == IFUNC_CHOSEN;
    if (known)
        *address = variants.items[0];
    vec_finish(&variants);
    return known;
}

bool import_resolve(const struct space *space, pid_t pid, struct image *from, uint64_t slot,
                    struct image **image, uint64_t *address)
{
    const char *name = image_import_at(from, slot);
    if (!name)
        return false;
    pid_t tid = pid ? task_live_thread(pid) : 0;
    for (size_t i = 0; i < space->module_count; i++) {
        if (space->modules[i].image != from)
            continue;
        const struct module *to = read_slot(space, tid, &space->modules[i], slot, address);
        if (to) {
            *image = to->image;
            return !is_vdso(to) && !image_entry_refusal(to->image, *address);
        }
    }
    /* The loader searches the executable, then the libraries in the order that it mapped them,
     * which is by falling address. */
    for (size_t i = 0; name[0] && i < space->module_count; i++) {
        *image = space->modules[i ? space->module_count - i : 0].image;
        const struct symbol *symbol = find_export(*image, name);
        if (symbol)
            return settle(space, tid, *image, symbol, address);
    }
    return false;
}
