/*
 * Wakes perfdash when any thread is sent SIGSTOP, which the kernel does as a debugger attaches.
 * The record says nothing: perfdash looks in /proc for who is being traced.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

enum {
    STOP_SIGNAL = 19
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} stops SEC(".maps");

SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
    __u32 signal = (__u32)context->args[0];
    if (signal == STOP_SIGNAL)
        bpf_ringbuf_output(&stops, &signal, sizeof signal, BPF_RB_FORCE_WAKEUP);
    return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
