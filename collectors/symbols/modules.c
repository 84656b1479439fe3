/* From the MODULE of a probe to images. */
#include "base/text.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/elf_file.h"
#include "collectors/symbols/image_cache.h"
#include "collectors/symbols/search.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_LISTED_MODULES = 16
};

static void select_image(struct search *search, struct image *image)
{
    vec_each(known, &search->images)
        if (*known == image)
            return;
    vec_push(&search->images, image);
}

/* "libc" is the stem of "libc.so.6" and "libc-2.31.so", and not of "libcap.so.2". */
static bool has_stem(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0)
        return false;
    const char *rest = name + length;
    return rest[0] == '.' || (rest[0] == '-' && isdigit((unsigned char)rest[1])) ||
           strncmp(rest, "-linux", strlen("-linux")) == 0;
}

/* The name that `ps` shows stands for the executable too. */
static bool is_process_name(pid_t pid, const char *module)
{
    enum {
        KEPT_NAME_BYTES = 15
    };
    char name[KEPT_NAME_BYTES + 1];
    task_name_read(pid, 0, name, sizeof name);
    return strncmp(name, module, KEPT_NAME_BYTES) == 0;
}

static void fail_with_modules(const struct search *search, struct error *error)
{
    const struct space *space = search->space;
    char *list = NULL;
    for (size_t i = 0; i < MIN(space->module_count, MAX_LISTED_MODULES); i++) {
        char *longer = xprintf("%s%s%s", list ? list : "", list ? ", " : "",
                               image_name(space->modules[i].image));
        free(list);
        list = longer;
    }
    error_fail(error,
               "no module '%s' is loaded; name one that comes later by its path.\nThere are: %s%s",
               search->probe->module, list ? list : "none",
               space->module_count > MAX_LISTED_MODULES ? " and more" : "");
    free(list);
}

static bool select_by_name(struct search *search, struct error *error)
{
    const char *module = search->probe->module;
    const struct space *space = search->space;
    for (size_t i = 0; i < space->module_count; i++) {
        struct image *image = space->modules[i].image;
        const char *file = basename(image_path(image));
        if (text_glob(module, image_name(image)) || text_glob(module, file) ||
            has_stem(file, module))
            select_image(search, image);
    }
    if (!search->images.count && space->module_count && is_process_name(search->pid, module))
        select_image(search, space->modules[0].image);
    if (!search->images.count && error)
        fail_with_modules(search, error);
    return search->images.count > 0;
}

/* A path means what it means to the target: first what it has mapped, then its own files. */
static bool select_by_path(struct search *search, struct error *error)
{
    const char *path = search->probe->module;
    for (size_t i = 0; i < search->space->module_count; i++)
        if (text_glob(path, image_path(search->space->modules[i].image)))
            select_image(search, search->space->modules[i].image);
    if (search->images.count)
        return true;
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", search->pid ? task_live_thread(search->pid) : 0);
    int fd = search->pid && path[0] == '/' ? open_regular_file(root, path) : -1;
    struct image *image = fd >= 0 ? image_cache_add(search->cache, fd, path, root, error)
                                  : image_cache_open(search->cache, path, error);
    if (!image) {
        if (error)
            error->kind = ERROR_FAILED;
        return false;
    }
    /* A link may lead to the path of a mapped file that has been replaced since. */
    for (size_t i = 0; fd < 0 && i < search->space->module_count; i++)
        if (strcmp(image_path(image), image_path(search->space->modules[i].image)) == 0)
            select_image(search, search->space->modules[i].image);
    if (!search->images.count)
        select_image(search, image);
    return true;
}

bool search_select_images(struct search *search, struct error *error)
{
    const char *module = search->probe->module;
    if (module)
        return strchr(module, '/') ? select_by_path(search, error) : select_by_name(search, error);
    for (size_t i = 0; i < search->space->module_count; i++)
        select_image(search, search->space->modules[i].image);
    return true;
}
