#include "collectors/runtimes/dotnet/utf16.h"

enum {
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_BITS = 0x3ff,
    FIRST_OF_PAIRS = 0x10000,
    REPLACEMENT = 0xfffd,
};

bool utf16_take(struct bytes *bytes, struct bytes *string)
{
    for (size_t i = 0; i + 1 < bytes->size; i += 2) {
        if (bytes->data[i] || bytes->data[i + 1])
            continue;
        *string = (struct bytes){bytes->data, i};
        *bytes = bytes_from(*bytes, i + 2);
        return true;
    }
    return false;
}

static bool is_among(uint32_t unit, uint32_t surrogates)
{
    return (unit & ~(uint32_t)SURROGATE_BITS) == surrogates;
}

static uint32_t next_character(struct bytes string, size_t *offset)
{
    uint32_t unit = string.data[*offset] | (uint32_t)string.data[*offset + 1] << 8;
    *offset += 2;
    if (unit < HIGH_SURROGATES || unit > LOW_SURROGATES + SURROGATE_BITS)
        return unit;
    uint32_t next = (uint32_t)bytes_number(string, *offset, 2);
    if (!is_among(unit, HIGH_SURROGATES) || !is_among(next, LOW_SURROGATES))
        return REPLACEMENT;
    *offset += 2;
    return FIRST_OF_PAIRS + ((unit & SURROGATE_BITS) << 10 | (next & SURROGATE_BITS));
}

size_t utf16_to_utf8(struct bytes string, char *text, size_t capacity, bool *cut)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    bool fits = true;
    for (size_t offset = 0; offset + 1 < string.size;) {
        uint32_t code = next_character(string, &offset);
        size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= FIRST_OF_PAIRS);
        fits = length + more + 1 < capacity;
        if (!fits)
            break;
        text[length++] = (char)(leads[more] | code >> (6 * more));
        while (more--)
            text[length++] = (char)(0x80 | ((code >> (6 * more)) & 0x3f));
    }
    text[length] = '\0';
    if (cut)
        *cut = !fits;
    return length;
}

size_t utf16_from_utf8(const char *text, uint16_t *units)
{
    size_t count = 0;
    for (const uint8_t *next = (const uint8_t *)text; *next;) {
        uint32_t code = *next++;
        unsigned more = (unsigned)(code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
        code &= more ? 0x3fU >> more : 0xffU;
        for (; more && (*next & 0xc0) == 0x80; more--)
            code = code << 6 | (*next++ & 0x3fU);
        if (code >= FIRST_OF_PAIRS) {
            units[count++] = HIGH_SURROGATES | ((code - FIRST_OF_PAIRS) >> 10 & SURROGATE_BITS);
            code = LOW_SURROGATES | (code & SURROGATE_BITS);
        }
        units[count++] = more ? REPLACEMENT : (uint16_t)code;
    }
    return count;
}
