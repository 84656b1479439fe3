#include "collectors/arch/remap.h"
#include "base/table.h"

#include "collectors/arch/scan.h"
#include "collectors/symbols/image.h"

#include <Zydis/Zydis.h>
#include <sys/mman.h>

enum {
    MOST_FUNCTION_BYTES = 32 << 10,
    MOST_FUNCTIONS = 256,
    LONGEST_STUB_BYTES = 16,
    SLOT_CALL_BYTES = 6,
    GENERAL_REGISTERS = 16,
};

enum sign {
    MAPS_FIXED = 1 << 0,
    MAKES_EXECUTABLE = 1 << 1,
    COPIES = 1 << 2,
    FINDS_CODE = 1 << 3, /* also: asks for huge pages */
    ALL_SIGNS = (1 << 4) - 1,
};

/* A function under suspicion. */
struct function {
    uint64_t start;
    unsigned signs;
};

struct scan {
    struct image *image;
    ZydisDecoder decoder;
    struct table stub_names;
    bool is_static;
    VEC(struct function) functions;
};

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t end;
};

static bool decode(const struct scan *scan, uint64_t address, struct decoded *decoded)
{
    size_t size = 0;
    const uint8_t *code = image_bytes(scan->image, address, &size);
    if (!code || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&scan->decoder, code, size,
                                                      &decoded->instruction, decoded->operands)))
        return false;
    decoded->end = address + decoded->instruction.length;
    return true;
}

/* The address that an operand names relative to its instruction, or 0. */
static uint64_t relative_address(const struct decoded *decoded, size_t index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
        return decoded->end + (uint64_t)operand->mem.disp.value;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
        return decoded->end + operand->imm.value.u;
    return 0;
}

static const char *stub_name(const struct scan *scan, uint64_t stub)
{
    struct decoded decoded;
    for (uint64_t at = stub; at < stub + LONGEST_STUB_BYTES && decode(scan, at, &decoded);
         at = decoded.end)
        if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
            return image_import_at(scan->image, relative_address(&decoded, 0));
    return NULL;
}

/* The name of the C library's function that a direct call reaches. Never NULL. */
static const char *callee_name(struct scan *scan, uint64_t target)
{
    if (!image_in_plt(scan->image, target)) {
        const struct symbol *symbol = scan->is_static ? image_symbol_at(scan->image, target) : NULL;
        return symbol && symbol->address == target ? symbol->names[0] : "?";
    }
    const char *name = table_get(&scan->stub_names, target);
    if (!name) {
        name = stub_name(scan, target);
        name = name ? name : "?";
        table_put(&scan->stub_names, target, (void *)name);
    }
    return name;
}

/* "mmap" is also __mmap and mmap64, and "memcpy" is also __memcpy_chk. */
static bool is_called(const char *name, const char *stem)
{
    name += strspn(name, "_");
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0 &&
           (!name[length] || !strcmp(name + length, "64") || !strcmp(name + length, "_chk"));
}

static bool can_remap(const char *name)
{
    return name && (is_called(name, "mmap") || is_called(name, "mremap"));
}

/* `bits` has, for each register, the bits that are known to be set in it. */
static unsigned signs_of_call(const char *name, const uint64_t *bits)
{
    uint64_t third = bits[ZydisRegisterGetId(ZYDIS_REGISTER_RDX)];
    uint64_t fourth = bits[ZydisRegisterGetId(ZYDIS_REGISTER_RCX)];
    unsigned executable = third & PROT_EXEC ? MAKES_EXECUTABLE : 0;
    if (is_called(name, "mmap"))
        return executable | (fourth & MAP_FIXED ? MAPS_FIXED : 0) |
               (fourth & MAP_HUGETLB ? FINDS_CODE : 0);
    /* What mremap puts in place has been filled before, in whatever way. If that is code, it takes
     * the place of code, however that was found. */
    if (is_called(name, "mremap"))
        return fourth & MREMAP_FIXED ? MAPS_FIXED | COPIES | FINDS_CODE : 0;
    if (is_called(name, "mprotect"))
        return executable;
    if (is_called(name, "madvise"))
        return third == MADV_HUGEPAGE ? FINDS_CODE : 0;
    if (is_called(name, "dl_iterate_phdr"))
        return FINDS_CODE;
    /* A static program reaches these two through IFUNC slots, which have no name. */
    return !name[0] || is_called(name, "memcpy") || is_called(name, "memmove") ? COPIES : 0;
}

/* The end counts too, since `etext` is there. */
static bool is_code(struct image *image, uint64_t address)
{
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t range = 0; image_code_range(image, range, &start, &end); range++)
        if (address >= start && address <= end)
            return true;
    return false;
}

static unsigned signs_of_operands(const struct scan *scan, const struct decoded *decoded)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    uint64_t address = 0;
    if (decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_REP)
        return COPIES;
    if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA)
        address = relative_address(decoded, 1);
    else if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
             source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        address = source->imm.value.u;
    return address && is_code(scan->image, address) ? FINDS_CODE : 0;
}

static uint64_t *register_bits(const ZydisDecodedOperand *operand, uint64_t *bits)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NULL;
    ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? &bits[ZydisRegisterGetId(whole)]
                                                                : NULL;
}

