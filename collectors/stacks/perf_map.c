#include "collectors/stacks/perf_map.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/stacks/code_map.h"
#include "collectors/symbols/elf_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define REREAD_NS (250 * NS_PER_MS)

enum {
    MOST_BYTES = 64 << 20, /* of a longer file, the end is read */
    BYTES_AT_A_TIME = 8 << 20,
};

struct perf_map {
    pid_t pid;
    struct code_map code;
    bool is_started;
    struct stat file; /* as it was last read */
    off_t start, offset;
    int64_t next_read_ns;
};

struct perf_map *perf_map_create(pid_t pid)
{
    struct perf_map *map = xcalloc(1, sizeof *map);
    map->pid = pid;
    return map;
}

void perf_map_destroy(struct perf_map *map)
{
    code_map_finish(&map->code);
    free(map);
}

/* The process names the file by its pid in its own namespace. Anyone can
 * write in /tmp, so the file must belong to the process's user. */
static int open_map(pid_t pid, struct stat *file)
{
    char status[4096];
    uint64_t user = 0;
    task_file_read(pid, 0, "status", status, sizeof status);
    if (!task_status_number(status, "Uid", &user))
        return -1;
    char root[32];
    char path[48];
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", task_inner_id(pid, 0));
    int fd = open_regular_file(root, path);
    if (fd < 0 || (fstat(fd, file) == 0 && file->st_uid == user))
        return fd;
    close(fd);
    return -1;
}

static void add_line(struct perf_map *map, char *line)
{
    struct generated_code code = {.address = strtoull(line, &line, 16)};
    code.size = strtoull(line, &line, 16);
    if (*line != ' ' || !code.size)
        return;
    line[strcspn(line, "\r")] = '\0';
    code.name = line + 1;
    code_map_add(&map->code, code);
}

/* A line that is still being written is left for the next time. */
static void read_more(struct perf_map *map, int fd)
{
    size_t size = (size_t)MIN(map->file.st_size - map->offset, BYTES_AT_A_TIME);
    char *text = xcalloc(size + 1, 1);
    size = (size_t)MAX(pread(fd, text, size, map->offset), 0);
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        add_line(map, line);
    }
    map->offset += line == text && size == BYTES_AT_A_TIME ? BYTES_AT_A_TIME : line - text;
    free(text);
}

/* The JVM writes its file anew each time, where others append. */
static bool is_continued(const struct perf_map *map, int fd, const struct stat *file)
{
    char last = '\n';
    bool is_touched = memcmp(&file->st_mtim, &map->file.st_mtim, sizeof file->st_mtim) != 0;
    if (map->offset > map->start && is_touched && pread(fd, &last, 1, map->offset - 1) != 1)
        return false;
    return map->is_started && file->st_ino == map->file.st_ino && last == '\n' &&
           !(is_touched && file->st_size <= map->file.st_size) &&
           file->st_size - map->start <= MOST_BYTES;
}

static void refresh(struct perf_map *map)
{
    struct stat file;
    int fd = open_map(map->pid, &file);
    if (fd < 0)
        return;
    if (!is_continued(map, fd, &file)) {
        code_map_finish(&map->code);
        map->is_started = true;
        map->start = map->offset = file.st_size > MOST_BYTES ? file.st_size - MOST_BYTES / 2 : 0;
    }
    map->file = file;
    read_more(map, fd);
    close(fd);
}

const char *perf_map_name_at(struct perf_map *map, uint64_t address)
{
    if (clock_monotonic_ns() >= map->next_read_ns) {
        refresh(map);
        map->next_read_ns = clock_monotonic_ns() + REREAD_NS;
    }
    const struct generated_code *code = code_map_find(&map->code, address);
    return code ? code->name : NULL;
}
