#include "cli/launch/habits.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/launch/elf_symbols.h"

#include <string.h>

static const struct sign {
    unsigned habits;
    const char *names[10];
} signs[] = {
    {HABIT_FORKS, {"fork", "_Fork", "vfork", "forkpty", "daemon", "clone", "wordexp"}},
    {HABIT_EXECUTES, {"execl*", "execv*", "fexecve", "syscall.Exec"}},
    {HABIT_FORKS | HABIT_EXECUTES, {"posix_spawn*", "system", "popen", "syscall.forkExec"}},
    {HABIT_LOADS_LIBRARIES,
     {"dlopen", "dlmopen", "*_dso_load", "g_module_open*", "lt_dlopen*", "JLI_Launch"}},
    {HABIT_LOADS_LIBRARIES | HABIT_INTERPRETS, {"Py_*Main"}},
    {HABIT_TRACES, {"ptrace", "syscall.ptrace*", "golang.org/x/sys/unix.ptrace*"}},
    {HABIT_CHECKS_LEAKS, {"__asan_init", "__lsan_init"}},
    {HABIT_WAITS, {"epoll_wait", "epoll_pwait*", "semop", "semtimedop"}},
    {HABIT_WAITS | HABIT_ACCEPTS_SIGNALS, {"sigtimedwait", "sigwaitinfo"}},
    {HABIT_ACCEPTS_SIGNALS, {"sigwait", "signalfd"}},
    {HABIT_FILLS_SIGNAL_SET, {"sigfillset"}},
    {HABIT_HANDLES_SIGNALS, {"sigaction", "signal", "__sysv_signal", "sigset"}},
};

static unsigned habits_of_name(const char *name)
{
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        for (const char *const *glob = sign->names; *glob; glob++)
            if ((**glob == *name || **glob == '*') && text_glob(*glob, name))
                return sign->habits;
    return 0;
}

static void add_import(void *habits, const char *name, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF)
        *(unsigned *)habits |= habits_of_name(name);
}

unsigned habits_of_imports(int fd)
{
    unsigned habits = 0;
    elf_symbols_each(fd, SHT_DYNSYM, add_import, &habits);
    return habits;
}

/* A library exports what it offers, not what it does. A sanitizer's runtime is the exception. */
static void add_library_symbol(void *habits, const char *name, const GElf_Sym *symbol)
{
    unsigned shown = habits_of_name(name);
    *(unsigned *)habits |= symbol->st_shndx == SHN_UNDEF ? shown : shown & HABIT_CHECKS_LEAKS;
}

static void add_program_symbol(void *habits, const char *name, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF && strcmp(name, "syscall") == 0)
        *(unsigned *)habits |= HABIT_FORKS; /* the only way to clone3 */
    else if (symbol->st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
        *(unsigned *)habits |= habits_of_name(name);
}

/* Looks for `mov $SYS_ptrace, %eax` shortly before a `syscall`. */
static bool has_ptrace_call(struct image *image)
{
    static const uint8_t number[] = {0xb8, 101, 0, 0, 0};
    static const uint8_t call[] = {0x0f, 0x05};
    enum {
        REACH = 64
    };
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t i = 0; image_code_range(image, i, &start, &end); i++) {
        size_t size = 0;
        const uint8_t *code = image_bytes(image, start, &size);
        const uint8_t *limit = code ? code + MIN(size, end - start) : NULL;
        for (; code && (code = memmem(code, (size_t)(limit - code), number, sizeof number)); code++)
            if (memmem(code, (size_t)MIN(limit - code, REACH), call, sizeof call))
                return true;
    }
    return false;
}

unsigned habits_of_program(struct image *image)
{
    unsigned habits = 0;
    elf_symbols_each(image_fd(image), SHT_DYNSYM, add_program_symbol, &habits);
    if (image_is_go(image)) { /* which has its functions' names even when it is stripped */
        size_t count = 0;
        const struct symbol *symbols = image_symbols(image, &count);
        for (size_t i = 0; i < count; i++)
            habits |= symbols[i].name_count ? habits_of_name(symbols[i].names[0]) : 0;
        return habits | HABIT_HANDLES_SIGNALS;
    }
    bool has_names = elf_symbols_each(image_fd(image), SHT_SYMTAB, add_program_symbol, &habits);
    if (has_names || image_imports_name(image, "__libc_start_main"))
        return habits;
    /* A stripped static program could do anything. */
    return habits | HABIT_FORKS | HABIT_EXECUTES | (has_ptrace_call(image) ? HABIT_TRACES : 0);
}

unsigned habits_of_module(struct table *known, const struct module *module)
{
    unsigned *habits = table_get(known, (uintptr_t)module->image);
    if (habits)
        return *habits;
    habits = xcalloc(1, sizeof *habits);
    table_put(known, (uintptr_t)module->image, habits);
    if (module->is_executable)
        *habits = habits_of_program(module->image);
    else
        elf_symbols_each(image_fd(module->image), SHT_DYNSYM, add_library_symbol, habits);
    return *habits;
}
