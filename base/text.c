#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

/* The length of the valid UTF-8 sequence at `bytes`, or 0. */
static size_t decode(const unsigned char *bytes, size_t available, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static size_t put_escape(char *out, uint32_t code, bool is_byte)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    enum {
        LONGEST = sizeof "\\u0000"
    };
    if (code < sizeof letters && letters[code])
        return (size_t)snprintf(out, LONGEST, "\\%c", letters[code]);
    if (is_byte)
        return (size_t)snprintf(out, LONGEST, "\\x%02x", code & 0xff);
    return (size_t)snprintf(out, LONGEST, "\\u%04x", code & 0xffff);
}

static char *escape(const char *text, size_t length, bool controls)
{
    const unsigned char *bytes = (const unsigned char *)text;
    char *out = xrealloc(NULL, length + 2, 4);
    size_t used = 0;
    for (size_t i = 0; i < length;) {
        uint32_t code = 0;
        size_t size = decode(bytes + i, length - i, &code);
        if (!size) {
            used += put_escape(out + used, bytes[i++], true);
            continue;
        }
        if (controls ? is_control(code) : code == 0) {
            used += put_escape(out + used, code, size == 1);
        } else {
            memcpy(out + used, bytes + i, size);
            used += size;
        }
        i += size;
    }
    out[used] = '\0';
    return out;
}

char *text_clean(const char *bytes, size_t length)
{
    return escape(bytes, length, true);
}

char *text_valid_utf8(const char *bytes, size_t length)
{
    return escape(bytes, length, false);
}

struct character text_character(const char *text)
{
    struct character character = {(unsigned char)text[0], 1, 1};
    if (character.code < 0x80)
        return character;
    while ((text[character.bytes] & 0xc0) == 0x80)
        character.bytes++;
    size_t used = mbrtowc(&character.code, text, character.bytes, &(mbstate_t){0});
    character.width = used == character.bytes ? wcwidth(character.code) : -1;
    return character;
}

bool text_glob(const char *pattern, const char *text)
{
    /* Only the last star ever needs to take more, so one place to return to is enough. */
    const char *after_star = NULL;
    const char *star_text = NULL;
    while (*text) {
        const char *literal = pattern + (pattern[0] == '\\' && pattern[1]);
        if (*pattern == '*') {
            after_star = ++pattern;
            star_text = text;
        } else if (*pattern == '?') {
            pattern++;
            do
                text++;
            while ((*text & 0xc0) == 0x80);
        } else if (*literal == *text) {
            pattern = literal + 1;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++star_text;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_edit_distance(const char *typed, const char *name, size_t limit)
{
    size_t width = strlen(typed), height = strlen(name);
    if (width > TEXT_MAX_TYPED_BYTES || MAX(width, height) - MIN(width, height) > limit)
        return SIZE_MAX;
    size_t rows[3][TEXT_MAX_TYPED_BYTES + 1] = {0};
    for (size_t x = 0; x <= width; x++)
        rows[0][x] = x;
    for (size_t y = 1; y <= height; y++) {
        size_t *row = rows[y % 3], *above = rows[(y + 2) % 3], *two_above = rows[(y + 1) % 3];
        size_t least = row[0] = y;
        for (size_t x = 1; x <= width; x++) {
            row[x] = MIN(MIN(row[x - 1], above[x]) + 1,
                         above[x - 1] + !same_letter(typed[x - 1], name[y - 1]));
            if (x > 1 && y > 1 && same_letter(typed[x - 2], name[y - 1]) &&
                same_letter(typed[x - 1], name[y - 2]))
                row[x] = MIN(row[x], two_above[x - 2] + 1);
            least = MIN(least, row[x]);
        }
        if (least > limit)
            return SIZE_MAX;
    }
    return rows[height % 3][width] <= limit ? rows[height % 3][width] : SIZE_MAX;
}
