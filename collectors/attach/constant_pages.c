#include "collectors/attach/constant_pages.h"

#include "collectors/proc/task.h"
#include "collectors/symbols/image_raw.h"

#include <string.h>

enum {
    /* Of more constants than this, only the pages that hold a filter's own strings are mapped. */
    SMALL_SECTION_BYTES = 1 << 20
};

static void touch(const struct process *process, uint64_t start, size_t length)
{
    for (uint64_t page = start & -(uint64_t)MACHINE_PAGE; page < start + length;
         page += MACHINE_PAGE)
        task_memory_read(process->anchor_tid, page, &(char){0}, 1);
}

static void map_module(const struct probes *probes, const struct process *process,
                       const struct module *module)
{
    struct section section;
    size_t size = 0;
    if (!elf_file_find_section(image_file(module->image), ".rodata", &section))
        return;
    const uint8_t *bytes = image_read_only_bytes(module->image, section.header.sh_addr, &size);
    uint64_t start = module->bias + section.header.sh_addr;
    size = bytes ? MIN(size, section.header.sh_size) : 0;
    if (size <= SMALL_SECTION_BYTES) {
        touch(process, start, size);
        return;
    }
    vec_each(text, &probes->compared_strings) {
        size_t length = strlen(*text);
        size_t from = 0;
        for (const uint8_t *found;
             length && from < size && (found = memmem(bytes + from, size - from, *text, length));) {
            from = (size_t)(found - bytes);
            touch(process, start + from, MIN(size - from, (size_t)2 * MACHINE_PAGE));
            from += MACHINE_PAGE - (start + from) % MACHINE_PAGE;
        }
    }
}

void constant_pages_map(const struct probes *probes, const struct process *process)
{
    const struct space *space = process->space;
    if (!probes->compared_strings.count || !space)
        return;
    uint64_t key = hash_number(hash_number(process->exec_id, space->module_count),
                               probes->compared_strings.count << 32 | probes->uprobes->files.count);
    if (process->attachment->constants_key == key)
        return;
    process->attachment->constants_key = key;
    map_module(probes, process, &space->modules[0]);
    vec_each(file, &probes->uprobes->files) {
        const struct module *module = space_module_of(space, (*file)->image);
        if (module && module != space->modules)
            map_module(probes, process, module);
    }
}
