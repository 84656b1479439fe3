/* Where the machine keeps arguments and results, in the terms of the kernel program. */
#pragma once

#include "bpf/shared.h"
#include "collectors/arch/usdt_operand.h"

/* The integer argument with this index, at a site whose frame is the stack pointer plus
 * `frame_offset`. Not known past Go's register arguments. */
struct pd_operand operand_of_argument(int index, bool go, int32_t frame_offset);
struct pd_operand operand_of_result(int word, bool go);
struct pd_operand operand_of_register(int dwarf_number);
struct pd_operand operand_of_usdt(const struct usdt_operand *operand);
