#include "cli/output/auto_save.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "snapshot/formats/json.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *auto_save_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

char *auto_save_stem(const char *folder, const char *label, const struct snapshot *snapshot)
{
    /* The target chooses its name, so only harmless characters of it get into a path. */
    char name[33];
    snprintf(name, sizeof name, "%s", snapshot->target.name);
    for (char *letter = name; *letter; letter++)
        if (!(isascii(*letter) && isalnum((unsigned char)*letter)) && *letter != '-')
            *letter = '_';

    time_t seconds = snapshot->taken_at_ns / NS_PER_S;
    struct tm local;
    char when[32] = "";
    if (localtime_r(&seconds, &local))
        strftime(when, sizeof when, "%Y%m%d-%H%M%S", &local);
    return xprintf("%s%sperfdash-%s%s%s-%d-%s", folder ? folder : "", folder ? "/" : "",
                   label ? label : "", label ? "-" : "", name, snapshot->target.pid, when);
}

char *auto_save_new_snapshot(const char *folder, const char *label, const struct snapshot *snapshot,
                             struct error *error)
{
    char *stem = auto_save_stem(folder, label, snapshot);
    char *name = file_save_new(stem, ".json", snapshot_write_json, snapshot, error);
    free(stem);
    char *path = name ? realpath(name, NULL) : NULL;
    if (!path)
        return name;
    free(name);
    return path;
}

char *auto_save_anywhere(const char *label, const struct snapshot *snapshot)
{
    const char *const folders[] = {".", auto_save_temporary_folder(), "/var/tmp", "/dev/shm"};
    char *path = NULL;
    for (size_t i = 0; !path && i < COUNT_OF(folders); i++)
        path = auto_save_new_snapshot(folders[i], label, snapshot, NULL);
    return path;
}

int auto_save_create_output(const char *stem, char **path, struct error *error)
{
    *path = xprintf("%s-XXXXXX.log", stem);
    int fd = mkostemps(*path, (int)strlen(".log"), O_CLOEXEC | O_APPEND);
    uid_t uid = 0;
    gid_t gid = 0;
    if (fd < 0) {
        error_system(error, errno, "cannot create %s", *path);
        free(*path);
        *path = NULL;
    } else if (file_calling_user(&uid, &gid) && fchown(fd, uid, gid) != 0) {
        errno = 0; /* a file system without owners: the file is still of use */
    }
    return fd;
}
