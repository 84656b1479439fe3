#include "cli/launch/program.h"

#include "base/text.h"
#include "cli/census.h"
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
    struct process_facts process;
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

struct check {
    struct image_cache *cache;
    struct space *space;
    pid_t pid;
    struct error *error;
    enum program_match worst;
};

/* Not the executable: a launcher may make way for a program of its own name. */
static bool names_loaded_library(const struct check *check, const struct probe *probe)
{
    if (!probe->module || strpbrk(probe->module, "*?"))
        return false;
    char anything[] = "*";
    const struct probe all = {.text = anything, .module = probe->module, .pattern = anything};
    struct matches matches = {0};
    bool loaded = probe_resolve(&all, check->cache, check->space, check->pid, &matches, NULL) &&
                  matches.items[0].image != check->space->modules[0].image;
    matches_finish(&matches);
    return loaded;
}

static void check_probe(struct check *check, const char *text)
{
    struct probe probe;
    if (check->worst == MATCH_NEVER || !probe_parse(&probe, text, NULL))
        return;
    struct matches matches = {0};
    if (!probe_resolve(&probe, check->cache, check->space, check->pid, &matches, NULL)) {
        enum program_match match = names_loaded_library(check, &probe) ? MATCH_NEVER : MATCH_LATER;
        if (match > check->worst) {
            check->worst = match;
            probe_resolve(&probe, check->cache, check->space, check->pid, &matches, check->error);
        }
    }
    matches_finish(&matches);
    probe_finish(&probe);
}

enum program_match program_check_probes(pid_t pid, const struct selection *selection,
                                        struct error *error)
{
    struct check check = {.cache = image_cache_create(), .pid = pid, .error = error};
    check.space = space_read(check.cache, pid, error);
    check.worst = check.space ? MATCH_NOW : MATCH_NEVER;
    vec_each(rule, &selection->probes)
        if (!rule->optional && !rule->implied)
            check_probe(&check, rule->probe);
    vec_each(span, &selection->spans)
        vec_each(point, &span->points)
            if (!point->optional)
                check_probe(&check, point->probe);
    space_release(check.space);
    image_cache_destroy(check.cache);
    if (check.worst != MATCH_LATER)
        return check.worst;
    struct program_habits habits = program_habits(pid);
    return habits.loads_libraries || habits.starts_programs ? MATCH_LATER : MATCH_NEVER;
}
