/* A method's code, read and found fit for probing; or why it is not. */
#pragma once

#include "collectors/assembly/state_machine.h"

struct method_code {
    struct method method;
    struct il_body body;
    struct method_signature signature; /* of the method as it was written */
    struct method_signature code_signature;
    struct state_machine machine; /* of an async method */
};

/* The error is a clause such as "it is async void". Finish it also after a failure. */
bool method_code_read(struct method_code *code, const struct method *method, struct error *error);
void method_code_finish(struct method_code *code);

/* What a user must know to read its figures, or NULL. */
const char *method_code_note(const struct method_code *code);
/* Whether the JIT compiler may have put it into its callers. */
bool method_code_may_be_inlined(const struct method_code *code);
/* The same, for a caller that is compiled without a profile of its calls. */
bool method_code_may_be_inlined_unprofiled(const struct method_code *code);
