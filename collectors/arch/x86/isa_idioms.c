/* Sequences that compilers and linkers emit: thunks, PLT stubs, jump tables and jump encodings. */
#include "collectors/arch/x86/isa_private.h"

#include <string.h>

enum {
    OPCODE_CALL = 0xe8,
    CALL_BYTES = 5,
    MAX_TRAP_BYTES = 32,
    MAX_STUB_INSTRUCTIONS = 3,
    MAX_INSTRUCTIONS_AFTER_BOUND = 12,
};

static uint64_t end_of(const struct instruction *instruction)
{
    return instruction->address + instruction->length;
}

struct thunk {
    enum flow flow; /* what it stands for */
    int8_t source;
    uint8_t length;
};

/* A thunk calls over a speculation trap, then replaces the return address that the call pushed (an
 * indirect jump) or drops it (a return), and returns. */
static bool read_thunk(const struct code *code, uint64_t address, struct thunk *thunk)
{
    static const uint8_t after_offset[] = {0, 0, 0, 0xf3, 0x90}; /* its top bytes, then `pause` */
    size_t available = 0;
    const uint8_t *bytes = code_ask(code, bytes, address, &available);
    if (!bytes || available < 2 + sizeof(after_offset) || bytes[0] != OPCODE_CALL ||
        bytes[1] > MAX_TRAP_BYTES || memcmp(bytes + 2, after_offset, sizeof(after_offset)) != 0)
        return false;

    struct instruction change, last;
    if (!isa_decode(code, address + CALL_BYTES + bytes[1], &change) || change.base != RSP ||
        !isa_decode(code, end_of(&change), &last) || last.flow != FLOW_RETURN)
        return false;
    bool drops = change.mnemonic == ZYDIS_MNEMONIC_LEA;
    *thunk = (struct thunk){drops ? FLOW_RETURN : FLOW_INDIRECT_JUMP, change.source,
                            (uint8_t)(end_of(&last) - address)};
    return drops ? change.displacement == ISA_CALL_BYTES : change.mnemonic == ZYDIS_MNEMONIC_MOV;
}

void isa_see_through_thunk(const struct code *code, struct instruction *instruction)
{
    bool call = instruction->flow == FLOW_CALL;
    struct thunk thunk;
    struct region region;
    if (call && instruction->target == end_of(instruction)) {
        /* It fetches its own address, unless a function starts there and this one has ended. */
        if (code_ask(code, region_at, instruction->address, &region) &&
            instruction->target < region.end)
            instruction->flow = FLOW_NEXT;
    } else if (call && read_thunk(code, instruction->address, &thunk)) {
        instruction->flow = thunk.flow;
        instruction->source = thunk.source;
        instruction->length = thunk.length;
    } else if ((call || instruction->flow == FLOW_JUMP) &&
               read_thunk(code, instruction->target, &thunk) &&
               !(call && thunk.flow == FLOW_RETURN)) {
        instruction->flow = call ? FLOW_INDIRECT_CALL : thunk.flow;
        instruction->source = thunk.source;
    }
}

/* Handlers form a list on the stack. A raise loads the stack pointer from the list's head, pops the
 * next one into the head, and goes to the address that lies above it. */
void isa_see_through_raise(const struct code *code, struct instruction *instruction)
{
    struct instruction unlink, last;
    if (instruction->mnemonic != ZYDIS_MNEMONIC_MOV || instruction->destination != RSP ||
        !isa_decode(code, end_of(instruction), &unlink) || unlink.mnemonic != ZYDIS_MNEMONIC_POP ||
        unlink.destination != instruction->source || unlink.destination == RBP ||
        unlink.base != instruction->base || unlink.displacement != instruction->displacement ||
        (unlink.base == NO_REGISTER && unlink.destination != R14) ||
        !isa_decode(code, end_of(&unlink), &last))
        return;
    int8_t handler = last.destination;
    bool jumps = last.mnemonic == ZYDIS_MNEMONIC_POP && isa_decode(code, end_of(&last), &last) &&
                 last.flow == FLOW_INDIRECT_JUMP && last.source == handler;
    if (!jumps && (last.flow != FLOW_RETURN || last.address != end_of(&unlink)))
        return;
    instruction->flow = FLOW_STOP;
    instruction->traits = TRAIT_SYSTEM;
    instruction->length = (uint8_t)(end_of(&last) - instruction->address);
}

uint64_t isa_fixed_slot(const struct instruction *instruction)
{
    return instruction->base == NO_REGISTER && instruction->index == NO_REGISTER
               ? instruction->reference
               : 0;
}

uint64_t isa_stub_slot(const struct code *code, uint64_t address)
{
    struct instruction instruction;
    for (int i = 0; i < MAX_STUB_INSTRUCTIONS && isa_decode(code, address, &instruction); i++) {
        /* A stub that is built as a retpoline starts by loading the slot. */
        if (instruction.flow == FLOW_INDIRECT_JUMP ||
            (instruction.destination == R11 && (instruction.traits & TRAIT_LOADS)))
            return isa_fixed_slot(&instruction);
        if (instruction.flow != FLOW_NEXT)
            break;
        address = end_of(&instruction);
    }
    return 0;
}

bool isa_dereferences(const struct instruction *taker, const struct instruction *user)
{
    return taker->destination != NO_REGISTER && (user->traits & (TRAIT_LOADS | TRAIT_STORES)) &&
           (user->base == taker->destination || user->index == taker->destination);
}

