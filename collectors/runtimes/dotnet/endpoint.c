#include "collectors/runtimes/dotnet/endpoint.h"

#include "base/file.h"
#include "base/text.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_ENVIRONMENT_BYTES = 8 << 20,
    MOST_CANDIDATES = 64,
};

struct paths VEC_OF(char *);

static char *variable(pid_t pid, const char *prefix, const char *name)
{
    char path[32];
    char start[96];
    snprintf(path, sizeof path, "/proc/%d/environ", task_live_thread(pid));
    size_t length = (size_t)snprintf(start, sizeof start, "%s%s=", prefix, name);
    size_t size = 0;
    char *all = file_read(path, MOST_ENVIRONMENT_BYTES, &size, NULL);
    char *value = NULL;
    for (size_t at = 0; all && !value && at < size; at += strlen(all + at) + 1)
        if (strncmp(all + at, start, length) == 0)
            value = xstrdup(all + at + length);
    free(all);
    return value;
}

char *endpoint_setting(pid_t pid, const char *name)
{
    char *value = variable(pid, "DOTNET_", name);
    return value ? value : variable(pid, "COMPlus_", name);
}

bool endpoint_setting_is_off(pid_t pid, const char *name)
{
    char *value = endpoint_setting(pid, name);
    char *end = value;
    bool is_off = value && strtoul(value, &end, 16) == 0 && end != value;
    free(value);
    return is_off;
}

/* The listening sockets that are named as the process would name its own. */
static void list_candidates(pid_t pid, struct paths *paths)
{
    char path[48];
    char pattern[64];
    snprintf(path, sizeof path, "/proc/%d/net/unix", pid);
    snprintf(pattern, sizeof pattern, "*dotnet-diagnostic-%d-*-socket", task_inner_id(pid, 0));
    FILE *list = fopen(path, "re");
    if (!list)
        return;
    for (char line[512]; paths->count < MOST_CANDIDATES && fgets(line, sizeof line, list);) {
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        /* After the address, the references and the protocol: the flags of a listener. */
        if (strstr(line, "dotnet-diagnostic-") &&
            sscanf(line, "%*s %*s %*s 00010000 %*s %*s %*s %n", &path_at) == 0 && path_at &&
            text_glob(pattern, line + path_at))
            vec_push(paths, xstrdup(line + path_at));
    }
    fclose(list);
}

int endpoint_connect(const struct endpoint *endpoint)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    int code = EPERM;
    if (connect(fd, (const struct sockaddr *)&endpoint->address, sizeof endpoint->address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        code = errno;
    else if (peer.pid == endpoint->pid)
        return fd;
    close(fd);
    errno = code;
    return -1;
}

/* Returns 0, or an errno. Another user's socket is not even connected to. */
static int try_path(struct endpoint *endpoint, const char *path)
{
    char root[32];
    char status[4096];
    uint64_t user = 0;
    snprintf(root, sizeof root, "/proc/%d/%s", endpoint->pid, path[0] == '/' ? "root" : "cwd");
    task_file_read(endpoint->pid, 0, "status", status, sizeof status);
    task_status_number(status, "Uid", &user);
    endpoint->fd = locate_file(root, path);
    if (endpoint->fd < 0)
        return errno;
    struct stat file;
    if (fstat(endpoint->fd, &file) != 0 || !S_ISSOCK(file.st_mode) ||
        (file.st_uid != user && file.st_uid != 0))
        return EPERM;
    snprintf(endpoint->folder, sizeof endpoint->folder, "%.*s", (int)(basename(path) - path), path);
    endpoint->address.sun_family = AF_UNIX;
    snprintf(endpoint->address.sun_path, sizeof endpoint->address.sun_path, "/proc/self/fd/%d",
             endpoint->fd);
    int fd = endpoint_connect(endpoint);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

static bool explain_refusal(pid_t pid, const char *path, int code, struct error *error)
{
    if (code == EACCES)
        return error_fail(error,
                          "process %d belongs to another user, so its .NET diagnostics socket is "
                          "closed to you. Run perfdash as that user, or with sudo",
                          pid);
    if (code == ENOENT)
        return error_fail(error,
                          "the .NET diagnostics socket of process %d, %s, has been deleted, and "
                          "only a restart makes another. Keep cleaners away from it, or set TMPDIR",
                          pid, path);
    if (code == EPERM || code == ECONNREFUSED)
        return error_fail(error,
                          "%s is not the .NET diagnostics socket of process %d: something else has "
                          "taken its place, and only a restart makes another",
                          path, pid);
    return error_system(error, code, "cannot connect to %s of process %d", path, pid);
}

static bool explain_absence(pid_t pid, struct error *error)
{
    static const char *const settings[] = {"EnableDiagnostics", "EnableDiagnostics_IPC"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (endpoint_setting_is_off(pid, settings[i]))
            return error_fail(error,
                              "process %d has .NET diagnostics turned off by DOTNET_%s=0. Start it "
                              "without that setting",
                              pid, settings[i]);
    error_fail(error,
               "process %d has no .NET diagnostics socket. It needs .NET 8 or later, diagnostics "
               "not turned off in its runtimeconfig.json, and a TMPDIR (or /tmp) of under 60 "
               "characters that it can write in when it starts",
               pid);
    if (error)
        error->code = ENOENT;
    return false;
}

bool endpoint_open(struct endpoint *endpoint, pid_t pid, struct error *error)
{
    *endpoint = (struct endpoint){.pid = pid, .fd = -1};
    struct paths paths = {0};
    list_candidates(pid, &paths);
    if (!paths.count)
        explain_absence(pid, error);
    vec_each(path, &paths) {
        int code = endpoint->fd < 0 ? try_path(endpoint, *path) : 0;
        if (code) {
            endpoint_close(endpoint);
            explain_refusal(pid, *path, code, error);
        }
        free(*path);
    }
    vec_finish(&paths);
    if (endpoint->fd >= 0 && error)
        *error = (struct error){0};
    return endpoint->fd >= 0;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (endpoint->fd >= 0)
        close(endpoint->fd);
    endpoint->fd = -1;
}
