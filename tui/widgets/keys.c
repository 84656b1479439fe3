#include "tui/widgets/keys.h"

#include "base/memory.h"
#include "tui/terminal/input.h"

#define IN(view) (1U << VIEW_##view)

enum {
    EVERYWHERE = (1U << VIEW_COUNT) - 1,
    PICKERS = IN(PROCESS_PICKER) | IN(FUNCTION_PICKER),
    TYPING = PICKERS | IN(CONDITION),
    MENUS = IN(HELP) | IN(SORT_MENU) | IN(PARAMETERS),
    FIGURES = EVERYWHERE & ~TYPING & ~MENUS,
    OVERLAYS = EVERYWHERE & ~((1U << TAB_COUNT) - 1),
    CHARTS = IN(DETAIL) | IN(HEAT_MAP),
    TABLES = FIGURES & ~CHARTS,
    FOLDING = IN(FUNCTIONS) | IN(SLOWEST) | IN(TREE) | IN(THREADS) | IN(EVENTS) | IN(COUNTERS),
    ON_A_FUNCTION = IN(FUNCTIONS) | IN(SLOWEST) | IN(IN_FLIGHT) | IN(TREE) | CHARTS,
};

/* In the order of the footer. A picker takes printable keys as text before it looks here. */
// clang-format off
static const struct binding bindings[] = {
    {KEYS_SESSION, {'?', 'h', INPUT_F1}, {ACTION_SHOW, VIEW_HELP}, FIGURES | IN(PARAMETERS), NEEDS_NOTHING,
     "? h F1", "this help", "?", "Help", 0},
    {KEYS_SESSION, {INPUT_F1}, {ACTION_SHOW, VIEW_HELP}, PICKERS, NEEDS_NOTHING,
     NULL, NULL, "F1", "Help", 2},
    {KEYS_SESSION, {'?', 'h', INPUT_F1, INPUT_ENTER}, {ACTION_BACK, 0}, IN(HELP), NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_ESCAPE}, {ACTION_BACK, 0}, OVERLAYS, NEEDS_NOTHING,
     "Esc", "go back; clear a filter", "Esc", "Back", 1},
    {KEYS_MOVING, {INPUT_ESCAPE}, {ACTION_BACK, 0}, EVERYWHERE & ~OVERLAYS, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_PROBING, {'a'}, {ACTION_SHOW, VIEW_FUNCTION_PICKER}, FIGURES, NEEDS_TARGET,
     "a", "add probes", "a", "Add", 3},
    {KEYS_PROBING, {' '}, {ACTION_MARK, 0}, IN(FUNCTION_PICKER), NEEDS_NOTHING,
     "Space", "picker: mark a function", "Space", "Mark", 1},

    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(FUNCTIONS) | IN(TREE) | IN(HEAT_MAP) |
     IN(COUNTERS), NEEDS_NOTHING, "Enter", "open the selected line", "Enter", "Detail", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(SLOWEST) | IN(IN_FLIGHT) | IN(EVENT_TAIL),
     NEEDS_NOTHING, NULL, NULL, "Enter", "Stack", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(THREADS), NEEDS_NOTHING,
     NULL, NULL, "Enter", "Narrow", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(EVENTS), NEEDS_NOTHING,
     NULL, NULL, "Enter", "Tail", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(CALLERS), NEEDS_TARGET,
     NULL, NULL, "Enter", "Probe it", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(SORT_MENU), NEEDS_NOTHING,
     NULL, NULL, "Enter", "Sort", 1},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, PICKERS, NEEDS_NOTHING,
     NULL, NULL, "Enter", "Attach", 0},
    {KEYS_MOVING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(CONDITION), NEEDS_TARGET,
     NULL, NULL, "Enter", "Apply", 0},

    {KEYS_PROBING, {'d'}, {ACTION_DRILL_DOWN, 0}, ON_A_FUNCTION, NEEDS_TARGET,
     "d", "drill: probe its callees", "d", "Drill", 2},
    {KEYS_PROBING, {'f'}, {ACTION_SHOW, VIEW_PARAMETERS}, IN(FUNCTIONS), NEEDS_TARGET,
     "f", "fields: capture, split by", "f", "Fields", 2},
    {KEYS_PROBING, {'f'}, {ACTION_SHOW, VIEW_PARAMETERS},
     (ON_A_FUNCTION & ~IN(FUNCTIONS)) | IN(EVENTS), NEEDS_TARGET, NULL, NULL, "f", "Fields", 6},
    {KEYS_PROBING, {INPUT_ENTER}, {ACTION_OPEN, 0}, IN(PARAMETERS), NEEDS_TARGET,
     NULL, NULL, "Enter", "Split by", 0},
    {KEYS_PROBING, {' '}, {ACTION_MARK, 0}, IN(PARAMETERS), NEEDS_TARGET,
     NULL, NULL, "Space", "Capture", 0},
    {KEYS_PROBING, {'b'}, {ACTION_SPLIT, 0}, IN(PARAMETERS), NEEDS_TARGET,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_PROBING, {'w'}, {ACTION_WHERE, 0}, IN(PARAMETERS), NEEDS_TARGET,
     NULL, NULL, "w", "Where", 0},
    {KEYS_PROBING, {'B'}, {ACTION_SPLIT, 1}, IN(PARAMETERS), NEEDS_TARGET,
     "B", "fields: by SQL or fd's path", "B", "By SQL/path", 1},
    {KEYS_PROBING, {'w'}, {ACTION_WHERE, 0}, ON_A_FUNCTION | IN(EVENTS), NEEDS_TARGET,
     "w", "where: count only some", "w", "Where", 7},
    {KEYS_PROBING, {'c'}, {ACTION_SHOW, VIEW_CALLERS}, ON_A_FUNCTION, NEEDS_NOTHING,
     "c", "show who calls it", "c", "Callers", 7},
    {KEYS_PROBING, {'x'}, {ACTION_REMOVE, 0}, ON_A_FUNCTION | IN(EVENTS), NEEDS_TARGET,
     "x", "remove its probe", "x", "Remove", 8},

    {KEYS_MOVING, {INPUT_UP, 'k', INPUT_CONTROL('p')}, {ACTION_UP, 0}, EVERYWHERE, NEEDS_NOTHING,
     "arrows j k", "move", NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_DOWN, 'j', INPUT_CONTROL('n')}, {ACTION_DOWN, 0}, EVERYWHERE,
     NEEDS_NOTHING, NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_LEFT}, {ACTION_LEFT, 0}, FIGURES | IN(PARAMETERS), NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_RIGHT}, {ACTION_RIGHT, 0}, FIGURES | IN(PARAMETERS), NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_PAGE_UP}, {ACTION_PAGE_UP, 0}, EVERYWHERE, NEEDS_NOTHING,
     "PgUp PgDn", "move a page", NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_PAGE_DOWN}, {ACTION_PAGE_DOWN, 0}, EVERYWHERE, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_HOME, 'g'}, {ACTION_FIRST, 0}, EVERYWHERE, NEEDS_NOTHING,
     "g G", "first line, last line", NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_END, 'G'}, {ACTION_LAST, 0}, EVERYWHERE, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_WHEEL_UP}, {ACTION_SCROLL, -3}, EVERYWHERE, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_WHEEL_DOWN}, {ACTION_SCROLL, 3}, EVERYWHERE, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {' '}, {ACTION_FOLD, 0}, FOLDING, NEEDS_NOTHING,
     "Space + -", "fold or unfold", NULL, NULL, 0},
    {KEYS_MOVING, {'-'}, {ACTION_LEFT, 0}, FOLDING | IN(PARAMETERS), NEEDS_NOTHING, NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {'+', '='}, {ACTION_RIGHT, 0}, FOLDING | IN(PARAMETERS), NEEDS_NOTHING, NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {']'}, {ACTION_NEXT_ROW, 0}, CHARTS | IN(CALLERS), NEEDS_NOTHING,
     "[ ]", "charts: another function", "[]", "Function", 2},
    {KEYS_MOVING, {'['}, {ACTION_PREVIOUS_ROW, 0}, CHARTS | IN(CALLERS), NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_TAB}, {ACTION_NEXT_TAB, 0}, FIGURES, NEEDS_NOTHING,
     "Tab 1-8", "switch views", NULL, NULL, 0},
    {KEYS_MOVING, {INPUT_BACK_TAB}, {ACTION_PREVIOUS_TAB, 0}, FIGURES, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
#define TAB_KEYS(view, ...) \
    {KEYS_MOVING, {__VA_ARGS__}, {ACTION_SHOW, view}, FIGURES, NEEDS_NOTHING, NULL, NULL, NULL, NULL, 0}
    TAB_KEYS(VIEW_FUNCTIONS, '1'),
    TAB_KEYS(VIEW_SLOWEST, '2'),
    TAB_KEYS(VIEW_IN_FLIGHT, '3'),
    TAB_KEYS(VIEW_TREE, '4', INPUT_F5),
    TAB_KEYS(VIEW_THREADS, '5'),
    TAB_KEYS(VIEW_EVENTS, '6'),
    TAB_KEYS(VIEW_HEAT_MAP, '7'),
    TAB_KEYS(VIEW_COUNTERS, '8'),

    {KEYS_LOOKING, {'/', INPUT_F4, INPUT_F3, '\\'}, {ACTION_FILTER, 0}, TABLES | IN(PARAMETERS), NEEDS_NOTHING,
     "/ F4", "filter, by text or glob", "/", "Filter", 2},
    {KEYS_LOOKING, {'>', '.'}, {ACTION_SORT_RIGHT, 0}, TABLES, NEEDS_NOTHING,
     "< >", "sort by another column", "<>", "Sort", 4},
    {KEYS_LOOKING, {'<', ','}, {ACTION_SORT_LEFT, 0}, TABLES, NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},
    {KEYS_LOOKING, {INPUT_F6}, {ACTION_SHOW, VIEW_SORT_MENU}, TABLES, NEEDS_NOTHING,
     "F6", "choose the sort column", NULL, NULL, 0},
    {KEYS_LOOKING, {'I'}, {ACTION_SORT_INVERT, 0}, TABLES, NEEDS_NOTHING,
     "I", "invert the order", NULL, NULL, 0},
    {KEYS_LOOKING, {'t'}, {ACTION_TOTALS, 0}, IN(FUNCTIONS) | IN(DETAIL) | IN(THREADS) |
     IN(EVENTS) | IN(COUNTERS), NEEDS_NOTHING, "t", "totals, or last interval", "t", "Totals", 3},
    {KEYS_LOOKING, {'t'}, {ACTION_VARIANT, 0}, IN(SLOWEST), NEEDS_NOTHING,
     "t", "Slowest: recent calls", "t", "Recent", 1},
    {KEYS_LOOKING, {'t'}, {ACTION_VARIANT, 0}, IN(TREE), NEEDS_TARGET,
     "t", "Tree: from before drilling", "t", "Totals", 6},
    {KEYS_LOOKING, {'n'}, {ACTION_NET, 0}, IN(FUNCTIONS) | IN(DETAIL), NEEDS_NOTHING,
     "n", "take off the probes' cost", "n", "Net", 9},
    {KEYS_LOOKING, {'C'}, {ACTION_VARIANT, 0}, IN(FUNCTIONS), NEEDS_NOTHING,
     "C", "group by category, or not", "C", "Groups", 11},
    {KEYS_LOOKING, {'v'}, {ACTION_VARIANT, 0}, IN(EVENTS), NEEDS_NOTHING,
     "v", "Events: hide lower levels", "v", "Level", 2},
    {KEYS_LOOKING, {'-'}, {ACTION_ZOOM, 1}, IN(HEAT_MAP), NEEDS_NOTHING,
     "+ -", "Heat map: zoom in time", "+-", "Zoom", 2},
    {KEYS_LOOKING, {'+', '='}, {ACTION_ZOOM, -1}, IN(HEAT_MAP), NEEDS_NOTHING,
     NULL, NULL, NULL, NULL, 0},

    {KEYS_SESSION, {'p', 'Z'}, {ACTION_PAUSE, 0}, FIGURES, NEEDS_TARGET,
     "p", "pause; counting goes on", "p", "Pause", 5},
    {KEYS_SESSION, {'r'}, {ACTION_RESET, 0}, FIGURES, NEEDS_TARGET,
     "r", "reset: count from now", "r", "Reset", 6},
    {KEYS_SESSION, {'s'}, {ACTION_SAVE, 0}, FIGURES, NEEDS_NOTHING,
     "s", "save a snapshot", "s", "Save", 1},
    {KEYS_PROBING, {'S'}, {ACTION_SAVE_PRESET, 0}, FIGURES | IN(PARAMETERS), NEEDS_TARGET,
     "S", "save the probes as a preset", "S", "Preset", 12},
    {KEYS_SESSION, {'L'}, {ACTION_TOGGLE_LOG, 0}, FIGURES, NEEDS_LOG,
     "L", "call log off or on", "L", "Log", 7},
    {KEYS_SESSION, {'T'}, {ACTION_NEXT_THEME, 0}, FIGURES | IN(HELP), NEEDS_NOTHING,
     "T", "next theme", "T", "Theme", 10},
    {KEYS_SESSION, {INPUT_CONTROL('l')}, {ACTION_REPAINT, 0}, EVERYWHERE, NEEDS_NOTHING,
     "Ctrl-L", "repaint", NULL, NULL, 0},
    {KEYS_SESSION, {INPUT_CONTROL('z')}, {ACTION_SUSPEND, 0}, EVERYWHERE, NEEDS_NOTHING,
     "Ctrl-Z", "suspend", NULL, NULL, 0},
    {KEYS_SESSION, {'q', INPUT_F10, INPUT_CONTROL('c')}, {ACTION_QUIT, 0}, FIGURES | MENUS,
     NEEDS_NOTHING, "q F10", "quit", "q", "Quit", 0},
    {KEYS_SESSION, {INPUT_F10, INPUT_CONTROL('c')}, {ACTION_QUIT, 0}, TYPING, NEEDS_NOTHING,
     NULL, NULL, "F10", "Quit", 0},
};
// clang-format on

const struct binding *keys_table(size_t *count)
{
    *count = COUNT_OF(bindings);
    return bindings;
}

bool binding_holds_in(const struct binding *binding, enum view_id view)
{
    return binding->views & 1U << view;
}

const struct binding *keys_find(enum view_id view, int key)
{
    for (const struct binding *binding = bindings; binding < bindings + COUNT_OF(bindings);
         binding++)
        for (size_t i = 0; i < COUNT_OF(binding->keys) && binding->keys[i]; i++)
            if (binding->keys[i] == key && binding_holds_in(binding, view))
                return binding;
    return NULL;
}

const char *key_group_title(enum key_group group)
{
    static const char *const titles[KEY_GROUP_COUNT] = {
        [KEYS_MOVING] = "Moving",
        [KEYS_LOOKING] = "Looking",
        [KEYS_PROBING] = "Probing",
        [KEYS_SESSION] = "Session",
    };
    return titles[group];
}
