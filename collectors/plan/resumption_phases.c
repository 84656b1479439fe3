/*
 * Works out where an inlined async body is running, on every path through its host.
 *
 * Compilers move plain instructions freely, so only calls, branches and accesses to the state are
 * taken as signs. The store that marks a suspension must stay, as must the 0 of a new object, since
 * the call that registers a waker could read it. The store that marks the end is left out if the
 * memory is next overwritten or freed.
 */
#include "collectors/plan/resumption_work.h"

#define MIXED "the compiler has mixed its code with its caller's"
#define UNMARKED "the compiler has optimised away some changes of its state"

enum {
    MOST_STEPS_TO_START = 256
};

enum author {
    BY_BODY,
    BY_HOST,
    BY_EITHER, /* code that was merged from several places has no line */
};

enum access {
    ACCESS_NONE,
    ACCESS_LOAD,
    ACCESS_CLEAR,     /* it stores 0, or much at once: this may make a new object */
    ACCESS_END,       /* it stores the state of one that has returned or panicked */
    ACCESS_SUSPEND,   /* or that of one that is suspended */
    ACCESS_COMPUTED,  /* or a byte that may be either */
    ACCESS_OVERWRITE, /* it stores something that is no state */
};

static enum author author_of(const struct resumption_work *work, uint32_t node)
{
    uint32_t owner = work->owners[node];
    if (owner != NO_COPY && work->leaders[owner] == NO_COPY)
        return BY_EITHER;
    if (owner != NO_COPY)
        return work->leaders[owner] == work->leader ? BY_BODY : BY_HOST;
    const struct line_row *row = line_table_at(work->request->copies->lines,
                                               flow_node(work->flow, node)->instruction.address);
    return row && !row->line ? BY_EITHER : BY_HOST;
}

/* What a store would mean if its byte at `index` were the state. */
static enum access kind_of_store(const struct resumption_work *work,
                                 const struct transfer *transfer, uint32_t index)
{
    if (!transfer->stores_constant)
        return transfer->bytes == 1 ? ACCESS_COMPUTED : ACCESS_CLEAR;
    uint8_t state = (uint8_t)((uint64_t)transfer->constant >> index % MACHINE_WORD * 8);
    if (state < RUST_FIRST_AWAIT)
        return state ? ACCESS_END : ACCESS_CLEAR;
    return state < work->request->frame->await_line_count ? ACCESS_SUSPEND : ACCESS_OVERWRITE;
}

static enum access access_of(const struct resumption_work *work, uint32_t node,
                             const struct transfer *transfer)
{
    if (transfer->base == NO_REGISTER)
        return ACCESS_NONE;
    struct value address = values_at(&work->values, node, transfer->base, transfer->displacement);
    const struct value *state = resumption_state_by(work, address.symbol);
    if (!state || state->offset - address.offset >= transfer->bytes)
        return ACCESS_NONE;
    return transfer->stores ? kind_of_store(work, transfer, state->offset - address.offset)
                            : ACCESS_LOAD;
}

bool resumption_touches_state(const struct resumption_work *work, uint32_t node)
{
    struct transfer transfer = transfer_of(&flow_node(work->flow, node)->instruction);
    return access_of(work, node, &transfer) != ACCESS_NONE;
}

/* Whether it could be a suspension, through a pointer that is not known to be the object's. */
static bool may_suspend_unseen(const struct resumption_work *work, uint32_t node,
                               const struct transfer *transfer)
{
    if (!transfer->stores || transfer->bytes > 2)
        return false;
    struct value address = values_at(&work->values, node, transfer->base, 0);
    if (resumption_state_by(work, address.symbol) || values_on_stack(&work->values, node, address))
        return false;
    for (uint32_t index = 0; index < transfer->bytes; index++) {
        enum access kind = kind_of_store(work, transfer, index);
        if (kind == ACCESS_SUSPEND || kind == ACCESS_COMPUTED)
            return true;
    }
    return false;
}

static bool goes_on(const struct flow_graph *flow, uint32_t node)
{
    return flow->first_out[node] < flow->first_out[node + 1];
}

