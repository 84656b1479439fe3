#include "cli/log_file.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 2000,
    LONGEST_HEADER_BYTES = 512,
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

/* Sets errno if it returns less than `size`. */
static size_t write_all(int fd, const char *text, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = write(fd, text + done, size - done);
        if (count <= 0 && errno != EINTR)
            break;
        done += (size_t)MAX(count, 0);
    }
    return done;
}

/* Pieces of at most PIPE_BUF neither block once poll allows them nor mix with another writer's. */
static size_t append_to_stream(struct log_file *file, const char *lines, size_t size,
                               struct error *error)
{
    size_t done = 0;
    bool torn = file->mid_line;
    while (done < size) {
        if (poll(&(struct pollfd){file->fd, POLLOUT, 0}, 1, PATIENCE_MS) == 0) {
            error_fail(error, "cannot write the call log %s: its reader has stopped", file->path);
            break;
        }
        const char *piece = torn ? "\n" : lines + done;
        size_t length = torn ? 1 : MIN(size - done, PIPE_BUF);
        size_t whole = whole_lines(piece, length);
        ssize_t count = write(file->fd, piece, whole ? whole : length);
        if (count > 0) {
            file->mid_line = piece[count - 1] != '\n';
            done += torn ? 0 : (size_t)count;
            torn = false;
        } else if (errno != EINTR && errno != EAGAIN) {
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
        if (waited_ms == PATIENCE_MS)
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
    size_t done = write_all(file->fd, lines, size);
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

size_t log_file_append(struct log_file *file, const char *lines, size_t size, struct error *error)
{
    if (file->is_stream)
        return append_to_stream(file, lines, size, error);
    if (!lock(file, error))
        return 0;
    size_t done = prepare_end(file, error) ? append_whole_lines(file, lines, size, error) : 0;
    flock(file->fd, LOCK_UN);
    return done;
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

/* Root must not be led by a stranger's link into writing somewhere else. */
static bool is_foreign_link(const char *path)
{
    struct stat status;
    uid_t uid = 0;
    gid_t gid = 0;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != 0 &&
           status.st_uid != geteuid() && !(file_calling_user(&uid, &gid) && status.st_uid == uid);
}

static bool open_path(struct log_file *file, struct error *error)
{
    const int flags = O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    uid_t uid = 0;
    gid_t gid = 0;
    file->fd = open(file->path, flags | O_RDWR | O_CREAT | O_EXCL, 0600);
    if (file->fd >= 0) {
        /* Some file systems have no owners. The file is still private, and worth having. */
        if (file_calling_user(&uid, &gid) && fchown(file->fd, uid, gid) != 0)
            errno = 0;
        return true;
    }
    struct stat status;
    if (errno != EEXIST || stat(file->path, &status) != 0)
        return cannot_write(file, errno, error);
    if (is_foreign_link(file->path))
        return error_fail(error, "cannot write the call log %s: it is another user's symbolic link",
                          file->path);
    file->is_stream = !S_ISREG(status.st_mode);
    file->fd = open(file->path, flags | (file->is_stream ? O_WRONLY : O_RDWR));
    if (file->fd < 0 && errno == ENXIO && S_ISFIFO(status.st_mode))
        return error_fail(error, "cannot write the call log %s: start the pipe's reader first",
                          file->path);
    return file->fd >= 0 || cannot_write(file, errno, error);
}

bool log_file_init(struct log_file *file, const char *path, const char *header, struct error *error)
{
    bool is_stdout = strcmp(path, "-") == 0;
    *file = (struct log_file){
        .fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1,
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
    *file = (struct log_file){.fd = -1};
}
