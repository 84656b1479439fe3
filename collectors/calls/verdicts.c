#include "collectors/calls/verdicts.h"

enum call_verdict verdict_of_frames(const struct raw_frame *frames, size_t count, uint64_t address,
                                    size_t *index)
{
    if (count && frames[0].stack_pointer > address)
        return CALL_LEFT;
    for (*index = 0; *index < count && !frames[*index].guessed; ++*index) {
        if (frames[*index].frame == address)
            return CALL_ON_STACK;
        if (frames[*index].frame > address)
            return CALL_LEFT;
    }
    return CALL_UNSURE;
}

int64_t allowance_for_probes_ns(int64_t age_ns, int64_t probes_ns, int64_t waited_ns)
{
    double share = (double)probes_ns / (double)MAX(age_ns - waited_ns, probes_ns + 1);
    return (int64_t)(((double)probes_ns + (double)waited_ns * share) * 5 / 4);
}
