/*
 * Which instructions may carry a probe, after the kernel's arch/x86/kernel/uprobes.c. It is a
 * list of what is known to work, since the kernel accepts some instructions that it then gets
 * wrong.
 */
#include "collectors/arch/x86/isa_private.h"

enum {
    OPCODE_NOP = 0x90,
    OPCODE_PUSH = 0x50,
    PREFIX_REX_B = 0x41,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_ADDRESS_SIZE = 0x67,
};

static bool has_prefix(const ZydisDecodedInstruction *decoded, uint8_t prefix)
{
    for (size_t i = 0; i < decoded->raw.prefix_count; i++)
        if (decoded->raw.prefixes[i].value == prefix)
            return true;
    return false;
}

/* The kernel refuses lock, ES, CS, SS and DS (which is also `notrack`). It rewrites an operand
 * that is relative to the instruction without regard to an address-size prefix. */
static bool has_bad_prefix(const ZydisDecodedInstruction *decoded)
{
    static const uint8_t bad[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e};
    for (size_t i = 0; decoded->raw.prefix_count && i < COUNT_OF(bad); i++)
        if (has_prefix(decoded, bad[i]))
            return true;
    return (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
           (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE) &&
           has_prefix(decoded, PREFIX_ADDRESS_SIZE);
}

static bool uses_special_register(const ZydisDecodedInstruction *decoded,
                                  const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < decoded->operand_count_visible; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        ZydisRegister name = operands[i].reg.value;
        if ((name >= ZYDIS_REGISTER_ES && name <= ZYDIS_REGISTER_GS) ||
            (name >= ZYDIS_REGISTER_CR0 && name <= ZYDIS_REGISTER_DR15))
            return true;
    }
    return false;
}

/* Work on registers and memory, with no other effect. */
static bool is_computation(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_KMASK:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_LZCNT:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_AVX512:
    case ZYDIS_CATEGORY_VFMA:
        return true;
    case ZYDIS_CATEGORY_SSE:
        return decoded->opcode != 0xae; /* the kernel refuses the whole 0f ae group */
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_LEA || decoded->mnemonic == ZYDIS_MNEMONIC_POP ||
               decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ||
               decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
               decoded->mnemonic == ZYDIS_MNEMONIC_FLD || decoded->mnemonic == ZYDIS_MNEMONIC_STC ||
               decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    }
}

static bool is_slow(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_XCHG: /* locks the bus without a prefix */
        return true;
    default:
        return decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK;
    }
}

static uint16_t transfer_traits(const ZydisDecodedInstruction *decoded)
{
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)
        return TRAIT_SYSTEM; /* also iret and the transaction instructions */
    if (has_prefix(decoded, PREFIX_OPERAND_SIZE))
        return 0;
    if (!decoded->raw.imm[0].is_relative)
        return TRAIT_FIT;
    bool counts_in_rcx = decoded->opcode >= 0xe0 && decoded->opcode <= 0xe3;
    return counts_in_rcx ? 0 : TRAIT_FIT | TRAIT_EMULATED;
}

static uint16_t traits_by_kind(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_RET:
        return transfer_traits(decoded);
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        /* Newer kernels turn some long ones into a call, which writes below the stack pointer. */
        return TRAIT_PADDING | TRAIT_CHEAP |
               (decoded->length == 1 ? TRAIT_FIT | TRAIT_EMULATED : 0);
    case ZYDIS_CATEGORY_INTERRUPT:
        return TRAIT_SYSTEM | (decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ? TRAIT_PADDING : 0);
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_WAITPKG:
        return TRAIT_UNBOUNDED;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_SGX:
    case ZYDIS_CATEGORY_UINTR:
    case ZYDIS_CATEGORY_VTX:
        return TRAIT_SYSTEM;
    default:
        break;
    }
    if (!is_computation(decoded))
        return decoded->meta.category == ZYDIS_CATEGORY_CET ? TRAIT_SYSTEM : 0;

    uint16_t traits = is_slow(decoded) ? 0 : TRAIT_CHEAP;
    bool one_byte_opcode = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    /* The kernel skips `xchg %rax,%r8` as a nop. */
    if (one_byte_opcode && decoded->opcode == OPCODE_NOP)
        return traits;
    if (one_byte_opcode && (decoded->opcode & ~7) == OPCODE_PUSH &&
        (decoded->length == 1 || (decoded->length == 2 && has_prefix(decoded, PREFIX_REX_B))))
        traits |= TRAIT_EMULATED;
    return traits | TRAIT_FIT;
}

/* Moves and bitwise work on vector registers also serve structs and single reals. */
static bool is_packed(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    ZydisInstructionCategory category = decoded->meta.category;
    return decoded->operand_count_visible && operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands->element_count > 1 && category != ZYDIS_CATEGORY_DATAXFER &&
           category != ZYDIS_CATEGORY_LOGICAL_FP && category != ZYDIS_CATEGORY_CONVERT &&
           (category != ZYDIS_CATEGORY_LOGICAL ||
            operands[decoded->operand_count_visible - 1].reg.value != operands->reg.value);
}

uint16_t x86_traits(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    if (uses_special_register(decoded, operands))
        return TRAIT_SYSTEM;
    uint16_t traits = traits_by_kind(decoded) | (is_packed(decoded, operands) ? TRAIT_PACKED : 0);
    /* The kernel takes the opcode of a VEX or EVEX instruction for a plain one, such as a jump. */
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || has_bad_prefix(decoded))
        traits &= ~(TRAIT_FIT | TRAIT_EMULATED);
    return traits;
}
