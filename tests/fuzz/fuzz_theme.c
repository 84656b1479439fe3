/* Each input is read as a theme, and what is accepted is painted on every kind of terminal. */
#include "base/memory.h"
#include "tui/terminal/palette.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int counts[] = {8, 16, 256, 1 << 24};
    char *text = xstrndup((const char *)data, size);
    struct theme theme;
    struct error error = {0};
    if (theme_parse(text, "fuzzed", &theme, &error)) {
        for (unsigned ink = 0; ink < INK_COUNT; ink++) {
            int colors = counts[(ink + size) % COUNT_OF(counts)];
            struct paint paint =
                palette_paint(&theme, colors, ink | (size & 4 ? STYLE_SELECTED : 0));
            assert(paint.foreground >= -1 && paint.foreground < colors);
            assert(paint.background >= -1 && paint.background < colors);
        }
    } else {
        assert(error.kind == ERROR_USAGE && error.message[0]);
    }
    free(text);
    return 0;
}
