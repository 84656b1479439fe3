#include "cli/launch/program.h"

#include "base/text.h"
#include "cli/processes.h"
#include "collectors/symbols/match.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (text_glob(*patterns, name))
            return true;
    return false;
}

bool program_is_wrapper(pid_t pid)
{
    static const char *const wrappers[] = {
        "sh",      "ash",     "bash",    "dash",      "ksh*",    "mksh",    "zsh",
        "fish",    "busybox", "chroot",  "chrt",      "env",     "flock",   "ionice",
        "nice",    "nohup",   "nsenter", "numactl",   "prlimit", "runuser", "setarch",
        "setpriv", "setsid",  "stdbuf",  "su",        "sudo",    "taskset", "time",
        "timeout", "unshare", "xargs",   "ld-linux*", NULL,
    };
    struct arena *arena = arena_create();
    struct process process;
    const char *slash =
        process_describe(&process, pid, arena) ? strrchr(process.executable, '/') : NULL;
    bool is_wrapper = slash && matches_any(slash + 1, wrappers);
    arena_release(arena);
    return is_wrapper;
}

static void read_imports(Elf *elf, Elf_Scn *section, size_t names, struct program_habits *habits)
{
    static const char *const loaders[] = {"dlopen",     "dlmopen",  "*_dso_load", "g_module_open*",
                                          "lt_dlopen*", "Py_*Main", "JLI_Launch", NULL};
    static const char *const starters[] = {"execl*", "execv*", "fexecve", "posix_spawn*",
                                           "system", "popen",  NULL};
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (name && symbol.st_shndx == SHN_UNDEF) {
            habits->loads_libraries |= matches_any(name, loaders);
            habits->starts_programs |= matches_any(name, starters);
        }
    }
}

struct program_habits program_habits(pid_t pid)
{
    struct program_habits habits = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return habits;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM) {
            read_imports(elf, section, header.sh_link, &habits);
            break;
        }
    }
    elf_end(elf);
    close(fd);
    return habits;
}

static bool check_probe(const char *text, struct image_cache *cache, const struct space *space,
                        pid_t pid, struct error *error)
{
    struct probe probe;
    if (!probe_parse(&probe, text, error))
        return false;
    struct matches matches = {0};
    bool found = probe_resolve(&probe, cache, space, pid, &matches, error);
    matches_finish(&matches);
    probe_finish(&probe);
    return found;
}

bool program_check_probes(pid_t pid, const struct selection *selection, struct error *error)
{
    struct image_cache *cache = image_cache_create();
    struct space *space = space_read(cache, pid, error);
    bool ok = space != NULL;
    vec_each(rule, &selection->probes)
        if (ok && !rule->optional && !rule->implied)
            ok = check_probe(rule->probe, cache, space, pid, error);
    vec_each(span, &selection->spans)
        vec_each(point, &span->points)
            if (ok && !point->optional)
                ok = check_probe(point->probe, cache, space, pid, error);
    space_release(space);
    image_cache_destroy(cache);
    return ok;
}
