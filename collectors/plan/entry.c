/*
 * Places the entry on the run of straight-line code that a function starts with, and never past the
 * first emulated instruction there. Moved exits are on emulated instructions, so the entry comes
 * first whichever plans the sites are from.
 */
#include "collectors/plan/outline.h"

enum {
    MAX_OPENING_INSTRUCTIONS = 256,
    MAX_RESTART_INSTRUCTIONS = 128,
    MAX_STACK_CHECK_INSTRUCTIONS = 10,
};

uint32_t outline_find_restart(const struct graph *graph, uint32_t index)
{
    bool called = false;
    for (int i = 0; i < MAX_RESTART_INSTRUCTIONS && index != NO_NODE; i++) {
        const struct node *node = &graph->nodes.items[index];
        enum flow flow = node->instruction.flow;
        if (flow == FLOW_JUMP && node->taken == 0)
            return called ? index : NO_NODE;
        if (flow != FLOW_NEXT && flow != FLOW_CALL)
            break;
        called |= flow == FLOW_CALL;
        index = node->next;
    }
    return NO_NODE;
}

/* The last branch of Go's stack check, of which a big frame has two. */
static uint32_t find_stack_check(const struct graph *graph, uint32_t *restart)
{
    uint32_t check = NO_NODE, index = 0;
    for (int i = 0; i < MAX_STACK_CHECK_INSTRUCTIONS && index != NO_NODE; i++) {
        const struct node *node = &graph->nodes.items[index];
        if (node->stack.height != 0)
            break;
        if (node->instruction.flow != FLOW_NEXT) {
            uint32_t jump =
                outline_is_emulated(node) ? outline_find_restart(graph, node->taken) : NO_NODE;
            if (jump == NO_NODE || node->instruction.flow != FLOW_BRANCH)
                break;
            check = index;
            *restart = jump;
        }
        index = node->next;
    }
    return check;
}

static bool spoils_arguments(const struct node *node, const struct plan_request *request, bool go)
{
    bool on_stack;
    register_set registers = isa_argument_registers(request->argument_count, go, &on_stack);
    if (node->instruction.writes & registers)
        return true;
    /* A store could change a string that an argument points to. */
    return request->argument_count && (node->instruction.traits & TRAIT_STORES) &&
           (on_stack || isa_follows_pointer(&node->instruction, node->stack));
}

/* Whether every call goes on from `node` to its next, and nothing else gets there. */
static bool may_pass(const struct graph *graph, const struct node *node)
{
    if (node->instruction.flow != FLOW_NEXT || node->next == NO_NODE ||
        (node->instruction.traits & TRAIT_SYSTEM))
        return false;
    int32_t height = graph->nodes.items[node->next].stack.height;
    if (height == HEIGHT_UNKNOWN || height < 0)
        return false;
    /* Jumps that the graph lacks could go anywhere, though hardly to where the frame is made. */
    int32_t growth;
    if ((graph->hidden_ways || graph->partial) &&
        (height != 0 || !isa_stack_growth(&graph->nodes.items[node->next].instruction, &growth) ||
         growth <= 0))
        return false;
    return graph_has_one_way_in(graph, node->next);
}

static void use_entry(struct outline *outline, const struct graph *graph, uint32_t index)
{
    const char *reason = "the first instruction";
    if (index != 0)
        reason = outline_is_emulated(&graph->nodes.items[index])
                     ? "the first emulated instruction"
                     : "the first instruction that can be probed";
    outline->entry = outline_site(graph, index, SITE_ENTRY, reason);
    if (index == 0)
        outline->entry.frame_offset = 0;
    if (outline->entry.frame_offset == 0)
        outline->bare_entry = outline->entry;
}

static uint32_t walk_opening(struct outline *outline, const struct graph *graph,
                             const struct plan_request *request)
{
    uint32_t chosen = NO_NODE, index = 0;
    struct slack slack = {0};
    bool quick = true, bounded = true;
    for (int i = 0; i < MAX_OPENING_INSTRUCTIONS; i++) {
        const struct node *node = &graph->nodes.items[index];
        bool emulated = outline_is_emulated(node);
        if (emulated || (chosen == NO_NODE && (node->instruction.traits & TRAIT_FIT))) {
            chosen = index;
            use_entry(outline, graph, index);
            if (!bounded)
                outline->untimed = "its first instructions cannot be probed, and may take long";
            else if (!quick)
                outline->remark =
                    "its first instructions cannot be probed, and are left out of the time";
        }
        bounded = bounded && !(node->instruction.traits & TRAIT_UNBOUNDED);
        quick = quick && slack_add(&slack, node);
        if (emulated || (chosen != NO_NODE && (request->plain || !quick)) ||
            spoils_arguments(node, request, outline->on_fiber) || !may_pass(graph, node))
            break;
        index = node->next;
    }
    return chosen;
}

static void place_laps(struct outline *outline, const struct graph *graph, uint32_t restart)
{
    graph_each_way_in(way, graph, 0) {
        const struct node *jump = &graph->nodes.items[way / 2];
        if (way / 2 == restart)
            continue;
        if (!(jump->instruction.traits & TRAIT_FIT) || graph->nodes.items[0].stack.height != 0) {
            outline->refusal = "it loops back to its start in a way that looks like a new call";
            return;
        }
        struct site lap = outline_site(graph, way / 2, SITE_LAP, "a jump back to the start");
        lap.condition = jump->instruction.condition;
        vec_push(&outline->laps, lap);
    }
}

void outline_place_entry(struct outline *outline, struct graph *graph,
                         const struct plan_request *request)
{
    uint32_t entry = NO_NODE, restart = NO_NODE;
    if (graph->parts.items[0].region.flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY))
        entry = find_stack_check(graph, &restart);
    if (entry != NO_NODE) {
        outline->entry = outline_site(graph, entry, SITE_ENTRY, "Go's stack check, when it passes");
        outline->entry.condition = isa_opposite(graph->nodes.items[entry].instruction.condition);
    } else {
        entry = walk_opening(outline, graph, request);
    }
    if (entry == NO_NODE) {
        outline->refusal = "the kernel cannot safely probe its first instructions";
        return;
    }
    graph->nodes.items[entry].marks |= NODE_HAS_SITE;
    place_laps(outline, graph, restart);
}
