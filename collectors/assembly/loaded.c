#include "collectors/assembly/loaded.h"

#include "base/table.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/mapped_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MOST_ASSEMBLIES = 8192
};

struct search {
    struct loaded_assemblies *loaded;
    const uint64_t *addresses;
    size_t count;
    struct loaded_assembly **found;
};

void loaded_finish(struct loaded_assemblies *loaded)
{
    vec_each(each, &loaded->all) {
        assembly_destroy((*each)->assembly);
        free((void *)(*each)->mapping.path);
        free((*each)->name);
        free(*each);
    }
    vec_finish(&loaded->all);
}

static bool is_dll(const char *path)
{
    return text_glob("*.dll", path);
}

/* An assembly is mapped in several pieces, and may be loaded more than once. */
static struct loaded_assembly *add(struct loaded_assemblies *loaded, const struct mapping *mapping,
                                   uint64_t file_offset)
{
    vec_each(each, &loaded->all)
        if ((*each)->mapping.inode == mapping->inode &&
            (*each)->mapping.device == mapping->device && (*each)->file_offset == file_offset)
            return *each;
    if (loaded->all.count == MOST_ASSEMBLIES)
        return NULL;
    struct loaded_assembly *one = xcalloc(1, sizeof *one);
    *one = (struct loaded_assembly){*mapping, .file_offset = file_offset};
    one->mapping.path = xstrdup(mapping->path);
    const char *name = basename(mapping->path);
    if (is_dll(name))
        one->name = xstrndup(name, strlen(name) - strlen(".dll"));
    vec_push(&loaded->all, one);
    return one;
}

static void add_if_dll(void *loaded, const struct mapping *mapping)
{
    if (mapping->inode && !mapping->offset && is_dll(mapping->path))
        add(loaded, mapping, 0);
}

void loaded_refresh(struct loaded_assemblies *loaded)
{
    memory_map_each(task_live_thread(loaded->pid), add_if_dll, loaded);
}

bool loaded_add_file(struct loaded_assemblies *loaded, const char *path, struct error *error)
{
    int fd = open_regular_file(NULL, path);
    if (fd >= 0 && !assembly_is_at(fd, 0)) {
        close(fd);
        return false;
    }
    struct assembly *assembly = fd >= 0 ? assembly_open(fd, 0, error) : NULL;
    if (!assembly)
        return fd >= 0 && error_prefix(error, "%s", path);
    struct loaded_assembly *one = xcalloc(1, sizeof *one);
    *one = (struct loaded_assembly){.was_read = true, .assembly = assembly};
    vec_push(&loaded->all, one);
    return true;
}

static void add_if_sought(void *context, const struct mapping *mapping)
{
    const struct search *search = context;
    for (size_t i = 0; mapping->inode && i < search->count; i++)
        if (search->addresses[i] >= mapping->start && search->addresses[i] < mapping->end)
            search->found[i] = add(search->loaded, mapping,
                                   mapping->offset + (search->addresses[i] - mapping->start));
}

void loaded_find(struct loaded_assemblies *loaded, const uint64_t *addresses, size_t count,
                 struct loaded_assembly **found)
{
    for (size_t i = 0; i < count; i++)
        found[i] = NULL;
    memory_map_each(task_live_thread(loaded->pid), add_if_sought,
                    &(struct search){loaded, addresses, count, found});
}

const struct assembly *loaded_read(const struct loaded_assemblies *loaded,
                                   struct loaded_assembly *one)
{
    int fd = one->was_read ? -1 : mapped_file_open(task_live_thread(loaded->pid), &one->mapping);
    if (fd >= 0)
        one->assembly = assembly_open(fd, one->file_offset, NULL);
    one->was_read = true;
    return one->assembly;
}

void loaded_match_in(const struct loaded_assemblies *loaded, struct loaded_assembly *one,
                     const struct probe *probe, struct methods *methods, struct nearest *nearest)
{
    if ((!one->name || methods_are_sought_in(one->name, probe)) && loaded_read(loaded, one))
        methods_match(one->assembly, probe, methods, nearest);
}

void loaded_match(const struct loaded_assemblies *loaded, const struct probe *probe,
                  struct methods *methods)
{
    vec_each(one, &loaded->all)
        loaded_match_in(loaded, *one, probe, methods, NULL);
}

