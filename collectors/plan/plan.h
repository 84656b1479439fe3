/*
 * The probe planner: a pure function from a function's code to the places where probes go.
 *
 * A call is known by its frame: the address of its return address, which is the stack pointer at
 * the function's first instruction. Every site says how to get the frame from the stack pointer
 * there. A probe fires before its instruction runs.
 */
#pragma once

#include "base/vec.h"
#include "collectors/arch/code.h"
#include "collectors/symbols/image.h"

/* Sites at one address act in this order. */
enum site_role {
    SITE_ENTRY, /* every call passes exactly one of these, once */
    SITE_LAP,   /* a jump back to before the entry site: the next entry hit is not a new call */
    SITE_CHAIN, /* a tail jump to the start of a function that can reach itself by tail jumps */
    SITE_EXIT,  /* the call with this frame returns, with nothing slow or uncertain left to do */
    SITE_LEAVE, /* a tail jump that is not followed: the time ends here */
};

struct site {
    uint64_t address;
    uint64_t body;        /* the start of the function whose code holds the site */
    int32_t frame_offset; /* frame = stack pointer + frame_offset */
    enum site_role role;
    uint8_t condition;       /* it acts only if the CPU's flags meet this, or at MACHINE_ALWAYS */
    bool emulated;           /* the kernel emulates the instruction, and need not step it */
    bool past_limit;         /* SITE_LEAVE: a plan with fewer bodies may follow this jump */
    uint64_t import_slot;    /* SITE_LEAVE: the GOT slot that the jump goes through, or 0 */
    const char *instruction; /* its mnemonic; static */
    const char *reason;      /* static */
};

struct sites VEC_OF(struct site);

enum plan_kind {
    PLAN_REFUSED,    /* not even its entry can be probed safely */
    PLAN_COUNT_ONLY, /* counted at the entry, not timed */
    PLAN_SITES,
    PLAN_TRAMPOLINE, /* a return probe at each entry site, all of which have a frame_offset of 0 */
};

enum plan_returns {
    RETURNS_AUTO, /* the trampoline where it is cheaper and proven safe, else sites */
    RETURNS_SITES,
    RETURNS_TRAMPOLINE, /* the trampoline without proof; never for Go */
    RETURNS_NONE,       /* count only */
};

struct plan_request {
    uint64_t address;
    enum plan_returns returns;
    bool plain;             /* the first instruction and every `ret`: the oracle for tuned plans */
    uint8_t argument_count; /* so many leading integer arguments must be intact at the entry */
    bool own_exits_only;    /* no tail jump is followed: each is a SITE_LEAVE */
    bool needs_result;      /* the result must be in its register at every exit */
};

struct plan {
    enum plan_kind kind;
    VEC(struct site) sites; /* the entry, then by address */
    VEC(uint64_t) bodies;   /* the function, then each one that it can reach by tail jumps */
    bool on_fiber;          /* Go's conventions hold at every site */
    bool lap_or_chain;      /* a SITE_LAP or SITE_CHAIN can lead to its entry */
    bool never_returns;
    const char *note; /* why it is refused or untimed, or why its figures may mislead; static */
};

/* Holds what has been decoded of one image. */
struct planner;

struct planner *planner_create(struct image *image);
/* For code that is in no file. It takes over the context of `code`. */
struct planner *planner_create_from(struct code code);
void planner_destroy(struct planner *planner);
/* From now on no site is on a call. A process with a shadow stack needs this: the kernel does not
 * push the return address there for a probed call. */
void planner_avoid_calls(struct planner *planner);

/* Always gives a plan, if only a refusal. */
void plan_function(struct planner *planner, const struct plan_request *request, struct plan *plan);
void plan_finish(struct plan *plan);
const char *site_role_name(enum site_role role);

/*
 * A SITE_EXIT in the caller for calls that return to `return_address`: an instruction, emulated if
 * possible, that every such return reaches at once and that nothing else reaches. False if there is
 * none.
 */
bool plan_caller_exit(struct planner *planner, uint64_t return_address, struct site *site);

/*
 * For a function like longjmp: appends the jumps, in it or in what it calls, by which it goes on in
 * an outer frame. The frame of each site is the one that a call from there would have. False if
 * there is none, or one cannot be probed.
 */
bool plan_landings(struct planner *planner, uint64_t address, struct sites *sites);

struct callee {
    uint64_t address;     /* in this image, or 0 */
    uint64_t import_slot; /* or else the GOT slot that leads to it */
};

struct callees VEC_OF(struct callee);

/* Appends what the function calls or tail-jumps to, each once. Returns the number of calls through
 * pointers, whose targets are unknown. */
size_t plan_callees(struct planner *planner, uint64_t address, struct callees *callees);
