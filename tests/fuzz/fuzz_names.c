/* Each input is tried as a symbol's name, and as a probe that is matched against that name. */
#include "collectors/symbols/match.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/nearest.h"
#include "collectors/symbols/pattern.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    char *shown = name_for_display(text);
    size_t length = strlen(shown);
    name_simplify(shown);
    assert(strlen(shown) <= length && name_base_length(text) <= size);
    free(name_with_parameters(text));

    struct probe probe;
    struct error error = {0};
    if (probe_parse(&probe, text, &error)) {
        struct pattern pattern;
        pattern_init(&pattern, probe.pattern);
        enum pattern_fit fit = pattern_fit(&pattern, text);
        /* A name matches itself, unless part of it is the syntax of a probe. */
        assert(fit != FIT_NONE || probe.table || strpbrk(text, ":?\\"));
        pattern_finish(&pattern);
        struct nearest nearest;
        nearest_init(&nearest, probe.pattern);
        nearest_offer(&nearest, "", shown);
        free(nearest_finish(&nearest));
        probe_finish(&probe);
    } else {
        assert(error.kind == ERROR_USAGE);
    }
    free(shown);
    free(text);
    return 0;
}
