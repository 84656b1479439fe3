#include "collectors/arguments/arguments.h"

#include "collectors/arguments/lookup.h"

bool arguments_list(struct image *image, uint64_t address, const char *path, struct arena *arena,
                    struct parameters *list, struct error *error)
{
    struct signature *signature = lookup_open(image, address, error);
    bool ok = signature && lookup_list(signature, path, arena, list, error);
    signature_destroy(signature);
    return ok;
}

char *arguments_signature(struct image *image, uint64_t address)
{
    struct signature *signature = signature_read(image, address, NULL);
    /* With line tables alone, every function seems to take nothing. */
    bool is_known = signature && (signature->parameters.count || signature->results.count);
    char *text = is_known ? xstrdup(signature_text(signature)) : NULL;
    signature_destroy(signature);
    return text;
}
