/*
 * One call through a pointer that reaches many functions, some of which escape: by an exception, or
 * with -DLONGJMP by that.
 *
 *   hot N     N calls of handler()
 *   escape N  N calls of handler() that escape, each followed by one of bystander()
 *   seldom N  the same with seldom()
 *   inside N  N calls of handler() in which something escapes and is caught
 *   table N   N calls that escape and N that do not, of 200 functions in turn
 *   relay N   N calls of relay(), which can end in a jump through a pointer to handler()
 *   idle N    a call of napper() that escapes, and one of idler() that sleeps for N ms
 *   slow N    one call of handler(), of N ms and from a caller of its own
 */
#include "target.h"

#include <array>
#include <csetjmp>
#include <utility>

using function = long (*)(long);

enum {
    ESCAPE = -1,
    CATCH_INSIDE = -2,
    SLEEP = -3,
};

static volatile long sum, sleep_ms;
static jmp_buf *volatile way_out;

static long dispatch(function callee, long value);

PROBED long work(long value)
{
    if (value == ESCAPE) {
#ifdef LONGJMP
        longjmp(*way_out, 1);
#else
        throw value;
#endif
    }
    if (value == CATCH_INSIDE)
        dispatch(work, ESCAPE);
    if (value == SLEEP)
        target_sleep(sleep_ms * MS);
    return sum = sum + value;
}

PROBED long handler(long value)
{
    return work(value) + value;
}

PROBED long seldom(long value)
{
    return work(value) - value;
}

PROBED long bystander(long value)
{
    return sum = value;
}

template <int N> PROBED long plain(long value)
{
    return work(value) + N;
}

template <int N> PROBED long jumping(long value)
{
    work(value);
    return bystander(N);
}

PROBED long napper(long value)
{
    work(value);
    return work(0);
}

PROBED long idler(long)
{
    return work(SLEEP);
}

PROBED long relay(function next, long value)
{
    return value % 64 ? work(value) + 1 : next(value);
}

PROBED long call(function callee, long value)
{
    KEEP(callee(value));
    return work(0) + 1;
}

PROBED long call_from_elsewhere(function callee, long value)
{
    KEEP(callee(value));
    return work(0) + 2;
}

PROBED static long dispatch(function callee, long value)
{
#ifdef LONGJMP
    jmp_buf here;
    jmp_buf *outer = way_out;
    way_out = &here;
    if (!setjmp(here))
        call(callee, value);
    way_out = outer;
#else
    try {
        call(callee, value);
    } catch (long) {
    }
#endif
    return 0;
}

template <int... N> static void call_table(long count, std::integer_sequence<int, N...>)
{
    const std::array<function, 2 * sizeof...(N)> table = {plain<N>..., jumping<N>...};
    for (long i = 0; i < 2 * count; i++)
        dispatch(table[(size_t)rand() % table.size()], i % 2 ? 1 : ESCAPE);
}

int main()
{
    for (const char *line = target_next(); line; line = target_next()) {
        long count = target_number(line);
        if (target_asks(line, "table")) {
            call_table(count, std::make_integer_sequence<int, 100>());
        } else if (target_asks(line, "relay")) {
            for (long i = 0; i < count; i++)
                KEEP(relay(handler, i));
        } else if (target_asks(line, "idle")) {
            sleep_ms = count;
            dispatch(napper, ESCAPE);
            dispatch(idler, 0);
        } else if (target_asks(line, "slow")) {
            sleep_ms = count;
            call_from_elsewhere(handler, SLEEP);
        } else if (target_asks(line, "escape") || target_asks(line, "seldom")) {
            function escaping = target_asks(line, "escape") ? handler : seldom;
            for (long i = 0; i < 2 * count; i++)
                dispatch(i % 2 ? bystander : escaping, ESCAPE);
        } else {
            long value = target_asks(line, "inside") ? CATCH_INSIDE : 1;
            for (long i = 0; i < count; i++)
                dispatch(handler, value);
        }
        target_tell("calls", count);
    }
    return 0;
}
