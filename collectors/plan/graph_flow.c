/* Works out which instructions a call can reach, and the state of the stack at each. */
#include "collectors/plan/graph.h"

enum {
    MAX_PADDING_INSTRUCTIONS = 64
};

struct tracer {
    struct graph *graph;
    VEC(uint32_t) changed;
    VEC(uint32_t) doubtful_calls; /* followed by a label, so they may well never return */
    size_t calls_judged;
    bool guessed; /* a call was taken to return, with nothing to confirm the height after it */
    bool dynamic; /* the stack pointer moves by amounts that are unknown */
};

static void doubt(struct graph *graph, const char *text)
{
    if (!graph->doubt)
        graph->doubt = text;
}

static void arrive(struct tracer *tracer, uint32_t index, struct stack_state state)
{
    if (index == NO_NODE)
        return;
    struct node *node = &tracer->graph->nodes.items[index];
    if (node->marks & NODE_REACHED) {
        struct stack_state old = node->stack;
        state.height = state.height == old.height ? old.height : HEIGHT_UNKNOWN;
        state.base_height = state.base_height == old.base_height ? old.base_height : HEIGHT_UNKNOWN;
        state.derived |= old.derived;
        state.callers_base |= old.callers_base;
        state.foreign |= old.foreign;
        if (state.height == old.height && state.base_height == old.base_height &&
            state.derived == old.derived && state.callers_base == old.callers_base &&
            state.foreign == old.foreign)
            return;
    }
    node->marks |= NODE_REACHED;
    node->stack = state;
    vec_push(&tracer->changed, index);
}

/* The first node after a call that is not mere padding, or NO_NODE. */
static uint32_t after_padding(const struct graph *graph, const struct node *call)
{
    uint32_t index = call->next;
    for (int i = 0; i < MAX_PADDING_INSTRUCTIONS && index != NO_NODE; i++) {
        const struct node *node = &graph->nodes.items[index];
        if (!(node->instruction.traits & TRAIT_PADDING) || (node->marks & NODE_LABEL))
            break;
        index = node->next;
    }
    return index;
}

static void spread(struct tracer *tracer)
{
    struct graph *graph = tracer->graph;
    while (tracer->changed.count) {
        uint32_t index = tracer->changed.items[--tracer->changed.count];
        struct node *node = &graph->nodes.items[index];
        if (instruction_is_call(&node->instruction) && !(node->marks & NODE_COMES_BACK)) {
            uint32_t sequel = after_padding(graph, node);
            if (sequel == NO_NODE) {
                node->next = NO_NODE;
            } else if (graph->nodes.items[sequel].marks & NODE_LABEL) {
                vec_push(&tracer->doubtful_calls, index);
                continue;
            }
        }
        struct stack_state after = isa_stack_after(&node->instruction, node->stack);
        tracer->dynamic |= after.height == HEIGHT_UNKNOWN;
        arrive(tracer, node->taken, after);
        arrive(tracer, node->next, after);
    }
}

static bool agrees(struct unwind_rule rule, struct stack_state state)
{
    return (rule.base == UNWIND_STACK_POINTER && rule.offset == state.height) ||
           (rule.base == UNWIND_FRAME_POINTER && rule.offset == state.base_height);
}

/* A call cannot return to code that expects another stack height. */
static bool comes_back(struct tracer *tracer, const struct node *call)
{
    struct graph *graph = tracer->graph;
    uint32_t index = after_padding(graph, call);
    if (index == NO_NODE)
        return false;
    const struct node *sequel = &graph->nodes.items[index];
    bool comparable = (sequel->marks & NODE_REACHED) && sequel->stack.height != HEIGHT_UNKNOWN &&
                      call->stack.height != HEIGHT_UNKNOWN;
    if (comparable && sequel->stack.height == call->stack.height)
        return true;

    const struct part *part = &graph->parts.items[call->part];
    if (part->has_unwind &&
        agrees(graph_unwind_at(graph, call->instruction.address), call->stack)) {
        struct unwind_rule rule = graph_unwind_at(graph, sequel->instruction.address);
        if (rule.base == UNWIND_STACK_POINTER || !agrees(rule, call->stack))
            return agrees(rule, call->stack);
    }
    /* After a guess the other height may be the wrong one. Joining them makes both unknown. */
    if (comparable)
        return tracer->guessed;
    /* Go makes all calls of a function at one height. */
    tracer->guessed |= !(part->region.flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY));
    return true;
}

