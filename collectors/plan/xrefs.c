#include "collectors/plan/xrefs.h"

#include <string.h>

enum {
    MAX_CODE_BYTES = 1 << 30,
    MAX_CODE_RANGES = 256,
    SCAN_CHUNK_BYTES = 1 << 16,
    MAX_GLANCE_INSTRUCTIONS = 64,
    MAX_NEIGHBOUR_BYTES = 1 << 14,
};

void xrefs_finish(struct xrefs *xrefs)
{
    table_finish_freeing(&xrefs->targets);
    free(xrefs->jumped_to);
    if (xrefs->code.operations->destroy)
        xrefs->code.operations->destroy(xrefs->code.context);
}

/* Only names that are reserved for the C and C++ libraries: a program may have its own `err`. */
static bool name_never_returns(const char *name)
{
    static const char *const names[] = {
        "abort",           "exit",           "_exit",         "_Exit",         "quick_exit",
        "longjmp",         "_longjmp",       "siglongjmp",    "__longjmp_chk", "pthread_exit",
        "__assert_fail",   "__chk_fail",     "__cxa_throw",   "__cxa_rethrow", "_Unwind_Resume",
        "_ZSt9terminatev", "__fortify_fail", "__cxa_bad_cast"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (name[1] == names[i][1] && strcmp(name, names[i]) == 0)
            return true;
    return strncmp(name, "_ZSt", 4) == 0 && strstr(name, "__throw_");
}

static struct call_target describe(const struct xrefs *xrefs, uint64_t address, uint64_t slot)
{
    const struct code *code = &xrefs->code;
    struct call_target target = {0};
    const char *name = NULL;
    struct region region;
    if (address && code_ask(code, in_plt, address))
        slot = isa_stub_slot(code, address);
    else
        target.callee.address = address;

    if (slot) {
        name = code_ask(code, import_at, slot);
        target.callee.import_slot = name ? slot : 0;
    } else if (code_ask(code, region_at, address, &region) && region.start == address) {
        name = region.name;
    }
    if (name && *name) {
        target.stack_check_failure =
            strcmp(name, "__stack_chk_fail") == 0 || strcmp(name, "__stack_chk_fail_local") == 0;
        target.never_returns = target.stack_check_failure || name_never_returns(name);
    }
    return target;
}

struct call_target xrefs_target(struct xrefs *xrefs, const struct instruction *instruction)
{
    bool direct =
        instruction->flow != FLOW_INDIRECT_CALL && instruction->flow != FLOW_INDIRECT_JUMP;
    uint64_t address = direct ? instruction->target : isa_fixed_slot(instruction);
    if (!address)
        return (struct call_target){0};
    uint64_t key = hash_number(direct, address);
    struct call_target *target = table_get(&xrefs->targets, key);
    if (!target) {
        target = xcalloc(1, sizeof(*target));
        *target = direct ? describe(xrefs, address, 0) : describe(xrefs, 0, address);
        table_put(&xrefs->targets, key, target);
    }
    return *target;
}

bool xrefs_cannot_return(const struct xrefs *xrefs, uint64_t address)
{
    struct region region;
    if (!code_ask(&xrefs->code, region_at, address, &region))
        return false;
    uint64_t start = address, furthest = address;
    struct instruction instruction;
    for (int i = 0; i < MAX_GLANCE_INSTRUCTIONS && isa_decode(&xrefs->code, address, &instruction);
         i++) {
        isa_see_through_thunk(&xrefs->code, &instruction);
        address += instruction.length;
        enum flow flow = instruction.flow;
        if (flow == FLOW_RETURN || flow == FLOW_INDIRECT_JUMP)
            return false;
        if (flow == FLOW_JUMP || flow == FLOW_BRANCH) {
            if (instruction.target < start || instruction.target >= region.end)
                return false;
            furthest = MAX(furthest, instruction.target);
        }
        if ((flow == FLOW_STOP || flow == FLOW_JUMP) && furthest < address)
            return true;
        if (address >= region.end)
            return instruction_is_call(&instruction);
    }
    return false;
}

bool xrefs_is_fragment(const struct xrefs *xrefs, const struct region *region)
{
    if (region->flags & (SYMBOL_FRAGMENT | SYMBOL_GO | SYMBOL_GO_ASSEMBLY))
        return region->flags & SYMBOL_FRAGMENT;
    /* A landing pad cannot come first, so gcc puts a nop there, before the rules for the frame. */
    struct instruction first;
    uint64_t address = region->start;
    if (!region->name && isa_decode(&xrefs->code, address, &first) &&
        (first.traits & TRAIT_PADDING) && first.length < region->end - address)
        address += first.length;
    struct unwind_rule rule = code_ask(&xrefs->code, unwind_at, address);
    return rule.base != UNWIND_NONE && (rule.base != UNWIND_STACK_POINTER || rule.offset != 0);
}

static bool scan_range(struct xrefs *xrefs, uint64_t start, uint64_t end, uint8_t *buffer)
{
    for (uint64_t at = start; at < end; at += SCAN_CHUNK_BYTES) {
        size_t size = MIN(end - at, (uint64_t)SCAN_CHUNK_BYTES + ISA_LONGEST_JUMP_BYTES);
        if (!code_ask(&xrefs->code, copy, at, buffer, size))
            return false;
        isa_mark_long_jumps(buffer, size, at, xrefs->first, xrefs->limit, xrefs->jumped_to);
        if (end - at <= SCAN_CHUNK_BYTES)
            break;
    }
    return true;
}

static void scan(struct xrefs *xrefs)
{
    const struct code *code = &xrefs->code;
    uint64_t start, end, first = UINT64_MAX, last = 0, total = 0;
    size_t count = 0;
    xrefs->scanned = true;
    for (; code_ask(code, code_range, count, &start, &end); count++) {
        if (count == MAX_CODE_RANGES || end < start || end - start > MAX_CODE_BYTES)
            return;
        first = MIN(first, start);
        last = MAX(last, end);
        total += end - start;
    }
    if (last <= first || last - first > MAX_CODE_BYTES || total > MAX_CODE_BYTES)
        return;

    xrefs->first = first;
    xrefs->limit = last - first;
    xrefs->jumped_to = xcalloc(xrefs->limit / 8 + 1, 1);
    uint8_t *buffer = xcalloc(SCAN_CHUNK_BYTES + ISA_LONGEST_JUMP_BYTES, 1);
    for (size_t i = 0; i < count && xrefs->jumped_to; i++) {
        if (!code_ask(code, code_range, i, &start, &end) ||
            !scan_range(xrefs, start, end, buffer)) {
            free(xrefs->jumped_to);
            xrefs->jumped_to = NULL;
        }
    }
    free(buffer);
}

/* Two bytes often look like a short jump by chance. Decoding their function tells. */
static bool may_jump(const struct code *code, uint64_t address, uint64_t target)
{
    struct region region;
    struct instruction instruction;
    if (!code_ask(code, region_at, address, &region) ||
        address - region.start > MAX_NEIGHBOUR_BYTES)
        return true;
    for (uint64_t at = region.start; isa_decode(code, at, &instruction); at += instruction.length)
        if (at + instruction.length > address)
            return instruction.target == target;
    return true;
}

static bool has_short_jump(const struct code *code, uint64_t start, uint64_t end, uint64_t target)
{
    while (start < end) {
        size_t available = 0;
        const uint8_t *bytes = code_ask(code, bytes, start, &available);
        size_t count = bytes && available ? MIN(available - 1, end - start) : 0;
        for (size_t i = 0; i < count; i++)
            if (isa_may_be_short_jump(bytes + i, start + i, target) &&
                may_jump(code, start + i, target))
                return true;
        start += MAX(count, 1);
    }
    return false;
}

bool xrefs_may_be_entered(struct xrefs *xrefs, const struct region *home, uint64_t address)
{
    if (!xrefs->scanned)
        scan(xrefs);
    uint64_t bit = address - xrefs->first;
    if (!xrefs->jumped_to || bit >= xrefs->limit || (xrefs->jumped_to[bit / 8] >> bit % 8 & 1))
        return true;
    uint64_t low = address - MIN(bit, (uint64_t)ISA_SHORT_JUMP_REACH);
    uint64_t high = address + MIN(xrefs->limit - bit, (uint64_t)ISA_SHORT_JUMP_REACH);
    return has_short_jump(&xrefs->code, low, home->start, address) ||
           has_short_jump(&xrefs->code, home->end, high, address);
}
