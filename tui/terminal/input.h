/* What the user did, in terms that owe nothing to ncurses. */
#pragma once

#define INPUT_CONTROL(letter) ((letter)&0x1f)

/* A key is a Unicode character or one of these. */
enum {
    INPUT_TAB = '\t',
    INPUT_ENTER = '\n',
    INPUT_ESCAPE = 0x1b,
    INPUT_BACKSPACE = 0x7f,

    INPUT_FIRST_SPECIAL = 0x110000,
    INPUT_UP = INPUT_FIRST_SPECIAL,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_BACK_TAB,
    INPUT_F1,
    INPUT_F3,
    INPUT_F4,
    INPUT_F5,
    INPUT_F6,
    INPUT_F10,
    INPUT_CLICK,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_RESIZE,
    INPUT_HANG_UP,
};

struct input {
    int key;
    int x, y; /* of INPUT_CLICK */
};
