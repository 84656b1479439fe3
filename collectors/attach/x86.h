/* Where x86-64 keeps registers, arguments and results, in the terms of the kernel program. */
#pragma once

#include "bpf/shared.h"
#include "collectors/stacks/unwind.h"
#include "collectors/symbols/usdt.h"

/* The integer argument with this index, at a site whose frame is the stack pointer plus
 * `frame_offset`. Not known past Go's register arguments. */
struct pd_operand x86_argument(int index, bool goroutine, int32_t frame_offset);
struct pd_operand x86_result(int word, bool goroutine);
struct pd_operand x86_usdt_operand(const struct usdt_operand *operand);

/* From the words of the kernel's struct pt_regs. Returns the stack pointer. */
uint64_t x86_registers(const __u64 words[PD_REGISTERS], struct stack_copy *copy);

/* These go by the bytes alone, without decoding, so what they find is only a candidate. */
typedef void x86_call_visitor(void *context, uint64_t target, uint64_t return_address);
void x86_each_direct_call(struct image *image, x86_call_visitor *visit, void *context);
/* Where the call before `return_address` goes if it is a direct one, or else 0. */
uint64_t x86_direct_callee(struct image *image, uint64_t return_address);
/* The slot that it takes its target from if that has a fixed address, or else 0. */
uint64_t x86_callee_slot(struct image *image, uint64_t return_address);
