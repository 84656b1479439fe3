/*
 * The benchmark's floor: `empty-probes PERFDASH_PID PROBED_PID TWIN_PID` asks the kernel where a
 * running perfdash has probes in one process's executable, and puts programs that do nothing on the
 * same sites of a twin, until its input ends.
 */
#include "base/vec.h"
#include "collectors/kernel/features.h"
#include "collectors/kernel/trial.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LINK_TYPE_UPROBE_MULTI = 12,
    MAX_SITES = 4096,
};

/* `struct bpf_link_info` for uprobe_multi, as of Linux 6.8. */
struct multi_info {
    uint32_t type, id, program_id, padding;
    uint64_t path, offsets, semaphore_offsets, cookies;
    uint32_t path_size, count, on_return, pid;
};

struct sites VEC_OF(struct link_site);

static void add_site(struct sites *sites, uint64_t offset)
{
    vec_each(site, sites)
        if (site->file_offset == offset)
            return;
    vec_push(sites, (struct link_site){.file_offset = offset});
}

static void copy_link(uint32_t id, pid_t pid, const char *executable, struct sites sites[2])
{
    uint64_t offsets[MAX_SITES] = {0};
    char path[PATH_MAX] = {0};
    struct multi_info info = {0};
    uint32_t size = sizeof(info);
    int fd = bpf_link_get_fd_by_id(id);
    if (fd < 0)
        return;
    if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.type == LINK_TYPE_UPROBE_MULTI &&
        info.pid == (uint32_t)pid) {
        info = (struct multi_info){.path = (uintptr_t)path,
                                   .path_size = sizeof(path),
                                   .offsets = (uintptr_t)offsets,
                                   .count = MAX_SITES};
        if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && strcmp(path, executable) == 0)
            for (uint32_t i = 0; i < info.count; i++)
                add_site(&sites[info.on_return & 1], offsets[i]);
    }
    close(fd);
}

/* 0 if the descriptor is no BPF link. */
static uint32_t link_id_of(const char *owner, const char *fd_name)
{
    static const char key[] = "link_id:";
    char *path = xprintf("/proc/%s/fdinfo/%s", owner, fd_name);
    FILE *file = fopen(path, "re");
    free(path);
    uint32_t id = 0;
    char line[256];
    while (file && !id && fgets(line, sizeof(line), file))
        if (strncmp(line, key, strlen(key)) == 0)
            id = (uint32_t)strtoul(line + strlen(key), NULL, 10);
    if (file)
        fclose(file);
    return id;
}

static void copy_sites(const char *owner, const char *probed, struct sites sites[2])
{
    char path[64];
    char executable[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%s/exe", probed);
    if (!realpath(path, executable))
        return;
    snprintf(path, sizeof(path), "/proc/%s/fd", owner);
    DIR *fds = opendir(path);
    if (!fds)
        return;
    for (struct dirent *entry = readdir(fds); entry; entry = readdir(fds))
        copy_link(link_id_of(owner, entry->d_name), (pid_t)strtol(probed, NULL, 10), executable,
                  sites);
    closedir(fds);
}

static bool place(const char *twin, struct sites sites[2], struct error *error)
{
    struct features features;
    if (!features_detect(&features, error))
        return false;
    if (sites[0].count == 0)
        return error_fail(error, "found no uprobe_multi link to copy; that takes Linux 6.8");
    char path[64];
    snprintf(path, sizeof(path), "/proc/%s/exe", twin);
    struct link_request request = {
        .method = features.method,
        .program_fd = trial_load_empty_uprobe(features.method),
        .file_fd = open(path, O_RDONLY | O_CLOEXEC),
        .pid = (pid_t)strtol(twin, NULL, 10),
    };
    for (int on_return = 0; on_return < 2; on_return++) {
        request.on_return = on_return;
        request.sites = sites[on_return].items;
        request.site_count = sites[on_return].count;
        if (!link_create(&request, error)) /* it stays until the exit */
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: empty-probes PERFDASH_PID PROBED_PID TWIN_PID\n", stderr);
        return ERROR_USAGE;
    }
    struct error error = {0};
    struct sites sites[2] = {0}; /* plain, and on return */
    copy_sites(argv[1], argv[2], sites);
    if (place(argv[3], sites, &error)) {
        printf("attached %zu %zu\n", sites[0].count, sites[1].count);
        fflush(stdout);
        while (getchar() != EOF)
            continue;
    } else {
        fprintf(stderr, "empty-probes: %s\n", error.message);
    }
    vec_finish(&sites[0]);
    vec_finish(&sites[1]);
    return (int)error.kind;
}
