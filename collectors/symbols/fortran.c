#include "collectors/symbols/fortran.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

bool fortran_is_marked_by(const char *symbol)
{
    /* Every BLAS and LAPACK has xerbla. */
    static const char *const starts[] = {"MAIN__", "_gfortran_", "_QQmain", "_FortranA", "xerbla_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (symbol[0] == starts[i][0] && strncmp(symbol, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool is_name(const char *text, size_t length)
{
    return length && islower((unsigned char)text[0]) && strspn(text, NAME_CHARACTERS) >= length;
}

char *fortran_module_name(const char *symbol)
{
    static const struct {
        const char *start, *middle, *end;
    } forms[] = {{"__", "_MOD_", ""}, {"_QM", "P", ""}, {"", "_mp_", "_"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strncmp(symbol, forms[i].start, strlen(forms[i].start)) != 0)
            continue;
        const char *module = symbol + strlen(forms[i].start);
        const char *middle =
            islower((unsigned char)*module) ? strstr(module, forms[i].middle) : NULL;
        if (!middle || !is_name(module, (size_t)(middle - module)))
            continue;
        const char *name = middle + strlen(forms[i].middle);
        size_t length = strlen(name) - MIN(strlen(name), strlen(forms[i].end));
        if (is_name(name, length) && strcmp(name + length, forms[i].end) == 0)
            return xprintf("%.*s::%.*s", (int)(middle - module), module, (int)length, name);
    }
    return NULL;
}

char *fortran_external_name(const char *symbol)
{
    size_t length = strlen(symbol);
    return length > 1 && symbol[length - 1] == '_' && is_name(symbol, length)
               ? xstrndup(symbol, length - 1)
               : NULL;
}
