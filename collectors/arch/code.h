/*
 * All that the planner knows of a program. An ELF image is one source of it; tests and the fuzzer
 * supply raw bytes. Nothing that a source says is trusted to be consistent.
 */
#pragma once

#include "collectors/arch/machine.h"

struct landing_pads;

/* A run of code: a function, or a fragment of one. */
struct region {
    uint64_t start, end;
    uint16_t flags;   /* enum symbol_flags */
    const char *name; /* NULL if only the unwind table knows it */
};

/* What the unwind table says of an instruction: frame = a register + offset. */
struct unwind_rule {
    enum {
        UNWIND_NONE,
        UNWIND_STACK_POINTER,
        UNWIND_FRAME_POINTER,
        UNWIND_OTHER,     /* another register, or an expression */
        UNWIND_OUTERMOST, /* there is no return address */
    } base;
    int32_t offset;
};

/* Where image.h has a function of the same name, the meaning is the same. */
struct code_operations {
    const uint8_t *(*bytes)(void *context, uint64_t address, size_t *available);
    /* For one pass over all of the code, which should not stay in memory. */
    bool (*copy)(void *context, uint64_t address, uint8_t *buffer, size_t size);
    bool (*code_range)(void *context, size_t index, uint64_t *start, uint64_t *end);
    bool (*region_at)(void *context, uint64_t address, struct region *region);
    bool (*pointer_at)(void *context, uint64_t address, uint64_t *value);

    bool (*constant_at)(void *context, uint64_t slot, uint64_t *value);
    const char *(*import_at)(void *context, uint64_t slot);
    bool (*in_plt)(void *context, uint64_t address);
    struct unwind_rule (*unwind_at)(void *context, uint64_t address);

    bool (*landing_pads)(void *context, const struct region *region, struct landing_pads *pads);
    /* Whether a static event fires at `address`. */
    bool (*is_event)(void *context, uint64_t address);
    /* May be NULL. */
    void (*destroy)(void *context);
};

struct code {
    const struct code_operations *operations;
    void *context;
    bool is_go;
};

#define code_ask(code, question, ...) ((code)->operations->question((code)->context, __VA_ARGS__))
