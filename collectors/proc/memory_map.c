#include "collectors/proc/memory_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

static bool parse(char *line, struct mapping *mapping)
{
    char *at = NULL;
    mapping->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6)
        return false;
    mapping->readable = at[1] == 'r';
    mapping->executable = at[3] == 'x';
    mapping->writable = at[2] == 'w';
    mapping->shared = at[4] == 's';
    mapping->offset = strtoull(at + 5, &at, 16);
    unsigned major_number = (unsigned)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    mapping->device = makedev(major_number, (unsigned)strtoul(at + 1, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    static const char deleted[] = " (deleted)";
    size_t length = strcspn(at, "\n"), mark = strlen(deleted);
    mapping->deleted = length > mark && memcmp(at + length - mark, deleted, mark) == 0;
    at[mapping->deleted ? length - mark : length] = '\0';
    mapping->path = at;
    return true;
}

bool memory_map_each(pid_t tid, mapping_visitor *visit, void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        struct mapping mapping;
        if (parse(line, &mapping))
            visit(context, &mapping);
    }
    free(line);
    fclose(file);
    return true;
}
