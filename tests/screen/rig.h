/* A dashboard without a terminal: keys go in, and its screen comes out as text. */
#pragma once

#include "tests/screen/sample.h"
#include "tui/dashboard.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct rig {
    struct dashboard *dashboard;
    const struct snapshot *latest;
    const char *name; /* for sample_next */
    int width, height;
    char *screen;
};

/* Sets the locale and the time zone that the screens were made in. For cmocka's group set-up. */
int rig_prepare(void **state);

/* An 80x24 dashboard that has seen this many seconds of the sample. */
struct rig rig_live(int seconds);
struct rig rig_create(struct tui_options options, const char *name, int seconds);
void rig_finish(struct rig *rig);

void rig_tick(struct rig *rig, int seconds);
/* Shows a snapshot as the end of an interval, and takes it over. */
void rig_show(struct rig *rig, const struct snapshot *snapshot);
void rig_key(struct rig *rig, int key);
/* Each character is a key: "\n" is Enter, and "\033" is Esc. */
void rig_type(struct rig *rig, const char *keys);
/* Clicks where `text` first shows. */
void rig_click(struct rig *rig, const char *text);
/* The next command, which must be of this kind. */
struct tui_command rig_command(struct rig *rig, enum tui_command_kind kind);

/* Valid until the next call. Lines have no spaces at their ends. */
const char *rig_screen(struct rig *rig);

/* `pattern` is an extended regular expression, in which `.` stays within a line. */
bool rig_shows(struct rig *rig, const char *pattern);
#define assert_shows(rig, pattern)                               \
    do {                                                         \
        if (!rig_shows(rig, pattern))                            \
            fail_msg("no %s in:\n%s", pattern, rig_screen(rig)); \
    } while (0)
#define assert_hides(rig, pattern)                            \
    do {                                                      \
        if (rig_shows(rig, pattern))                          \
            fail_msg("%s in:\n%s", pattern, rig_screen(rig)); \
    } while (0)
