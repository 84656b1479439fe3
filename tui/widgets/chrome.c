#include "tui/widgets/chrome.h"

#include "base/clock.h"
#include "tui/draw/graph.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    FACT_LIMIT = 13,
    SEPARATOR_WIDTH = 3,
    MESSAGE_LINES = 4,
};

/* The parts of the header. */
struct facts {
    const struct canvas *canvas;
    size_t count;
    struct slot slots[FACT_LIMIT];
    unsigned styles[FACT_LIMIT];
    char texts[FACT_LIMIT][96];
    bool continues[FACT_LIMIT]; /* the fact before it, without a separator */
};

PRINTF_LIKE(4)
static void add_fact(struct facts *facts, int priority, unsigned style, const char *format, ...)
{
    size_t index = facts->count++;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(facts->texts[index], sizeof(facts->texts[index]), format, arguments);
    va_end(arguments);
    facts->styles[index] = style;
    facts->slots[index] =
        (struct slot){.width = canvas_measure(facts->canvas, facts->texts[index]) + SEPARATOR_WIDTH,
                      .priority = priority};
}

/* More words for the last fact, which may be dropped without it. */
static void continue_fact(struct facts *facts, int priority, const char *text)
{
    add_fact(facts, priority, INK_MUTED, "%s", text);
    facts->slots[facts->count - 1].width -= SEPARATOR_WIDTH;
    facts->continues[facts->count - 1] = true;
}

static void add_state(struct facts *facts, const struct scene *scene)
{
    const struct snapshot *now = scene->model.now;
    if (scene->file_name)
        add_fact(facts, 3, INK_ACCENT, "%.32s", basename(scene->file_name));
    else if (now->target.exited)
        add_fact(facts, 0, STYLE_ALARM | STYLE_REVERSE, " exited ");
    else if (scene->model.paused)
        add_fact(facts, 0, INK_WARNING | STYLE_BOLD | STYLE_REVERSE, " paused ");
    else
        add_fact(facts, 3, INK_LATENCY, "live %s", graph_span_text(scene->interval_ns).text);
    long long seconds = MAX(now->elapsed_ns, 0) / NS_PER_S;
    add_fact(facts, 4, INK_TEXT, "%02lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60,
             seconds % 60);
    if (scene->model.from_file && now->taken_at_ns > 0)
        add_fact(facts, 8, INK_TEXT, "%s", clock_format_iso(now->taken_at_ns, 0).text);
}

/* Losses that leave all the figures right are no cause for alarm. */
static void add_losses(struct facts *facts, const struct snapshot *now)
{
    int64_t evidence = count_add(MAX(now->lost[LOST_STACKS], 0), MAX(now->lost[LOST_FIELDS], 0));
    int64_t all = 0;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        all = count_add(all, MAX(now->lost[loss], 0));
    if (all > evidence)
        add_fact(facts, 1, STYLE_ALARM, "lost %s (?)", units_count(all).text);
    else if (all > 0)
        add_fact(facts, 2, INK_MUTED, "lost %s %s%s", units_count(all).text,
                 now->lost[LOST_FIELDS] > 0 ? "detail" : "stack", all == 1 ? "" : "s");
}

static void add_costs(struct facts *facts, const struct scene *scene)
{
    const struct snapshot *now = scene->model.now;
    size_t probes = now->counters.count;
    vec_each(row, &now->functions)
        probes += row->state != ROW_REMOVED;
    vec_each(event, &now->events)
        probes += event->state != ROW_REMOVED;
    add_fact(facts, 5, INK_TEXT, "%zu probe%s", probes, probes == 1 ? "" : "s");

    double limit = now->overhead.limit > 0 ? now->overhead.limit : 0.1;
    add_fact(facts, 2, now->overhead.share >= limit * 0.8 ? INK_WARNING | STYLE_BOLD : INK_TEXT,
             "overhead %s", units_percent(now->overhead.share).text);
    if (now->overhead.share >= 0)
        continue_fact(facts, 3, " of thread time");
    if (scene->has_log)
        add_fact(facts, 3, scene->logging ? INK_TEXT : INK_WARNING, "log %s",
                 scene->logging ? "on" : "off");
    add_losses(facts, now);
    if (now->notes.count > 0)
        add_fact(facts, 3, INK_WARNING, "%zu note%s (?)", now->notes.count,
                 now->notes.count == 1 ? "" : "s");
}

