#include "collectors/arch/scan.h"
#include "collectors/symbols/image.h"

#include <Zydis/Zydis.h>

enum {
    CALL_OPCODE = 0xe8,
    CALL_BYTES = 5,
    MOST_SCANNED_BYTES = 64 << 20,
};

bool scan_next_call(struct bytes code, uint64_t address, size_t *offset, uint64_t *target)
{
    struct bytes rest = bytes_from(code, *offset);
    if (rest.size < CALL_BYTES)
        return false;
    const uint8_t *call = memchr(rest.data, CALL_OPCODE, rest.size - CALL_BYTES + 1);
    if (!call)
        return false;
    size_t at = (size_t)(call - code.data);
    *target = address + at + CALL_BYTES + (uint64_t)(int32_t)bytes_number(code, at + 1, 4);
    *offset = at + 1;
    return true;
}

void scan_each_direct_call(struct image *image, scan_call_visitor *visit, void *context)
{
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t range = 0; image_code_range(image, range, &start, &end); range++) {
        size_t size = 0;
        struct bytes code = {.data = image_bytes(image, start, &size)};
        code.size = code.data ? MIN(MIN(size, end - start), MOST_SCANNED_BYTES) : 0;
        uint64_t target = 0;
        for (size_t next = 0; scan_next_call(code, start, &next, &target);)
            visit(context, target, start + next - 1 + CALL_BYTES);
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

uint64_t scan_direct_callee(struct image *image, uint64_t return_address)
{
    static const uint8_t opcode[] = {CALL_OPCODE};
    uint64_t callee = relative_operand(image, return_address, opcode, sizeof opcode);
    /* The byte may be part of a shorter call, and then leads nowhere. */
    uint64_t offset = 0;
    return image_file_offset(image, callee, &offset) ? callee : 0;
}

uint64_t scan_callee_slot(struct image *image, uint64_t return_address)
{
    static const uint8_t opcode[] = {0xff, 0x15};
    return relative_operand(image, return_address, opcode, sizeof opcode);
}

void scan_loaded_addresses(struct bytes code, uint64_t address, struct addresses *addresses)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    while (code.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
                                                            &instruction, operands))) {
        code = bytes_from(code, instruction.length);
        address += instruction.length;
        const ZydisDecodedOperand *source = &operands[1];
        if (instruction.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RIP)
            vec_push(addresses, address + (uint64_t)source->mem.disp.value);
        else if (instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
                 source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            vec_push(addresses, source->imm.value.u);
    }
}

bool scan_is_nop(struct bytes code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    return code.size &&
           ZYAN_SUCCESS(
               ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &instruction)) &&
           instruction.mnemonic == ZYDIS_MNEMONIC_NOP;
}
