/* Each step calls 32 functions from 32 places each. "exec" starts the program anew, at other
 * addresses. */
#include "target.h"

#define TIMES_16(text) TIMES_4(TIMES_4(text))
#define TIMES_4(text) text text text text
#define EACH_4(what, name) what(name##a) what(name##b) what(name##c) what(name##d)
#define EACH_16(what, name) \
    EACH_4(what, name##a) EACH_4(what, name##b) EACH_4(what, name##c) EACH_4(what, name##d)
#define EACH_LEAF(what) EACH_16(what, leaf_a) EACH_16(what, leaf_b)

#define DEFINE(name)       \
    PROBED void name(void) \
    {                      \
        KEEP(#name);       \
    }
#define CALL(name) name();

EACH_LEAF(DEFINE)

static void call_from_16_places(void)
{
    TIMES_16(EACH_LEAF(CALL))
    KEEP("first");
}

int main(int argc, char **argv)
{
    (void)argc;
    for (const char *line = target_next(); line; line = target_next()) {
        if (target_asks(line, "exec"))
            execl(argv[0], argv[0], NULL);
        call_from_16_places();
        TIMES_16(EACH_LEAF(CALL))
    }
    return 0;
}