static char *match_in_file(const char *root, const char *path, const struct probe *probe)
{
    int fd = open_regular_file(root, path);
    struct assembly *assembly = fd >= 0 ? assembly_open(fd, 0, NULL) : NULL;
    struct methods methods = {0};
    if (assembly)
        methods_match(assembly, probe, &methods, NULL);
    char *name = methods.count ? method_name(assembly, methods.items->token) : NULL;
    vec_finish(&methods);
    assembly_destroy(assembly);
    return name;
}

/* The framework's methods are in namespaces that start as its files' names do. */
static bool is_worth_reading(const char *file_name, const struct probe *probe)
{
    char *name = xstrndup(file_name, strlen(file_name) - strlen(".dll"));
    bool is_worth = methods_are_sought_in(name, probe) &&
                    (probe->module || !assembly_name_is_framework(name) ||
                     strncmp(name, probe->pattern, strcspn(name, ".")) == 0);
    free(name);
    return is_worth;
}

static char *match_in_folder(pid_t pid, const char *folder, const struct probe *probe,
                             size_t *files_left)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    int located = locate_file(root, folder);
    int fd = openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    char *name = NULL;
    for (struct dirent *entry; listing && !name && *files_left && (entry = readdir(listing));
         --*files_left) {
        char *path = xprintf("%s%s", folder, entry->d_name);
        if (is_dll(entry->d_name) && is_worth_reading(entry->d_name, probe))
            name = match_in_file(root, path, probe);
        free(path);
    }
    if (listing)
        closedir(listing);
    if (located >= 0)
        close(located);
    return name;
}

char *loaded_match_beside(const struct loaded_assemblies *loaded, const struct probe *probe)
{
    struct table seen = {0};
    size_t files_left = MOST_ASSEMBLIES;
    char *name = NULL;
    vec_each(one, &loaded->all) {
        const char *path = (*one)->mapping.path;
        char *folder = xstrndup(path, (size_t)(basename(path) - path));
        if (!name && (*one)->name && !table_get(&seen, hash_text(0, folder)))
            name = match_in_folder(loaded->pid, folder, probe, &files_left);
        table_put(&seen, hash_text(0, folder), &seen);
        free(folder);
    }
    table_finish(&seen);
    return name;
}

bool loaded_may_be_meant(const struct loaded_assemblies *loaded, const struct probe *probe)
{
    vec_each(one, &loaded->all)
        if (probe->module && (*one)->name && methods_are_sought_in((*one)->name, probe))
            return true;
    return loaded->all.count && (!loaded->pid || (!probe->module && probe_looks_managed(probe)));
}

void loaded_explain(const struct loaded_assemblies *loaded, const struct probe *probe,
                    struct error *error)
{
    struct nearest nearest;
    struct methods none = {0};
    nearest_init(&nearest, probe->pattern);
    vec_each(one, &loaded->all)
        loaded_match_in(loaded, *one, probe, &none, &nearest);
    vec_finish(&none);
    char *names = nearest_finish(&nearest);
    if (names)
        error_fail(error, "no method or function matches '%s'. Did you mean %s?", probe->text,
                   names);
    else
        error_fail(
            error,
            "no method or function matches '%s'. A method is Name.Space.Type.Method; put "
            "ASSEMBLY: before one that will be loaded from elsewhere. `perfdash list` shows them",
            probe->text);
    free(names);
}

static bool find_in(const struct loaded_assemblies *loaded, struct loaded_assembly *one,
                    const char *name, const struct assembly **assembly, uint32_t *type)
{
    uint32_t found =
        loaded_read(loaded, one) ? type_find(&one->assembly->metadata, TABLE_TYPE, name) : 0;
    if (found) {
        *assembly = one->assembly;
        *type = found;
    }
    return found;
}

bool loaded_resolve_type(const struct loaded_assemblies *loaded, const struct assembly **from,
                         uint32_t *type)
{
    if (token_table(*type) == TABLE_TYPE)
        return true;
    const struct metadata *metadata = &(*from)->metadata;
    const char *home = type_assembly_name(metadata, *type);
    char *name = type_full_name(metadata, *type);
    bool is_found = false;
    vec_each(one, &loaded->all)
        if (!is_found && (*one)->name && strcmp((*one)->name, home) == 0)
            is_found = find_in(loaded, *one, name, from, type);
    /* The framework's assemblies forward their types to each other. */
    vec_each(one, &loaded->all)
        if (!is_found && (*one)->name && assembly_name_is_framework(home) &&
            assembly_name_is_framework((*one)->name))
            is_found = find_in(loaded, *one, name, from, type);
    free(name);
    return is_found;
}