/* Rust puts a trap, or a jump to one, after a call that panics. */
static bool comes_back(const struct flow_graph *flow, uint32_t call)
{
    if (!goes_on(flow, call))
        return false;
    const struct node *next = flow_node(flow, flow->edges.items[flow->first_out[call]].to);
    if (next->instruction.flow == FLOW_JUMP && next->taken != NO_NODE)
        next = flow_node(flow, next->taken);
    return next->instruction.flow != FLOW_STOP;
}

bool resumption_is_slow(const struct resumption_work *work, uint32_t node)
{
    const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
    return (instruction_is_call(instruction) ||
            instruction->traits & (TRAIT_UNBOUNDED | TRAIT_SYSTEM)) &&
           comes_back(work->flow, node);
}

/* All that matters of one instruction. */
struct signs {
    enum author author;
    enum access access;
    bool is_wide, is_slow, is_branch, leaves_host, is_unwinding, may_suspend_unseen;
    bool is_on_stack; /* the object is */
};

static struct signs signs_of(const struct resumption_work *work, uint32_t node)
{
    const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
    struct transfer transfer = transfer_of(instruction);
    bool is_unwinding = resumption_is_unwinding(work, node);
    return (struct signs){
        author_of(work, node),
        access_of(work, node, &transfer),
        .is_wide = transfer.bytes >= MACHINE_WORD,
        .is_slow = resumption_is_slow(work, node),
        .is_branch = instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_INDIRECT_JUMP,
        .leaves_host = !goes_on(work->flow, node) && instruction->flow != FLOW_STOP &&
                       (is_unwinding || !instruction_is_call(instruction)),
        .is_unwinding = is_unwinding,
        .is_on_stack =
            resumption_state_by(work, work->values.registers[node][MACHINE_STACK_POINTER].symbol),
        .may_suspend_unseen = may_suspend_unseen(work, node, &transfer),
    };
}

static bool may_set_state(enum access access)
{
    return access == ACCESS_END || access == ACCESS_SUSPEND || access == ACCESS_COMPUTED;
}

static struct passage store_inside(const struct signs *signs)
{
    if (may_set_state(signs->access) && (signs->author != BY_HOST || signs->is_unwinding))
        return (struct passage){PHASE_LEFT, .sets_state = true};
    if (signs->access == ACCESS_COMPUTED || (signs->access == ACCESS_SUSPEND && !signs->is_wide))
        return (struct passage){.doubt = MIXED};
    return (struct passage){signs->access == ACCESS_CLEAR ? PHASE_READY : PHASE_IDLE,
                            .is_past_end = true};
}

static struct passage pass_inside(const struct signs *signs, enum phase phase)
{
    if (signs->access > ACCESS_LOAD)
        return store_inside(signs);
    /* A panic leaves through the host's clean-up code, in which the body's is scattered. That
     * stores the state, unless the object goes with the frame. */
    if (signs->is_unwinding)
        return (struct passage){phase, .is_past_end = signs->leaves_host && signs->is_on_stack};
    if (signs->leaves_host || (signs->is_slow && signs->author == BY_HOST))
        return (struct passage){PHASE_IDLE, .is_past_end = true,
                                .doubt = phase == PHASE_UNSURE ? UNMARKED : NULL};
    if (signs->is_slow)
        return (struct passage){.phases = PHASE_RUNNING};
    bool is_unsure = signs->may_suspend_unseen && signs->author != BY_HOST;
    return (struct passage){.phases = is_unsure ? PHASE_UNSURE : phase};
}