static void settle(struct tracer *tracer)
{
    spread(tracer);
    while (tracer->calls_judged < tracer->doubtful_calls.count) {
        uint32_t index = tracer->doubtful_calls.items[tracer->calls_judged++];
        struct node *call = &tracer->graph->nodes.items[index];
        if (call->marks & NODE_COMES_BACK)
            continue;
        if (comes_back(tracer, call)) {
            call->marks |= NODE_COMES_BACK;
            vec_push(&tracer->changed, index);
            spread(tracer);
        } else {
            call->next = NO_NODE;
        }
    }
}

static struct stack_state unknown_stack(void)
{
    return (struct stack_state){
        .height = HEIGHT_UNKNOWN,
        .base_height = HEIGHT_UNKNOWN,
        .derived = UINT16_MAX,
    };
}

/* Starts from a node with the state that is likely there, unless the unwind table knows better. */
static void seed(struct tracer *tracer, uint32_t index, struct stack_state state)
{
    struct graph *graph = tracer->graph;
    struct unwind_rule rule = graph_unwind_at(graph, graph->nodes.items[index].instruction.address);
    if (rule.base != UNWIND_NONE && !agrees(rule, state))
        state = unknown_stack();
    if (rule.base == UNWIND_STACK_POINTER)
        state.height = rule.offset;
    else if (tracer->dynamic)
        state.height = HEIGHT_UNKNOWN;
    if (rule.base == UNWIND_FRAME_POINTER)
        state.base_height = rule.offset;
    arrive(tracer, index, state);
    settle(tracer);
}

/* A node that has been reached may have its height from a call that does not really return. */
static void seed_marked(struct tracer *tracer, uint16_t mark, struct stack_state state)
{
    for (uint32_t i = 0; i < tracer->graph->nodes.count; i++) {
        const struct node *node = &tracer->graph->nodes.items[i];
        if ((node->marks & mark) && (!(node->marks & NODE_REACHED) ||
                                     (tracer->guessed && node->stack.height != state.height)))
            seed(tracer, i, state);
    }
}

static bool is_unreached_code(const struct node *node)
{
    return !(node->marks & NODE_REACHED) && !(node->instruction.traits & TRAIT_PADDING);
}

static void seed_the_rest(struct tracer *tracer)
{
    for (uint32_t i = 0; i < tracer->graph->nodes.count; i++) {
        if (is_unreached_code(&tracer->graph->nodes.items[i])) {
            tracer->graph->nodes.items[i].marks |= NODE_RESUMED;
            seed(tracer, i, unknown_stack());
        }
    }
}

/* With split stacks, the routine that gets more stack calls the jump after the caller's return. */
static bool resumes_on_new_stack(const struct graph *graph, uint32_t index)
{
    static const enum flow backwards[] = {FLOW_JUMP, FLOW_RETURN, FLOW_CALL};
    for (size_t i = 0; i < COUNT_OF(backwards); i++, index = graph_node_before(graph, index))
        if (index == NO_NODE || graph->nodes.items[index].instruction.flow != backwards[i])
            return false;
    return true;
}

static bool has_unreached_code(const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (is_unreached_code(&graph->nodes.items[i]) && !resumes_on_new_stack(graph, i))
            return true;
    return false;
}

static bool is_indirect_jump(const struct graph *graph, const struct departure *departure)
{
    const struct node *node = &graph->nodes.items[departure->node];
    return departure->kind == DEPART_POINTER && (node->marks & NODE_REACHED) &&
           node->instruction.flow == FLOW_INDIRECT_JUMP && !node->stack.foreign;
}

static bool frame_is_gone(struct graph *graph, const struct node *node)
{
    if (node->stack.height != HEIGHT_UNKNOWN)
        return node->stack.height == 0;
    struct unwind_rule rule = graph_unwind_at(graph, node->instruction.address);
    return rule.base == UNWIND_STACK_POINTER && rule.offset == 0;
}

/* A jump with the frame still in place is no tail jump. Returns one that stays, or NULL. */
static const struct node *find_dispatches(struct graph *graph)
{
    const struct node *dispatch = NULL;
    vec_each(departure, &graph->departures) {
        struct node *node = &graph->nodes.items[departure->node];
        if (!is_indirect_jump(graph, departure))
            continue;
        if (!(node->marks & NODE_DISPATCH) && !frame_is_gone(graph, node)) {
            node->marks |= NODE_DISPATCH;
            graph->hidden_ways |= !graph->threaded;
        }
        if (!dispatch && (node->marks & NODE_DISPATCH))
            dispatch = node;
    }
    return dispatch;
}

