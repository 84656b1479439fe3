#include "cli/launch/capture.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stream.h"
#include "cli/common/message.h"
#include "cli/output/auto_save.h"
#include "cli/process/children.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RELAY_WAIT_NS (200 * NS_PER_MS)

enum {
    MOST_SHOWN_BYTES = 64 << 10,
    TAIL_BYTES = 2 << 10,
};

/* It keeps our blocked signals, and ends when the last writer has gone. */
_Noreturn static void relay(int from, int to)
{
    setsid();
    prctl(PR_SET_NAME, "output-relay");
    dup2(from, STDIN_FILENO);
    dup2(to, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    bool lost = false;
    char buffer[1 << 16];
    for (ssize_t got; (got = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;)
        lost |= stream_write_all(STDOUT_FILENO, buffer, (size_t)got) != (size_t)got;
    _exit(lost);
}

int capture_init(struct capture *capture, struct error *error)
{
    char *stem = xprintf("%s/perfdash-output", auto_save_temporary_folder());
    capture->file_fd = auto_save_create_output(stem, &capture->path, error);
    free(stem);
    if (capture->file_fd < 0)
        return -1;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_system(error, errno, "cannot make a pipe for the command's output");
        return -1;
    }
    /* Only a pipe's owner can open it again as /dev/stderr. */
    uid_t uid = 0;
    gid_t gid = 0;
    bool owned = !file_calling_user(&uid, &gid) || fchown(ends[1], uid, gid) == 0;
    capture->relay = owned ? fork() : -1;
    if (capture->relay == 0)
        relay(ends[0], capture->file_fd);
    if (capture->relay < 0) {
        error_system(error, errno, "cannot start a process for the command's output");
        close(ends[1]);
    }
    close(ends[0]);
    return capture->relay < 0 ? -1 : ends[1];
}

static bool show(int fd, off_t size)
{
    bool whole = size <= MOST_SHOWN_BYTES;
    size_t wanted = whole ? (size_t)size : TAIL_BYTES;
    char *text = xcalloc(wanted + 1, 1);
    ssize_t got = pread(fd, text, wanted, size - (off_t)wanted);
    size_t length = got > 0 ? (size_t)got : 0;
    const char *newline = whole ? NULL : memchr(text, '\n', length);
    size_t start = newline ? (size_t)(newline + 1 - text) : 0;
    fwrite(text + start, 1, length - start, stdout);
    if (length > 0 && text[length - 1] != '\n')
        putchar('\n');
    free(text);
    return fflush(stdout) == 0 && whole && length == wanted;
}

void capture_finish(struct capture *capture)
{
    if (!capture->path)
        return;
    int64_t give_up_ns = clock_monotonic_ns() + RELAY_WAIT_NS;
    int status = 0;
    bool complete = capture->relay <= 0;
    while (!complete && clock_monotonic_ns() < give_up_ns) {
        child_pause();
        complete = waitpid(capture->relay, &status, WNOHANG) != 0;
    }
    struct stat file;
    if (fstat(capture->file_fd, &file) == 0 && show(capture->file_fd, file.st_size) && complete)
        unlink(capture->path);
    else
        message_print("all of the command's output is in %s", capture->path);
    if (status != 0)
        message_print("part of the command's output is lost: %s could not be written",
                      capture->path);
    close(capture->file_fd);
    free(capture->path);
    *capture = (struct capture){0};
}
