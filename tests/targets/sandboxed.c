/* Any system call outside a short list kills it. Some kernels' return probes make one. */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* A leaf, which is what a return probe would otherwise be safe for. */
PROBED int leaf(int number)
{
    return number * 3 + 1;
}

static void enter_sandbox(void)
{
    static char buffer[BUFSIZ];
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(read),
        ALLOW(write),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};

    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        int sum = 0;

        if (target_asks(line, "sandbox")) {
            enter_sandbox();
            continue;
        }
        for (int number = 0; number < 100; number++)
            sum += leaf(number);
        target_tell("sum", sum);
    }
    return 0;
}
