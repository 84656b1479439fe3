/* Capturing arguments and results. */
#pragma once

#include "bpf/figures.bpf.h"

static __always_inline __u64 narrow(__u64 value, __u64 size, bool is_signed)
{
    __u64 spare = (64 - size * 8) & 63;
    return is_signed ? (__u64)((__s64)(value << spare) >> spare) : value << spare >> spare;
}

/* Reads no more than `size` bytes, since the next page may be missing. */
static __always_inline bool read_number(__u64 *value, __u64 address, __u64 size)
{
    *value = 0;
    OPAQUE(size);
    return size <= sizeof *value && bpf_probe_read_user(value, size, (const void *)address) == 0;
}

VERIFIED_ONCE int operand_read(const struct pd_operand *operand, __u64 *result)
{
    if (!operand || !result || !(operand->flags & PD_OPERAND_KNOWN))
        return 0;
    __u64 value = operand->displacement;
    if (operand->flags & PD_OPERAND_BASE)
        value += user_register(operand->base);
    if (operand->flags & PD_OPERAND_INDEX)
        value += user_register(operand->index) * operand->scale;
    if (operand->flags & PD_OPERAND_MEMORY && !read_number(&value, value, operand->size))
        return 0;
    *result =
        narrow(value >> (operand->shift & 63), operand->size, operand->flags & PD_OPERAND_SIGNED);
    return 1;
}

VERIFIED_ONCE __u64 text_hash(const struct pd_text *text, __u64 offset)
{
    __u64 hash = 0;
    if (!text || offset >= PD_TEXT_BYTES)
        return 0;
    for (int i = 0; i < PD_LABEL_BYTES - 1 && text->bytes[offset + i]; i++)
        hash = pd_mix(hash, (__u8)text->bytes[offset + i]);
    return hash;
}

/* As bits, they are those of struct pd_values: 1 for `read` and 2 for `cut`. */
enum field_outcome {
    FIELD_UNREADABLE,
    FIELD_READ,
    FIELD_NOT_IN_MEMORY,
    FIELD_CUT,
};

/* Above an outcome's bits stands how far its string reaches in the call's text. */
enum {
    OUTCOME_BITS = 2
};

/* Leaves a NUL-terminated string of at most `field->size` bytes at the field's place in `text`.
 * `length` is all ones for a string that a NUL ends. */
VERIFIED_ONCE int text_read(const struct pd_field *field, struct pd_text *text, __u64 address,
                            __u64 length, __u64 *number)
{
    if (!field || !text || !number)
        return FIELD_UNREADABLE;
    bool has_length = field->flags & PD_FIELD_HAS_LENGTH;
    __u64 offset = field->text_offset;
    __u64 size = length < field->size ? length : field->size;
    OPAQUE(offset);
    OPAQUE(size);
    if (offset >= PD_TEXT_BYTES || size > PD_TEXT_BYTES - 2)
        return FIELD_UNREADABLE;
    char *place = text->bytes + offset;
    /* One byte more than is kept tells whether it goes on. */
    __u64 room = field->flags & PD_FIELD_ARRAY ? size + 1 : size + 2;
    long result = has_length ? bpf_probe_read_user(place, size, (const void *)address)
                             : bpf_probe_read_user_str(place, room, (const void *)address);
    place[size] = '\0';
    if (result < 0) {
        if (!address || address >> PD_ADDRESS_BITS)
            return FIELD_UNREADABLE;
        *number = address | (has_length && length > size ? size + 1 : length) << PD_ADDRESS_BITS;
        return FIELD_NOT_IN_MEMORY;
    }
    /* Copying it onto itself measures it: a NUL inside cuts it too. */
    if (has_length)
        result = bpf_probe_read_kernel_str(place, size + 1, place);
    bool cut = has_length ? length + 1 > (__u64)result : (__u64)result > size + 1;
    return (int)((offset + result) << OUTCOME_BITS) | (cut ? FIELD_CUT : FIELD_READ);
}

/* See enum pd_step_kind. */
struct cursor {
    __u64 value, length;
};

/* The lowest bit says whether the text is elsewhere. If not, the rest of that byte is its length.
 */
static __always_inline bool short_string_open(struct cursor *cursor)
{
    __u64 string = cursor->value;
    if (!read_number(&cursor->length, string, 1))
        return false;
    if (cursor->length & 1)
        return read_number(&cursor->length, string + 8, 8) &&
               read_number(&cursor->value, string + 16, 8);
    cursor->length >>= 1;
    cursor->value++;
    return true;
}

