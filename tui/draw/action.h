/* The names of everything that the user can ask for, and of the views that it can be asked of. */
#pragma once

enum view_id {
    /* The tabs, in order. */
    VIEW_FUNCTIONS,
    VIEW_SLOWEST,
    VIEW_IN_FLIGHT,
    VIEW_TREE,
    VIEW_THREADS,
    VIEW_EVENTS,
    VIEW_HEAT_MAP,
    VIEW_COUNTERS, /* its tab shows only where there are counters */
    TAB_COUNT,
    /* These open over a tab, and Esc closes them. */
    VIEW_DETAIL = TAB_COUNT,
    VIEW_CALLERS,
    VIEW_EVENT_TAIL,
    VIEW_PARAMETERS,
    VIEW_CONDITION,
    VIEW_SORT_MENU,
    VIEW_HELP,
    VIEW_PROCESS_PICKER,
    VIEW_FUNCTION_PICKER,
    VIEW_COUNT,
};

enum action {
    ACTION_NONE,

    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_SCROLL, /* by `argument` lines */
    ACTION_SELECT, /* the line or cell `argument` */
    ACTION_FOLD,
    ACTION_OPEN,
    ACTION_BACK,
    ACTION_PREVIOUS_ROW,
    ACTION_NEXT_ROW,

    ACTION_SHOW, /* the view `argument` */
    ACTION_NEXT_TAB,
    ACTION_PREVIOUS_TAB,

    ACTION_FILTER,
    ACTION_SORT_LEFT,
    ACTION_SORT_RIGHT,
    ACTION_SORT_BY, /* the column `argument` */
    ACTION_SORT_INVERT,
    ACTION_TOTALS,
    ACTION_NET,
    ACTION_VARIANT, /* the view's own switch */
    ACTION_ZOOM,    /* by `argument` steps */
    ACTION_MARK,

    ACTION_REMOVE,
    ACTION_DRILL_DOWN,
    ACTION_SPLIT, /* with an `argument`, by an SQL shape or a descriptor's path */
    ACTION_WHERE,
    ACTION_PAUSE,
    ACTION_RESET,
    ACTION_SAVE,
    ACTION_SAVE_PRESET,
    ACTION_TOGGLE_LOG,
    ACTION_NEXT_THEME,
    ACTION_REPAINT,
    ACTION_SUSPEND,
    ACTION_QUIT,
};

struct request {
    enum action action;
    int argument;
};
