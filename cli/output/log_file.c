#include "cli/output/log_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 2000,
    LOOK_AGAIN_MS = 20,
    ROTATION_GRACE_MS = 50,
    MOST_TRIES = 3,
    LONGEST_HEADER_BYTES = 512,
    OPEN_FLAGS = O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
};

static bool cannot_write(const struct log_file *file, int code, struct error *error)
{
    return error_system(error, code, "cannot write the call log %s", file->path);
}

static size_t whole_lines(const char *text, size_t size)
{
    const char *end = memrchr(text, '\n', size);
    return end ? (size_t)(end - text) + 1 : 0;
}

static int64_t count_lines(const char *text, size_t size)
{
    int64_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

/* Pieces of at most PIPE_BUF do not mix with another writer's. */
static size_t append_to_stream(struct log_file *file, const char *lines, size_t size,
                               struct error *error)
{
    size_t done = 0;
    bool torn = file->mid_line;
    int64_t progress_ns = clock_monotonic_ns();
    while (done < size) {
        if (file->given_up || clock_monotonic_ns() - progress_ns > PATIENCE_MS * NS_PER_MS) {
            error_fail(error, "cannot write the call log %s: its reader is stopped or too slow",
                       file->path);
            break;
        }
        const char *piece = torn ? "\n" : lines + done;
        size_t length = torn ? 1 : MIN(size - done, PIPE_BUF);
        size_t whole = whole_lines(piece, length);
        ssize_t count = stream_write_some(file->fd, piece, whole ? whole : length, LOOK_AGAIN_MS);
        if (count > 0) {
            file->mid_line = piece[count - 1] != '\n';
            done += torn ? 0 : (size_t)count;
            torn = false;
            progress_ns = clock_monotonic_ns();
        } else if (count < 0) {
            cannot_write(file, errno, error);
            break;
        }
    }
    return whole_lines(lines, done);
}

/* Never blocks for good: the holder may be a process that was stopped with Ctrl-Z. */
static bool lock(const struct log_file *file, struct error *error)
{
    for (int waited_ms = 0; flock(file->fd, LOCK_EX | LOCK_NB) != 0; waited_ms++) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return true; /* a file system without locks: O_APPEND has to do */
        if (waited_ms == PATIENCE_MS || file->given_up)
            return error_fail(
                error, "cannot write the call log %s: another process keeps it locked", file->path);
        poll(NULL, 0, 1);
    }
    return true;
}

/* Takes back the part of a line that a full disk let through. */
static size_t append_whole_lines(const struct log_file *file, const char *lines, size_t size,
                                 struct error *error)
{
    size_t done = stream_write_all(file->fd, lines, size);
    if (done == size)
        return size;
    cannot_write(file, errno, error);
    size_t whole = whole_lines(lines, done);
    off_t end = lseek(file->fd, 0, SEEK_END);
    if (whole < done && ftruncate(file->fd, end - (off_t)(done - whole)) != 0)
        error_prefix(error, "its last row is incomplete");
    return whole;
}

/* The file may have been emptied by log rotation, or left in mid-line by a writer that died. */
static bool prepare_end(const struct log_file *file, struct error *error)
{
    off_t end = lseek(file->fd, 0, SEEK_END);
    char last = '\n';
    if (end > 0 && (pread(file->fd, &last, 1, end - 1) != 1 || last == '\n'))
        return true;
    char *text = xprintf("%s\n", end > 0 ? "" : file->header);
    bool ok = append_whole_lines(file, text, strlen(text), error) > 0;
    free(text);
    return ok;
}

