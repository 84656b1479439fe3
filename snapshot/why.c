#include "snapshot/why.h"

#include "base/vec.h"

int64_t why_unexplained_ns(const struct why *why, int64_t call_ns)
{
    vec_each(part, why)
        call_ns = call_ns > part->ns ? call_ns - MAX(part->ns, 0) : 0;
    return MAX(call_ns, 0);
}
