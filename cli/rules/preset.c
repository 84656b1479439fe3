#include "cli/rules/preset.h"

#include "base/file.h"
#include "presets/shipped_presets.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

const struct shipped_preset shipped_presets[] = {SHIPPED_PRESETS, {0}};

static bool fail_unknown(const char *name, struct error *error)
{
    char list[256] = "";
    for (const struct shipped_preset *shipped = shipped_presets; shipped->name; shipped++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", shipped->name);
    }
    return error_usage(error, "'%s' is neither a file nor a shipped preset (%s)", name, list);
}

static bool load_file(struct preset *preset, const char *path, struct error *error)
{
    size_t size = 0;
    char *text = file_read_text(path, PRESET_MAX_BYTES, &size, error);
    if (!text)
        return false;
    bool ok = strlen(text) == size ? preset_parse(preset, text, path, error)
                                   : error_usage(error, "%s: this is not a text file", path);
    free(text);
    return ok;
}

bool preset_load(struct preset *preset, const char *name, struct error *error)
{
    *preset = (struct preset){0};
    for (const struct shipped_preset *shipped = shipped_presets; shipped->name; shipped++)
        if (strcasecmp(name, shipped->name) == 0)
            return preset_parse(preset, shipped->text, shipped->name, error);
    if (!strpbrk(name, "/.") && strcmp(name, "-") != 0 && access(name, F_OK) != 0)
        return fail_unknown(name, error);
    return load_file(preset, name, error);
}

void preset_finish(struct preset *preset)
{
    vec_finish(&preset->fits);
    profile_finish(&preset->profile);
}
