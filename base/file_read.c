#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *shown_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool too_large(const char *path, size_t limit_bytes, struct error *error)
{
    bool mebibytes = limit_bytes >= (1U << 20);
    return error_fail(error, "%s is too large: the limit is %zu %s", shown_name(path),
                      mebibytes ? limit_bytes >> 20 : limit_bytes, mebibytes ? "MiB" : "bytes");
}

static bool read_all(int fd, const char *path, size_t limit_bytes, char **bytes, size_t *used,
                     struct error *error)
{
    struct stat status;
    size_t capacity = 4096;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        if ((size_t)status.st_size > limit_bytes)
            return too_large(path, limit_bytes, error);
        capacity = (size_t)status.st_size + 2;
    }
    *bytes = xrealloc(NULL, capacity, 1);
    for (;;) {
        if (*used + 1 == capacity) {
            capacity *= 2;
            *bytes = xrealloc(*bytes, capacity, 1);
        }
        ssize_t got = read(fd, *bytes + *used, capacity - *used - 1);
        if (got < 0 && errno != EINTR)
            return error_system(error, errno, "cannot read %s", shown_name(path));
        *used += got > 0 ? (size_t)got : 0;
        (*bytes)[*used] = '\0';
        if (*used > limit_bytes)
            return too_large(path, limit_bytes, error);
        if (got == 0)
            return true;
    }
}

char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_system(error, errno, "cannot read %s", path);
        return NULL;
    }
    char *bytes = NULL;
    size_t used = 0;
    if (!read_all(fd, path, limit_bytes, &bytes, &used, error)) {
        free(bytes);
        bytes = NULL;
    }
    if (!is_stdin)
        close(fd);
    if (size)
        *size = used;
    return bytes;
}

static char *from_utf16(const char *path, char *bytes, size_t *size, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((long)converter == -1) {
        error_system(error, errno, "cannot read %s as UTF-16", shown_name(path));
        return NULL;
    }
    size_t left = *size;
    size_t room = left / 2 * 3;
    char *text = xcalloc(room + 1, 1);
    char *out = text;
    if (iconv(converter, &bytes, &left, &out, &room) == (size_t)-1) {
        error_fail(error, "%s: %s UTF-16 at byte %zu", shown_name(path),
                   errno == EINVAL ? "cut-off" : "invalid", *size - left);
        free(text);
        text = NULL;
    } else {
        *size = (size_t)(out - text);
    }
    iconv_close(converter);
    return text;
}

char *file_read_text(const char *path, size_t limit_bytes, size_t *size, struct error *error)
{
    size_t length = 0;
    char *text = file_read(path, limit_bytes, &length, error);
    if (text && (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)) {
        char *converted = from_utf16(path, text, &length, error);
        free(text);
        text = converted;
    } else if (text && length >= 4 && strlen(text) < 2) {
        error_fail(error,
                   "%s starts with zero bytes: it is damaged, or is UTF-32 or UTF-16 without a "
                   "byte-order mark, and must be saved as UTF-8",
                   shown_name(path));
        free(text);
        text = NULL;
    }
    if (!text) {
        if (error)
            error->kind = ERROR_USAGE;
        return NULL;
    }
    size_t marks = 0;
    while (strncmp(text + marks, "\xef\xbb\xbf", 3) == 0)
        marks += 3;
    if (marks)
        memmove(text, text + marks, length - marks + 1);
    if (size)
        *size = length - marks;
    return text;
}
