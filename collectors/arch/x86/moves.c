#include "collectors/arch/moves.h"

#include "collectors/arch/x86/isa_private.h"

enum {
    MOST_INSTRUCTIONS = 256,
    MOST_INSTRUCTIONS_TO_READ = 48,
};

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static const struct piece unknown = {.kind = PIECE_UNKNOWN};

static bool decode(struct bytes code, size_t offset, struct decoded *decoded)
{
    ZydisDecoder decoder;
    return offset < code.size &&
           ZYAN_SUCCESS(
               ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data + offset, code.size - offset,
                                               &decoded->instruction, decoded->operands));
}

/* The DWARF number of the general register that this is part of, or -1. */
static int number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? x86_dwarf_number((int)(whole - ZYDIS_REGISTER_RAX))
               : -1;
}

static bool is_high_byte(ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
}

static struct piece address_of(const struct moves *moves, const ZydisDecodedOperand *operand)
{
    int base = number_of(operand->mem.base);
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS ||
        moves->registers[base].kind != PIECE_VALUE || moves->registers[base].size != MACHINE_WORD)
        return unknown;
    return piece_plus(moves->registers[base], (uint64_t)operand->mem.disp.value);
}

static bool is_on_stack(struct piece address)
{
    return address.kind == PIECE_VALUE && address.base == MACHINE_STACK_POINTER;
}

static const struct stack_slot *slot_over(const struct moves *moves, int64_t displacement,
                                          uint32_t size)
{
    for (size_t i = moves->slot_count; i-- > 0;) {
        const struct stack_slot *slot = &moves->slots[i];
        if ((uint64_t)displacement - (uint64_t)slot->displacement < slot->size ||
            (uint64_t)slot->displacement - (uint64_t)displacement < size)
            return slot;
    }
    return NULL;
}

struct piece moves_load(const struct moves *moves, int64_t displacement, uint32_t size)
{
    const struct stack_slot *slot = slot_over(moves, displacement, size);
    if (!slot && displacement >= MACHINE_WORD)
        return (struct piece){PIECE_MEMORY, MACHINE_STACK_POINTER, .size = size,
                              .displacement = displacement};
    if (!slot || slot->displacement != displacement || slot->size < size)
        return unknown;
    struct piece content = slot->content;
    content.size = MIN(content.size, size);
    return content;
}

static struct piece content_of(const struct moves *moves, const ZydisDecodedOperand *operand)
{
    uint32_t size = operand->size / 8;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        int number = number_of(operand->reg.value);
        if (number < 0)
            return (struct piece){PIECE_VECTOR, .size = size};
        struct piece content = moves->registers[number];
        content.size = MIN(content.size, size);
        return is_high_byte(operand->reg.value) ? unknown : content;
    }
    struct piece address =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? address_of(moves, operand) : unknown;
    if (is_on_stack(address))
        return moves_load(moves, address.displacement, size);
    if (address.kind == PIECE_UNKNOWN || moves->changes_memory)
        return unknown;
    return (struct piece){PIECE_MEMORY, address.base, .size = size,
                          .displacement = address.displacement};
}

struct tracer {
    struct moves *moves;
    bool keeps_first;
    bool has_frame; /* room has been made for variables */
    bool is_full;
};

static void store(struct tracer *tracer, struct piece address, uint32_t size, struct piece content)
{
    struct moves *moves = tracer->moves;
    moves->changes_memory |= !is_on_stack(address) || address.displacement >= 0;
    if (!is_on_stack(address) ||
        (tracer->keeps_first && slot_over(moves, address.displacement, size)))
        return;
    tracer->is_full |= moves->slot_count == MOVES_MAX_SLOTS;
    if (!tracer->is_full)
        moves->slots[moves->slot_count++] =
            (struct stack_slot){address.displacement, size, content};
}

static void assign(struct tracer *tracer, const ZydisDecodedOperand *operand, struct piece content)
{
    content.size = MIN(content.size, operand->size / 8U);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        store(tracer, address_of(tracer->moves, operand), operand->size / 8, content);
    else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(operand->reg.value) >= 0)
        tracer->moves->registers[number_of(operand->reg.value)] =
            is_high_byte(operand->reg.value) ? unknown : content;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/* What the instruction puts in its first operand. */
