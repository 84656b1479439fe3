/*
 * Everyday function shapes, as the compiler chooses to build them. Each counts its own calls, which
 * come directly and through pointers, and the target tells them by name.
 */
#include "target.h"

#include <alloca.h>
#include <signal.h>
#include <stdarg.h>

/* clang-format off */
#define SHAPES(X) \
    X(leaf) X(loop) X(branches) X(wrapper) X(tail) X(through_pointer) X(buffer) X(dense_switch) \
    X(computed_goto) X(unlikely) X(growing_frame) X(aligned_frame) X(variadic) X(tree) X(compare) \
    X(sorts) X(on_signal) X(raises)
/* clang-format on */

#define DECLARE_COUNTER(name) static volatile long name##_calls;
SHAPES(DECLARE_COUNTER)

PROBED long shape_leaf(long x)
{
    leaf_calls++;
    return x * 3 + 1;
}

PROBED long shape_loop(long x)
{
    long sum = 0;

    loop_calls++;
    for (long i = 0; i < x % 7; i++)
        sum = sum * 31 + i;
    return sum;
}

PROBED long shape_branches(long x)
{
    branches_calls++;
    if (x % 3 == 0)
        return 0;
    if (shape_leaf(x) % 4 == 0)
        return -1;
    return shape_loop(x) > 9 ? shape_leaf(x + 1) : x;
}

PROBED long shape_wrapper(long x)
{
    wrapper_calls++;
    return shape_leaf(x) + 1;
}

PROBED long shape_tail(long x)
{
    tail_calls++;
    return x % 2 ? shape_branches(x) : shape_loop(x);
}

static long (*volatile chosen)(long) = shape_wrapper;

PROBED long shape_through_pointer(long x)
{
    through_pointer_calls++;
    return chosen(x);
}

PROBED long shape_buffer(long x)
{
    char text[64];

    buffer_calls++;
    return snprintf(text, sizeof text, "%ld", x) + text[0];
}

PROBED long shape_dense_switch(long x)
{
    dense_switch_calls++;
    switch (x % 8) {
    case 0:
        return shape_leaf(x);
    case 1:
        return x * x;
    case 2:
        return shape_loop(x) + 2;
    case 3:
        return x / 3;
    case 4:
        return shape_wrapper(x);
    case 5:
        return x ^ 0x55;
    default:
        return -x;
    }
}

PROBED long shape_computed_goto(long x)
{
    static const void *const operations[] = {&&halve, &&add, &&stop};

    computed_goto_calls++;
    goto *operations[x % 3];
halve:
    x = x / 2 + 2;
    goto *operations[1 + x % 2];
add:
    x++;
    goto *operations[x % 3];
stop:
    return x;
}

static __attribute__((cold, noinline)) long complain(long x)
{
    KEEP(x);
    return -x;
}

PROBED long shape_unlikely(long x)
{
    unlikely_calls++;
    if (x % 10 == 0)
        return complain(x) * complain(x + 1);
    return shape_leaf(x) - x;
}

PROBED long shape_growing_frame(long x)
{
    size_t size = (size_t)x % 200 + 1;
    char *bytes = alloca(size);

    growing_frame_calls++;
    memset(bytes, 1, size);
    KEEP(bytes);
    return bytes[0] + shape_leaf(x);
}

PROBED long shape_aligned_frame(long x)
{
    _Alignas(64) long values[8] = {x};

    aligned_frame_calls++;
    KEEP(&values[0]);
    return values[0];
}

PROBED long shape_variadic(long count, ...)
{
    va_list arguments;
    long sum = 0;

    variadic_calls++;
    va_start(arguments, count);
    for (long i = 0; i < count; i++)
        sum += (long)va_arg(arguments, double);
    va_end(arguments);
    return sum;
}

PROBED long shape_tree(long x)
{
    tree_calls++;
    long sum = x % 4 ? shape_tree(x - 1) + shape_tree(x - 1) : 1;
    KEEP(sum);
    return sum;
}

PROBED int shape_compare(const void *a, const void *b)
{
    compare_calls++;
    return *(const char *)a - *(const char *)b;
}

PROBED long shape_sorts(long x)
{
    char letters[] = {(char)(x % 100), 50, 20};

    sorts_calls++;
    qsort(letters, sizeof letters, 1, shape_compare);
    return letters[1];
}

PROBED void shape_on_signal(int number)
{
    (void)number;
    on_signal_calls++;
}

PROBED long shape_raises(long x)
{
    raises_calls++;
    return raise(SIGUSR1) + x;
}

/* The handler runs on a stack above that of the call which it interrupts. */
static void handle_signal_on(stack_t stack)
{
    struct sigaction action = {.sa_handler = shape_on_signal, .sa_flags = SA_ONSTACK};

    MUST(sigaltstack(&stack, NULL) == 0);
    MUST(sigaction(SIGUSR1, &action, NULL) == 0);
}

int main(void)
{
    static long (*const volatile shapes[])(long) = {
        shape_leaf,     shape_loop,          shape_branches,
        shape_wrapper,  shape_tail,          shape_through_pointer,
        shape_buffer,   shape_dense_switch,  shape_computed_goto,
        shape_unlikely, shape_growing_frame, shape_aligned_frame,
        shape_tree,     shape_sorts,         shape_raises,
    };
    char signal_stack[65536];

    handle_signal_on((stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack});
    for (const char *line = target_next(); line; line = target_next()) {
        long result = 0;

        for (long x = 0; x < target_number(line); x++) {
            for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++)
                result += shapes[i](x);
            result += shape_tail(x) + shape_through_pointer(x) + shape_variadic(x % 3, 1.0, 2.0);
        }
        target_tell("result", result);
#define TELL_COUNTER(name) target_tell("shape_" #name, name##_calls);
        SHAPES(TELL_COUNTER)
    }
    return 0;
}