static void add_target(struct facts *facts, const struct snapshot *now)
{
    if (now->target.pid > 0)
        add_fact(facts, 0, STYLE_HEADING, "%.24s %d", now->target.name, now->target.pid);
    else
        add_fact(facts, 0, STYLE_HEADING, "%.24s", now->target.name);
    if (now->deadlocks.count)
        add_fact(facts, 0, STYLE_ALARM, "DEADLOCK: press 3");
    if (now->target.process_count > 1)
        add_fact(facts, 6, INK_TEXT, "%d processes", now->target.process_count);
    if (now->target.thread_count > 0)
        add_fact(facts, 7, INK_TEXT, "%d thread%s", now->target.thread_count,
                 now->target.thread_count == 1 ? "" : "s");
}

void chrome_draw_header(const struct scene *scene, struct canvas *canvas, struct rect *area)
{
    struct pen pen = pen_at(canvas, rect_cut_top(area, 1), 0);
    pen_text(&pen, STYLE_KEY | STYLE_REVERSE, " perfdash ");
    pen_skip(&pen, 1);
    if (!scene->model.now)
        return;
    struct facts facts = {.canvas = canvas};
    add_target(&facts, scene->model.now);
    add_state(&facts, scene);
    add_costs(&facts, scene);
    layout_fit(facts.slots, facts.count, pen_room(&pen) + SEPARATOR_WIDTH);
    for (size_t i = 0; i < facts.count; i++) {
        if (facts.slots[i].dropped || (facts.continues[i] && facts.slots[i - 1].dropped))
            continue;
        if (i > 0 && !facts.continues[i])
            pen_separator(&pen);
        pen_text(&pen, facts.styles[i], facts.texts[i]);
    }
}

struct tab {
    char label[48];
    unsigned style;
};

static struct tab describe_tab(const struct scene *scene, enum view_id id)
{
    const struct snapshot *now = scene->model.now;
    struct tab tab = {.style = INK_TEXT};
    const char *title = scene->views[id].type->title;
    snprintf(tab.label, sizeof(tab.label), "%s", title);
    if (id != VIEW_IN_FLIGHT || !now || now->open_calls.count == 0)
        return tab;
    vec_each(call, &now->open_calls)
        if (call->stuck)
            tab.style = STYLE_ALARM;
    snprintf(tab.label, sizeof(tab.label), "%s (%s%s)", title,
             units_count((int64_t)now->open_calls.count).text, tab.style == INK_TEXT ? "" : "!");
    return tab;
}

void chrome_draw_tabs(const struct scene *scene, struct canvas *canvas, struct rect *area)
{
    struct pen pen = pen_at(canvas, rect_cut_top(area, 1), 0);
    struct tab tabs[TAB_COUNT];
    struct slot labels[TAB_COUNT];
    enum view_id count = scene_tab_count(scene);
    for (enum view_id id = 0; id < count; id++) {
        tabs[id] = describe_tab(scene, id);
        labels[id] = (struct slot){.width = 1 + (int)strlen(tabs[id].label),
                                   .priority = id != scene->path[0]};
    }
    /* A tab keeps its digit, and a space on its left, when its label has to go. */
    int spare = layout_fit(labels, count, pen_room(&pen) - 2 * (int)count - 1);
    for (enum view_id id = 0; id < count; id++) {
        bool active = id == scene->path[0];
        int start = pen.x;
        pen_printf(&pen, STYLE_KEY, " %d", id + 1);
        if (!labels[id].dropped)
            pen_printf(&pen, tabs[id].style | (active ? STYLE_BOLD : 0), " %s", tabs[id].label);
        struct rect place = {start, pen.y, pen.x - start + 1, 1};
        if (active)
            canvas_emphasize(canvas, place, STYLE_SELECTED);
        canvas_add_hotspot(canvas, place, ACTION_SHOW, (int)id);
        if (spare >= (int)count - 1)
            pen_skip(&pen, 1);
    }
}