static struct piece outcome_of(const struct moves *moves, const struct decoded *decoded)
{
    const ZydisDecodedOperand *target = &decoded->operands[0], *source = &decoded->operands[1];
    bool has_number = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_MOVSS:
    case ZYDIS_MNEMONIC_MOVSD:
        return content_of(moves, source);
    case ZYDIS_MNEMONIC_LEA:
        return is_on_stack(address_of(moves, source)) ? address_of(moves, source) : unknown;
    case ZYDIS_MNEMONIC_SUB:
        return has_number && is_register(target, ZYDIS_REGISTER_RSP)
                   ? piece_plus(content_of(moves, target), -source->imm.value.u)
                   : unknown;
    case ZYDIS_MNEMONIC_ADD:
        return has_number && is_register(target, ZYDIS_REGISTER_RSP)
                   ? piece_plus(content_of(moves, target), source->imm.value.u)
                   : unknown;
    case ZYDIS_MNEMONIC_AND: /* LLVM does this to a boolean before it stores it */
        return has_number && source->imm.value.u == 1 && target->size == 8
                   ? content_of(moves, target)
                   : unknown;
    default:
        return unknown;
    }
}

static void run(struct tracer *tracer, const struct decoded *decoded)
{
    struct moves *moves = tracer->moves;
    if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
        struct piece content = content_of(moves, &decoded->operands[0]);
        struct piece *top = &moves->registers[MACHINE_STACK_POINTER];
        *top = piece_plus(*top, (uint64_t)-MACHINE_WORD);
        store(tracer, *top, MACHINE_WORD, content);
        return;
    }
    struct piece outcome = outcome_of(moves, decoded);
    for (size_t i = 0; i < decoded->instruction.operand_count; i++)
        if (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            assign(tracer, &decoded->operands[i], i ? unknown : outcome);
}

static bool goes_on(const struct decoded *decoded)
{
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    return category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_RET &&
           category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_SYSCALL &&
           category != ZYDIS_CATEGORY_INTERRUPT;
}

void moves_init(struct moves *moves)
{
    *moves = (struct moves){0};
    for (int number = 0; number < MACHINE_PC; number++)
        moves->registers[number] = piece_in_register(number);
}

bool moves_follow(struct moves *moves, struct bytes code)
{
    struct tracer tracer = {.moves = moves};
    struct decoded decoded;
    size_t offset = 0;
    for (int i = 0; i < MOST_INSTRUCTIONS && decode(code, offset, &decoded) && goes_on(&decoded);
         i++) {
        run(&tracer, &decoded);
        offset += decoded.instruction.length;
    }
    return offset == code.size && !tracer.is_full;
}

/* Whether it takes the frame down, or passes an argument on the stack. */
static bool leaves_frame(struct tracer *tracer, const struct decoded *decoded)
{
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return true;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        struct piece saved = content_of(tracer->moves, first);
        bool had_frame = tracer->has_frame;
        tracer->has_frame |=
            !piece_is_register(&saved) || !(MACHINE_CALLEE_SAVED >> saved.base & 1);
        return had_frame;
    }
    if (!is_register(first, ZYDIS_REGISTER_RSP) ||
        !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    bool had_frame = tracer->has_frame;
    tracer->has_frame = true;
    return had_frame;
}

void moves_follow_prologue(struct moves *moves, struct bytes code)
{
    struct tracer tracer = {.moves = moves, .keeps_first = true};
    struct decoded decoded;
    size_t offset = 0;
    for (int i = 0; i < MOST_INSTRUCTIONS && decode(code, offset, &decoded); i++) {
        if (!goes_on(&decoded) || decoded.instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
            leaves_frame(&tracer, &decoded) || tracer.is_full)
            return;
        run(&tracer, &decoded);
        offset += decoded.instruction.length;
    }
}

/* How the instruction uses the register, as Zydis's actions. */
static unsigned actions_on(const struct decoded *decoded, int number)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    unsigned actions = 0;
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            number_of(operands[i].reg.value) == number)
            actions |= operands[i].actions;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (number_of(operands[i].mem.base) == number ||
             number_of(operands[i].mem.index) == number))
            actions |= ZYDIS_OPERAND_ACTION_READ;
    }
    if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return 0;
    bool clears = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_XOR &&
                  operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                  is_register(&operands[1], operands[0].reg.value);
    return clears ? actions & ZYDIS_OPERAND_ACTION_MASK_WRITE : actions;
}

bool moves_read_register(struct bytes code, int number)
{
    struct decoded decoded;
    size_t offset = 0;
    for (int i = 0; i < MOST_INSTRUCTIONS_TO_READ && decode(code, offset, &decoded); i++) {
        unsigned actions = actions_on(&decoded, number);
        if (actions || !goes_on(&decoded))
            return actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        offset += decoded.instruction.length;
    }
    return false;
}
