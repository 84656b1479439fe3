#include "collectors/symbols/demangle.h"

#include "base/memory.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* libiberty declares allocators with the names of ours. The demanglers used here call none. */
#define xcalloc libiberty_xcalloc
#define xrealloc libiberty_xrealloc
#define xstrdup libiberty_xstrdup
#define xstrndup libiberty_xstrndup
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora and RHEL */
#endif
#undef xcalloc
#undef xrealloc
#undef xstrdup
#undef xstrndup

enum {
    /* libiberty's own limit: the stack that it takes grows with the square of a C++ name. */
    MAX_CXX_BYTES = DEMANGLE_RECURSION_LIMIT / 2,
    MAX_RUST_BYTES = 4096,
    MAX_DEMANGLED_BYTES = 8192,
    MAX_EXPANDED_NODES = 8192,
    HARMLESS_REFERENCES = 16, /* back references in a C++ name, each of which starts with an S */
};

struct output {
    jmp_buf full;
    size_t length;
    char text[MAX_DEMANGLED_BYTES];
};

/* Back references let a short name stand for gigabytes of text, and libiberty offers no way to stop
 * but to jump out. */
static void collect(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (length >= sizeof output->text - output->length)
        longjmp(output->full, 1);
    if (length)
        memcpy(output->text + output->length, text, length);
    output->length += length;
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static bool print(demangler *run, const char *mangled, int options, struct output *output)
{
    output->length = 0;
    if (setjmp(output->full))
        return false;
    return run(mangled, options, collect, output);
}

/*
 * libiberty counts through the lifetimes of a binder ("FG" or "DG", then a number) also where it
 * prints nothing, which can take years. The same letters may stand in an identifier or a hash. To
 * tell, they are changed so that a binder would be an error.
 */
static bool has_huge_binder(const char *mangled, struct output *scratch)
{
    char *changed = NULL;
    for (const char *at = strchr(mangled, 'G'); at; at = strchr(at + 1, 'G')) {
        if ((at[-1] != 'F' && at[-1] != 'D') || !isalnum((unsigned char)at[1]) ||
            !isalnum((unsigned char)at[2]))
            continue;
        if (!changed)
            changed = xstrdup(mangled);
        changed[at - mangled] = 'g';
    }
    bool found = changed && !print(rust_demangle_callback, changed, 0, scratch);
    free(changed);
    return found;
}

static bool demangle_rust(const char *mangled, struct output *output)
{
    return strlen(mangled) <= MAX_RUST_BYTES &&
           !(mangled[1] == 'R' && has_huge_binder(mangled, output)) &&
           print(rust_demangle_callback, mangled, 0, output);
}

struct tree {
    uintptr_t start, end; /* of the array that holds its nodes */
    size_t budget;
};

static bool has_two_branches(enum demangle_component_type type)
{
    switch (type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return false;
    default:
        return true;
    }
}

/* Nodes are shared, and libiberty searches a pack expansion through, printing nothing, as if they
 * were not. The bounds keep this walk safe with kinds of node that a later libiberty adds. */
static bool fits_budget(const struct demangle_component *node, struct tree *tree)
{
    if ((uintptr_t)node < tree->start || (uintptr_t)node >= tree->end)
        return true;
    if (!tree->budget)
        return false;
    tree->budget--;
    if (node->type == DEMANGLE_COMPONENT_LAMBDA || node->type == DEMANGLE_COMPONENT_DEFAULT_ARG)
        return fits_budget(node->u.s_unary_num.sub, tree);
    return !has_two_branches(node->type) ||
           (fits_budget(node->u.s_binary.left, tree) && fits_budget(node->u.s_binary.right, tree));
}

static bool has_huge_pack(const char *mangled, int options)
{
    size_t references = 0;
    for (const char *at = strchr(mangled, 'S'); at; at = strchr(at + 1, 'S'))
        references++;
    if (references <= HARMLESS_REFERENCES ||
        !(strstr(mangled, "Dp") || strstr(mangled, "sp") || strstr(mangled, "sZ")))
        return false;
    void *nodes = NULL;
    struct demangle_component *root = cplus_demangle_v3_components(mangled, options, &nodes);
    struct tree tree = {(uintptr_t)nodes, (uintptr_t)nodes + 2 * strlen(mangled) * sizeof *root,
                        MAX_EXPANDED_NODES};
    bool fits = root && fits_budget(root, &tree);
    free(nodes);
    return !fits;
}

static bool demangle_cxx(const char *mangled, bool with_parameters, struct output *output)
{
    /* Without parameters only the head is parsed, and that of a long name often fits. */
    char *head = xstrndup(mangled, MAX_CXX_BYTES);
    int options = DMGL_RET_DROP | (with_parameters && !mangled[strlen(head)] ? DMGL_PARAMS : 0);
    bool done =
        !has_huge_pack(head, options) && print(cplus_demangle_v3_callback, head, options, output);
    free(head);
    return done;
}

char *demangle(const char *mangled, bool with_parameters)
{
    struct output output;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    bool done = demangle_rust(mangled, &output) ||
                demangle_cxx(mangled, with_parameters, &output) ||
                (with_parameters && demangle_cxx(mangled, false, &output));
    return done && output.length ? xstrndup(output.text, output.length) : NULL;
}
