/* C, C++, Rust and all else that keeps its calls on the stacks of threads. */
#include "collectors/runtimes/runtime.h"
#include "snapshot/why.h"

static bool fits(struct image *image)
{
    (void)image;
    return true;
}

static const struct passage_function passages[] = {
    {"longjmp", PASSAGE_JUMP},
    {"_longjmp", PASSAGE_JUMP},
    {"siglongjmp", PASSAGE_JUMP},
    {"__longjmp_chk", PASSAGE_JUMP},
    {"setcontext", PASSAGE_JUMP},
    {"_Unwind_RaiseException", PASSAGE_THROW | PASSAGE_UNWIND},
    {"_Unwind_Resume", PASSAGE_UNWIND},
    {MACHINE_LIBUNWIND_JUMP, PASSAGE_UNWIND},
    {"__cxa_begin_catch", PASSAGE_CATCH},
    {0},
};

static const struct wait_function waits[] = {
    {"*pthread_mutex_*lock*", REASON_MUTEX},
    {"*pthread_rwlock_*lock*", REASON_MUTEX},
    {"*lll_lock_wait*", REASON_MUTEX},
    {"*std::sys::*_contended*", REASON_MUTEX},
    {"*pthread_cond_*", REASON_CONDITION},
    {"*std::sys::*::Condvar*", REASON_CONDITION},
    {0},
};

const struct runtime native_runtime = {.waits = waits, .fits = fits, .passages = passages};
