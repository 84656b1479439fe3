#include "collectors/symbols/cfi_program.h"

#include <dwarf.h>

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED_STATES = 256,
    OPCODE_MASK = 0xc0, /* these bits are set in opcodes that hold their first operand */
};

/* r: a register, n: another number, b: a block, a digit: that many bytes. */
static const char *const operands[DW_CFA_high_user + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rn",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

bool cfi_skip_block(struct bytes *bytes)
{
    uint64_t size;
    if (!bytes_take_varint(bytes, &size) || size > bytes->size)
        return false;
    *bytes = bytes_from(*bytes, size);
    return true;
}

static bool take_operand(struct bytes *program, char kind)
{
    if (kind == 'b')
        return cfi_skip_block(program);
    uint64_t value;
    if (kind == 'r' || kind == 'n')
        return bytes_take_varint(program, &value) && (kind == 'n' || value <= MAX_REGISTER);
    size_t size = (size_t)(kind - '0');
    bool fits = size <= program->size;
    *program = bytes_from(*program, size);
    return fits;
}

bool cfi_program_is_modest(struct bytes program)
{
    int remembered = 0;
    while (program.size) {
        uint8_t opcode = program.data[0];
        program = bytes_from(program, 1);
        const char *kinds = (opcode & OPCODE_MASK) == DW_CFA_offset ? "n" : "";
        if (!(opcode & OPCODE_MASK))
            kinds = operands[opcode];
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (!kinds || remembered > MAX_REMEMBERED_STATES)
            return false;
        if (remembered < 0)
            return true; /* libdw gives up here */
        for (; *kinds; kinds++)
            if (!take_operand(&program, *kinds))
                return false;
    }
    return true;
}