/* A spreadsheet may have saved it with a byte-order mark, quotes and CRLF. */
static bool check_header(const struct log_file *file, struct error *error)
{
    char start[LONGEST_HEADER_BYTES + 1] = "";
    ssize_t size = pread(file->fd, start, LONGEST_HEADER_BYTES, 0);
    if (size <= 0)
        return size == 0 || error_system(error, errno, "cannot read %s", file->path);
    const char *found = start + (strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    const char *wanted = file->header;
    for (; *found == '"' || (*wanted && *found == *wanted); found++)
        wanted += *found != '"';
    if (!*wanted && (!*found || *found == '\r' || *found == '\n'))
        return true;
    return error_usage(error,
                       "%s has other columns than a call log; choose another file\n"
                       "expected the header %s",
                       file->path, file->header);
}

static bool is_trusted(uid_t owner)
{
    uid_t uid = 0;
    gid_t gid = 0;
    return owner == 0 || owner == geteuid() || (file_calling_user(&uid, &gid) && owner == uid);
}

/* Root must not be led by a stranger's link into writing somewhere else. */
static bool is_foreign_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && !is_trusted(status.st_uid);
}

static void give_to_calling_user(int fd)
{
    uid_t uid = 0;
    gid_t gid = 0;
    /* Some file systems have no owners. The file is still private, and worth having. */
    if (file_calling_user(&uid, &gid) && fchown(fd, uid, gid) != 0)
        errno = 0;
}

static bool open_path(struct log_file *file, struct error *error)
{
    file->fd = open(file->path, OPEN_FLAGS | O_RDWR | O_CREAT | O_EXCL, 0600);
    if (file->fd >= 0) {
        give_to_calling_user(file->fd);
        return true;
    }
    struct stat status;
    if (errno != EEXIST || stat(file->path, &status) != 0)
        return cannot_write(file, errno, error);
    if (is_foreign_link(file->path))
        return error_fail(error, "cannot write the call log %s: it is another user's symbolic link",
                          file->path);
    file->is_stream = !S_ISREG(status.st_mode);
    file->fd = open(file->path, OPEN_FLAGS | (file->is_stream ? O_WRONLY : O_RDWR));
    if (file->fd < 0 && errno == ENXIO && S_ISFIFO(status.st_mode))
        return error_fail(error, "cannot write the call log %s: start the pipe's reader first",
                          file->path);
    return file->fd >= 0 || cannot_write(file, errno, error);
}

