#include "base/written.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEPT_BYTES = 16 << 20,
    KEPT_PIECES = 1024,
    COMPARED_BYTES = 256,
};

void written_add(struct written *written, off_t offset, const char *lines, size_t size)
{
    char *copy = memcpy(xrealloc(NULL, size, 1), lines, size);
    vec_push(&written->pieces, (struct written_piece){offset, copy, size});
    written->size += size;
    struct written_piece *pieces = written->pieces.items;
    size_t gone = 0;
    while (written->size - pieces[gone].size >= KEPT_BYTES ||
           written->pieces.count - gone > KEPT_PIECES) {
        written->size -= pieces[gone].size;
        free(pieces[gone++].bytes);
    }
    written->pieces.count -= gone;
    memmove(pieces, pieces + gone, written->pieces.count * sizeof *pieces);
}

void written_finish(struct written *written)
{
    vec_each(piece, &written->pieces)
        free(piece->bytes);
    vec_finish(&written->pieces);
    written->size = 0;
}

static bool lacks_piece(int fd, const struct written_piece *piece)
{
    char found[COMPARED_BYTES];
    size_t size = MIN(piece->size, sizeof found);
    return pread(fd, found, size, piece->offset) != (ssize_t)size ||
           memcmp(found, piece->bytes, size) != 0;
}

bool written_was_truncated(const struct written *written, int fd)
{
    return written->pieces.count > 0 && lacks_piece(fd, written->pieces.items);
}

/* The size of the file `name` if it is a copy, and otherwise 0. */
static off_t size_of_copy(const struct written *written, int folder_fd, const char *name)
{
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return 0;
    int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool is_copy = !lacks_piece(fd, written->pieces.items);
    close(fd);
    return is_copy ? status.st_size : 0;
}

/* "calls.csv" may have become "calls.csv.1", "calls.csv-20261225" or "calls.1.csv". */
static off_t size_of_longest_copy(const struct written *written, const char *path)
{
    const char *name = basename(path);
    char *folder_path = xprintf("%.*s.", (int)(name - path), path);
    DIR *folder = opendir(folder_path);
    free(folder_path);
    if (!folder)
        return 0;
    off_t longest = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, strcspn(name, ".")) != 0)
            continue;
        off_t size = size_of_copy(written, dirfd(folder), entry->d_name);
        longest = MAX(longest, size);
    }
    closedir(folder);
    return longest;
}

char *written_missing_from_copy(const struct written *written, const char *path, size_t *size)
{
    *size = 0;
    off_t copied = size_of_longest_copy(written, path);
    if (!copied)
        return NULL;
    char *lines = xrealloc(NULL, written->size, 1);
    vec_each(piece, &written->pieces) {
        size_t from = MIN((size_t)MAX(copied - piece->offset, 0), piece->size);
        while (from > 0 && piece->bytes[from - 1] != '\n')
            from--; /* the copy ends inside this line */
        memcpy(lines + *size, piece->bytes + from, piece->size - from);
        *size += piece->size - from;
    }
    return lines;
}
