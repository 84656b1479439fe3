#include "collectors/attach/x86.h"

#include "base/memory.h"

#include <string.h>

/* The words of struct pt_regs. */
enum {
    R15,
    R14,
    R13,
    R12,
    RBP,
    RBX,
    R11,
    R10,
    R9,
    R8,
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    RIP = 16,
    RSP = 19,
};

static const uint8_t by_dwarf_number[UNWIND_REGISTERS] = {
    RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP,
};

static struct pd_operand in_register(uint8_t word)
{
    return (struct pd_operand){
        .base = word, .size = 8, .flags = PD_OPERAND_KNOWN | PD_OPERAND_BASE};
}

struct pd_operand x86_argument(int index, bool goroutine, int32_t frame_offset)
{
    static const uint8_t system_v[] = {RDI, RSI, RDX, RCX, R8, R9};
    static const uint8_t go[] = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11};
    if (goroutine)
        return index < (int)COUNT_OF(go) ? in_register(go[index]) : (struct pd_operand){0};
    int on_stack = index - (int)COUNT_OF(system_v);
    if (on_stack < 0)
        return in_register(system_v[index]);
    struct pd_operand operand = in_register(RSP);
    operand.flags |= PD_OPERAND_MEMORY;
    operand.displacement = frame_offset + 8 * (on_stack + 1);
    return operand;
}

struct pd_operand x86_result(int word, bool goroutine)
{
    if (goroutine)
        return x86_argument(word, true, 0);
    return word < 2 ? in_register(word ? RDX : RAX) : (struct pd_operand){0};
}

struct pd_operand x86_usdt_operand(const struct usdt_operand *operand)
{
    if (!operand->decoded)
        return (struct pd_operand){0};
    struct pd_operand result = {
        .displacement = operand->displacement,
        .scale = operand->scale,
        .shift = operand->shift,
        .size = operand->size,
        .flags = PD_OPERAND_KNOWN | (operand->in_memory ? PD_OPERAND_MEMORY : 0) |
                 (operand->is_signed ? PD_OPERAND_SIGNED : 0),
    };
    if (operand->base != USDT_NO_REGISTER) {
        result.base = by_dwarf_number[operand->base];
        result.flags |= PD_OPERAND_BASE;
    }
    if (operand->index != USDT_NO_REGISTER) {
        result.index = by_dwarf_number[operand->index];
        result.flags |= PD_OPERAND_INDEX;
    }
    return result;
}

uint64_t x86_registers(const __u64 words[PD_REGISTERS], struct stack_copy *copy)
{
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        copy->registers[i] = words[by_dwarf_number[i]];
    return words[RSP];
}

enum {
    CALL_OPCODE = 0xe8,
    CALL_BYTES = 5,
    MOST_SCANNED_BYTES = 64 << 20,
};

void x86_each_direct_call(struct image *image, x86_call_visitor *visit, void *context)
{
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t range = 0; image_code_range(image, range, &start, &end); range++) {
        size_t size = 0;
        const uint8_t *code = image_bytes(image, start, &size);
        size = MIN(MIN(size, end - start), MOST_SCANNED_BYTES);
        for (size_t at = 0; code && at + CALL_BYTES <= size; at++) {
            const uint8_t *call = memchr(code + at, CALL_OPCODE, size - CALL_BYTES + 1 - at);
            if (!call)
                break;
            at = (size_t)(call - code);
            int32_t distance = 0;
            memcpy(&distance, call + 1, sizeof distance);
            uint64_t return_address = start + at + CALL_BYTES;
            visit(context, return_address + (uint64_t)(int64_t)distance, return_address);
        }
    }
}

/* The address named by an instruction that ends at `end`, and has `opcode` and then a distance. */
static uint64_t relative_operand(struct image *image, uint64_t end, const uint8_t *opcode,
                                 size_t opcode_bytes)
{
    int32_t distance = 0;
    size_t length = opcode_bytes + sizeof distance;
    size_t size = 0;
    const uint8_t *code = image_bytes(image, end - length, &size);
    if (!code || size < length || memcmp(code, opcode, opcode_bytes) != 0)
        return 0;
    memcpy(&distance, code + opcode_bytes, sizeof distance);
    return end + (uint64_t)(int64_t)distance;
}

uint64_t x86_direct_callee(struct image *image, uint64_t return_address)
{
    static const uint8_t opcode[] = {CALL_OPCODE};
    uint64_t callee = relative_operand(image, return_address, opcode, sizeof opcode);
    /* The byte may be part of a shorter call, and then leads nowhere. */
    uint64_t offset = 0;
    return image_file_offset(image, callee, &offset) ? callee : 0;
}

uint64_t x86_callee_slot(struct image *image, uint64_t return_address)
{
    static const uint8_t opcode[] = {0xff, 0x15};
    return relative_operand(image, return_address, opcode, sizeof opcode);
}
