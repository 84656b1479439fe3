/*
 * The probe planner: a pure function from a function's code to the places where probes go.
 *
 * A call is known by its frame: the address of its return address, which is the stack pointer at
 * the function's first instruction. Every site says how to get the frame from the stack pointer
 * there. A probe fires before its instruction runs.
 */
#pragma once

#include "collectors/arch/code.h"
#include "collectors/plan/sites.h"
#include "collectors/symbols/image.h"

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

/* Appends a site for each call that the function makes to a name that fits `glob`, unless it cannot
 * be probed. With SITE_ENTRY, the arguments are in their registers there. With SITE_EXIT the result
 * is, and the frame is known. */
void plan_calls_to(struct planner *planner, uint64_t address, const char *glob, enum site_role role,
                   struct sites *sites);

/* A site on the instruction at `address`, whose frame may be unknown. False if it is not safe. */
bool plan_site_at(struct planner *planner, uint64_t function, uint64_t address, struct site *site);

/* Appends what the function calls or tail-jumps to, each once, except for the likes of abort.
 * Returns the number of calls through pointers, whose targets are unknown.
 * It places no sites, so it is much quicker than a plan. */
size_t plan_callees(struct planner *planner, uint64_t address, struct callees *callees);
