/* A second static twin(), for namesakes.c. */
#include "target.h"

static PROBED void twin(void)
{
    KEEP(3);
}

void call_other_twin(int times)
{
    for (int i = 0; i < times; i++)
        twin();
}
