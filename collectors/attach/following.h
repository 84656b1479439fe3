/* Keeps the target's processes probed as they fork, exec, lose threads and end. */
#pragma once

#include "bpf/shared.h"

#include <stdint.h>

struct engine;

void following_on_notice(struct engine *engine, const struct pd_notice *notice);
void following_on_exits(struct engine *engine);
/* Does what has come due, and returns when to call it next. */
int64_t following_maintain(struct engine *engine, int64_t now_ns);
