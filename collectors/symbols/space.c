#include "collectors/symbols/space.h"

#include "base/text.h"
#include "collectors/arch/machine.h"
#include "collectors/kernel/features.h"
#include "collectors/kernel/privileges.h"
#include "collectors/proc/memory_map.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/image_cache.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/mapped_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct owned_space {
    struct space space;
    atomic_size_t references;
    VEC(struct module) modules;
    struct module vdso;
    char *unreadable;
};

struct reader {
    struct image_cache *cache;
    struct owned_space *space;
    pid_t tid;
    char root[32], executable_link[32];
    struct stat executable;
    struct ranges fileless; /* executable memory that is no ELF file's */
};

static bool is_executable(const struct reader *reader, const struct stat *status)
{
    return status->st_dev == reader->executable.st_dev &&
           status->st_ino == reader->executable.st_ino;
}

/* A process can call itself anything, so its name counts only if a link of that name is there. */
static void name_as_started(const struct reader *reader, struct image *image)
{
    char name[32];
    task_name_read(reader->tid, 0, name, sizeof name);
    const char *path = image_path(image);
    char *link = xprintf("%.*s%s", (int)(basename(path) - path), path, name);
    int fd = strchr(name, '/') ? -1 : open_regular_file(reader->root, link);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && is_executable(reader, &status))
        image_name_by_link(image, name);
    if (fd >= 0)
        close(fd);
    free(link);
}

static struct image *mapped_image(struct reader *reader, const struct mapping *mapping,
                                  struct stat *status)
{
    char link[96];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, reader->tid,
             mapping->start, mapping->end);
    struct image *image = stat(link, status) == 0 ? image_cache_find(reader->cache, status) : NULL;
    if (image)
        return image;
    int fd = mapped_file_open(reader->tid, mapping);
    if (fd < 0) {
        if (!reader->space->unreadable)
            reader->space->unreadable = xstrdup(mapping->path);
        return NULL;
    }
    bool is_new = fstat(fd, status) == 0 && !image_cache_find(reader->cache, status);
    image = image_cache_add(reader->cache, fd, mapping->path, reader->root, NULL);
    if (image && is_new && is_executable(reader, status))
        name_as_started(reader, image);
    reader->space->space.has_generated_code |= !image;
    return image;
}

/* lld starts segments in the middle of a page, so one page of the file can be in two of them. */
static bool find_bias(const struct image *image, const struct mapping *mapping, uint64_t *bias)
{
    vec_each(segment, &image->segments) {
        uint64_t first_page = segment->p_offset - segment->p_offset % MACHINE_PAGE;
        if ((segment->p_flags & PF_X) && mapping->offset < segment->p_offset + segment->p_filesz &&
            mapping->offset + (mapping->end - mapping->start) > first_page) {
            *bias = mapping->start - mapping->offset - (segment->p_vaddr - segment->p_offset);
            return true;
        }
    }
    return false;
}

static bool is_managed_runtime(struct image *image)
{
    static const char *const names[] = {
        "libjvm.so", "libj9vm*",  "libcoreclr.so", "libmono*", "mono-sgen",
        "node",      "nodejs",    "libnode.so*",   "libv8*",   "deno",
        "bun",       "libmozjs*", "*luajit*",      "beam.smp", "libjulia*",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_glob(names[i], image_name(image)))
            return true;
    return image_is_go(image);
}

static void add_module(struct owned_space *space, struct module module)
{
    vec_each(known, &space->modules) {
        if (known->image == module.image && known->bias == module.bias) {
            known->end = module.end;
            return;
        }
    }
    vec_push(&space->modules, module);
    space->space.has_managed_runtime |= is_managed_runtime(module.image);
}

