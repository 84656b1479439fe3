/* "timed" recurses 10 deep at 10 ms a level; "deep N" and "mutual N" N deep; "nested" not at all.
 */
#include "target.h"

static struct bounds total, outermost, parent, child;

PROBED void descend(long depth, int64_t level_ns)
{
    int64_t start_ns = target_now_ns();

    if (level_ns)
        target_sleep(level_ns);
    if (depth > 1)
        TIMED(total.outside_ns, descend(depth - 1, level_ns));
    outermost.inside_ns = target_now_ns() - start_ns;
    total.inside_ns += outermost.inside_ns;
}

PROBED void pong(long depth);

PROBED void ping(long depth)
{
    if (depth > 1)
        pong(depth - 1);
    KEEP(depth);
}

PROBED void pong(long depth)
{
    if (depth > 1)
        ping(depth - 1);
    KEEP(depth);
}

PROBED void inner(void)
{
    child.inside_ns += target_sleep(10 * MS);
}

PROBED void outer(void)
{
    int64_t start_ns = target_now_ns();

    target_sleep(5 * MS);
    for (int i = 0; i < 2; i++)
        TIMED(child.outside_ns, inner());
    parent.inside_ns += target_now_ns() - start_ns;
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        if (target_asks(line, "timed")) {
            TIMED(outermost.outside_ns, descend(10, 10 * MS));
            total.outside_ns += outermost.outside_ns;
            target_tell_bounds("total", total);
            target_tell_bounds("outermost", outermost);
        } else if (target_asks(line, "deep")) {
            descend(target_number(line), 0);
        } else if (target_asks(line, "mutual")) {
            ping(target_number(line));
        } else {
            TIMED(parent.outside_ns, outer());
            target_tell_bounds("outer", parent);
            target_tell_bounds("inner", child);
        }
    }
    return 0;
}