static bool has_name(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static bool is_deleted(const struct log_file *file)
{
    struct stat status;
    return file->real_path && fstat(file->fd, &status) == 0 && status.st_nlink == 0;
}

/* The folder may be another user's, who could put a link in the place of any part of the path. */
static int open_without_links(const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(OPEN_FLAGS | O_RDWR | flags),
                           .mode = flags & O_CREAT ? 0600 : 0,
                           .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* Whether a file that someone else put in the place of `old_fd` may have the lines. */
static bool check_successor(const struct log_file *next, int old_fd, struct error *error)
{
    struct stat old, status;
    if (fstat(old_fd, &old) != 0 || fstat(next->fd, &status) != 0)
        return cannot_write(next, errno, error);
    const char *fault = NULL;
    if (!S_ISREG(status.st_mode) || status.st_nlink != 1)
        fault = "a hard link or a special file";
    else if (status.st_uid != old.st_uid && !is_trusted(status.st_uid))
        fault = "another user's file";
    if (fault)
        return error_fail(error, "cannot write the call log %s: %s has taken its place", next->path,
                          fault);
    return check_header(next, error);
}

static bool reopen(struct log_file *file, struct error *error)
{
    /* logrotate makes the new file just after it has renamed the old, and minds finding one. */
    if (!is_deleted(file) && access(file->real_path, F_OK) != 0)
        poll(NULL, 0, ROTATION_GRACE_MS);
    struct log_file next = {.path = file->path, .header = file->header};
    next.fd = open_without_links(file->real_path, O_CREAT | O_EXCL);
    bool is_new = next.fd >= 0;
    if (!is_new && errno == EEXIST)
        next.fd = open_without_links(file->real_path, 0);
    if (next.fd < 0 && errno == ELOOP)
        return error_fail(
            error, "cannot write the call log %s: a symbolic link has taken its place", file->path);
    if (next.fd < 0)
        return cannot_write(file, errno, error);
    if (is_new) {
        give_to_calling_user(next.fd);
    } else if (!check_successor(&next, file->fd, error)) {
        close(next.fd);
        return false;
    }
    close(file->fd);
    file->fd = next.fd;
    written_finish(&file->written);
    return true;
}

/* With the lock held. Returns how many bytes are in the file. */
static size_t append_after_header(struct log_file *file, const char *lines, size_t size,
                                  struct error *error)
{
    for (int tries = 1; size > 0 && prepare_end(file, error); tries++) {
        size_t done = append_whole_lines(file, lines, size, error);
        off_t offset = lseek(file->fd, 0, SEEK_CUR) - (off_t)done;
        /* At 0, the file was emptied just now, and the lines took the header's place. */
        if (offset == 0 && tries < MOST_TRIES && ftruncate(file->fd, 0) == 0)
            continue;
        if (done == size)
            written_add(&file->written, offset, lines, size);
        return done;
    }
    return 0;
}

/* With the lock held. Returns how many lines were lost. */
static int64_t mend_truncation(struct log_file *file, struct error *error)
{
    if (!file->real_path || !written_was_truncated(&file->written, file->fd))
        return 0;
    size_t size = 0;
    char *lines = written_missing_from_copy(&file->written, file->real_path, &size);
    written_finish(&file->written);
    size_t done = append_after_header(file, lines, size, error);
    int64_t lost = lines ? count_lines(lines + done, size - done) : 0;
    free(lines);
    return lost;
}

/* Returns how many bytes are in the file, and adds to `lost` for earlier lines. */
static size_t append_to_file(struct log_file *file, const char *lines, size_t size, int64_t *lost,
                             struct error *error)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        /* A renamed file still takes the lines for as long as no new one can be had. */
        if (size > 0 && file->real_path && !has_name(file->fd, file->real_path) &&
            !reopen(file, error) && is_deleted(file))
            return 0;
        if (!lock(file, error))
            return 0;
        *lost += mend_truncation(file, error);
        size_t done = append_after_header(file, lines, size, error);
        flock(file->fd, LOCK_UN);
        if (!is_deleted(file))
            return done;
    }
    error_fail(error, "cannot write the call log %s: it is deleted again and again", file->path);
    return 0;
}

int64_t log_file_append(struct log_file *file, const char *lines, size_t size, struct error *error)
{
    if (size == 0 && !written_was_truncated(&file->written, file->fd))
        return 0;
    int64_t lost = 0;
    size_t done = file->is_stream ? append_to_stream(file, lines, size, error)
                                  : append_to_file(file, lines, size, &lost, error);
    return done < size ? lost + count_lines(lines + done, size - done) : lost;
}

bool log_file_init(struct log_file *file, const char *path, const char *header, struct error *error)
{
    bool is_stdout = strcmp(path, "-") == 0;
    *file = (struct log_file){
        .fd = is_stdout ? stream_duplicate(STDOUT_FILENO) : -1,
        .path = xstrdup(is_stdout ? "on standard output" : path),
        .header = header,
        .is_stream = is_stdout,
    };
    if (!is_stdout && !open_path(file, error))
        return false;
    if (file->is_stream) {
        char *line = xprintf("%s\n", header);
        bool ok = append_to_stream(file, line, strlen(line), error) > 0;
        free(line);
        return ok;
    }
    char *real_path = realpath(path, NULL);
    if (real_path && has_name(file->fd, real_path))
        file->real_path = real_path;
    else
        free(real_path);
    if (!lock(file, error))
        return false;
    bool ok = check_header(file, error) && prepare_end(file, error);
    flock(file->fd, LOCK_UN);
    return ok;
}

void log_file_finish(struct log_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file->real_path);
    written_finish(&file->written);
    *file = (struct log_file){.fd = -1};
}