static struct passage pass_outside(const struct signs *signs, enum phase phase)
{
    if (signs->is_unwinding)
        return (struct passage){.phases = PHASE_IDLE};
    bool is_own = signs->author == BY_BODY &&
                  (signs->is_slow || signs->is_branch || may_set_state(signs->access));
    if (is_own && phase == PHASE_READY) {
        struct passage passage = pass_inside(signs, PHASE_UNSURE);
        passage.starts = true;
        return passage;
    }
    if (is_own && phase == PHASE_LEFT && signs->is_branch)
        return (struct passage){.phases = PHASE_LEFT};
    if (is_own ||
        (phase == PHASE_IDLE && signs->author == BY_EITHER && signs->access == ACCESS_SUSPEND))
        return (struct passage){.doubt = signs->is_slow ? MIXED : UNMARKED};
    if (signs->access == ACCESS_LOAD || signs->access == ACCESS_CLEAR)
        return (struct passage){.phases = PHASE_READY};
    bool has_moved_on = signs->author == BY_HOST && (signs->is_slow || signs->is_branch);
    return (struct passage){
        .phases = signs->access || (phase == PHASE_LEFT && has_moved_on) ? PHASE_IDLE : phase};
}

struct passage resumption_pass(const struct resumption_work *work, uint32_t node, uint8_t phases)
{
    struct signs signs = signs_of(work, node);
    struct passage all = {0};
    for (unsigned phase = 1; phase <= phases; phase <<= 1) {
        if (!(phases & phase))
            continue;
        struct passage one = (phase & PHASES_INSIDE ? pass_inside : pass_outside)(&signs, phase);
        all.phases |= one.phases;
        all.starts |= one.starts;
        all.sets_state |= one.sets_state;
        all.is_past_end |= one.is_past_end;
        all.doubt = one.doubt ? one.doubt : all.doubt;
    }
    return all;
}

/* Whether an instruction of the body comes just before the start of its copy's resumption. */
static bool leads_to_start(const struct resumption_work *work, uint32_t node)
{
    uint32_t copy = work->owners[node];
    for (int i = 0; i < MOST_STEPS_TO_START; i++) {
        struct signs signs = signs_of(work, node);
        if (signs.is_branch || signs.is_slow || may_set_state(signs.access))
            return work->owners[node] == copy;
        if (!goes_on(work->flow, node))
            return !signs.leaves_host;
        node = work->flow->edges.items[work->flow->first_out[node]].to;
    }
    return false;
}

/* A whole call may have become plain instructions. Those of a body that can be suspended are often
 * hoisted into the host, but not its stores. */
static bool runs_unseen(const struct resumption_work *work)
{
    bool can_suspend = work->request->frame->await_line_count > RUST_FIRST_AWAIT;
    for (uint32_t rank = work->flow->first_usual; rank < work->flow->count; rank++) {
        uint32_t node = work->flow->order[rank];
        const struct instruction *instruction = &flow_node(work->flow, node)->instruction;
        bool has_effect = instruction->traits & TRAIT_STORES &&
                          (instruction->reference ||
                           isa_follows_pointer(instruction, flow_node(work->flow, node)->stack));
        if (work->phases[node] & (PHASE_IDLE | PHASE_READY) && (has_effect || !can_suspend) &&
            author_of(work, node) == BY_BODY && !leads_to_start(work, node))
            return true;
    }
    return false;
}

struct open_nodes VEC_OF(uint32_t);

static void arrive(struct resumption_work *work, struct open_nodes *open, uint32_t node,
                   uint8_t phases)
{
    if (node == NO_NODE || !(phases & ~work->phases[node]))
        return;
    work->phases[node] |= phases;
    vec_push(open, node);
}

const char *resumption_find_phases(struct resumption_work *work)
{
    struct open_nodes open = {0};
    struct passage passage = {0};
    bool sets_state = false;
    arrive(work, &open, 0, PHASE_IDLE);
    while (open.count && !passage.doubt) {
        uint32_t node = open.items[--open.count];
        passage = resumption_pass(work, node, work->phases[node]);
        sets_state |= passage.sets_state;
        arrive(work, &open, work->values.landings[node], passage.phases);
        flow_each_out(way, work->flow, node)
            arrive(work, &open, way->to, passage.phases);
    }
    vec_finish(&open);
    if (passage.doubt)
        return passage.doubt;
    return sets_state && !runs_unseen(work) ? NULL : UNMARKED;
}
