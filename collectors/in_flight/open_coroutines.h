/* A suspended coroutine is on no stack, so its object has to show that its call is still pending.
 */
#pragma once

#include "collectors/calls/stack_checker.h"

/* Brings `call` up to date, and fills `last_stack`. A pending call counts as CALL_ON_STACK. */
enum call_verdict open_coroutine_judge(struct stack_checker *checker, const struct process *process,
                                       struct pd_handle handle, struct pd_call *call,
                                       struct last_stack *last_stack);
