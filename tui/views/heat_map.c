/* One function's latency over time: time runs across, latency up, and more calls are denser. */
#include "base/clock.h"
#include "tui/draw/graph.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"

#include <math.h>
#include <stdio.h>

enum {
    SCALE_WIDTH = 8,
    LEAST_BANDS = 8,
};

static const struct {
    const char *letter, *meaning;
} mark_kinds[] = {
    [MARK_LIBRARY] = {"L", "library"},   [MARK_FORK] = {"F", "fork"},
    [MARK_EXEC] = {"E", "exec"},         [MARK_EXIT] = {"X", "exit"},
    [MARK_REATTACH] = {"R", "reattach"},
};

/* How time and bands fall on the screen. */
struct grid {
    struct rect area;
    int columns, column_width, rows, row_height;
    int64_t end_ns, column_ns;
    int first_band, bands_per_row;
};

struct state {
    struct grid grid; /* as last drawn */
    int zoom;         /* halvings of the time on show */
    /* The cursor is a time and a band, so that it moves with its cell. */
    bool placed_in_time, placed_in_band;
    int64_t cursor_ns;
    int cursor_band;
    int column, row; /* where it was last drawn */
};

static int64_t column_start_ns(const struct grid *grid, int column)
{
    return grid->end_ns - (grid->columns - column) * grid->column_ns;
}

/* May lie outside the grid. */
static int column_at(const struct grid *grid, int64_t elapsed_ns)
{
    double back = ((double)grid->end_ns - (double)elapsed_ns) / (double)grid->column_ns;
    return grid->columns - (int)ceil(fmin(fmax(back, 1e-9), grid->columns + 1));
}

/* A file may claim any length of time. */
static int64_t bounded_span(int64_t ns)
{
    return MIN(MAX(ns, 1), NS_PER_S * 3600 * 24);
}

/* A column is as long as the newest whole period, or as several of those. */
static void fit_time(struct grid *grid, const struct history *history, struct state *state)
{
    const struct history_period *last = history->periods.items[history->periods.count - 1];
    int64_t span_ns = bounded_span(graph_sparkline_span_ns(history, INT32_MAX));
    int64_t period_ns = MAX(span_ns / (int64_t)history->periods.count, 1);
    vec_each(period, &history->periods)
        if (*period != last &&
            (*period)->to_elapsed_ns - (*period)->from_elapsed_ns > period_ns / 8)
            grid->column_ns = (*period)->to_elapsed_ns - (*period)->from_elapsed_ns;
    grid->column_ns = bounded_span(grid->column_ns > 0 ? grid->column_ns : period_ns);

    int64_t needed = (span_ns + grid->column_ns / 2) / grid->column_ns;
    grid->column_width = (int)MIN(MAX(grid->area.width / MAX(needed, 1), 1), 3);
    grid->columns = grid->area.width / grid->column_width;
    int64_t periods = MAX((needed + grid->columns - 1) / grid->columns, 1);
    state->zoom = layout_clamp(state->zoom, 0, (int)log2((double)periods));
    grid->column_ns *= periods >> state->zoom;
    grid->end_ns = last->to_elapsed_ns;
    /* Zoomed in, the map pans to keep the cursor in sight. */
    if (state->placed_in_time) {
        state->cursor_ns = MIN(MAX(state->cursor_ns, grid->end_ns - span_ns), grid->end_ns - 1);
        int64_t beyond =
            (grid->end_ns - 1 - state->cursor_ns) / grid->column_ns - grid->columns + 1;
        grid->end_ns -= MAX(beyond, 0) * grid->column_ns;
    }
}

/* False if no call has returned. */
static bool fit_bands(struct grid *grid, const struct history *history, uint32_t row_id)
{
    int low = HISTORY_BANDS, high = -1;
    vec_each(period, &history->periods) {
        const struct history_point *point = history_point(*period, row_id);
        for (size_t i = 0; point && i < point->bands.count; i++) {
            low = MIN(low, (int)point->bands.items[i].band);
            high = MAX(high, (int)point->bands.items[i].band);
        }
    }
    int height = grid->area.height, count = MAX(high - low + 1, MIN(LEAST_BANDS, height));
    grid->bands_per_row = (count + height - 1) / height;
    grid->row_height = layout_clamp(height / count, 1, 4);
    grid->rows = MIN(height / grid->row_height, HISTORY_BANDS / grid->bands_per_row);
    int covered = grid->rows * grid->bands_per_row;
    grid->first_band =
        layout_clamp(low - (covered - (high - low + 1)) / 2, 0, HISTORY_BANDS - covered);
    return high >= 0;
}

