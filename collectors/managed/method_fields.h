/* Binds the fields that a rule asks for to a .NET method's parameters and result. */
#pragma once

#include "agent/recording.h"
#include "collectors/assembly/loaded.h"
#include "collectors/assembly/method_code.h"
#include "collectors/rows/selection.h"

enum value_place {
    PLACE_NONE, /* it is always null */
    PLACE_ARGUMENT,
    PLACE_FIELD, /* of the state machine */
    PLACE_RESULT,
};

struct method_value {
    enum value_place place;
    uint32_t index;       /* the argument's number, or the field's token */
    enum element element; /* a primitive or a string; of an enum, what is under it */
};

/* One for each of the rule's fields. */
struct method_values {
    struct method_value items[RECORDING_FIELDS];
    size_t count;
};

/* The type of what the author's `return` gives. For an async method it is inside the task's. */
struct signature_type method_result_type(const struct method_code *code);

/* Replaces the rule's fields with bound ones, in `arena`, and adds those of its `by` and `where`.
 * A field that this method cannot give has its `missing` set. */
bool method_fields_bind(const struct loaded_assemblies *loaded, const struct method_code *code,
                        struct probe_rule *rule, struct method_values *values, struct arena *arena,
                        struct error *error);
/* Its parameters and its result, for choosing from. */
struct parameters method_parameters(const struct loaded_assemblies *loaded,
                                    const struct method_code *code, struct arena *arena);
