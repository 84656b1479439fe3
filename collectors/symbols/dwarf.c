/* What an image takes from its debug files without being asked: symbols, frames and source lines.
 */
#include "collectors/symbols/debug_file.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/debug_view.h"
#include "collectors/symbols/debuginfod.h"
#include "collectors/symbols/image_private.h"

enum {
    MAX_FRAME_BYTES = 128 << 20,
    /* DWARF within both of these loads in a few hundredths of a second. */
    QUICK_FILE_BYTES = 64 << 20,
    QUICK_INFLATED_BYTES = 4 << 20,
};

static bool is_hurried(const struct image *image)
{
    return image->policy && image->policy->is_hurried;
}

bool image_may_download(const struct image *image)
{
    return downloads_are_allowed() && image->policy && !image->policy->stays_local;
}

static bool find_debug_file(struct image *image, bool may_download)
{
    struct debug_owner owner = {image->path, image->name, image->root, may_download};
    return debug_file_find(&image->debug_file, &owner, &image->file, &(struct progress){0});
}

const struct elf_file *image_debug_file(struct image *image)
{
    if (!image->loaded.debug_file) {
        image->loaded.debug_file = true;
        bool may_download = image_may_download(image);
        image->awaits_download = !find_debug_file(image, may_download && !is_hurried(image)) &&
                                 may_download && is_hurried(image) &&
                                 !debug_set_is_in(&image->file, DEBUG_SET_UNITS);
    }
    return image->debug_file.elf ? &image->debug_file : NULL;
}

void image_catch_up_on_download(struct image *image)
{
    if (!image_may_download(image) || image_debug_file(image) || !image->awaits_download)
        return;
    bool is_loaded = debug_load(image, NULL);
    image->awaits_download = image->policy->has_put_off;
    /* Loading has put the file into libdebuginfod's cache. The old symbols stay valid. */
    if (is_loaded && find_debug_file(image, true))
        image->loaded.symbols = false;
}

const struct elf_file *image_mini_debug_file(struct image *image)
{
    if (!image->loaded.mini_debug_file) {
        image->loaded.mini_debug_file = true;
        debug_file_unpack_mini(&image->mini_debug_file, &image->file);
    }
    return image->mini_debug_file.elf ? &image->mini_debug_file : NULL;
}

static const struct elf_file *file_with(struct image *image, enum debug_set set)
{
    if (debug_set_is_in(&image->file, set))
        return &image->file;
    const struct elf_file *separate = image_debug_file(image);
    return separate && debug_set_is_in(separate, set) ? separate : NULL;
}

struct debug_frames {
    struct debug_content content;
    struct debug_view view;
};

struct Dwarf_CFI_s *image_debug_frame(struct image *image)
{
    if (image->loaded.debug_frame)
        return image->debug_frame;
    image->loaded.debug_frame = true;
    const struct elf_file *file = file_with(image, DEBUG_SET_FRAME);
    if (!file || debug_set_inflated_size(file, DEBUG_SET_FRAME) > MAX_FRAME_BYTES)
        return NULL;
    struct debug_frames *frames = image->debug_frames = xcalloc(1, sizeof *frames);
    const struct debug_sections *sections = &frames->content.sections;
    if (debug_content_read(&frames->content, file, DEBUG_SET_FRAME, image->name,
                           &(struct progress){0}, NULL) &&
        debug_frame_is_safe(image, sections->of[DEBUG_FRAME]) &&
        debug_view_init(&frames->view, sections))
        image->debug_frame = dwarf_getcfi(frames->view.dwarf);
    return image->debug_frame;
}

void debug_frames_destroy(struct debug_frames *frames)
{
    if (!frames)
        return;
    debug_view_finish(&frames->view);
    debug_content_finish(&frames->content);
    free(frames);
}

static bool has_lines_at_hand(struct image *image)
{
    if (image->debug_info)
        return debug_info_is_loaded(image);
    const struct elf_file *file = file_with(image, DEBUG_SET_UNITS);
    if (!file)
        return false;
    bool inflates_quickly = debug_set_inflated_size(file, DEBUG_SET_UNITS) <= QUICK_INFLATED_BYTES;
    /* Nearly every stack passes through libc, whose DWARF is too much to inflate for a line number.
     */
    if (!inflates_quickly && (!image->is_program || image_dynamic_value(image, DT_SONAME)))
        return false;
    bool is_quick =
        inflates_quickly && file->content.size <= QUICK_FILE_BYTES && !image_may_download(image);
    return is_quick || !is_hurried(image) ? debug_load(image, NULL) : debug_info_is_loaded(image);
}

bool image_awaits_lines(struct image *image)
{
    return !image->is_go && !has_lines_at_hand(image) && debug_info_is_busy(image->debug_info);
}

bool image_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit)
{
    return has_lines_at_hand(image) && debug_unit_at(image, address, unit, NULL);
}

bool image_source_line(struct image *image, uint64_t address, const char **file, int *line)
{
    if (go_table_source_line(image, address, file, line))
        return true;
    Dwarf_Die unit;
    if (!has_lines_at_hand(image) || !debug_line_unit_at(image, address, &unit))
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    return *file && dwarf_lineno(row, line) == 0;
}