static int row_of_band(const struct grid *grid, int band)
{
    return layout_clamp((band - grid->first_band) / grid->bands_per_row, 0, grid->rows - 1);
}

static int64_t row_floor_ns(const struct grid *grid, int row)
{
    return history_band_floor_ns((uint32_t)(grid->first_band + row * grid->bands_per_row));
}

struct heat {
    double calls;
    bool spread; /* some come from a period that is longer than the column */
};

static struct heat *count_calls(const struct grid *grid, const struct history *history,
                                uint32_t row_id)
{
    struct heat *cells = xcalloc((size_t)grid->columns * (size_t)grid->rows, sizeof(*cells));
    vec_each(entry, &history->periods) {
        const struct history_period *period = *entry;
        const struct history_point *point = history_point(period, row_id);
        int64_t length_ns = period->to_elapsed_ns - period->from_elapsed_ns;
        /* Ticks jitter: a period goes to the columns whose middles it covers, or to its own. */
        int64_t margin_ns = MIN(length_ns, grid->column_ns) / 2;
        if (!point || period->from_elapsed_ns + margin_ns > grid->end_ns)
            continue;
        int parts = (int)fmin(fmax(round((double)length_ns / (double)grid->column_ns), 1), 1e6);
        int last = column_at(grid, period->to_elapsed_ns - margin_ns);
        int first = parts == 1 ? last : column_at(grid, period->from_elapsed_ns + margin_ns);
        for (int column = MAX(first, 0); column <= last; column++) {
            vec_each(band, &point->bands) {
                struct heat *cell =
                    &cells[column * grid->rows + row_of_band(grid, (int)band->band)];
                cell->calls += (double)band->count / parts;
                cell->spread |= parts > 1;
            }
        }
    }
    return cells;
}

static struct rect cell_area(const struct grid *grid, int column, int row)
{
    struct rect area = grid->area;
    return (struct rect){area.x + area.width - (grid->columns - column) * grid->column_width,
                         area.y + area.height - (row + 1) * grid->row_height, grid->column_width,
                         grid->row_height};
}

static void put_heat(struct canvas *canvas, struct rect area, double share)
{
    int shade = layout_clamp((int)(share * SHADE_LEVELS), 0, SHADE_LEVELS - 1);
    canvas_fill(canvas, area, style_gradient(INK_HEAT, share), canvas->glyphs->shades[shade]);
}

/* Returns the most calls in any cell. The scale is logarithmic, so that a lone call shows. */
static double draw_cells(struct canvas *canvas, const struct grid *grid, const struct heat *cells)
{
    int count = grid->columns * grid->rows;
    double peak = 1;
    for (int i = 0; i < count; i++)
        peak = fmax(peak, cells[i].calls);
    for (int i = 0; i < count; i++) {
        struct rect area = cell_area(grid, i / grid->rows, i % grid->rows);
        if (cells[i].calls > 0)
            put_heat(canvas, area, log1p(cells[i].calls) / log1p(peak));
        canvas_add_hotspot(canvas, area, ACTION_SELECT, i);
    }
    return peak;
}

static void draw_scale(struct canvas *canvas, const struct grid *grid, int cursor_row)
{
    for (int row = 0; row < grid->rows; row++) {
        struct rect cell = cell_area(grid, 0, row);
        struct pen pen = {canvas, grid->area.x - SCALE_WIDTH, cell.y + cell.height - 1,
                          grid->area.x - 1};
        if (row == cursor_row || grid->row_height > 1 || row % 2 == 0)
            pen_right(&pen, row == cursor_row ? STYLE_KEY : INK_MUTED,
                      units_duration(row_floor_ns(grid, row), canvas->glyphs->ascii).text);
    }
}

static struct clock_text time_of_day(const struct snapshot *now, const struct grid *grid,
                                     int column)
{
    int64_t ago_ns = model_difference(now->elapsed_ns, column_start_ns(grid, column));
    return clock_format_time_of_day(model_difference(MAX(now->taken_at_ns, 0), ago_ns),
                                    grid->column_ns < NS_PER_S * 9 / 10);
}

