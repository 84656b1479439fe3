#include "collectors/arguments/arguments.h"

#include "collectors/arguments/locate.h"
#include "collectors/arguments/lookup.h"

bool arguments_list(struct code_point point, const char *path, struct arena *arena,
                    struct parameters *list, struct error *error)
{
    struct signature *signature = lookup_open(point, error);
    if (signature && !*path)
        locate_check_result(signature);
    bool ok = signature && lookup_list(signature, path, arena, list, error);
    /* What one copy lacks, another may have. */
    for (size_t i = 0; ok && signature->is_inside && i < list->count; i++)
        ((struct parameter *)list->items)[i].missing = NULL;
    signature_destroy(signature);
    return ok;
}

char *arguments_signature(struct code_point point)
{
    struct signature *signature = signature_read(point, NULL);
    /* With line tables alone, every function seems to take nothing. */
    bool is_known = signature && (signature->parameters.count || signature->results.count);
    char *text = is_known ? xstrdup(signature_text(signature)) : NULL;
    signature_destroy(signature);
    return text;
}
