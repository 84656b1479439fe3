/* What the steps of plan/snippets.h share. */
#pragma once

#include "collectors/plan/flow.h"
#include "collectors/plan/snippets.h"

#define NO_SNIPPET UINT32_MAX

struct node_list VEC_OF(uint32_t);

enum work_marks {
    WORK_REGION = 1 << 0,      /* a timed pass can be here */
    WORK_OWN_LOOP = 1 << 1,    /* and more than once */
    WORK_BEFORE_SITE = 1 << 2, /* on the straight way from where a pass begins to its entry site */
    WORK_ENTRY_SITE = 1 << 3,  /* an entry is here, on behalf of the way into this node */
    WORK_EDGE_SITE = 1 << 4,   /* an entry is here, on behalf of a way out of it */
    WORK_HANDLER = 1 << 5,     /* an exception that has left a pass can get here */
    WORK_UNRELATED_PAD = 1 << 6, /* only other exceptions land here */
};

enum edge_marks {
    EDGE_BEGINS = 1 << 0,       /* a pass */
    EDGE_ENTRY_BEFORE = 1 << 1, /* whose site is at `from` or before it */
    EDGE_EXIT_PLACED = 1 << 2,
};

struct pass_start {
    const struct edge *edge;
    uint32_t snippet;
};

struct snippet_work {
    const struct flow_graph *flow;
    const struct snippet_request *request;
    struct snippet_plan *plan;
    VEC(struct pass_start) starts; /* those of one snippet into one node are together */
    uint32_t *owners;              /* for each node: its snippet, or NO_SNIPPET */
    uint8_t *marks, *edge_marks;
    /* A search has met a node if its stamp is the search's. */
    uint32_t *stamps, last_stamp;
    size_t steps_left; /* for all searches; at 0 they stop, and the plan is given up */
};

static inline uint8_t *work_edge_marks(const struct snippet_work *work, const struct edge *edge)
{
    return &work->edge_marks[edge - work->flow->edges.items];
}

static inline bool work_step(struct snippet_work *work)
{
    work->steps_left -= work->steps_left > 0;
    return work->steps_left;
}

/* Appends the snippet's instructions, in the flow's order. */
void work_nodes_of(struct snippet_work *work, uint32_t snippet, struct node_list *nodes);
/* The row of the line table for an instruction; never NULL. */
const struct line_row *work_row(const struct snippet_work *work, uint32_t node);
/* Whether it is a call, or something else that can take any length of time. */
bool work_is_slow(const struct snippet_work *work, uint32_t node);
/* Whether it is slow, or chooses between ways. */
bool work_is_decisive(const struct snippet_work *work, uint32_t node);
/* Whether it is a tail jump. */
bool work_leaves_host(const struct snippet_work *work, uint32_t node);
/* Whether it is something that compilers do not move to where it runs more or less often. */
bool work_stays_in_place(const struct snippet_work *work, uint32_t node);
/* Whether the snippet has no call, decision or store. */
bool work_only_computes(struct snippet_work *work, uint32_t snippet);
/* Whether it is by another part of the source than the snippet, or than any with NO_SNIPPET. */
bool work_is_foreign(const struct snippet_work *work, uint32_t node, uint32_t snippet);
/* Whether the loop that `back` closes lies inside one pass. If so, appends its nodes to `members`,
 * which may be NULL. It uses up a stamp. */
bool work_is_own_loop(struct snippet_work *work, const struct edge *back, uint32_t snippet,
                      struct node_list *members);
/* The first jump or call from `node` on. */
uint32_t work_first_decision(const struct snippet_work *work, uint32_t node);
/* Lowers a snippet's verdict. */
void work_limit(struct snippet_work *work, uint32_t snippet, enum snippet_verdict verdict);

void work_doubt(struct snippet_work *work, uint32_t snippet, enum snippet_doubt doubt);

void work_find_marked_entries(struct snippet_work *work, uint32_t snippet);
void work_infer_entries(struct snippet_work *work, uint32_t snippet);
/* Drops the starts at which a pass only goes on into, or out of, code that LLVM has merged. */
void work_drop_merged_starts(struct snippet_work *work);
/* Looks for ways into a snippet's code on which no pass begins, and may add starts there. */
void work_find_side_doors(struct snippet_work *work);
void work_find_doubts(struct snippet_work *work);
void work_find_region(struct snippet_work *work);
void work_place_entries(struct snippet_work *work);
/* False if one of them cannot be probed. */
bool work_place_exits(struct snippet_work *work);
/* Appends sites that fire when control takes `edge`, at its source or just before. False if there
 * is no safe place. `like` gives the role and the rest. */
bool work_place_on_edge(struct snippet_work *work, const struct edge *edge,
                        struct snippet_site like);
/* For an entry site at the node `site`, which is before the edge `start` or after it. */
struct arrival work_arrival(const struct snippet_work *work, const struct edge *start,
                            uint32_t snippet, uint32_t site, bool is_before);
void work_add_site(struct snippet_work *work, uint32_t node, uint8_t condition,
                   struct snippet_site like);

/* Appends what the snippet calls. Returns the number of its calls through pointers. */
size_t snippet_callees(const struct flow_graph *flow, const struct snippet *snippet,
                       struct callees *callees);

/* `outline` is the host's, and `flow` may be NULL. */
struct outline;
void snippets_plan(const struct flow_graph *flow, const struct outline *outline,
                   const struct snippet_request *request, struct snippet_plan *plan);