static void draw_time_axis(struct canvas *canvas, const struct grid *grid,
                           const struct snapshot *now)
{
    int y = grid->area.y + grid->area.height, end = grid->area.x + grid->area.width;
    canvas_fill(canvas, (struct rect){grid->area.x, y, grid->area.width, 1}, INK_RULE,
                canvas->glyphs->horizontal);
    int step = (18 + grid->column_width - 1) / grid->column_width;
    for (int column = grid->columns - step * 2 / 3; column >= 0; column -= step) {
        struct pen pen = {canvas, cell_area(grid, column, 0).x, y + 1, end};
        if (column_start_ns(grid, column + 1) <= 0)
            break;
        canvas_put(canvas, pen.x, y, INK_RULE, canvas->glyphs->ascii ? "+" : "┬");
        pen_text(&pen, INK_MUTED, time_of_day(now, grid, column).text);
    }
    vec_each(mark, &now->marks) {
        int column = column_at(grid, mark->elapsed_ns);
        /* Where they share a column, an exit does not hide the fork or exec before it. */
        const struct cell *cell = canvas_cell(canvas, cell_area(grid, column, 0).x, y);
        if (mark->kind == MARK_EXIT && cell && (cell->style & STYLE_BOLD))
            continue;
        if (column >= 0 &&
            (mark->elapsed_ns <= grid->end_ns || grid->end_ns + grid->column_ns > now->elapsed_ns))
            canvas_put(canvas, cell_area(grid, column, 0).x, y, INK_WARNING | STYLE_BOLD,
                       mark_kinds[mark->kind].letter);
    }
}

static void write_reading(struct pen pen, const struct state *state, const struct heat *cells,
                          const struct snapshot *now)
{
    const struct grid *grid = &state->grid;
    const struct heat *column = &cells[state->column * grid->rows], *cell = &column[state->row];
    bool ascii = pen.canvas->glyphs->ascii;
    double all = 0;
    for (int row = 0; row < grid->rows; row++)
        all += column[row].calls;
    pen_printf(&pen, STYLE_HEADING, "%s%.*f call%s", cell->spread ? "about " : "",
               cell->calls > 0 && cell->calls < 1, cell->calls, cell->calls == 1 ? "" : "s");
    pen_printf(&pen, INK_TEXT, " took %s to %s in the %s from %s",
               units_duration(row_floor_ns(grid, state->row), ascii).text,
               units_duration(row_floor_ns(grid, state->row + 1), ascii).text,
               graph_span_text(grid->column_ns).text, time_of_day(now, grid, state->column).text);
    if (cell->calls > 0)
        pen_printf(&pen, INK_MUTED, " (%s)", units_percent(cell->calls / all).text);
}

/* The marks under the cursor, kind by kind; then what the letters of the others mean. */
static void label_marks(struct pen *status, const struct state *state, const struct snapshot *now)
{
    struct {
        bool seen;
        int64_t count;
        const char *text;
    } kinds[COUNT_OF(mark_kinds)] = {0};
    vec_each(mark, &now->marks) {
        kinds[mark->kind].seen = true;
        if (column_at(&state->grid, mark->elapsed_ns) == state->column) {
            kinds[mark->kind].count = count_add(kinds[mark->kind].count, MAX(mark->count, 1));
            kinds[mark->kind].text = mark->text;
        }
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].count == 1)
            panel_label(status, INK_WARNING, "%s %s", mark_kinds[i].meaning, kinds[i].text);
        else if (kinds[i].count > 1)
            panel_label(status, INK_WARNING, "%s %s and %s more", mark_kinds[i].meaning,
                        kinds[i].text, units_count(kinds[i].count - 1).text);
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].seen)
            panel_label(status, INK_MUTED, "%s %s", mark_kinds[i].letter, mark_kinds[i].meaning);
}

static void draw_legend(struct pen *title, double peak)
{
    if (pen_room(title) < GRADIENT_STEPS + 20)
        return;
    char most[48];
    snprintf(most, sizeof(most), " %s calls ", units_count(llround(peak)).text);
    pen_right(title, INK_MUTED, most);
    for (int i = GRADIENT_STEPS; i-- > 0;)
        put_heat(title->canvas, (struct rect){--title->end, title->y, 1, 1},
                 (i + 0.5) / GRADIENT_STEPS);
    pen_right(title, INK_MUTED, " 1 ");
}

