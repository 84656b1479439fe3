/* Each line names a function of jumps.S and its argument. "data" reads the data among that code. */
#include "target.h"

typedef uint64_t function(uint64_t);

function tail_direct, tail_conditional, tail_indirect, tail_plt, jump_table, loop_to_entry,
    loop_with_frame, chain_even, split, sizeless, holds_data, overlapping;
extern const volatile uint64_t text_object, text_label;

#define NAMED(name) \
    {               \
#name, name \
    }

static const struct {
    const char *name;
    function *call;
} functions[] = {
    NAMED(tail_direct), NAMED(tail_conditional), NAMED(tail_indirect),   NAMED(tail_plt),
    NAMED(jump_table),  NAMED(loop_to_entry),    NAMED(loop_with_frame), NAMED(chain_even),
    NAMED(split),       NAMED(sizeless),         NAMED(holds_data),      NAMED(overlapping),
};

static int64_t first_ns, second_ns;

PROBED void first_part(void)
{
    first_ns += target_sleep(10 * MS);
}

PROBED void second_part(void)
{
    second_ns += target_sleep(20 * MS);
}

int main(void)
{
    int64_t outside_ns = 0;

    for (const char *line = target_next(); line; line = target_next()) {
        uint64_t argument = target_asks(line, "tail_indirect") ? (uintptr_t)second_part
                                                               : (uint64_t)target_number(line);
        uint64_t result = text_object + text_label;

        for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++)
            if (target_asks(line, functions[i].name))
                TIMED(outside_ns, result = functions[i].call(argument));
        target_tell("result", (int64_t)result);
        target_tell_bounds("whole", (struct bounds){first_ns + second_ns, outside_ns});
        target_tell_bounds("first", (struct bounds){first_ns, outside_ns - second_ns});
        target_tell_bounds("second", (struct bounds){second_ns, outside_ns - first_ns});
    }
    return 0;
}
