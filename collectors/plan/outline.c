#include "collectors/plan/outline.h"

enum {
    MAX_SLACK_INSTRUCTIONS = 20,
    MAX_SLACK_POINTER_ACCESSES = 4,
};

struct site outline_site(const struct graph *graph, uint32_t node, enum site_role role,
                         const char *reason)
{
    const struct node *here = &graph->nodes.items[node];
    return (struct site){
        .address = here->instruction.address,
        .body = graph->parts.items[0].region.start,
        .frame_offset = here->stack.height == HEIGHT_UNKNOWN ? 0 : here->stack.height,
        .role = role,
        .condition = MACHINE_ALWAYS,
        .emulated = outline_is_emulated(here),
        .instruction = isa_mnemonic(&here->instruction),
        .reason = reason,
    };
}

bool outline_is_emulated(const struct node *node)
{
    return node->instruction.traits & TRAIT_EMULATED;
}

float outline_site_cost(const struct site *site)
{
    return site->emulated ? COST_EMULATED : COST_STEPPED;
}

bool slack_add(struct slack *slack, const struct node *node)
{
    const struct instruction *instruction = &node->instruction;
    slack->instructions++;
    slack->pointer_accesses += isa_follows_pointer(instruction, node->stack);
    return instruction->flow == FLOW_NEXT && (instruction->traits & TRAIT_CHEAP) &&
           slack->instructions <= MAX_SLACK_INSTRUCTIONS &&
           slack->pointer_accesses <= MAX_SLACK_POINTER_ACCESSES;
}

static int compare_callees(const void *left, const void *right)
{
    const struct callee *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->import_slot, b->import_slot);
}

static void add_call(struct outline *outline, struct graph *graph, const struct node *call)
{
    struct call_target target = xrefs_target(graph->xrefs, &call->instruction);
    /* The stack is already corrupt then, and the C library aborts without unwinding it. */
    if (target.stack_check_failure)
        return;
    if (target.callee.address || target.callee.import_slot)
        vec_push(&outline->callees, target.callee);
    else
        outline->pointer_calls++;
}

static void list_callees(struct outline *outline, struct graph *graph, bool only_returning)
{
    vec_each(node, &graph->nodes)
        if ((node->marks & NODE_REACHED) && instruction_is_call(&node->instruction) &&
            !(only_returning && node->next == NO_NODE))
            add_call(outline, graph, node);
    vec_each(departure, &graph->departures) {
        if (departure->kind == DEPART_TAIL)
            vec_push(&outline->callees, (struct callee){.address = departure->target});
        else if (departure->kind == DEPART_IMPORT)
            vec_push(&outline->callees, (struct callee){.import_slot = departure->target});
        else if (departure->kind == DEPART_POINTER)
            outline->pointer_calls++;
    }
    struct callees *callees = &outline->callees;
    vec_sort(callees, compare_callees);
    size_t kept = 0;
    vec_each(callee, callees)
        if (!kept || compare_callees(callee, &callees->items[kept - 1]) != 0)
            callees->items[kept++] = *callee;
    callees->count = kept;
}

static bool is_self_contained(const struct graph *graph)
{
    if (graph->doubt || graph->hidden_ways || graph->jumps_away)
        return false;
    vec_each(node, &graph->nodes) {
        if (!(node->marks & NODE_REACHED))
            continue;
        const struct instruction *instruction = &node->instruction;
        if ((instruction->traits & TRAIT_SYSTEM) || (node->marks & NODE_RESUMED) ||
            isa_may_see_return_address(instruction, node->stack))
            return false;
    }
    return true;
}

/* A fiber's stack may move during any call that it makes, so its frames need the fiber. */
static void apply_go_rules(struct outline *outline, const struct graph *graph, uint16_t flags)
{
    outline->on_fiber = flags & SYMBOL_GO;
    vec_each(node, &graph->nodes)
        if ((node->marks & NODE_REACHED) && isa_loses_fiber(&node->instruction))
            outline->on_fiber = false;
    if (outline->on_fiber || outline->doubt)
        return;
    /* The call for more stack comes before the entry. */
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (instruction_is_call(&graph->nodes.items[i].instruction) &&
            outline_find_restart(graph, i) == NO_NODE)
            outline->doubt = "Go assembly, whose stack may move while it runs";
}

static const char *find_function(struct xrefs *xrefs, uint64_t address, struct region *region)
{
    const struct code *code = &xrefs->code;
    if (code_ask(code, in_plt, address))
        return "a stub that leads to another file";
    if (!code_ask(code, region_at, address, region))
        return "neither a symbol nor the unwind table says that a function starts here";
    if (region->start != address)
        return "not the start of a function";
    if ((region->flags & SYMBOL_NOT_CALLED) ||
        (!(region->flags & SYMBOL_GO) &&
         code_ask(code, unwind_at, address).base == UNWIND_OUTERMOST))
        return "it is never called: it has no return address";
    if (xrefs_is_fragment(xrefs, region))
        return "a fragment: it is jumped to with a frame in place, and never called";
    return NULL;
}

/* A probe would corrupt a table that has only a label. */
static bool may_be_data(const struct graph *graph)
{
    const struct part *own = &graph->parts.items[0];
    if (!graph->partial || !(own->region.flags & SYMBOL_SIZE_UNSURE) || own->has_unwind)
        return false;
    vec_each(departure, &graph->departures)
        if (departure->kind != DEPART_ASTRAY)
            return false;
    return true;
}

struct outline *outline_create(struct xrefs *xrefs, const struct plan_request *request)
{
    struct outline *outline = xcalloc(1, sizeof(*outline));
    struct region region;
    outline->doubt = outline->refusal = find_function(xrefs, request->address, &region);
    if (outline->refusal)
        return outline;

    struct graph graph;
    graph_build(&graph, xrefs, &region);
    outline->doubt = graph.doubt;
    outline->instruction_count = graph.nodes.count;
    if (!graph.nodes.count) {
        outline->refusal = graph.doubt;
    } else if (may_be_data(&graph)) {
        outline->refusal = "it has no size and does not read as a function, so it may be data";
    } else {
        if (region.flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY))
            apply_go_rules(outline, &graph, region.flags);
        outline_place_entry(outline, &graph, request);
        if (!outline->doubt)
            outline_place_exits(outline, &graph, request);
        list_callees(outline, &graph, false);
        outline->self_contained = !outline->pointer_calls && is_self_contained(&graph);
    }
    graph_finish(&graph);
    return outline;
}

size_t outline_find_callees(struct xrefs *xrefs, uint64_t address, struct callees *callees)
{
    struct region region;
    if (find_function(xrefs, address, &region))
        return 0;
    struct graph graph;
    struct outline outline = {0};
    graph_build(&graph, xrefs, &region);
    list_callees(&outline, &graph, true);
    graph_finish(&graph);
    vec_each(callee, &outline.callees)
        vec_push(callees, *callee);
    vec_finish(&outline.callees);
    return outline.pointer_calls;
}

void outline_destroy(struct outline *outline)
{
    if (!outline)
        return;
    vec_finish(&outline->laps);
    vec_finish(&outline->exits);
    vec_finish(&outline->tails);
    vec_finish(&outline->callees);
    free(outline);
}