static void place_cursor(struct state *state, const struct heat *cells)
{
    const struct grid *grid = &state->grid;
    state->column =
        state->placed_in_time ? MAX(column_at(grid, state->cursor_ns), 0) : grid->columns - 1;
    state->row = state->placed_in_band ? row_of_band(grid, state->cursor_band) : 0;
    const struct heat *column = &cells[state->column * grid->rows];
    for (int row = 0; row < grid->rows && !state->placed_in_band; row++)
        if (column[row].calls > column[state->row].calls)
            state->row = row;
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    struct state *state = view->state;
    const struct snapshot *now = view->model->now;
    const struct row *row = row_in_focus(view);
    struct panel panel = panel_draw(canvas, area);
    state->grid = (struct grid){0};
    if (!row) {
        row_explain_none(view, canvas, panel.inside);
        return;
    }
    panel_name(&panel.title, row->name);
    if (row_is_sampled(row))
        panel_label(&panel.title, INK_WARNING, "sampled calls only");
    struct grid grid = {.area = rect_inset(panel.inside, 1, 0)};
    struct pen reading = pen_at(canvas, rect_cut_bottom(&grid.area, 1), 0);
    rect_cut_bottom(&grid.area, 2);
    rect_cut_left(&grid.area, SCALE_WIDTH);
    if (!now->history) {
        panel_notice(canvas, panel.inside, "No history",
                     view->model->from_file ? "This file has none. Press Enter for the histogram."
                                            : "The map begins after the first interval.");
        return;
    }
    if (grid.area.height < 1 || !fit_bands(&grid, now->history, row->id)) {
        panel_notice(canvas, panel.inside,
                     grid.area.height < 1 ? "No room for the map" : "No call has returned yet",
                     "Press [ or ] for another function.");
        return;
    }
    fit_time(&grid, now->history, state);
    state->grid = grid;

    struct heat *cells = count_calls(&grid, now->history, row->id);
    place_cursor(state, cells);
    draw_legend(&panel.title, draw_cells(canvas, &grid, cells));
    struct rect cursor = cell_area(&grid, state->column, state->row);
    canvas_fill(canvas, cursor, STYLE_KEY | STYLE_REVERSE, " ");
    canvas_put(canvas, cursor.x + cursor.width / 2, cursor.y + cursor.height / 2,
               STYLE_KEY | STYLE_REVERSE, "+");
    draw_scale(canvas, &grid, state->row);
    draw_time_axis(canvas, &grid, now);
    write_reading(reading, state, cells, now);
    label_marks(&panel.status, state, now);
    free(cells);
}

static void move_cursor(struct state *state, int column, int row)
{
    const struct grid *grid = &state->grid;
    state->row = layout_clamp(row, 0, grid->rows - 1);
    state->cursor_band = grid->first_band + state->row * grid->bands_per_row;
    state->placed_in_band = true;
    if (column == state->column)
        return;
    state->column = layout_clamp(column, -grid->columns, 2 * grid->columns);
    state->cursor_ns = column_start_ns(grid, state->column) + grid->column_ns / 2;
    state->placed_in_time = true;
}

static bool act(struct view *view, struct request request)
{
    struct state *state = view->state;
    const struct grid *grid = &state->grid;
    int column = state->column, row = state->row;
    if (request.action == ACTION_OPEN)
        view_show(view->scene, VIEW_DETAIL);
    if (grid->rows == 0)
        return false;
    switch (request.action) {
    case ACTION_LEFT:
    case ACTION_RIGHT:
        column += request.action == ACTION_RIGHT ? 1 : -1;
        break;
    case ACTION_UP:
    case ACTION_DOWN:
        row += request.action == ACTION_UP ? 1 : -1;
        break;
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
        column += request.action == ACTION_PAGE_DOWN ? 10 : -10;
        break;
    case ACTION_SCROLL:
        column += request.argument;
        break;
    case ACTION_FIRST:
    case ACTION_LAST:
        state->placed_in_time = request.action == ACTION_FIRST;
        state->cursor_ns = 0;
        return true;
    case ACTION_SELECT:
        column = request.argument / grid->rows;
        row = request.argument % grid->rows;
        break;
    case ACTION_ZOOM:
        state->zoom -= request.argument;
        return true;
    default:
        return false;
    }
    move_cursor(state, column, row);
    return true;
}

const struct view_type heat_map_view = {
    .title = "Heat map",
    .state_size = sizeof(struct state),
    .draw = draw,
    .act = act,
};