/* Follows constants into registers, as far as a compiler's setting up of arguments needs. */
static void track_bits(const struct decoded *decoded, uint64_t *bits)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    uint64_t *destination =
        decoded->instruction.operand_count_visible ? register_bits(&operands[0], bits) : NULL;
    if (!destination || !(operands[0].actions & ZYDIS_OPERAND_ACTION_WRITE))
        return;
    bool is_or = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_OR;
    uint64_t value = 0;
    if (is_or || decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV) {
        const uint64_t *source = register_bits(&operands[1], bits);
        if (source)
            value = *source;
        else if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            value = operands[1].imm.value.u;
    }
    *destination = is_or ? *destination | value : value;
}

static const char *branch_name(struct scan *scan, const struct decoded *decoded)
{
    uint64_t address = relative_address(decoded, 0);
    if (decoded->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY)
        return callee_name(scan, address);
    const char *name = image_import_at(scan->image, address);
    return name ? name : "?";
}

static unsigned signs_of_function(struct scan *scan, uint64_t start, uint64_t end,
                                  bool with_helpers);

/* What a function of the same file does towards making the copy. */
// NOLINTNEXTLINE(misc-no-recursion): one level deep
static unsigned signs_of_helper(struct scan *scan, uint64_t address)
{
    uint64_t start = 0;
    uint64_t end = 0;
    if (!address || image_in_plt(scan->image, address) ||
        !image_bounds_at(scan->image, address, &start, &end) || start != address)
        return 0;
    const unsigned making = MAKES_EXECUTABLE | COPIES;
    return (signs_of_function(scan, start, end, false) & making) == making ? making : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): one level deep
static unsigned signs_of_function(struct scan *scan, uint64_t start, uint64_t end,
                                  bool with_helpers)
{
    uint64_t bits[GENERAL_REGISTERS] = {0};
    unsigned signs = 0;
    struct decoded decoded;
    end = MIN(end, start + MOST_FUNCTION_BYTES);
    for (uint64_t at = start; at < end && decode(scan, at, &decoded); at = decoded.end) {
        ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_JMP)
            signs |= signs_of_call(branch_name(scan, &decoded), bits);
        if (with_helpers && mnemonic == ZYDIS_MNEMONIC_CALL)
            signs |= signs_of_helper(scan, relative_address(&decoded, 0));
        signs |= signs_of_operands(scan, &decoded);
        track_bits(&decoded, bits);
        if (mnemonic == ZYDIS_MNEMONIC_CALL)
            bits[ZydisRegisterGetId(ZYDIS_REGISTER_RDX)] =
                bits[ZydisRegisterGetId(ZYDIS_REGISTER_RCX)] = 0;
    }
    return signs;
}

static void suspect(struct scan *scan, uint64_t return_address)
{
    uint64_t start = 0;
    uint64_t end = 0;
    if (scan->functions.count == MOST_FUNCTIONS ||
        !image_bounds_at(scan->image, return_address - 1, &start, &end))
        return;
    vec_each(function, &scan->functions)
        if (function->start == start)
            return;
    if (signs_of_function(scan, start, end, false) & MAPS_FIXED)
        vec_push(&scan->functions,
                 (struct function){start, signs_of_function(scan, start, end, true)});
}

static void suspect_direct_call(void *context, uint64_t target, uint64_t return_address)
{
    if (can_remap(callee_name(context, target)))
        suspect(context, return_address);
}

/* Code that is built with -fno-plt, as Rust's is, calls through the import's slot. */
static void suspect_slot_calls(struct scan *scan)
{
    static const uint8_t opcode[] = {0xff, 0x15};
    uint64_t start = 0;
    uint64_t end = 0;
    for (size_t range = 0; image_code_range(scan->image, range, &start, &end); range++) {
        size_t size = 0;
        const uint8_t *code = image_bytes(scan->image, start, &size);
        size = MIN(size, end - start);
        for (const uint8_t *at = code;
             at && (at = memmem(at, size - (size_t)(at - code), opcode, sizeof opcode)); at++) {
            uint64_t return_address = start + (uint64_t)(at - code) + SLOT_CALL_BYTES;
            uint64_t slot = scan_callee_slot(scan->image, return_address);
            if (can_remap(image_import_at(scan->image, slot)))
                suspect(scan, return_address);
        }
    }
}

/* One caller at a time: the signs of unrelated callers of a wrapper must not add up. */
static void add_signs_of_caller(void *context, uint64_t target, uint64_t return_address)
{
    struct scan *scan = context;
    uint64_t start = 0;
    uint64_t end = 0;
    vec_each(function, &scan->functions)
        if (function->start == target &&
            image_bounds_at(scan->image, return_address - 1, &start, &end) &&
            (function->signs | signs_of_function(scan, start, end, true)) == ALL_SIGNS)
            function->signs = ALL_SIGNS;
}

bool image_remaps_its_code(struct image *image)
{
    struct scan scan = {
        .image = image,
        .is_static = image_is_static_program(image) && !image_is_go(image),
    };
    if (!scan.is_static && !image_imports_name(image, "mmap") &&
        !image_imports_name(image, "mmap64") && !image_imports_name(image, "mremap"))
        return false;
    ZydisDecoderInit(&scan.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    scan_each_direct_call(image, suspect_direct_call, &scan);
    suspect_slot_calls(&scan);
    if (scan.functions.count)
        scan_each_direct_call(image, add_signs_of_caller, &scan);
    bool remaps = false;
    vec_each(function, &scan.functions)
        remaps |= function->signs == ALL_SIGNS;
    vec_finish(&scan.functions);
    table_finish(&scan.stub_names);
    return remaps;
}