VERIFIED_ONCE int step_take(const struct pd_step *step, struct cursor *cursor, int is_signed)
{
    if (!step || !cursor)
        return 0;
    __u64 number = step->number;
    __u64 spare = (64 - step->size) & 63;
    __u64 bits = cursor->value >> (number & 63) << spare;
    switch (step->kind) {
    case PD_STEP_LOAD:
        return read_number(&cursor->value, cursor->value + number, step->size);
    case PD_STEP_LOAD_LENGTH:
        return read_number(&cursor->length, cursor->value + number, step->size);
    case PD_STEP_ADD:
        cursor->value += number;
        return 1;
    case PD_STEP_COUNT:
        if (cursor->length < cursor->value)
            return 0;
        cursor->length = (cursor->length - cursor->value) / number;
        return 1;
    case PD_STEP_CHECK_INDEX:
        return cursor->length > number;
    case PD_STEP_TAKE_LENGTH:
        cursor->value = cursor->length;
        return 1;
    case PD_STEP_BITS:
        cursor->value = is_signed ? (__u64)((__s64)bits >> spare) : bits >> spare;
        return 1;
    case PD_STEP_VIRTUAL_BASE:
        if (!read_number(&cursor->length, cursor->value, 8) ||
            !read_number(&cursor->length, cursor->length + number, 8))
            return 0;
        cursor->value += cursor->length;
        return 1;
    default:
        return short_string_open(cursor);
    }
}

VERIFIED_ONCE int field_read(const struct pd_field *field, __u64 text_id, __u64 *number)
{
    struct cursor cursor = {0};
    if (!field || !number)
        return FIELD_UNREADABLE;
    cursor.value = *number;
    *number = 0;
    if ((!(field->flags & PD_FIELD_KEPT) && !operand_read(&field->value, &cursor.value)) ||
        (field->length.flags && !operand_read(&field->length, &cursor.length)))
        return FIELD_UNREADABLE;
    for (int i = 0; i < PD_MAX_STEPS && i < field->step_count; i++)
        if (!step_take(&field->steps[i], &cursor, field->flags & PD_FIELD_SIGNED))
            return FIELD_UNREADABLE;
    __u64 value = cursor.value;
    if (!(field->flags & PD_FIELD_TEXT)) {
        *number = narrow(value, field->size, field->flags & PD_FIELD_SIGNED);
        return FIELD_READ;
    }
    __u64 length = field->flags & PD_FIELD_HAS_LENGTH ? cursor.length : (__u64)-1;
    if (field->flags & PD_FIELD_HAS_LENGTH && (__s64)length < 0)
        return FIELD_UNREADABLE;
    struct pd_text *text = bpf_map_lookup_elem(&texts, &text_id);
    int outcome = text_read(field, text, value, length, number);
    if (outcome & FIELD_READ && field->flags & PD_FIELD_HASHED)
        *number = text_hash(text, field->text_offset);
    return outcome;
}

/* Reads the call's fields that are `when`: 0 or PD_FIELD_AT_EXIT. */
VERIFIED_ONCE int fields_read(struct pd_call *call, __u64 text_id, __u32 when)
{
    const struct pd_layout *layout = call ? layout_at(call->layout) : NULL;
    if (!layout)
        return 0;
    for (int i = 0; i < PD_MAX_FIELDS && (__u64)i < layout->count; i++) {
        if (!when && layout->fields[i].flags & PD_FIELD_KEPT)
            operand_read(&layout->fields[i].value, &call->values.numbers[i]);
        if ((layout->fields[i].flags & PD_FIELD_AT_EXIT) != when)
            continue;
        __u32 outcome = field_read(&layout->fields[i], text_id, &call->values.numbers[i]);
        call->values.read |= (outcome & 1) << i;
        call->values.cut |= (outcome >> 1 & 1) << i;
        /* Cheaper to verify than a maximum, and never less than it. */
        call->text_used |= outcome >> OUTCOME_BITS;
    }
    return 0;
}

/* Gives `call` room for strings under `text_id`, as a copy of `source`. */
static __always_inline void text_create(struct pd_call *call, __u64 text_id, const void *source)
{
    call->has_text = source && bpf_map_update_elem(&texts, &text_id, source, BPF_ANY) == 0;
    if (!call->has_text)
        lose(PD_LOST_FIELDS);
}
