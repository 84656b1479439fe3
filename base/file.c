#include "base/file.h"

#include "base/memory.h"
#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_NAME_TRIES = 10000
};

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = getenv(variable);
    if (!text || !*text || text[strspn(text, "0123456789")])
        return false;
    unsigned long value = strtoul(text, NULL, 10);
    *id = (unsigned)value;
    return value < UINT_MAX;
}

bool file_calling_user(uid_t *uid, gid_t *gid)
{
    return geteuid() == 0 && read_id("SUDO_UID", uid) && read_id("SUDO_GID", gid) && *uid != 0;
}

static bool cannot_write(const char *path, int code, struct error *error)
{
    if (code == STREAM_STALLED)
        return error_fail(error, "cannot write %s: its reader is stopped or too slow", path);
    return error_system(error, code, "cannot write %s", path);
}

static bool write_stream(FILE *stream, const char *path, file_writer *write, const void *context,
                         struct error *error)
{
    errno = 0;
    bool written = write(stream, context, error);
    int code = errno;
    if (fflush(stream) != 0)
        return cannot_write(path, errno, error);
    if (ferror(stream))
        return cannot_write(path, code ? code : EIO, error);
    return written;
}

/* Creates an empty private file in the folder of `path`. The caller frees `*name`. */
static int create_beside(const char *path, char **name, struct error *error)
{
    char *copy = xstrdup(path);
    *name = xprintf("%s/.perfdash-XXXXXX", dirname(copy));
    free(copy);
    int fd = mkostemp(*name, O_CLOEXEC);
    uid_t uid = 0;
    gid_t gid = 0;
    if (fd < 0) {
        cannot_write(path, errno, error);
    } else if (file_calling_user(&uid, &gid) && fchown(fd, uid, gid) != 0) {
        /* Some file systems have no owners. The file is still private, and worth having. */
        errno = 0;
    }
    return fd;
}

/* The name of a complete, synced file beside `path`, or NULL. */
static char *write_beside(const char *path, file_writer *write, const void *context,
                          struct error *error)
{
    char *name = NULL;
    int fd = create_beside(path, &name, error);
    if (fd < 0) {
        free(name);
        return NULL;
    }
    FILE *stream = fdopen(fd, "w");
    bool ok = stream ? write_stream(stream, path, write, context, error)
                     : cannot_write(path, errno, error);
    if (ok && fsync(fd) != 0 && errno != EINVAL)
        ok = cannot_write(path, errno, error);
    if ((stream ? fclose(stream) : close(fd)) != 0 && ok)
        ok = cannot_write(path, errno, error);
    if (ok)
        return name;
    unlink(name);
    free(name);
    return NULL;
}

enum destination {
    DESTINATION_FILE,
    DESTINATION_STREAM,
    DESTINATION_INVALID,
};

/* A link is followed only if its owner is someone we act for: root must not be led by a stranger's
 * link into replacing another file. The caller frees `*resolved`. */
static enum destination find_destination(const char *path, char **resolved, struct error *error)
{
    struct stat status;
    uid_t uid = 0;
    gid_t gid = 0;
    *resolved = xstrdup(path);
    if (!*path || lstat(path, &status) != 0) {
        if (*path && errno == ENOENT && path[strlen(path) - 1] != '/')
            return DESTINATION_FILE;
        cannot_write(*path ? path : "a file with no name", *path ? errno : ENOENT, error);
        return DESTINATION_INVALID;
    }
    bool is_link = S_ISLNK(status.st_mode);
    bool trusted = status.st_uid == 0 || status.st_uid == geteuid() ||
                   (file_calling_user(&uid, &gid) && status.st_uid == uid);
    if (is_link && (!trusted || stat(path, &status) != 0))
        return DESTINATION_FILE;
    if (S_ISDIR(status.st_mode)) {
        cannot_write(path, EISDIR, error);
        return DESTINATION_INVALID;
    }
    if (!S_ISREG(status.st_mode))
        return DESTINATION_STREAM;
    char *target = is_link ? realpath(path, NULL) : NULL;
    if (target) {
        free(*resolved);
        *resolved = target;
    }
    return DESTINATION_FILE;
}

/* Closes `stream`, which is NULL if it could not be opened. */
static bool save_to_stream(FILE *stream, const char *path, file_writer *write, const void *context,
                           struct error *error)
{
    if (!stream)
        return cannot_write(path, errno, error);
    bool ok = write_stream(stream, path, write, context, error);
    fclose(stream);
    return ok;
}

static bool replace(const char *path, file_writer *write, const void *context, struct error *error)
{
    char *temporary = write_beside(path, write, context, error);
    bool ok = temporary != NULL;
    if (ok && rename(temporary, path) != 0) {
        ok = cannot_write(path, errno, error);
        unlink(temporary);
    }
    free(temporary);
    return ok;
}

bool file_save(const char *path, file_writer *write, const void *context, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return save_to_stream(stream_open_stdout(), "standard output", write, context, error);
    char *resolved = NULL;
    enum destination destination = find_destination(path, &resolved, error);
    bool ok = false;
    if (destination == DESTINATION_STREAM)
        ok = save_to_stream(stream_open_path(path), path, write, context, error);
    else if (destination == DESTINATION_FILE)
        ok = replace(resolved, write, context, error);
    free(resolved);
    return ok;
}

static bool rename_if_free(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    /* Network file systems lack the flag, but have links. */
    if (errno != EINVAL || link(from, to) != 0)
        return false;
    unlink(from);
    return true;
}

char *file_save_new(const char *stem, const char *suffix, file_writer *write, const void *context,
                    struct error *error)
{
    char *name = xprintf("%s%s", stem, suffix);
    char *temporary = write_beside(name, write, context, error);
    bool ok = temporary != NULL;
    for (int number = 2; ok && !rename_if_free(temporary, name); number++) {
        if (errno != EEXIST || number > MOST_NAME_TRIES) {
            ok = cannot_write(name, errno, error);
            unlink(temporary);
        }
        free(name);
        name = xprintf("%s-%d%s", stem, number, suffix);
    }
    free(temporary);
    if (ok)
        return name;
    free(name);
    return NULL;
}

bool file_check_writable(const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return true;
    char *resolved = NULL;
    char *temporary = NULL;
    enum destination destination = find_destination(path, &resolved, error);
    bool ok = false;
    if (destination == DESTINATION_STREAM) {
        ok = faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 || cannot_write(path, errno, error);
    } else if (destination == DESTINATION_FILE) {
        int fd = create_beside(resolved, &temporary, error);
        if (fd >= 0) {
            /* One byte finds a disk that is already full. */
            ok = pwrite(fd, "", 1, 0) == 1 || cannot_write(path, errno, error);
            close(fd);
            unlink(temporary);
        }
    }
    free(temporary);
    free(resolved);
    return ok;
}
