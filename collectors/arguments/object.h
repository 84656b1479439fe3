/*
 * An object is the place that a path has got to: a type, and the way to bytes of that type. It
 * starts at a parameter, and moves through members, indexes and pointers. One that cannot be read
 * still moves, so that the rest of its path is checked and has a type.
 */
#pragma once

#include "collectors/arguments/reading.h"
#include "collectors/arguments/signature.h"

struct object {
    Dwarf_Die type;
    size_t dimension; /* of an array of arrays: so many have been indexed */
    /* Its bytes are at `offset` in this parameter or, for NULL, from where `reading` leads. */
    const struct formal *formal;
    uint64_t offset;
    uint32_t bit_offset, bit_size;
    bool is_length; /* of a string or vector: `reading` is complete, and there is no type */
    struct reading reading;
};

struct object object_of(const struct formal *formal);

/* These go through pointers and references first. After a failure, the object is spoilt. */
bool object_member(struct type_reader *reader, struct object *object, const char *name);
bool object_index(struct type_reader *reader, struct object *object, uint32_t index);

struct member_names VEC_OF(const char *);

/* Appends what object_member takes, and then "[0]" and so on for the first few indexes. */
void object_member_names(struct type_reader *reader, struct object object,
                         struct member_names *names);
/* Like that list not being empty, but it reads no other unit. */
bool object_has_members(struct type_reader *reader, struct object object);

/* The object as one value. Its kind is VALUE_UNREADABLE if it is none, as a struct is not. */
struct reading object_read(struct type_reader *reader, struct object object, struct arena *arena);
/* The object's first word as it came in, which for a class that is passed by address is that. */
struct reading object_read_word(struct object object);
