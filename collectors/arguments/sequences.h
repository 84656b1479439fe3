/*
 * The standard libraries' strings, vectors, slices and smart pointers. They are told by their
 * names, and their parts are found by the names of their members.
 */
#pragma once

#include "collectors/arguments/types.h"

enum sequence_form {
    SEQUENCE_NONE,
    SEQUENCE_COUNTED,      /* a pointer and a length */
    SEQUENCE_RANGE,        /* pointers to the first item and past the last */
    SEQUENCE_TERMINATED,   /* a pointer to text that a NUL ends */
    SEQUENCE_SHORT_STRING, /* libc++'s string, which holds short text in itself */
    SEQUENCE_POINTER,      /* a smart pointer to one item */
};

struct sequence {
    enum sequence_form form;
    bool is_text;
    uint64_t data_offset;
    uint64_t length_offset; /* of the length, or of the pointer past the last item */
    Dwarf_Die item;
    uint64_t item_offset; /* of a smart pointer's item, from where it points */
};

struct sequence sequence_of(struct type_reader *reader, Dwarf_Die type);
/* 0 if it is unknown. */
uint32_t sequence_item_size(struct type_reader *reader, const struct sequence *sequence);
