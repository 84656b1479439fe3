#include "collectors/x86/scan.h"

#include <Zydis/Zydis.h>

enum {
    CALL_OPCODE = 0xe8,
    CALL_BYTES = 5,
};

bool x86_next_call(struct bytes code, uint64_t address, size_t *offset, uint64_t *target)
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

void x86_loaded_addresses(struct bytes code, uint64_t address, struct addresses *addresses)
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

bool x86_is_nop(struct bytes code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    return code.size &&
           ZYAN_SUCCESS(
               ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &instruction)) &&
           instruction.mnemonic == ZYDIS_MNEMONIC_NOP;
}
