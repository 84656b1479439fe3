/* Presets, and through them the fields, spans, limits and times that options take too. */
#include "cli/rules/preset.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct preset preset;
    struct error error = {0};
    if (preset_parse(&preset, text, "fuzz", &error)) {
        char *saved = NULL;
        size_t saved_size = 0;
        FILE *stream = open_memstream(&saved, &saved_size);
        if (!preset_write(stream, &preset.profile, NULL))
            abort();
        fclose(stream);
        free(saved);
    } else if (error.kind != ERROR_USAGE || strncmp(error.message, "fuzz:", strlen("fuzz:")) != 0) {
        abort();
    }
    preset_finish(&preset);
    free(text);
    return 0;
}
