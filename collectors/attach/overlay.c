#include "collectors/attach/overlay.h"

#include "base/text.h"
#include "collectors/symbols/elf_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

struct lower_file {
    int fd; /* -1 if there is none */
    bool compared;
};

/* What is known of the file that is sought in the layers. */
struct wanted {
    const char *mount_root; /* the folder of the overlay that is mounted */
    const char *path;
    off_t size;
};

void lower_files_finish(struct lower_files *files)
{
    table_each(entry, &files->by_image) {
        const struct lower_file *lower = entry->value;
        if (lower->fd >= 0)
            close(lower->fd);
    }
    table_finish_freeing(&files->by_image);
}

bool image_is_on_overlay(const struct image *image)
{
    struct statfs system;
    return fstatfs(image_fd(image), &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* The line of a `mountinfo` file for one mount, for the caller to free; or NULL. */
static char *read_mount(pid_t tid, uint64_t mount_id)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/mountinfo", tid);
    FILE *mounts = fopen(path, "re");
    if (!mounts)
        return NULL;
    char *line = NULL;
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, mounts) > 0;)
        found = strtoull(line, NULL, 10) == mount_id;
    fclose(mounts);
    if (found)
        return line;
    free(line);
    return NULL;
}

/* `mountinfo` writes a space as \040, and likewise other separators. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* How much of the path is the mount point depends on who looks, so each tail of it is tried. */
static int open_in_layer(const char *layer, const struct wanted *wanted)
{
    for (const char *tail = strchr(wanted->path, '/'); tail; tail = strchr(tail + 1, '/')) {
        char *path = xprintf("%s%s", wanted->mount_root, tail);
        int fd = open_regular_file(layer, path);
        free(path);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size == wanted->size)
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

/* The layers are listed from the top, as "lowerdir=A:B" or as "lowerdir+=A,lowerdir+=B". */
static int open_in_layers(char *options, const struct wanted *wanted)
{
    int fd = -1;
    for (char *option; fd < 0 && (option = strsep(&options, ",\n"));) {
        char *layers = text_glob("lowerdir*=*", option) ? strchr(option, '=') + 1 : NULL;
        for (char *layer; fd < 0 && (layer = strsep(&layers, ":"));)
            if (layer[0] == '/')
                fd = open_in_layer(unescape(layer), wanted);
    }
    return fd;
}

static int open_lower(const struct image *image, pid_t tid)
{
    enum {
        ROOT_FIELD = 3
    };
    struct statx status;
    if (!image_is_on_overlay(image) ||
        statx(image_fd(image), "", AT_EMPTY_PATH, STATX_MNT_ID | STATX_SIZE, &status) != 0)
        return -1;
    char *line = read_mount(tid, status.stx_mnt_id);
    /* A process in a chroot is not shown the mount that its root is on. */
    if (!line)
        line = read_mount(getpid(), status.stx_mnt_id);
    char *rest = line;
    char *root = NULL;
    for (int field = 0; field <= ROOT_FIELD; field++)
        root = strsep(&rest, " ");
    char *options = rest ? strrchr(rest, ' ') : NULL;
    int fd = -1;
    if (root && options) {
        struct wanted wanted = {unescape(root), image_path(image), (off_t)status.stx_size};
        fd = open_in_layers(options + 1, &wanted);
    }
    free(line);
    return fd;
}

/* Until a file is copied up, overlayfs shows the lower one's times. */
static bool is_copied_up(const struct image *image, int lower_fd)
{
    struct stat shown;
    struct stat lower;
    return fstat(image_fd(image), &shown) == 0 && fstat(lower_fd, &lower) == 0 &&
           (shown.st_ctim.tv_sec != lower.st_ctim.tv_sec ||
            shown.st_ctim.tv_nsec != lower.st_ctim.tv_nsec);
}

/* In other code, the image's probes could land inside instructions. */
static bool has_same_code(struct image *image, int fd)
{
    struct elf_file file;
    bool same = elf_file_map(&file, fd, NULL);
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t range = 0; same && image_code_range(image, range, &start, &end); range++) {
        uint64_t offset = 0;
        size_t size = 0;
        const uint8_t *code = image_bytes(image, start, &size);
        same = code && image_file_offset(image, start, &offset);
        struct bytes other = bytes_slice(file.content, offset, MIN(size, end - start));
        same = same && other.size && memcmp(code, other.data, other.size) == 0;
    }
    elf_file_finish(&file);
    image_trim(image);
    return same;
}

int lower_files_get(struct lower_files *files, struct image *image, pid_t tid)
{
    struct lower_file *lower = table_get(&files->by_image, (uintptr_t)image);
    if (!lower) {
        lower = xcalloc(1, sizeof *lower);
        lower->fd = open_lower(image, tid);
        table_put(&files->by_image, (uintptr_t)image, lower);
    }
    if (lower->fd < 0 || !is_copied_up(image, lower->fd))
        return -1;
    if (!lower->compared && !has_same_code(image, lower->fd)) {
        close(lower->fd);
        lower->fd = -1;
    }
    lower->compared = true;
    return lower->fd;
}
