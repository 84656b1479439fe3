/* Explains a coroutine's call: its suspensions, and what its longest resumptions did. */
#pragma once

#include "collectors/why/explainer.h"

/* `call->tid` does not matter. `stretches` are as in struct pd_call. */
struct why explain_coroutine(struct explainer *explainer, const struct explained_call *call,
                             const struct pd_stretch stretches[PD_STRETCHES], int64_t suspended_ns,
                             struct arena *arena);
/* For one that is still open. */
struct why explain_open_coroutine(struct explainer *explainer, struct explained_call call,
                                  const struct pd_call *entry, struct arena *arena);
/* The place at which it waits in this state, as far as that is known. */
struct stack coroutine_await_stack(struct arena *arena, const struct live_row *row, uint32_t state);
