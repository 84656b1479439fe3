/*
 * A function's control flow, one node for each instruction. It takes in all code that runs in the
 * function's frame: fragments, landing pads, and the middle of other functions that it jumps into.
 *
 * It is built in steps. graph_decode.c follows direct control flow, so data among the code is never
 * decoded. graph_indirect.c adds what only tables and pointers lead to. graph_flow.c works out what
 * is reached, and with what on the stack. graph_weights.c guesses how often.
 */
#pragma once

#include "collectors/plan/xrefs.h"

#define NO_NODE UINT32_MAX

enum node_marks {
    NODE_LABEL = 1 << 0,       /* something other than the instruction before may lead here */
    NODE_CASE = 1 << 1,        /* an indirect jump may lead here */
    NODE_RESUMED = 1 << 2,     /* the unwinder, a runtime or a call may lead here */
    NODE_REACHED = 1 << 3,     /* and `stack` is set */
    NODE_DISPATCH = 1 << 4,    /* an indirect jump that stays in the function */
    NODE_COMES_BACK = 1 << 5,  /* a call that has been judged to return */
    NODE_IN_LOOP = 1 << 6,     /* set by graph_weigh */
    NODE_HAS_SITE = 1 << 7,    /* a probe is there already, so that another site is free */
    NODE_LANDING_PAD = 1 << 8, /* with NODE_RESUMED: it runs in this frame */
};

struct node {
    struct instruction instruction;
    struct stack_state stack;
    uint32_t next, taken; /* within the function, or NO_NODE */
    /* The ways in, as a list through the nodes that they come from: see graph_each_way_in. */
    uint32_t first_way_in, next_way_in[2];
    float share; /* of calls that get here, roughly */
    uint16_t marks;
    uint8_t part; /* index into `parts` */
};

/* A way out of the function's code. */
struct departure {
    enum departure_kind {
        DEPART_RETURN,
        DEPART_TAIL,    /* to the start of a function in this image */
        DEPART_IMPORT,  /* through a GOT slot */
        DEPART_POINTER, /* to a place that is unknown */
        DEPART_ASTRAY,  /* off the end, into bytes that belong to no function */
    } kind;
    uint32_t node;
    bool falls; /* it runs off the end, as opposed to jumping */
    uint64_t target;
};

struct part {
    struct region region;
    uint32_t *owners; /* for each byte: 0, or 1 + the node that holds it */
    uint32_t swept;   /* the bytes before this offset are all in nodes */
    bool has_unwind;
};

/* A jump that goes through a table, or a case that is in one. */
struct table_use {
    uint64_t table;
    uint32_t node;
    uint32_t offset; /* of a case's entry in the table, in bytes */
};

struct graph {
    struct xrefs *xrefs;
    VEC(struct node) nodes; /* the first is the function's first instruction */
    VEC(struct part) parts; /* the first is the function's own */
    VEC(struct departure) departures;
    VEC(struct table_use) table_jumps, table_cases;
    struct landing_pads pads; /* those that exception tables name */
    VEC(uint32_t) unfollowed; /* nodes whose successors have yet to be decoded */
    uint64_t dead_end;        /* a jump to this address cannot happen */
    size_t questions;         /* see graph_may_ask */

    const char *doubt; /* why it cannot be timed */
    bool partial;      /* there may be code or jumps in it that the graph lacks */
    bool hidden_ways;  /* any instruction may have a way in that the graph lacks */
    bool jumps_away;   /* to code that never returns, for which there is no departure */
    bool has_cases;
    bool threaded; /* it keeps addresses of its labels, as for computed gotos */
};

/* Always gives a graph, if only one with a doubt and no nodes. */
void graph_build(struct graph *graph, struct xrefs *xrefs, const struct region *region);
void graph_finish(struct graph *graph);
/* Sets `share` and NODE_IN_LOOP. */
void graph_weigh(struct graph *graph);
/* The guessed chance that a branch is taken. */
float graph_taken_chance(const struct graph *graph, const struct node *branch);

/* The node that starts at `address`, or NO_NODE. */
uint32_t graph_node_at(const struct graph *graph, uint64_t address);
/* The node that ends where `node` starts, or NO_NODE. */
uint32_t graph_node_before(const struct graph *graph, uint32_t node);
/* Whether it is certain that only the one instruction that leads to `node` does. */
bool graph_has_one_way_in(const struct graph *graph, uint32_t node);

/* A way in is twice the node that it comes from, plus 1 if it is that node's taken jump. */
#define graph_each_way_in(way, graph, node)                                        \
    for (uint32_t way = (graph)->nodes.items[node].first_way_in; (way) != NO_NODE; \
         (way) = (graph)->nodes.items[(way) / 2].next_way_in[(way) % 2])

/* For the steps of building. */
void graph_give_up(struct graph *graph, const char *doubt);
struct part *graph_part_at(const struct graph *graph, uint64_t address);
bool graph_ends_part(const struct graph *graph, uint64_t address);
struct part *graph_add_part(struct graph *graph, const struct region *region);
/* Decodes from `address`, which is in a part, and all that direct control flow leads to. */
uint32_t graph_decode_from(struct graph *graph, uint64_t address);
/* Rations what is slow: questions to the unwind table, and looks at other functions. */
bool graph_may_ask(struct graph *graph);
struct unwind_rule graph_unwind_at(struct graph *graph, uint64_t address);
void graph_find_indirect_ways(struct graph *graph);
void graph_trace_flow(struct graph *graph);
