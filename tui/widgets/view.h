/*
 * A view is one file in views/ that fills a view_type. What most views do alike is done here:
 * keeping a listing in step with the model, filtering, and scrolling a page of text.
 */
#pragma once

#include "tui/draw/panel.h"
#include "tui/widgets/listing.h"
#include "tui/widgets/scene.h"

struct view_type {
    const char *title;
    size_t state_size;
    const char *none_in_file; /* what it says when a saved file has nothing for it; or NULL */
    bool is_picker;           /* what the user types goes to the filter */

    /* For a view with a listing. `context` is the view. */
    const struct column *columns;
    int sort;
    struct datum (*cell)(const void *context, const struct line *line, int column);

    /* Each of these but `draw` may be NULL. */
    void (*enter)(struct view *view);
    /* Fills the listing, and works out whatever should not be worked out for each key press. */
    void (*build)(struct view *view);
    void (*draw)(struct view *view, struct canvas *canvas, struct rect area);
    /* All about one line: shown beside the listing, and on the whole screen after Enter. */
    void (*describe)(const struct view *view, const struct line *line, struct page *page);
    /* False leaves the request to the listing, or to the page. */
    bool (*act)(struct view *view, struct request request);
    void (*finish)(struct view *view);
};

struct view {
    const struct view_type *type;
    struct scene *scene;
    const struct model *model;
    void *state;
    struct arena *arena; /* emptied before each build */
    struct listing listing;
    char filter[256];
    bool variant; /* the view's own switch */
    bool zoomed;  /* the selected line's description fills the screen */
    int scroll, page_height;
    uint64_t built_version; /* of the model; 0 to build again */
};

void view_init(struct view *view, const struct view_type *type, struct scene *scene);
void view_finish(struct view *view);

void view_enter(struct view *view);
/* A tab replaces all that is open; any other view opens on top. */
void view_show(struct scene *scene, enum view_id id);
void view_invalidate(struct view *view);
/* Builds the view if it is out of date. Its lines are not to be read before. */
void view_update(struct view *view);
bool view_act(struct view *view, struct request request);
/* Edits the filter. False for a key that is not for editing. */
bool view_type_key(struct view *view, int key);

/* Whether the filter lets through something with these texts. Any may be NULL. */
bool view_admits(const struct view *view, const char *const *texts, size_t count);
#define VIEW_ADMITS(view, ...)                            \
    view_admits(view, (const char *const[]){__VA_ARGS__}, \
                sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

/* Draws the listing in a panel. The caller adds to its title. */
struct panel view_draw_listing(struct view *view, struct canvas *canvas, struct rect area,
                               const char *title);
/* Says why an empty listing is empty: because of the filter, or else because of `fact`. */
void view_explain_empty(const struct view *view, struct canvas *canvas, struct rect area,
                        const char *fact, const char *advice);
/* Draws the selected line's description, and returns the room that is left for the listing. */
struct rect view_draw_description(struct view *view, struct canvas *canvas, struct rect area);
/* Draws what `write` puts on a page, scrolled as the user left it. */
void view_draw_page(struct view *view, struct canvas *canvas, struct panel *panel,
                    void (*write)(const struct view *view, struct page *page));
/* Cuts off the room for charts under a listing. There is none on a short screen. */
struct rect view_cut_charts(const struct view *view, struct rect *area);
