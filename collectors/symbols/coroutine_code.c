#include "collectors/arch/transfers.h"
#include "collectors/symbols/coroutines.h"

#include <string.h>

static const uint8_t *bytes_at(void *image, uint64_t address, size_t *available)
{
    return image_bytes(image, address, available);
}

/* Start with a zeroed instruction. */
static bool next_instruction(struct image *image, const struct symbol *function,
                             struct instruction *instruction)
{
    static const struct code_operations operations = {.bytes = bytes_at};
    const struct code code = {&operations, image, false};
    uint64_t address =
        instruction->length ? instruction->address + instruction->length : function->address;
    return address - function->address < function->size && isa_decode(&code, address, instruction);
}

/* Older versions of Rust pass the message themselves. */
static bool is_resumption_panic(struct image *image, const struct instruction *instruction)
{
    static const char message[] = "`async fn` resumed after";
    size_t size = 0;
    const uint8_t *text =
        instruction->reference ? image_bytes(image, instruction->reference, &size) : NULL;
    if (text && size >= strlen(message) && memcmp(text, message, strlen(message)) == 0)
        return true;
    if (!instruction_is_call(instruction))
        return false;
    uint64_t callee = instruction->target;
    uint64_t slot = isa_fixed_slot(instruction);
    const char *name = slot ? image_import_at(image, slot) : NULL;
    if (slot)
        image_pointer_at(image, slot, &callee);
    const struct symbol *symbol = name ? NULL : image_symbol_at(image, callee);
    name = symbol ? symbol->names[0] : name;
    return name && strstr(name, "panic_const_async_fn_resumed");
}

bool code_checks_resumption(struct image *image, const struct symbol *function)
{
    for (struct instruction each = {0}; next_instruction(image, function, &each);)
        if (is_resumption_panic(image, &each))
            return true;
    return false;
}

bool code_calls(struct image *image, const struct symbol *function, uint64_t callee)
{
    for (struct instruction each = {0}; next_instruction(image, function, &each);)
        if (each.target == callee)
            return true;
    return false;
}

bool code_starts_by_reading(struct image *image, const struct symbol *function, unsigned argument)
{
    bool on_stack = false;
    register_set wanted = isa_argument_registers(argument + 1, false, &on_stack) ^
                          isa_argument_registers(argument, false, &on_stack);
    for (struct instruction each = {0}; next_instruction(image, function, &each);)
        if (each.flow != FLOW_NEXT || (each.reads | each.writes) & wanted)
            return each.flow == FLOW_NEXT && each.reads & wanted;
    return false;
}

bool code_next_byte_load(struct image *image, uint64_t start, uint64_t end, struct byte_load *load)
{
    start = load->end ? load->end : start;
    const struct symbol code = {start, .size = (uint32_t)(end > start ? end - start : 0)};
    for (struct instruction each = {0}; next_instruction(image, &code, &each);) {
        struct transfer transfer = transfer_of(&each);
        *load = (struct byte_load){each.address, each.address + each.length, transfer.base,
                                   transfer.displacement};
        if (transfer.loads && !transfer.stores && transfer.bytes == 1)
            return true;
    }
    return false;
}
