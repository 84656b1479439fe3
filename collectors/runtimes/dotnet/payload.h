/*
 * From an event's payload to named values, by its description.
 *
 * A member of an object is called "object.member". An array of keys and values gives a field for
 * each key. Any other array is one text, "[1, 2]", and so are a GUID, a time and a character.
 */
#pragma once

#include "collectors/runtimes/dotnet/metadata.h"
#include "snapshot/snapshot.h"

enum {
    PAYLOAD_MOST_FIELDS = 64,
    PAYLOAD_TEXT_BYTES = 64 << 10,
};

struct payload_room {
    struct field fields[PAYLOAD_MOST_FIELDS];
    char text[PAYLOAD_TEXT_BYTES];
    char made_text[2048]; /* for values that are worked out from those */
};

/* What it returns points into `room` and the event's type. Where the payload does not fit its
 * description, the values are unreadable. One with no description is a field `data`, in hex. */
struct fields payload_decode(const struct trace_event *event, struct payload_room *room);
/* The names of the fields that every event of this type has. Their values are unreadable. */
struct fields payload_describe(const struct trace_type *type, struct payload_room *room);
