/* Where themes come from: compiled in, or from a file of the user's. */
#include "tui/theme/theme.h"

#include "base/file.h"
#include "base/memory.h"
#include "themes/shipped_themes.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    THEME_LIMIT_BYTES = 256 * 1024
};

static const struct {
    const char *name, *text;
} shipped[] = {SHIPPED_THEMES};

size_t theme_shipped_count(void)
{
    return COUNT_OF(shipped);
}

void theme_load_shipped(size_t index, struct theme *theme)
{
    if (!theme_parse(shipped[index].text, shipped[index].name, theme, NULL))
        abort();
    snprintf(theme->name, sizeof(theme->name), "%s", shipped[index].name);
}

/* COUNT_OF(shipped) if there is none. */
static size_t shipped_index(const char *name)
{
    size_t index = 0;
    while (index < COUNT_OF(shipped) && strcasecmp(shipped[index].name, name) != 0)
        index++;
    return index;
}

void theme_cycle(struct theme *theme, const struct theme *own)
{
    size_t next = shipped_index(theme->name) + 1;
    if (next == COUNT_OF(shipped) && shipped_index(own->name) == COUNT_OF(shipped))
        *theme = *own;
    else
        theme_load_shipped(next < COUNT_OF(shipped) ? next : 0, theme);
}

static bool load_file(const char *path, struct theme *theme, struct error *error)
{
    size_t size = 0;
    char *text = file_read_text(path, THEME_LIMIT_BYTES, &size, error);
    if (!text)
        return false;
    bool ok = strlen(text) == size ? theme_parse(text, path, theme, error)
                                   : error_usage(error, "%s: not a theme: it is not text", path);
    free(text);
    if (ok)
        snprintf(theme->name, sizeof(theme->name), "%s", basename(path));
    return ok;
}

/* That of the calling user under sudo. The caller frees it. */
static char *config_folder(void)
{
    const char *folder = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (folder && folder[0] == '/')
        return xstrdup(folder);
    uid_t uid = 0;
    gid_t gid = 0;
    struct passwd entry, *user = NULL;
    char strings[4096];
    if (file_calling_user(&uid, &gid) &&
        getpwuid_r(uid, &entry, strings, sizeof(strings), &user) == 0 && user)
        home = user->pw_dir;
    return xprintf("%s/.config", home ? home : "");
}

/* NULL unless `folder` has such a theme for `program`. The caller frees it. */
static char *find_in(const char *folder, const char *program, const char *name)
{
    const char *suffix = strrchr(name, '.');
    char *path = xprintf("%s/%s/themes/%s%s", folder, program, name,
                         suffix && strcmp(suffix, ".theme") == 0 ? "" : ".theme");
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static char *find_file(const char *name)
{
    char *config = config_folder();
    const char *const btop_folders[] = {config, "/usr/local/share", "/usr/share"};
    char *path = find_in(config, "perfdash", name);
    if (shipped_index(name) == COUNT_OF(shipped)) {
        if (!path && access(name, F_OK) == 0)
            path = xstrdup(name);
        for (size_t i = 0; !path && i < COUNT_OF(btop_folders); i++)
            path = find_in(btop_folders[i], "btop", name);
    }
    free(config);
    return path;
}

bool theme_load(const char *name, struct theme *theme, struct error *error)
{
    if (!name)
        name = shipped[0].name;
    char *path = strchr(name, '/') ? xstrdup(name) : find_file(name);
    if (path) {
        bool ok = load_file(path, theme, error);
        free(path);
        return ok;
    }
    size_t index = shipped_index(name);
    if (index == COUNT_OF(shipped))
        return error_usage(error, "there is no theme named '%s'\nChoose from %s, or name a file",
                           name, SHIPPED_THEME_NAMES);
    theme_load_shipped(index, theme);
    return true;
}
