#include "collectors/kernel/trial.h"

#include "base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct bpf_insn empty_program[] = {
    {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
    {.code = BPF_JMP | BPF_EXIT},
};

static int load(enum bpf_prog_type type, int attach_type, const struct bpf_insn *code, size_t count)
{
    /* As the real program is loaded. */
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)attach_type,
                .prog_flags = attach_type == LINK_MULTI_ATTACH_TYPE ? BPF_F_SLEEPABLE : 0);
    return bpf_prog_load(type, "perfdash_trial", "GPL", code, count, &options);
}

static int load_uprobe(enum link_method method, const struct bpf_insn *code, size_t count)
{
    return load(BPF_PROG_TYPE_KPROBE, method == LINK_MULTI ? LINK_MULTI_ATTACH_TYPE : 0, code,
                count);
}

int trial_load_empty(enum bpf_prog_type type)
{
    return load(type, 0, empty_program, COUNT_OF(empty_program));
}

int trial_load_empty_uprobe(enum link_method method)
{
    return load_uprobe(method, empty_program, COUNT_OF(empty_program));
}

int trial_load_kernel_reader(void)
{
    const struct bpf_insn code[] = {
        /* Reads no bytes, from address 0, onto the stack. */
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT},
    };
    return load_uprobe(LINK_PERF, code, COUNT_OF(code));
}

int trial_create_counter(void)
{
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, "perfdash_trial", sizeof(uint32_t), sizeof(uint64_t),
                          1, NULL);
}

int trial_load_counting_uprobe(enum link_method method, int counter_fd)
{
    const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
        /* r1 = &counter, which takes two slots */
        {.code = BPF_LD | BPF_DW,
         .dst_reg = BPF_REG_1,
         .src_reg = BPF_PSEUDO_MAP_VALUE,
         .imm = counter_fd},
        {0},
        /* *r1 += r0 */
        {.code = BPF_STX | BPF_DW | BPF_ATOMIC, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_0},
        empty_program[0],
        empty_program[1],
    };
    return load_uprobe(method, code, COUNT_OF(code));
}

uint64_t trial_read_counter(int counter_fd)
{
    uint32_t key = 0;
    uint64_t value = 0;
    bpf_map_lookup_elem(counter_fd, &key, &value);
    return value;
}

int trial_open_sampler(bool in_kernel)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_freq = 99,
        .freq = 1,
        .disabled = 1,
        .exclude_kernel = !in_kernel,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    close((int)fd);
    return 0;
}
