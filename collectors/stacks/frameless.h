/*
 * Generated code has no unwind table that perfdash can read, so it is unwound by the frame pointer.
 * But .NET's optimising compiler sets none up in a small method, and such a walk would skip that
 * method's caller. So the code is followed to its return, to see what it takes off the stack.
 */
#pragma once

#include "collectors/stacks/frame_rule.h"

#include <sys/types.h>

/* The rule for `pc` in the memory of `pid`: the frame pointer's, unless the code plainly has none.
 */
const struct frame_rule *frameless_rule_find(struct arena *arena, pid_t pid, uint64_t pc);
