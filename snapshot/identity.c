#include "snapshot/identity.h"

#include "base/vec.h"

#include <string.h>

enum {
    RUST_HASH_DIGITS = 16
};

static size_t without_hash(const char *text, size_t length, const char *separator)
{
    size_t suffix = strlen(separator) + RUST_HASH_DIGITS;
    if (length <= suffix || strncmp(text + length - suffix, separator, strlen(separator)) != 0 ||
        strspn(text + length - RUST_HASH_DIGITS, "0123456789abcdef") < RUST_HASH_DIGITS)
        return length;
    return length - suffix;
}

/* libssl.so.3, libc-2.31.so and libstd-0123456789abcdef.so give libssl, libc and libstd. */
static size_t stem_length(const char *module)
{
    const char *suffix = strstr(module, ".so");
    while (suffix && suffix[3] != '\0' && suffix[3] != '.')
        suffix = strstr(suffix + 1, ".so");
    size_t length = without_hash(module, suffix ? (size_t)(suffix - module) : strlen(module), "-");
    size_t start = length;
    while (suffix && start > 0 && strchr("0123456789.", module[start - 1]))
        start--;
    return start > 1 && start < length && module[start - 1] == '-' ? start - 1 : length;
}

struct identity row_identity(const struct row *row, const struct snapshot *snapshot)
{
    const struct rows *spans = &snapshot->spans;
    bool is_span = spans->count && row->id >= spans->items[0].id &&
                   snapshot_row(&(struct snapshot){.spans = *spans}, row->id);
    const char *module = is_span ? "" : basename(row->module);
    return (struct identity){
        .module = module,
        .module_length = stem_length(module),
        .name = row->name,
        .name_length = without_hash(row->name, strlen(row->name), "::h"),
        .is_span = is_span,
        .in_executable = *module && strcmp(module, basename(snapshot->target.executable)) == 0,
    };
}

size_t row_signature_length(const struct row *row)
{
    if (strncmp(row->symbol, "_Z", 2) != 0)
        return 0;
    /* Rust's older mangling looks like that of C++, and ends in "17h", a hash and "E". */
    for (const char *at = row->symbol; (at = strstr(at, "17h")); at++) {
        if (strspn(at + 3, "0123456789abcdef") == RUST_HASH_DIGITS &&
            at[3 + RUST_HASH_DIGITS] == 'E')
            return 0;
    }
    return strcspn(row->symbol, ".@");
}

static int compare_text(const char *a, size_t a_length, const char *b, size_t b_length)
{
    int order = memcmp(a, b, MIN(a_length, b_length));
    return order ? order : COMPARE(a_length, b_length);
}

int identity_compare(const struct identity *a, const struct identity *b, bool executables_match)
{
    if (a->is_span != b->is_span)
        return COMPARE(a->is_span, b->is_span);
    int order = compare_text(a->name, a->name_length, b->name, b->name_length);
    if (order)
        return order;
    if (executables_match && (a->in_executable || b->in_executable))
        return COMPARE(b->in_executable, a->in_executable);
    return compare_text(a->module, a->module_length, b->module, b->module_length);
}

const struct row *snapshot_matching_row(const struct snapshot *old, const struct row *row,
                                        const struct snapshot *now)
{
    struct identity wanted = row_identity(row, now);
    const struct rows *rows = wanted.is_span ? &old->spans : &old->functions;
    const struct row *best = NULL;
    vec_each(candidate, rows) {
        if (strncmp(candidate->name, wanted.name, wanted.name_length) != 0)
            continue;
        struct identity identity = row_identity(candidate, old);
        if (identity_compare(&identity, &wanted, true) != 0 &&
            identity_compare(&identity, &wanted, false) != 0)
            continue;
        if (wanted.is_span || strcmp(candidate->symbol, row->symbol) == 0)
            return candidate;
        if (!best || candidate->figures.calls > best->figures.calls)
            best = candidate;
    }
    return best;
}
