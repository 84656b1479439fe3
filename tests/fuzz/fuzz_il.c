/* The IL rewriter: eight bytes choose the wrapping, and the rest is a method's body. */
#include "tests/unit/il_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    struct il_body body;
    if (il_body_parse(&body, bytes_from(input, sizeof(uint64_t)), NULL))
        wrap_and_check(&body, bytes_number(input, 0, sizeof(uint64_t)));
    il_body_finish(&body);
    return 0;
}
