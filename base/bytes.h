/* Reading untrusted bytes. Nothing here goes past their end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* What follows the first `offset` bytes; empty if there are not that many. */
static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    if (offset >= bytes.size)
        return (struct bytes){0};
    return (struct bytes){bytes.data + offset, bytes.size - offset};
}

/* Empty unless all of it is there. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    bytes = bytes_from(bytes, offset);
    return size <= bytes.size ? (struct bytes){bytes.data, size} : (struct bytes){0};
}

/* The little-endian number of `size` bytes at `offset`; 0 past the end. */
static inline uint64_t bytes_number(struct bytes bytes, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    bytes = bytes_slice(bytes, offset, size);
    if (bytes.size)
        memcpy(&value, bytes.data, size);
    return value;
}

/* Copies the index-th item of an array, which need not be aligned. False past the last. */
static inline bool bytes_item(struct bytes bytes, size_t index, void *item, size_t size)
{
    if (index >= bytes.size / size)
        return false;
    memcpy(item, bytes.data + index * size, size);
    return true;
}

/* Reads an unsigned LEB128 number, or "varint", at `*offset` and steps past it. False if it does
 * not end; `*value` then has what there was. */
static inline bool bytes_varint(struct bytes bytes, size_t *offset, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *offset < bytes.size; shift += 7) {
        uint8_t byte = bytes.data[(*offset)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* The same for one at the start, which it takes off `*bytes`. */
static inline bool bytes_take_varint(struct bytes *bytes, uint64_t *value)
{
    size_t length = 0;
    bool is_whole = bytes_varint(*bytes, &length, value);
    *bytes = bytes_from(*bytes, length);
    return is_whole;
}
