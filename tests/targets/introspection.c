/* Code that looks at its own return address, which a return probe would have replaced. */
#include "target.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>

static jmp_buf landing;

PROBED int count_frames(void)
{
    void *frames[32];

    return backtrace(frames, 32);
}

PROBED uintptr_t return_address(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

PROBED int jump_back(void)
{
    if (_setjmp(landing))
        return 1;
    _longjmp(landing, 1);
}

int main(void)
{
    while (target_next()) {
        target_tell("frames", count_frames());
        target_tell("return_address", (int64_t)return_address());
        target_tell("next_puts", (int64_t)(uintptr_t)dlsym(RTLD_NEXT, "puts"));
        target_tell("landed", jump_back());
    }
    return 0;
}
