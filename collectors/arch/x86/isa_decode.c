/* Zydis's account of an instruction, cut down to what the planner needs. */
#include "collectors/arch/x86/isa_private.h"

enum {
    PREFIX_LOCK = 0xf0,
    LOWEST_ADDRESS = 0x1000, /* smaller constants are only numbers */
    LOWEST_ERROR = -4095,
};

static int8_t general_register(ZydisRegister name)
{
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return (int8_t)(name - ZYDIS_REGISTER_RAX);
    if (name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D)
        return (int8_t)(name - ZYDIS_REGISTER_EAX);
    if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_R15W)
        return (int8_t)(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
                        ZYDIS_REGISTER_RAX);
    return NO_REGISTER;
}

static void take_register(struct instruction *instruction, const ZydisDecodedOperand *operand)
{
    int8_t number = general_register(operand->reg.value);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
        instruction->reads |= x86_bit(number);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        instruction->writes |= x86_bit(number);
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;
    if (operand->id == 0 && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        instruction->destination = number;
    else
        instruction->source = number;
}

static void take_memory(struct instruction *instruction, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    int8_t base = general_register(memory->base);
    int8_t index = general_register(memory->index);
    instruction->reads |= x86_bit(base) | x86_bit(index);
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;

    instruction->base = base;
    instruction->index = index;
    instruction->scale = memory->scale;
    instruction->memory_bytes = (uint8_t)MIN(operand->size / 8, UINT8_MAX);
    instruction->displacement = (int32_t)memory->disp.value;
    bool thread_local =
        memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
    if (memory->base == ZYDIS_REGISTER_RIP)
        instruction->reference =
            instruction->address + instruction->length + (uint64_t)memory->disp.value;
    else if (base == NO_REGISTER && !thread_local && memory->disp.value >= LOWEST_ADDRESS)
        instruction->reference = (uint64_t)memory->disp.value;
    if (memory->type == ZYDIS_MEMOP_TYPE_AGEN)
        return;

    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
        instruction->traits |= TRAIT_LOADS;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        instruction->traits |= TRAIT_STORES;
    if (!thread_local && base != RSP && (base != NO_REGISTER || index != NO_REGISTER))
        instruction->traits |= TRAIT_FOLLOWS_POINTER;
}

static void take_immediate(struct instruction *instruction, const ZydisDecodedOperand *operand)
{
    int64_t value = operand->imm.value.s;
    if (operand->imm.is_relative) {
        instruction->target = instruction->address + instruction->length + (uint64_t)value;
        return;
    }
    instruction->has_immediate = true;
    instruction->immediate = (int32_t)value;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && value >= LOWEST_ADDRESS &&
        !instruction->reference)
        instruction->reference = (uint64_t)value;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    bool direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_STOP;
    default:
        if (decoded->meta.category == ZYDIS_CATEGORY_RET)
            return FLOW_RETURN;
        return direct ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static bool hints_at_error(const struct instruction *instruction)
{
    if (instruction->mnemonic == ZYDIS_MNEMONIC_JS)
        return true;
    return (instruction->mnemonic == ZYDIS_MNEMONIC_MOV ||
            instruction->mnemonic == ZYDIS_MNEMONIC_OR) &&
           instruction->destination == RAX && instruction->immediate < 0 &&
           instruction->immediate >= LOWEST_ERROR;
}

static void take_operands(struct instruction *instruction, const ZydisDecodedOperand *operands,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            take_register(instruction, &operands[i]);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            take_memory(instruction, &operands[i]);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            take_immediate(instruction, &operands[i]);
    }
}

bool isa_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
    size_t available = 0;
    const uint8_t *bytes = code_ask(code, bytes, address, &available);
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!bytes ||
        ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, &context, bytes, available, &decoded)) ||
        decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                               decoded.operand_count)))
        return false;

    *instruction = (struct instruction){
        .address = address,
        .length = decoded.length,
        .flow = flow_of(&decoded),
        .condition = MACHINE_ALWAYS,
        .traits = x86_traits(&decoded, operands),
        .destination = NO_REGISTER,
        .source = NO_REGISTER,
        .base = NO_REGISTER,
        .index = NO_REGISTER,
        .width = decoded.operand_width / 8,
        .mnemonic = decoded.mnemonic,
    };
    if (bytes[0] == PREFIX_LOCK) {
        instruction->length = 1;
        instruction->mnemonic = ZYDIS_MNEMONIC_NOP;
        instruction->traits = TRAIT_PREFIX;
        return true;
    }
    if (instruction->traits & TRAIT_PADDING)
        return true;
    take_operands(instruction, operands, decoded.operand_count);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_XOR && instruction->source == instruction->destination &&
        instruction->source != NO_REGISTER)
        instruction->reads = 0; /* it only clears the register */
    if (instruction->flow == FLOW_BRANCH)
        instruction->condition = decoded.opcode & 0xf;
    if (hints_at_error(instruction))
        instruction->traits |= TRAIT_ERROR_HINT;
    return true;
}

const char *isa_mnemonic(const struct instruction *instruction)
{
    return ZydisMnemonicGetString(instruction->mnemonic);
}

uint8_t isa_opposite(uint8_t condition)
{
    return condition == MACHINE_ALWAYS ? condition : condition ^ 1;
}

uint16_t isa_argument_registers(unsigned count, bool go, bool *on_stack)
{
    static const int8_t system_v[] = {RDI, RSI, RDX, RCX, R8, R9};
    static const int8_t go_internal[] = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11};
    size_t in_registers = go ? COUNT_OF(go_internal) : COUNT_OF(system_v);
    uint16_t registers = 0;
    for (size_t i = 0; i < count && i < in_registers; i++)
        registers |= x86_bit(go ? go_internal[i] : system_v[i]);
    *on_stack = count > in_registers;
    return registers;
}

uint16_t isa_result_registers(void)
{
    return x86_bit(RAX);
}

bool isa_loses_fiber(const struct instruction *instruction)
{
    if (!(instruction->writes & x86_bit(R14)))
        return false;
    /* After a call to assembly it is loaded again: the thread-local offset, then what is there. */
    bool offset = instruction->immediate < 0 || instruction->reference;
    bool thread_local = (instruction->traits & TRAIT_LOADS) && instruction->base != RSP &&
                        !(instruction->traits & TRAIT_FOLLOWS_POINTER);
    return instruction->mnemonic != ZYDIS_MNEMONIC_MOV || !(offset || thread_local);
}
