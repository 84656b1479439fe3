#include "collectors/symbols/pattern.h"

#include "base/memory.h"
#include "base/text.h"
#include "collectors/symbols/fortran.h"
#include "collectors/symbols/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The words that a demangler writes although the mangled name does not spell them. */
static const char demangler_words[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator "
    "new delete co_await sizeof alignof decltype nullptr noexcept throw const volatile restrict "
    "unsigned long short int double float bool void wchar_t char8_t char16_t char32_t __int128 "
    "__float128 _Float16 _Complex _Imaginary __vector auto true false anonymous namespace lambda "
    "unnamed type default arg parm this literal virtual non covariant return thunk transaction "
    "clone TLS init wrapper function for global constructors destructors keyed static_cast "
    "dynamic_cast const_cast reinterpret_cast closure shim dyn mut unsafe extern usize isize "
    "u16 u32 u64 u128 i16 i32 i64 i128 f32 f64";

/* Demangling every name of a large program takes seconds, and a search for one word next to none.
 */
static char *longest_spelled_word(const char *glob)
{
    const char *best = NULL;
    size_t best_length = 2;
    for (const char *word = glob; *word;) {
        size_t length = 0;
        while (isalnum((unsigned char)word[length]) || word[length] == '_')
            length++;
        if (length > best_length && !isdigit((unsigned char)word[0]) &&
            !memmem(demangler_words, sizeof demangler_words, word, length)) {
            best = word;
            best_length = length;
        }
        word += MAX(length, 1);
    }
    return best ? xstrndup(best, best_length) : NULL;
}

void pattern_init(struct pattern *pattern, const char *glob)
{
    *pattern = (struct pattern){
        .glob = glob,
        .required = longest_spelled_word(glob),
        .has_parameters = strchr(glob, '(') != NULL,
    };
    for (const char *at = glob; *at; at += at[0] == '\\' && at[1] ? 2 : 1)
        pattern->has_wildcard |= *at == '*' || *at == '?';
}

void pattern_finish(struct pattern *pattern)
{
    free(pattern->required);
}

static bool fits_whole_or_simplified(const char *glob, char *name)
{
    if (text_glob(glob, name))
        return true;
    if (!strpbrk(name, "<[("))
        return false;
    name_simplify(name);
    return text_glob(glob, name);
}

static bool fits_readable_form(const struct pattern *pattern, const char *name)
{
    char *form = name_for_display(name);
    bool fits = fits_whole_or_simplified(pattern->glob, form);
    free(form);
    if (fits || !pattern->has_parameters || !name_is_mangled(name))
        return fits;
    form = name_with_parameters(name);
    fits = text_glob(pattern->glob, form);
    char *parameters_end = strrchr(form, ')');
    if (!fits && parameters_end) {
        parameters_end[1] = '\0'; /* " const" may be left out */
        fits = fits_whole_or_simplified(pattern->glob, form);
    }
    free(form);
    return fits;
}

/* A procedure of a module goes by its own name too. */
static bool fits_fortran_module(const struct pattern *pattern, const char *name)
{
    char *form = fortran_module_name(name);
    bool fits = form && (text_glob(pattern->glob, form) ||
                         text_glob(pattern->glob, strrchr(form, ':') + 1));
    free(form);
    return fits;
}

static bool fits_fortran_external(const struct pattern *pattern, const char *name)
{
    char *base = xstrndup(name, name_base_length(name));
    char *form = fortran_external_name(base);
    bool fits = form && text_glob(pattern->glob, form);
    free(form);
    free(base);
    return fits;
}

enum pattern_fit pattern_fit(const struct pattern *pattern, const char *name)
{
    if (pattern->required && !strstr(name, pattern->required))
        return FIT_NONE;
    size_t base_length = name_base_length(name);
    bool fits = text_glob(pattern->glob, name);
    if (name[base_length]) {
        char *base = xstrndup(name, base_length);
        bool base_fits = text_glob(pattern->glob, base) || fits_readable_form(pattern, base) ||
                         fits_fortran_module(pattern, base);
        free(base);
        if (!base_fits)
            return fits ? FIT_SUFFIX : FIT_NONE;
        return FIT_NAME;
    }
    if (!fits && (name_is_mangled(name) || strpbrk(name, "[<") || strstr(name, "(anonymous")))
        fits = fits_readable_form(pattern, name);
    return fits || fits_fortran_module(pattern, name) ? FIT_NAME : FIT_NONE;
}

enum pattern_fit pattern_fit_symbol(const struct pattern *pattern, const struct symbol *symbol,
                                    const char **name)
{
    enum pattern_fit best = FIT_NONE;
    for (size_t i = 0; i < symbol->name_count && best != FIT_NAME; i++) {
        enum pattern_fit fit = pattern_fit(pattern, symbol->names[i]);
        if (fit == FIT_NONE && (symbol->flags & SYMBOL_FORTRAN) &&
            fits_fortran_external(pattern, symbol->names[i]))
            fit = FIT_NAME;
        if (fit > best) {
            best = fit;
            *name = symbol->names[i];
        }
    }
    return best;
}
