#include "collectors/stacks/generated_frames.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/table.h"
#include "collectors/stacks/perf_map.h"

#include <stdlib.h>

enum {
    MAX_PERF_MAPS = 64,
    MAX_ADDRESSES = 1 << 16, /* generated code has no end of them */
    MAX_NAMES = 1 << 16,     /* of frames without an address, once those have run out */
};

struct unnamed_frame {
    struct frame frame;
    struct code_sighting sighting;
    const struct frame *named; /* once it is */
};

struct generated_frames {
    struct arena *arena;
    struct code_namer namer;
    struct table named;               /* by address and name */
    struct table tokens, unoptimized; /* by frame */
    struct table unnamed, by_frame;   /* of unnamed_frame: by pid and address, and by its frame */
    struct table modules, perf_maps;  /* by name; by pid */
};

static const struct frame unknown_frame = {0};

struct generated_frames *generated_frames_create(struct arena *arena)
{
    struct generated_frames *frames = xcalloc(1, sizeof *frames);
    frames->arena = arena;
    return frames;
}

static void forget_perf_maps(struct generated_frames *frames)
{
    table_each(entry, &frames->perf_maps)
        perf_map_destroy(entry->value);
    table_finish(&frames->perf_maps);
}

void generated_frames_destroy(struct generated_frames *frames)
{
    forget_perf_maps(frames);
    table_finish(&frames->named);
    table_finish(&frames->tokens);
    table_finish(&frames->unoptimized);
    table_finish(&frames->unnamed);
    table_finish(&frames->by_frame);
    table_finish(&frames->modules);
    free(frames);
}

void generated_frames_set_namer(struct generated_frames *frames, struct code_namer namer)
{
    frames->namer = namer;
}

static const char *perf_map_name(struct generated_frames *frames, pid_t pid, uint64_t address)
{
    struct perf_map *map = table_get(&frames->perf_maps, (uint64_t)pid);
    if (!map && frames->perf_maps.count == MAX_PERF_MAPS)
        forget_perf_maps(frames);
    if (!map)
        table_put(&frames->perf_maps, (uint64_t)pid, map = perf_map_create(pid));
    return perf_map_name_at(map, address);
}

/* Frames of one module share one string. */
static const char *module_name(struct generated_frames *frames, const char *module)
{
    if (!module)
        return NULL;
    char *kept = table_get(&frames->modules, hash_text(0, module));
    if (!kept)
        table_put(&frames->modules, hash_text(0, module),
                  kept = arena_strdup(frames->arena, module));
    return kept;
}

static const struct frame *named_frame(struct generated_frames *frames, uint64_t pc,
                                       struct code_name name)
{
    struct frame *frame = table_get(&frames->named, hash_text(pc, name.function));
    if (!frame && frames->named.count >= MAX_ADDRESSES) {
        pc = 0;
        frame = table_get(&frames->named, hash_text(pc, name.function));
    }
    if (frame)
        return frame;
    if (frames->named.count == MAX_ADDRESSES + MAX_NAMES)
        return &unknown_frame;
    frame = arena_new(frames->arena, struct frame, 1);
    frame->address = pc;
    frame->function = arena_strdup(frames->arena, name.function);
    frame->module = module_name(frames, name.module);
    table_put(&frames->named, hash_text(pc, name.function), frame);
    if (pc && name.token)
        table_put(&frames->tokens, (uintptr_t)frame, (void *)(uintptr_t)name.token);
    if (pc && name.is_unoptimized)
        table_put(&frames->unoptimized, (uintptr_t)frame, frame);
    return frame;
}

static struct code_name ask_namer(const struct generated_frames *frames,
                                  const struct code_sighting *sighting)
{
    const struct code_namer *namer = &frames->namer;
    return namer->name_at && sighting->pid ? namer->name_at(namer->context, sighting)
                                           : (struct code_name){0};
}

const struct frame *generated_frame_at(struct generated_frames *frames, pid_t pid, uint64_t pc,
                                       bool is_return_address)
{
    uint64_t key = hash_number(hash_number(0, (uint64_t)pid), pc << 1 | is_return_address);
    struct unnamed_frame *unnamed = table_get(&frames->unnamed, key);
    bool is_full = frames->unnamed.count == MAX_ADDRESSES;
    /* An address that cannot be kept for later gets the best name that there is now. */
    const struct code_sighting sighting = {pid, pc - is_return_address, is_return_address,
                                           is_full ? 0 : clock_monotonic_ns()};
    struct code_name name = ask_namer(frames, unnamed ? &unnamed->sighting : &sighting);
    if (!name.function && pid)
        name = (struct code_name){.function = perf_map_name(frames, pid, sighting.address)};
    if (name.function)
        return named_frame(frames, pc, name);
    if (unnamed || is_full)
        return unnamed ? &unnamed->frame : &unknown_frame;
    unnamed = arena_new(frames->arena, struct unnamed_frame, 1);
    *unnamed = (struct unnamed_frame){{.address = pc}, .sighting = sighting};
    table_put(&frames->unnamed, key, unnamed);
    table_put(&frames->by_frame, (uintptr_t)&unnamed->frame, unnamed);
    return &unnamed->frame;
}

const struct frame *generated_frame_again(struct generated_frames *frames,
                                          const struct frame *frame)
{
    struct unnamed_frame *unnamed =
        frame->function ? NULL : table_get(&frames->by_frame, (uintptr_t)frame);
    if (!unnamed)
        return frame;
    if (!unnamed->named) {
        struct code_name name = ask_namer(frames, &unnamed->sighting);
        unnamed->named = name.function ? named_frame(frames, frame->address, name) : NULL;
    }
    return unnamed->named ? unnamed->named : frame;
}

uint32_t generated_frame_token(const struct generated_frames *frames, const struct frame *frame)
{
    return (uintptr_t)table_get(&frames->tokens, (uintptr_t)frame);
}

bool generated_frame_is_unoptimized(const struct generated_frames *frames,
                                    const struct frame *frame)
{
    return table_get(&frames->unoptimized, (uintptr_t)frame);
}
