#include "collectors/survey/debug_advice.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/symbols/elf_file.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DPKG_FOLDER "/var/lib/dpkg/info"
/* The search takes some 50 ms on an idle machine, and many times that on a busy one. */
#define SEARCH_LIMIT_NS (2 * NS_PER_S)

enum {
    MOST_BUILD_ID_BYTES = 64,
};

/* A package may list /bin/ls for what the process knows as /usr/bin/ls. */
static const char *without_usr(const char *path)
{
    return strncmp(path, "/usr/", strlen("/usr/")) == 0 ? path + strlen("/usr") : path;
}

static bool list_has(const char *root, const char *list_name, const char *path, int64_t end_ns)
{
    char *list_path = xprintf(DPKG_FOLDER "/%s", list_name);
    int fd = open_regular_file(root, list_path);
    free(list_path);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    if (!list) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool found = false;
    char line[1024];
    for (unsigned count = 1; !found && fgets(line, sizeof line, list); count++) {
        line[strcspn(line, "\n")] = '\0';
        found = strcmp(without_usr(line), without_usr(path)) == 0;
        if (count % 1024 == 0 && clock_monotonic_ns() > end_ns)
            break;
    }
    fclose(list);
    return found;
}

/* The Debian package that has installed `path`, or NULL. The caller frees it. */
static char *find_debian_package(const char *root, const char *path)
{
    char *folder_path = xprintf("%s" DPKG_FOLDER, root);
    DIR *folder = opendir(folder_path);
    free(folder_path);
    if (!folder)
        return NULL;
    char *package = NULL;
    int64_t end_ns = clock_monotonic_ns() + SEARCH_LIMIT_NS;
    for (const struct dirent *entry;
         !package && clock_monotonic_ns() < end_ns && (entry = readdir(folder));) {
        const char *name = entry->d_name; /* PACKAGE.list or PACKAGE:ARCHITECTURE.list */
        if (text_glob("*.list", name) && list_has(root, name, path, end_ns))
            package =
                xprintf("%.*s", (int)MIN(strcspn(name, ":"), strlen(name) - strlen(".list")), name);
    }
    closedir(folder);
    return package;
}

static bool has_rpm(const char *root)
{
    int fd = open_regular_file(root, "/etc/redhat-release");
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Where symbols/debug_file.c looks first, or NULL without a build id. The caller frees it. */
static char *debug_file_path(struct image *image)
{
    struct elf_file file = {0};
    if (!elf_file_map(&file, image_fd(image), NULL))
        return NULL;
    struct bytes id = elf_file_build_id(&file);
    char hex[2 * MOST_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; id.size >= 2 && id.size <= MOST_BUILD_ID_BYTES && i < id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
    elf_file_finish(&file);
    return *hex ? xprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2) : NULL;
}

char *debug_advice(struct image *image, pid_t pid)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    const char *path = image_path(image);
    char *package = find_debian_package(root, path);
    char *debug_file = package ? NULL : debug_file_path(image);
    char *advice;
    if (package)
        advice = xprintf("For their names, install %s-dbgsym of the same version, from the "
                         "distribution's debug archive, and attach again; or try --debuginfod.",
                         package);
    else if (debug_file)
        advice = xprintf("For their names, %sput its debug file, or an unstripped copy, at %s and "
                         "attach again.",
                         has_rpm(root) ? "use 'dnf debuginfo-install' on its package or " : "",
                         debug_file);
    else
        advice = xstrdup("It has no build id to find a debug file by: for their names, run a build "
                         "that is not stripped.");
    free(package);
    free(debug_file);
    return advice;
}
