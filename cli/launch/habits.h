/* What a file's code may do, judged by the functions that it imports or has linked in. */
#pragma once

#include "base/table.h"
#include "collectors/symbols/space.h"

enum habit {
    HABIT_FORKS = 1 << 0,
    HABIT_EXECUTES = 1 << 1,
    HABIT_LOADS_LIBRARIES = 1 << 2,
    HABIT_TRACES = 1 << 3,          /* it calls ptrace, as a debugger does */
    HABIT_CHECKS_LEAKS = 1 << 4,    /* LeakSanitizer, which stops its own threads with ptrace */
    HABIT_WAITS = 1 << 5,           /* in a call that is never restarted after a signal */
    HABIT_HANDLES_SIGNALS = 1 << 6, /* so it has to expect EINTR */
    HABIT_FILLS_SIGNAL_SET = 1 << 7,
    HABIT_ACCEPTS_SIGNALS = 1 << 8, /* it takes blocked signals, as with sigwait */
    HABIT_INTERPRETS = 1 << 9,      /* it has calls for its scripts, which few of them use */
};

/* These return sets of enum habit. */
unsigned habits_of_imports(int fd);
/* Of an executable, with what it has linked in. */
unsigned habits_of_program(struct image *image);
/* `known` keeps the answers. It starts zeroed, and ends with table_finish_freeing. */
unsigned habits_of_module(struct table *known, const struct module *module);
