/*
 * Reserving room in a ring for a record that a stack or a text follows.
 *
 * A reservation's size must be a constant, so there are a few sizes, and each has a call of its
 * own. If they shared one, a verifier that joins paths would have to go through the whole program
 * five more times to tell them apart, and that is most of the time that attaching takes.
 */
#pragma once

#include "bpf/maps.bpf.h"

enum {
    SMALL_STACK_ROOM = PD_STACK_BYTES / 8,
    MEDIUM_STACK_ROOM = PD_STACK_BYTES / 4,
    SHORT_TEXT_ROOM = 320,
};

/* Keeps the compiler from folding the code before it with the same code for another constant. */
#define KEEP_APART(constant) __asm__ volatile("" : : "i"(constant))

/* `bytes` must be a constant. */
static __always_inline char *reserve_exactly(void *ring, __u64 bytes)
{
    char *record = bpf_ringbuf_reserve(ring, bytes, 0);
    KEEP_APART(bytes);
    return record;
}

static __always_inline __u64 stack_room(__u64 wanted)
{
    if (!wanted)
        return 0;
    if (wanted <= SMALL_STACK_ROOM)
        return SMALL_STACK_ROOM;
    return wanted <= MEDIUM_STACK_ROOM ? MEDIUM_STACK_ROOM : PD_STACK_BYTES;
}

/* How much of that room a copy of the stack fills. */
static __always_inline __u64 stack_filled(__u64 wanted)
{
    return wanted < PD_STACK_BYTES ? (wanted + PD_STACK_BLOCK - 1) & -(__u64)PD_STACK_BLOCK
                                   : PD_STACK_BYTES;
}

static __always_inline __u64 text_room(const struct pd_call *call)
{
    if (!call->has_text)
        return 0;
    return call->text_used <= SHORT_TEXT_ROOM ? SHORT_TEXT_ROOM : PD_TEXT_BYTES;
}

/* The sizes must be constants. The stack is copied by blocks, since an untouched page in the middle
 * cannot be read. That is left as zeros. */
static __always_inline void *reserve_and_copy(void *ring, __u64 head_bytes, __u64 room,
                                              __u64 wanted, __u64 text_bytes, const void *text)
{
    char *record = reserve_exactly(ring, head_bytes + room + text_bytes);
    if (!record)
        return NULL;
    if (text_bytes)
        bpf_probe_read_kernel(record + head_bytes + room, text_bytes, text);
    const char *from = room ? (const char *)(user_stack_pointer() & -(__u64)PD_STACK_BLOCK) : NULL;
#pragma nounroll
    for (__u64 done = 0; done < room && done < wanted; done += PD_STACK_BLOCK) {
        bpf_probe_read_user(record + head_bytes + done, PD_STACK_BLOCK, from + done);
        OPAQUE(wanted); /* or the two bounds become one, which Linux 6.1 cannot follow */
    }
    KEEP_APART(room + text_bytes);
    return record;
}

/* A record whose head is left to fill in. `wanted` bytes of the current thread's stack follow that,
 * in their stack_room(), and then the text, whose size must be a constant. NULL if there is no
 * room.
 */
static __always_inline void *reserve_with_stack(void *ring, __u64 head_bytes, __u64 wanted,
                                                __u64 text_bytes, const void *text)
{
    if (!wanted)
        return reserve_and_copy(ring, head_bytes, 0, 0, text_bytes, text);
    if (wanted <= SMALL_STACK_ROOM)
        return reserve_and_copy(ring, head_bytes, SMALL_STACK_ROOM, wanted, text_bytes, text);
    if (wanted <= MEDIUM_STACK_ROOM)
        return reserve_and_copy(ring, head_bytes, MEDIUM_STACK_ROOM, wanted, text_bytes, text);
    return reserve_and_copy(ring, head_bytes, PD_STACK_BYTES, wanted, text_bytes, text);
}

/* The same for a record that starts with a struct pd_record, with the strings of `call`. */
static __always_inline void *reserve_for_call(void *ring, __u64 head_bytes, __u64 wanted,
                                              const struct pd_call *call, __u64 text_id)
{
    const struct pd_text *text = call->has_text ? bpf_map_lookup_elem(&texts, &text_id) : NULL;
    __u64 text_bytes = text ? text_room(call) : 0;
    struct pd_record *record = NULL;
    if (!text_bytes)
        record = reserve_with_stack(ring, head_bytes, wanted, 0, NULL);
    else if (text_bytes == SHORT_TEXT_ROOM)
        record = reserve_with_stack(ring, head_bytes, wanted, SHORT_TEXT_ROOM, text);
    else
        record = reserve_with_stack(ring, head_bytes, wanted, PD_TEXT_BYTES, text);
    if (record)
        record->text_bytes = text_bytes;
    return record;
}
