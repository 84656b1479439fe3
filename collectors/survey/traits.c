#include "collectors/survey/traits.h"

#include "base/text.h"
#include "collectors/symbols/names.h"

#include <string.h>

static const char *const runtime_files[] = {
    "libc.so*",         "libc-*",     "libc.musl*",    "ld-*",       "libpthread*", "libm.so*",
    "libm-*",           "libstdc++*", "libc++*",       "libgcc_s*",  "libasan.*",   "librt.*",
    "libstd-*",         "libgomp*",   "libcoreclr.so", "libclr*.so", "libSystem.*", "libhostfxr.so",
    "libhostpolicy.so", "dotnet",
};

/* Runtimes that are linked into the program: C's, C++'s, Rust's and Go's. */
static const char *const runtime_names[] = {
    "__*",        "_IO_*",     "_int_*",    "pthread_*",  "start_thread", "clone",
    "clone3",     "_ZNSt*",    "_ZNKSt*",   "_ZSt*",      "_ZN3std*",     "_ZN4core*",
    "_ZN5alloc*", "runtime.*", "runtime/*", "internal/*", "syscall.*",
};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_glob(patterns[i], text))
            return true;
    }
    return false;
}

static bool has_name(const struct symbol *symbol, const char *const *patterns, size_t count)
{
    for (size_t i = 0; symbol && i < symbol->name_count; i++) {
        if (matches_any(symbol->names[i], patterns, count))
            return true;
    }
    return false;
}

bool symbol_can_be_probed(const struct symbol *symbol)
{
    return symbol->name_count > 0 && !(symbol->flags & (SYMBOL_FRAGMENT | SYMBOL_IFUNC |
                                                        SYMBOL_NOT_CALLED | SYMBOL_SECONDARY));
}

bool function_is_runtime(const struct image *image, const struct symbol *symbol)
{
    return matches_any(image_name(image), runtime_files, COUNT_OF(runtime_files)) ||
           has_name(symbol, runtime_names, COUNT_OF(runtime_names));
}

bool method_is_runtime(const char *name)
{
    static const char *const names[] = {"System.*", "Microsoft.*", "Internal.*", "Interop.*"};
    return matches_any(name, names, COUNT_OF(names));
}

bool method_is_stub(const char *name)
{
    return text_glob("ILStubClass.*", name) || text_glob("dynamicClass.*", name) ||
           !strchr(name, '.');
}

bool function_is_main(const struct symbol *symbol)
{
    static const char *const names[] = {"main", "main.main", "runtime.main", "_ZN*4main17h*"};
    return has_name(symbol, names, COUNT_OF(names));
}

bool function_is_lock(const struct symbol *symbol)
{
    if (!symbol || symbol->name_count == 0)
        return false;
    char *name = name_for_display(symbol->names[0]);
    name_simplify(name);
    bool is_lock = strcasestr(name, "mutex") != NULL;
    for (const char *word = name; !is_lock && (word = strcasestr(word, "lock")); word++)
        is_lock = word == name || *word == 'L' || !strchr("bBcC", word[-1]);
    free(name);
    return is_lock;
}

bool function_awaits_condition(const struct symbol *symbol)
{
    static const char *const names[] = {"pthread_cond_*wait", "sem_*wait"};
    return has_name(symbol, names, COUNT_OF(names));
}

bool function_is_compiler_helper(const struct symbol *symbol)
{
    static const char *const names[] = {
        "runtime.morestack*", "runtime.panic*",   "runtime.goPanic*", "runtime.gcWriteBarrier*",
        "runtime.duff*",      "_ZN4core9panick*", "__tls_get_addr",   "__errno_location",
    };
    return has_name(symbol, names, COUNT_OF(names));
}