static void add_mapping(struct reader *reader, const struct mapping *mapping)
{
    struct owned_space *space = reader->space;
    struct module module = {
        .start = mapping->start,
        .end = mapping->end,
        .device = mapping->device,
        .inode = mapping->inode,
    };
    if (strcmp(mapping->path, "[vdso]") == 0) {
        space->space.vdso_start = mapping->start;
        space->space.vdso_end = mapping->end;
        module.image = image_cache_vdso(reader->cache);
        if (module.image && find_bias(module.image, mapping, &module.bias))
            space->vdso = module;
        return;
    }
    /* The kernel puts no probes in shared mappings. */
    if (mapping->shared || !mapping->inode) {
        space->space.has_generated_code |=
            !mapping->path[0] || mapping->inode || text_glob("[anon*", mapping->path);
        vec_push(&reader->fileless, (struct range){mapping->start, mapping->end});
        return;
    }
    struct stat status = {0};
    module.image = mapped_image(reader, mapping, &status);
    if (!module.image || !find_bias(module.image, mapping, &module.bias)) {
        vec_push(&reader->fileless, (struct range){mapping->start, mapping->end});
        return;
    }
    module.is_executable = is_executable(reader, &status);
    add_module(space, module);
}

static const struct module *main_module(const struct module *modules, size_t count,
                                        const struct image *image)
{
    const struct module *largest = NULL;
    for (size_t i = 0; i < count; i++)
        if (modules[i].image == image &&
            (!largest || modules[i].end - modules[i].start > largest->end - largest->start))
            largest = &modules[i];
    return largest;
}

/* An executable that has moved all of its code is in no executable mapping any more. */
static void add_moved_executable(struct reader *reader)
{
    vec_each(module, &reader->space->modules)
        if (module->is_executable)
            return;
    if (!reader->fileless.count)
        return;
    Elf64_auxv_t vector[64] = {0};
    task_file_read(reader->tid, 0, "auxv", (char *)vector, sizeof vector);
    char path[PATH_MAX] = "";
    int fd = readlink(reader->executable_link, path, sizeof path - 1) > 0
                 ? open_regular_file(NULL, reader->executable_link)
                 : -1;
    struct image *image =
        fd < 0 ? NULL : image_cache_add(reader->cache, fd, path, reader->root, NULL);
    for (size_t i = 0; image && image->code.count && i < COUNT_OF(vector); i++) {
        uint64_t entry = vector[i].a_un.a_val;
        if (vector[i].a_type != AT_ENTRY || !ranges_find(&reader->fileless, entry))
            continue;
        uint64_t bias = entry - image->file.header.e_entry;
        add_module(reader->space, (struct module){
                                      .image = image,
                                      .bias = bias,
                                      .start = bias + image->code.items[0].start,
                                      .end = bias + image->code.items[image->code.count - 1].end,
                                      .inode = reader->executable.st_ino,
                                      .is_executable = true,
                                  });
    }
}

static void find_moved_code(struct reader *reader)
{
    add_moved_executable(reader);
    vec_each(module, &reader->space->modules) {
        /* A second mapping of a part of the file has unrelated memory around it. */
        const struct ranges *code = &module->image->code;
        if (!code->count || module != main_module(reader->space->modules.items,
                                                  reader->space->modules.count, module->image))
            continue;
        uint64_t start = module->bias + code->items[0].start;
        uint64_t end = module->bias + code->items[code->count - 1].end;
        vec_each(range, &reader->fileless)
            module->has_moved_code |= range->start < end && range->end > start;
    }
}

static struct owned_space *create_space(void)
{
    struct owned_space *space = xcalloc(1, sizeof *space);
    atomic_init(&space->references, 1);
    return space;
}

static struct space *publish(struct owned_space *space)
{
    struct module *modules = space->modules.items;
    for (size_t i = 0; i < space->modules.count; i++) {
        if (modules[i].is_executable) {
            struct module executable = modules[i];
            memmove(modules + 1, modules, i * sizeof *modules);
            modules[0] = executable;
            break;
        }
    }
    space->space.modules = modules;
    space->space.module_count = space->modules.count;
    space->space.unreadable = space->unreadable;
    return &space->space;
}