bool isa_pushes_address(const struct instruction *taker, const struct instruction *user)
{
    return user->mnemonic == ZYDIS_MNEMONIC_PUSH && taker->destination != NO_REGISTER &&
           user->source == taker->destination;
}

bool isa_stores_address(const struct instruction *taker, const struct instruction *user)
{
    return isa_pushes_address(taker, user) ||
           (user->mnemonic == ZYDIS_MNEMONIC_MOV && (user->traits & TRAIT_STORES) &&
            (user == taker || (user->source != NO_REGISTER && user->source == taker->destination)));
}

/* The position in `run` of the nearest instruction before `run[from]` that writes a register. */
static size_t find_writer(const struct instruction *const *run, size_t count, size_t from,
                          int number)
{
    size_t i = from + 1;
    while (i < count && !(run[i]->writes & x86_bit(number)))
        i++;
    return MIN(i, count);
}

/* The address that a register was last given. Other writes may be on other paths. */
static uint64_t find_address(const struct instruction *const *run, size_t count, size_t from,
                             int number)
{
    for (size_t i = find_writer(run, count, from, number); i < count;
         i = find_writer(run, count, i, number))
        if (run[i]->reference && !(run[i]->traits & TRAIT_LOADS))
            return run[i]->reference;
    return 0;
}

static uint32_t find_bound(const struct instruction *const *run, size_t count)
{
    size_t branch = 1;
    while (branch < count && run[branch]->flow == FLOW_NEXT)
        branch++;
    if (branch >= MIN(count, MAX_INSTRUCTIONS_AFTER_BOUND) ||
        (run[branch]->mnemonic != ZYDIS_MNEMONIC_JNBE &&
         run[branch]->mnemonic != ZYDIS_MNEMONIC_JNB))
        return 0;
    for (size_t i = branch + 1; i < MIN(count, branch + 4); i++)
        if (run[i]->mnemonic == ZYDIS_MNEMONIC_CMP && run[i]->immediate > 0)
            return (uint32_t)run[i]->immediate + (run[branch]->mnemonic == ZYDIS_MNEMONIC_JNBE);
    return 0;
}

/* Whether `run[sum]` adds a register to a 32-bit entry that `run` loads. */
static bool find_relative_table(const struct instruction *const *run, size_t count, size_t sum,
                                struct jump_table *table)
{
    bool add = run[sum]->mnemonic == ZYDIS_MNEMONIC_ADD;
    if (!add && run[sum]->mnemonic != ZYDIS_MNEMONIC_LEA)
        return false;
    const int terms[] = {add ? run[sum]->destination : run[sum]->base,
                         add ? run[sum]->source : run[sum]->index};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        size_t load = find_writer(run, count, sum, terms[i]);
        if (load == count || terms[1 - i] == NO_REGISTER)
            continue;
        if (run[load]->mnemonic == ZYDIS_MNEMONIC_CDQE ||
            (run[load]->mnemonic == ZYDIS_MNEMONIC_MOVSXD && run[load]->index != NO_REGISTER)) {
            table->relative = true;
            table->address = find_address(run, count, sum, terms[1 - i]);
            return true;
        }
    }
    return false;
}

bool isa_jump_table(const struct instruction *const *run, size_t count, struct jump_table *table)
{
    *table = (struct jump_table){.count = find_bound(run, count)};
    size_t at = 0;
    while (run[at]->source != NO_REGISTER && (at == 0 || run[at]->mnemonic == ZYDIS_MNEMONIC_MOV)) {
        at = find_writer(run, count, at, run[at]->source);
        if (at == count)
            return false;
    }
    if (!(run[at]->traits & TRAIT_LOADS))
        return find_relative_table(run, count, at, table);
    if (run[at]->index == NO_REGISTER || run[at]->scale != sizeof(uint64_t))
        return false;
    table->address = run[at]->base == NO_REGISTER ? run[at]->reference
                                                  : find_address(run, count, at, run[at]->base);
    return true;
}

void isa_mark_long_jumps(const uint8_t *bytes, size_t size, uint64_t address, uint64_t first,
                         uint64_t limit, uint8_t *bits)
{
    for (size_t i = 0; i + 1 + sizeof(int32_t) <= size; i++) {
        int32_t offset;
        memcpy(&offset, bytes + i + 1, sizeof(offset));
        uint64_t bit = address + i + 1 + sizeof(offset) + (uint64_t)(int64_t)offset - first;
        if (bit < limit && ((bytes[i] & 0xfe) == OPCODE_CALL ||
                            (i && bytes[i - 1] == 0x0f && (bytes[i] & 0xf0) == 0x80)))
            bits[bit / 8] |= 1U << bit % 8;
    }
}

bool isa_may_be_short_jump(const uint8_t *bytes, uint64_t address, uint64_t target)
{
    return address + 2 + (uint64_t)(int64_t)(int8_t)bytes[1] == target &&
           (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0);
}

uint32_t isa_dwarf_registers(register_set registers)
{
    uint32_t renumbered = 0;
    for (int number = 0; number < MACHINE_PC; number++)
        renumbered |= registers & x86_bit(number) ? 1U << x86_dwarf_number(number) : 0;
    return renumbered;
}