/* What the key would do now, where it switches between two things. */
static const char *footer_label(const struct scene *scene, const struct binding *binding)
{
    enum view_id id = scene_current(scene);
    switch (binding->request.action) {
    case ACTION_TOTALS:
        return scene->model.totals ? "Interval" : binding->label;
    case ACTION_PAUSE:
        return scene->model.paused ? "Resume" : binding->label;
    case ACTION_NET:
        return scene->model.net ? "Measured" : binding->label;
    case ACTION_OPEN:
        return scene->views[id].zoomed ? "Back" : binding->label;
    case ACTION_VARIANT:
        return id == VIEW_SLOWEST && scene->views[id].variant ? "All time" : binding->label;
    case ACTION_BACK:
        return scene->model.now ? binding->label : NULL;
    default:
        return binding->label;
    }
}

/* The key that undoes a switch stays in sight. */
static int footer_priority(const struct scene *scene, const struct binding *binding)
{
    enum action action = binding->request.action;
    bool is_on = (action == ACTION_PAUSE && scene->model.paused) ||
                 (action == ACTION_NET && scene->model.net);
    return is_on ? 1 : binding->priority;
}

void chrome_draw_footer(const struct scene *scene, struct canvas *canvas, struct rect *area)
{
    struct pen pen = pen_at(canvas, rect_cut_bottom(area, 1), 0);
    size_t count = 0;
    const struct binding *bindings = keys_table(&count);
    struct slot *slots = xcalloc(count, sizeof(*slots));
    for (size_t i = 0; i < count; i++) {
        const struct binding *binding = &bindings[i];
        const char *label = footer_label(scene, binding);
        slots[i].dropped = !binding->label || !label || !scene_meets(scene, binding->need) ||
                           !binding_holds_in(binding, scene_current(scene));
        if (!slots[i].dropped)
            slots[i] = (struct slot){.width = (int)(strlen(binding->key) + strlen(label)) + 3,
                                     .priority = footer_priority(scene, binding)};
    }
    layout_fit(slots, count, pen_room(&pen) + 1);
    for (size_t i = 0; i < count; i++) {
        if (slots[i].dropped)
            continue;
        canvas_add_hotspot(canvas, (struct rect){pen.x, pen.y, slots[i].width, 1},
                           bindings[i].request.action, bindings[i].request.argument);
        pen_printf(&pen, STYLE_KEY, " %s", bindings[i].key);
        pen_printf(&pen, INK_TEXT, " %s", footer_label(scene, &bindings[i]));
        pen_skip(&pen, 1);
    }
    free(slots);
}

void chrome_write_typing(struct pen *pen, const char *text)
{
    while (*text && (canvas_measure(pen->canvas, text) >= pen_room(pen) ||
                     ((unsigned char)*text & 0xc0) == 0x80))
        text++;
    pen_text(pen, STYLE_HEADING, text);
    pen_text(pen, INK_ACCENT | STYLE_REVERSE, " ");
}

void chrome_draw_prompt(const struct view *view, struct canvas *canvas, struct rect *area)
{
    struct pen pen = pen_at(canvas, rect_cut_bottom(area, 1), 0);
    pen_text(&pen, STYLE_KEY, " Filter: ");
    chrome_write_typing(&pen, view->filter);
    pen_right(&pen, INK_MUTED, " Enter keeps it, Esc clears it ");
}

void chrome_draw_message(const struct scene *scene, struct canvas *canvas, struct rect area)
{
    static const unsigned styles[] = {
        [TUI_INFO] = INK_ACCENT,
        [TUI_WARNING] = INK_WARNING | STYLE_BOLD,
        [TUI_ERROR] = STYLE_ALARM,
    };
    const char *text = scene->message.text;
    struct rect column = rect_inset(area, 2, 0);
    struct page trial = {.canvas = canvas, .area = column, .scroll = MESSAGE_LINES * 100};
    if (!*text)
        return;
    page_paragraph(&trial, NULL, INK_TEXT, text);
    struct rect lines = rect_cut_bottom(&area, MIN(trial.length, MESSAGE_LINES));
    canvas_fill(canvas, lines, INK_TEXT, " ");
    struct page page = {.canvas = canvas, .area = rect_inset(lines, 2, 0)};
    page_paragraph(&page, NULL, styles[scene->message.tone], text);
    canvas_fill(canvas, rect_cut_left(&lines, 1), styles[scene->message.tone] | STYLE_REVERSE,
                scene->message.tone == TUI_INFO ? " " : "!");
}
