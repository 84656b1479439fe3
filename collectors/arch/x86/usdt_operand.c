#include "collectors/arch/usdt_operand.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define SYMBOL_CHARACTERS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.$"

struct cpu_register {
    int8_t number;
    uint8_t size, shift;
};

struct constant {
    uint64_t value;
    bool has_symbol; /* then `value` is an address in the file */
};

static bool take(const char **text, char wanted)
{
    bool found = **text == wanted;
    *text += found;
    return found;
}

static bool take_register(const char **text, struct cpu_register *found)
{
    /* By DWARF number: the names of 8, 4, 2 and 1 bytes, and of the second byte. */
    static const char *const names[][5] = {
        {"rax", "eax", "ax", "al", "ah"},
        {"rdx", "edx", "dx", "dl", "dh"},
        {"rcx", "ecx", "cx", "cl", "ch"},
        {"rbx", "ebx", "bx", "bl", "bh"},
        {"rsi", "esi", "si", "sil"},
        {"rdi", "edi", "di", "dil"},
        {"rbp", "ebp", "bp", "bpl"},
        {"rsp", "esp", "sp", "spl"},
        {"r8", "r8d", "r8w", "r8b"},
        {"r9", "r9d", "r9w", "r9b"},
        {"r10", "r10d", "r10w", "r10b"},
        {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"},
        {"r13", "r13d", "r13w", "r13b"},
        {"r14", "r14d", "r14w", "r14b"},
        {"r15", "r15d", "r15w", "r15b"},
        {"rip"},
    };
    static const uint8_t sizes[] = {8, 4, 2, 1, 1}, shifts[] = {0, 0, 0, 0, 8};
    if (!take(text, '%'))
        return false;
    size_t length = strspn(*text, LOWER_AND_DIGITS);
    for (size_t number = 0; number < COUNT_OF(names); number++) {
        for (size_t form = 0; form < COUNT_OF(sizes) && names[number][form]; form++) {
            const char *name = names[number][form];
            if (strlen(name) == length && memcmp(name, *text, length) == 0) {
                *found = (struct cpu_register){(int8_t)number, sizes[form], shifts[form]};
                *text += length;
                return true;
            }
        }
    }
    return false;
}

static bool take_term(const char **text, const struct usdt_scope *scope, struct constant *sum)
{
    bool negative = take(text, '-');
    if (!negative)
        take(text, '+');
    uint64_t value = 0;
    if (isdigit((unsigned char)**text)) {
        char *end = NULL;
        errno = 0;
        value = strtoull(*text, &end, 0);
        *text = end;
        sum->value += negative ? -value : value;
        return errno == 0;
    }
    size_t length = strspn(*text, SYMBOL_CHARACTERS);
    if (!length || negative || sum->has_symbol)
        return false;
    char *name = xstrndup(*text, length);
    sum->has_symbol = scope->find_symbol(scope->context, name, &value);
    free(name);
    *text += length;
    sum->value += value;
    return sum->has_symbol;
}

static bool take_constant(const char **text, const struct usdt_scope *scope, struct constant *sum)
{
    do {
        if (!take_term(text, scope, sum))
            return false;
    } while (**text == '+' || **text == '-');
    return true;
}

static bool take_address_register(const char **text, int8_t *number)
{
    struct cpu_register found;
    if (!take_register(text, &found) || found.size != 8)
        return false;
    *number = found.number;
    return true;
}

/* "(base,index,scale)", where each part may be missing. */
static bool take_registers(const char **text, struct usdt_operand *operand)
{
    if (!take(text, '('))
        return true;
    if (**text != ',' && !take_address_register(text, &operand->base))
        return false;
    if (take(text, ',')) {
        if (!take_address_register(text, &operand->index) || operand->index == USDT_SITE_ADDRESS)
            return false;
        if (take(text, ',')) {
            if (!**text || !strchr("1248", **text))
                return false;
            operand->scale = (uint8_t)(*(*text)++ - '0');
        }
    }
    return take(text, ')');
}

static bool parse_location(const char *text, const struct usdt_scope *scope,
                           struct usdt_operand *operand)
{
    if (*text == '%') {
        struct cpu_register found;
        if (!take_register(&text, &found) || found.number == USDT_SITE_ADDRESS)
            return false;
        operand->base = found.number;
        operand->shift = found.shift;
        operand->size = MIN(operand->size, found.size);
        return !*text;
    }
    struct constant constant = {0};
    operand->in_memory = !take(&text, '$');
    if ((*text != '(' && !take_constant(&text, scope, &constant)) ||
        (operand->in_memory && !take_registers(&text, operand)) || *text)
        return false;
    if (operand->base == USDT_SITE_ADDRESS && !constant.has_symbol)
        return false;
    /* A symbol is at a fixed distance from the site, wherever the file is loaded. With another base
     * register, the code can only be linked to a fixed address. */
    if (constant.has_symbol &&
        (operand->base == USDT_NO_REGISTER || operand->base == USDT_SITE_ADDRESS)) {
        operand->base = USDT_SITE_ADDRESS;
        constant.value -= scope->site_address;
    }
    operand->displacement = (int64_t)constant.value;
    return true;
}

static struct usdt_operand parse_operand(const char *text, const struct usdt_scope *scope)
{
    const struct usdt_operand unknown = {
        .size = 8, .base = USDT_NO_REGISTER, .index = USDT_NO_REGISTER, .scale = 1};
    struct usdt_operand operand = unknown;
    /* The oldest notes give no size. A floating-point one, "8f@", is not understood. */
    if (strchr(text, '@')) {
        operand.is_signed = take(&text, '-');
        if (!strchr("1248", text[0]) || text[1] != '@')
            return unknown;
        operand.size = (uint8_t)(text[0] - '0');
        text += 2;
    }
    operand.decoded = parse_location(text, scope, &operand);
    return operand.decoded ? operand : unknown;
}

size_t usdt_parse_operands(const char *text, const struct usdt_scope *scope,
                           struct usdt_operand operands[USDT_MAX_OPERANDS])
{
    /* A space parts operands, but Intel syntax has spaces inside them: where sizes are given, only
     * a word with one starts an operand. */
    bool sized = strchr(text, '@') != NULL;
    size_t count = 0;
    for (text += strspn(text, " "); *text && count < USDT_MAX_OPERANDS; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");
        while (sized && text[length] && text[length + 1] &&
               text[length + 1 + strcspn(text + length + 1, " @")] != '@')
            length += 1 + strcspn(text + length + 1, " ");
        char *word = xstrndup(text, length);
        operands[count++] = parse_operand(word, scope);
        free(word);
        text += length;
    }
    return count;
}