static void explain_failure(pid_t pid, int code, struct error *error)
{
    if (code == EACCES || code == EPERM)
        error_fail(error, "no permission to inspect process %d.\n%s", pid,
                   privileges_remedy(features_link_method()).text);
    else if (code == ENOENT || code == ESRCH)
        error_fail(error, "no such process: %d", pid);
    else
        error_system(error, code, "cannot inspect process %d", pid);
    if (error)
        error->code = code == ENOENT ? ESRCH : code;
}

static void explain_no_memory(pid_t pid, struct error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    explain_failure(pid, ESRCH, error);
    if (access(path, F_OK) == 0)
        error_fail(error, "process %d runs no program: it is a kernel thread, or has exited", pid);
    if (error)
        error->code = ESRCH;
}

/* Opening the executable once more gives the reason why it is not among the modules. */
static void explain_no_executable(const struct reader *reader, pid_t pid, struct error *error)
{
    int fd = open_regular_file(NULL, reader->executable_link);
    struct elf_file file;
    if (fd < 0) {
        explain_failure(pid, errno, error);
        return;
    }
    if (elf_file_map(&file, fd, error))
        error_fail(error, "none of its code is mapped from a file");
    error_prefix(error, "cannot probe process %d", pid);
    elf_file_finish(&file);
    close(fd);
}

static void add_if_code(void *reader, const struct mapping *mapping)
{
    if (mapping->executable)
        add_mapping(reader, mapping);
}

struct space *space_read(struct image_cache *cache, pid_t pid, struct error *error)
{
    struct reader reader = {.cache = cache, .tid = task_live_thread(pid)};
    if (!reader.tid) {
        explain_no_memory(pid, error);
        return NULL;
    }
    snprintf(reader.root, sizeof reader.root, "/proc/%d/root", reader.tid);
    snprintf(reader.executable_link, sizeof reader.executable_link, "/proc/%d/exe", reader.tid);
    reader.space = create_space();
    if (stat(reader.executable_link, &reader.executable) != 0 ||
        !memory_map_each(reader.tid, add_if_code, &reader)) {
        explain_failure(pid, errno, error);
        space_release(publish(reader.space));
        return NULL;
    }
    find_moved_code(&reader);
    vec_finish(&reader.fileless);
    struct space *space = publish(reader.space);
    space->pid = pid;
    if (space->module_count)
        return space;
    explain_no_executable(&reader, pid, error);
    space_release(space);
    return NULL;
}

struct space *space_from_file(struct image_cache *cache, const char *path, struct error *error)
{
    struct image *image = image_cache_open(cache, path, error);
    if (!image)
        return NULL;
    image_name_by_link(image, basename(path));
    struct owned_space *space = create_space();
    add_module(space, (struct module){
                          .image = image,
                          .start = image->code.items[0].start,
                          .end = image->code.items[image->code.count - 1].end,
                          .is_executable = true,
                      });
    return publish(space);
}

struct space *space_retain(struct space *space)
{
    if (space)
        atomic_fetch_add(&((struct owned_space *)space)->references, 1);
    return space;
}

void space_release(struct space *space)
{
    struct owned_space *owned = (struct owned_space *)space;
    if (!owned || atomic_fetch_sub(&owned->references, 1) != 1)
        return;
    vec_finish(&owned->modules);
    free(owned->unreadable);
    free(owned);
}

static bool holds(const struct module *module, uint64_t process_address)
{
    return process_address >= module->start && process_address < module->end;
}

const struct module *space_module_at(const struct space *space, uint64_t process_address)
{
    const struct owned_space *owned = (const struct owned_space *)space;
    vec_each(module, &owned->modules)
        if (holds(module, process_address))
            return module;
    return holds(&owned->vdso, process_address) ? &owned->vdso : NULL;
}

const struct module *space_module_of(const struct space *space, const struct image *image)
{
    return space ? main_module(space->modules, space->module_count, image) : NULL;
}