/* A jump without a frame could go to a label that needs none, or to another function. */
static void check_pointer_jumps(struct graph *graph, bool has_dispatch)
{
    bool leaves = false, frameless_case = false;
    vec_each(departure, &graph->departures)
        leaves |= is_indirect_jump(graph, departure) &&
                  !(graph->nodes.items[departure->node].marks & NODE_DISPATCH);
    if (!leaves)
        return;
    vec_each(node, &graph->nodes)
        frameless_case |= (node->marks & NODE_CASE) && node->stack.height == 0;
    if (has_dispatch ? graph->threaded && frameless_case
                     : graph->has_cases || has_unreached_code(graph))
        graph_give_up(graph, "it has an indirect jump that may or may not leave it");
}

static void trace_indirect_ways(struct tracer *tracer)
{
    struct graph *graph = tracer->graph;
    bool go = graph->parts.items[0].region.flags & SYMBOL_GO;
    seed_marked(tracer, NODE_LANDING_PAD, unknown_stack());
    const struct node *dispatch = find_dispatches(graph);
    if (dispatch) {
        seed_marked(tracer, NODE_CASE, dispatch->stack);
        find_dispatches(graph);
    }
    if (go) {
        seed_the_rest(tracer);
    } else if (dispatch || graph->hidden_ways) {
        bool unexplained = has_unreached_code(graph);
        if (unexplained ? !graph->parts.items[0].has_unwind : dispatch && !graph->has_cases)
            graph_give_up(graph, "it has an indirect jump whose targets are unknown");
        else if (unexplained)
            seed_the_rest(tracer);
        graph->hidden_ways |= unexplained;
    }
    check_pointer_jumps(graph, find_dispatches(graph) != NULL);
}

/* Whether control really leaves the function here. Raises a doubt if it leaves in a strange way. */
static bool check_departure(struct graph *graph, const struct departure *departure)
{
    const struct node *node = &graph->nodes.items[departure->node];
    if (!(node->marks & NODE_REACHED) || (node->marks & NODE_DISPATCH) ||
        (node->taken != NO_NODE && !departure->falls))
        return false;
    const struct part *part = &graph->parts.items[node->part];
    struct stack_state state = isa_stack_after(&node->instruction, node->stack);
    bool framed = state.height != 0 && state.height != HEIGHT_UNKNOWN;
    bool at_end = departure->falls || graph_ends_part(graph, departure->target);
    /* A compiler ends a path that cannot happen without any instruction. */
    if (at_end && (part->has_unwind || (part->region.flags & SYMBOL_GO)) &&
        (state.height != 0 || departure->kind == DEPART_ASTRAY) && !state.foreign)
        return false;

    if (framed && departure->kind == DEPART_TAIL && !state.foreign &&
        xrefs_cannot_return(graph->xrefs, departure->target)) {
        graph->jumps_away = true;
        return false;
    }

    if (departure->kind == DEPART_ASTRAY)
        graph_give_up(graph, "it runs on past its end");
    else if (state.foreign)
        doubt(graph, "it switches stacks");

    else if (framed)
        doubt(graph, "it leaves with another stack pointer than it came with");
    return true;
}

/* As vfork and clone do, which return twice or on another stack. */
static bool pops_return_address(const struct graph *graph)
{
    vec_each(node, &graph->nodes)
        if (node->stack.height < 0 && node->stack.height != HEIGHT_UNKNOWN)
            return true;
    return false;
}

static void link_way(struct graph *graph, uint32_t way, uint32_t to)
{
    if (to == NO_NODE)
        return;
    graph->nodes.items[way / 2].next_way_in[way % 2] = graph->nodes.items[to].first_way_in;
    graph->nodes.items[to].first_way_in = way;
}

void graph_trace_flow(struct graph *graph)
{
    struct tracer tracer = {.graph = graph};
    if (xrefs_is_fragment(graph->xrefs, &graph->parts.items[0].region))
        seed(&tracer, 0, unknown_stack());
    else
        arrive(&tracer, 0, isa_stack_at_entry());
    settle(&tracer);
    if (!graph->partial)
        trace_indirect_ways(&tracer);
    vec_finish(&tracer.changed);
    vec_finish(&tracer.doubtful_calls);

    size_t kept = 0;
    vec_each(departure, &graph->departures)
        if (check_departure(graph, departure))
            graph->departures.items[kept++] = *departure;
    graph->departures.count = kept;
    if (pops_return_address(graph))
        doubt(graph, "it takes its return address off the stack");

    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i].marks & NODE_REACHED) {
            link_way(graph, 2 * i, graph->nodes.items[i].next);
            link_way(graph, 2 * i + 1, graph->nodes.items[i].taken);
        }
    }
}
