/* Reaching the memory of a running process. */
#include "collectors/symbols/space.h"

#include "collectors/stacks/task.h"

#include <sys/uio.h>

/* Unlike the `exe` link, `statm` may be read by anyone. It has zeros once the thread has ended. */
static bool has_address_space(pid_t tid)
{
    char first[2];
    return task_file_read(tid, 0, "statm", first, sizeof first) && first[0] != '0';
}

pid_t process_live_thread(pid_t pid)
{
    if (has_address_space(pid))
        return pid;
    struct task_ids tids = {0};
    if (pid)
        task_list(pid, &tids);
    pid_t live = 0;
    for (size_t i = 0; !live && i < tids.count; i++)
        if (has_address_space(tids.items[i]))
            live = tids.items[i];
    vec_finish(&tids);
    return live;
}

size_t process_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}
