#include "collectors/symbols/debuginfod.h"

#include "base/clock.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FUNCTIONS(each)                                                         \
    each(debuginfod_begin) each(debuginfod_end) each(debuginfod_find_debuginfo) \
        each(debuginfod_set_progressfn) each(debuginfod_set_user_data)          \
            each(debuginfod_get_user_data)

#define RETRY_NS (60 * NS_PER_S)

/* Global, as the library and the environment that configures it are. */
static struct {
#define DECLARE(name) __typeof__(name) *name;
    FUNCTIONS(DECLARE)
#undef DECLARE
    bool is_loaded;
    /* Each file would wait anew for servers that do not answer. Until then, only the cache counts.
     */
    _Atomic int64_t retry_ns;
    atomic_int last_failure;
} library;

bool downloads_allow(struct error *error)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")])
        return error_usage(error, "--debuginfod needs the address of a server in DEBUGINFOD_URLS.\n"
                                  "sudo drops it, unless given --preserve-env=DEBUGINFOD_URLS.");
    /* With curl and its libraries, it would add megabytes to every run. */
    void *handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    bool ok = handle != NULL;
#define LOAD(name) ok = ok && (library.name = (__typeof__(name) *)dlsym(handle, #name));
    FUNCTIONS(LOAD)
#undef LOAD
    library.is_loaded = ok;
    return ok || error_fail(error,
                            "--debuginfod needs libdebuginfod: %s\n"
                            "on Debian and Ubuntu, install libdebuginfod1",
                            dlerror());
}

bool downloads_are_allowed(void)
{
    return library.is_loaded;
}

struct download {
    const char *name;
    struct progress *progress;
    bool has_begun, is_given_up;
};

static int on_progress(debuginfod_client *client, long done_bytes, long total_bytes)
{
    struct download *download = library.debuginfod_get_user_data(client);
    /* Until a size is known, the library may be counting something else than bytes. */
    if (total_bytes > 0 && !download->has_begun) {
        download->has_begun = true;
        progress_tell("downloading the debug file of %s: %.1f MB", download->name,
                      MAX((double)total_bytes / 1e6, 0.1));
    }
    bool goes_on =
        total_bytes > 0
            ? progress_report(download->progress,
                              "downloading the debug file of %s: %.1f of %.1f MB", download->name,
                              (double)done_bytes / 1e6, (double)total_bytes / 1e6)
            : progress_report(download->progress, "asking debuginfod for the debug file of %s",
                              download->name);
    if (!goes_on)
        progress_tell("gave up the download for %s", download->name);
    download->is_given_up = !goes_on || clock_monotonic_ns() < library.retry_ns;
    return download->is_given_up;
}

/* The library takes a download that was given up for a file that no server has, and leaves an empty
 * file so as not to ask again for ten minutes. It does not tell which of its folders it uses. */
static void forget_miss(const char *build_id)
{
    static const char *const caches[][2] = {{DEBUGINFOD_CACHE_PATH_ENV_VAR, "."},
                                            {"HOME", ".debuginfod_client_cache"},
                                            {"XDG_CACHE_HOME", "debuginfod_client"},
                                            {"HOME", ".cache/debuginfod_client"}};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        char *path =
            xprintf("%s/%s/%s/debuginfo", getenv(caches[i][0]) ?: "", caches[i][1], build_id);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
            unlink(path);
        free(path);
    }
}

static void note_failure(const char *name, int code)
{
    if (code == ETIME)
        library.retry_ns = clock_monotonic_ns() + RETRY_NS;
    if (code != ENOENT && atomic_exchange(&library.last_failure, code) != code)
        progress_tell("cannot download the debug file of %s from DEBUGINFOD_URLS: %s", name,
                      code == ETIME ? "no answer in time" : strerror(code));
}

int download_debug_file(const char *build_id, const char *name, struct progress *progress)
{
    debuginfod_client *client =
        library.is_loaded && !progress_is_interrupted() ? library.debuginfod_begin() : NULL;
    if (!client)
        return -1;
    struct download download = {.name = name, .progress = progress};
    library.debuginfod_set_user_data(client, &download);
    library.debuginfod_set_progressfn(client, on_progress);
    int fd = library.debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
    library.debuginfod_end(client);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    else if (download.is_given_up)
        forget_miss(build_id);
    else
        note_failure(name, -fd);
    return fd < 0 ? -1 : fd;
}
