/*
 * Finds the code that direct control flow does not lead to: landing pads, the cases of jump tables
 * and labels whose address is taken. Every address that the function mentions is tried as a table,
 * since a case too many only costs tuning, while a case too few would lose an exit.
 */
#include "collectors/plan/graph.h"

#include <string.h>

enum {
    MAX_RUN = 256,      /* instructions searched backwards for a table's address */
    MAX_FAR_RUN = 2048, /* the same, where it is certain that there is a table */
    MAX_FAR_JUMPS = 512,
    MAX_TABLE_ENTRIES = 1 << 18, /* in all of a function's tables */
    MAX_COLD_CASES_IN_A_ROW = 8,
    MAX_USE_DISTANCE = 8,
    MAX_SEQUENCE_BYTES = 4096,
};

/* How far each kind of search has got, since each can add work for the others. */
struct search {
    struct graph *graph;
    size_t parts_with_pads, departures_read, nodes_read, entries_read;
    struct table tables_read, offset_tables; /* the second holds some of the first */
    bool sweeps;                             /* all bytes of all parts are taken for code */
};

static void mark(struct graph *graph, uint32_t node, uint16_t marks)
{
    if (node != NO_NODE)
        graph->nodes.items[node].marks |= marks | NODE_LABEL;
}

static void add_landing_pads(struct graph *graph, struct region region)
{
    const struct code *code = &graph->xrefs->code;
    size_t first = graph->pads.count;
    if (!code_ask(code, landing_pads, &region, &graph->pads))
        graph_give_up(graph, "its exception table cannot be read");
    for (size_t i = first; i < graph->pads.count; i++) {
        uint64_t pad = graph->pads.items[i].address;
        if (!graph_part_at(graph, pad) && code_ask(code, region_at, pad, &region))
            graph_add_part(graph, &region);
        if (graph_part_at(graph, pad))
            mark(graph, graph_decode_from(graph, pad), NODE_RESUMED | NODE_LANDING_PAD);
        else
            graph_give_up(graph, "its exception table cannot be read");
    }
}

static void sweep(struct graph *graph)
{
    for (size_t i = 0; i < graph->parts.count; i++) {
        struct region region = graph->parts.items[i].region;
        uint32_t offset = graph->parts.items[i].swept;
        for (; offset < region.end - region.start && !graph->partial; offset++)
            if (!graph->parts.items[i].owners[offset])
                graph_decode_from(graph, region.start + offset);
        graph->parts.items[i].swept = offset;
    }
}

static bool read_entry(struct search *search, const struct jump_table *table, size_t index,
                       uint64_t *target)
{
    const struct code *code = &search->graph->xrefs->code;
    if (search->entries_read++ >= MAX_TABLE_ENTRIES) {
        graph_give_up(search->graph, "too intricate to follow");
        return false;
    }
    if (!table->relative)
        return code_ask(code, pointer_at, table->address + index * sizeof(*target), target);
    int32_t offset;
    size_t available = 0;
    const uint8_t *bytes =
        code_ask(code, bytes, table->address + index * sizeof(offset), &available);
    if (!bytes || available < sizeof(offset))
        return false;
    memcpy(&offset, bytes, sizeof(offset));
    *target = table->address + (uint64_t)(int64_t)offset;
    return true;
}

static bool is_own_label(const struct graph *graph, uint64_t address)
{
    uint32_t node = graph_node_at(graph, address);
    return node != NO_NODE && node != 0;
}

static bool is_in_named_fragment(const struct graph *graph, uint64_t address)
{
    struct region region;
    return code_ask(&graph->xrefs->code, region_at, address, &region) &&
           (region.flags & SYMBOL_FRAGMENT);
}

/* Whether the table leads to labels of this function, as opposed to other functions. */
static bool has_own_case(struct search *search, const struct jump_table *table, size_t first)
{
    uint64_t target;
    size_t count = table->count ? table->count : MAX_COLD_CASES_IN_A_ROW;
    for (size_t i = first; i < first + count && read_entry(search, table, i, &target); i++)
        if (is_own_label(search->graph, target) || is_in_named_fragment(search->graph, target))
            return true;
    return false;
}

static bool starts_with_own_case(struct search *search, const struct jump_table *table)
{
    uint64_t target;
    return read_entry(search, table, 0, &target) && is_own_label(search->graph, target);
}

/* Where a table of unknown length ends, the next function's begins. An entry is still this table's
 * if an own label follows, or if it leads backwards, to where linkers put cold code. */
static bool seems_inside_table(struct search *search, const struct jump_table *table, size_t index,
                               uint64_t target)
{

    return target < search->graph->parts.items[0].region.start ||
           has_own_case(search, table, index);
}

/* Takes in the region of a case that lies outside the function's known parts. */
static void add_case_part(struct search *search, const struct jump_table *table, size_t index,
                          uint64_t target)
{
    struct graph *graph = search->graph;
    struct region region;
    if ((table->count && index >= table->count) || !graph_may_ask(graph) ||
        !code_ask(&graph->xrefs->code, region_at, target, &region))
        return;
    if (xrefs_is_fragment(graph->xrefs, &region) ||
        (!region.name && (table->count || seems_inside_table(search, table, index, target)))) {
        graph_add_part(graph, &region);
        sweep(graph);
    }
}

/* Marks cases up to the first entry that cannot be one. Returns whether there were any. */
static bool read_table(struct search *search, const struct jump_table *table)
{
    struct graph *graph = search->graph;
    bool found = false;
    uint64_t target;
    for (size_t i = 0; read_entry(search, table, i, &target); i++) {
        bool at_end = graph_ends_part(graph, target); /* a case that cannot happen */
        if (!graph_part_at(graph, target) && !at_end)
            add_case_part(search, table, i, target);
        if (is_own_label(graph, target)) {
            mark(graph, graph_node_at(graph, target), NODE_CASE);
            if (!table->count || i < table->count)
                vec_push(&graph->table_cases,
                         (struct table_use){
                             table->address, graph_node_at(graph, target),
                             (uint32_t)(i * (table->relative ? sizeof(int32_t) : sizeof target))});
            found = true;
        } else if (!at_end && i >= table->count) {
            break;
        }
    }
    graph->has_cases |= found;
    if (found && table->relative)
        table_put(&search->offset_tables, table->address, search);
    return found;
}

static bool find_table(const struct graph *graph, uint32_t jump, size_t most,
                       struct jump_table *table)
{
    const struct instruction *run[MAX_FAR_RUN];
    size_t count = 0;
    for (uint32_t at = jump; at != NO_NODE && count < most; at = graph_node_before(graph, at))
        run[count++] = &graph->nodes.items[at].instruction;
    return isa_jump_table(run, count, table);
}

/* A loop around a switch has its table's address loaded once, before all of its cases. */
static uint64_t far_table_address(const struct graph *graph, uint32_t jump)
{
    struct jump_table table;
    return find_table(graph, jump, MAX_FAR_RUN, &table) ? table.address : 0;
}

static void read_indirect_jump(struct search *search, uint32_t jump)
{
    struct graph *graph = search->graph;
    struct jump_table table;
    if (!find_table(graph, jump, MAX_RUN, &table))
        return;

    /* The register has since been given a table of pointers, whose address is not known. */
    if (!table.relative && table.address && table_get(&search->offset_tables, table.address))
        return;

    bool is_far = table.relative && !table.address && graph->table_jumps.count < MAX_FAR_JUMPS;
    vec_push(
        &graph->table_jumps,
        (struct table_use){is_far ? far_table_address(graph, jump) : table.address, .node = jump});
    bool stays = table.relative;
    if (table.address && table_get(&search->tables_read, table.address)) {
        stays = true;
    } else if (table.address) {
        if ((table.relative || has_own_case(search, &table, 0)) && read_table(search, &table)) {
            table_put(&search->tables_read, table.address, search);
            graph->threaded |= !table.relative && !table.count;
            stays = true;
        }
    }
    if (stays)
        graph->nodes.items[jump].marks |= NODE_DISPATCH;
}

/* Whether one of the next few instructions does `use` with the address that the node mentions. */
static bool is_used(const struct graph *graph, uint32_t index,
                    bool (*use)(const struct instruction *taker, const struct instruction *user))
{
    const struct node *node = &graph->nodes.items[index];
    const struct instruction *taker = &node->instruction;
    for (int i = 0; i < MAX_USE_DISTANCE && node->next != NO_NODE; i++) {
        node = &graph->nodes.items[node->next];
        if (use(taker, &node->instruction))
            return true;
        if (node->instruction.writes & taker->writes)
            break;
    }
    return false;
}

/* Whether the address that the node mentions is read or written, as opposed to passed on. */
static bool mentions_data(const struct graph *graph, uint32_t index)
{
    return (graph->nodes.items[index].instruction.traits & TRAIT_LOADS) ||
           is_used(graph, index, isa_dereferences);
}

/* Whether the node leaves `address` in memory for a callee to jump to, as for an exception handler.
 * The unwind table must have a frame there. Data would have to take down exactly that frame to pass
 * for code that returns. */
static bool installs_handler(const struct search *search, uint32_t index, uint64_t address)
{
    struct graph *graph = search->graph;
    const struct instruction *taker = &graph->nodes.items[index].instruction;
    /* The labels of computed gotos are stored too, but not pushed. */
    bool kept = search->sweeps
                    ? is_used(graph, index, isa_pushes_address)
                    : isa_stores_address(taker, taker) || is_used(graph, index, isa_stores_address);
    if (!kept)
        return false;
    struct unwind_rule rule = graph_unwind_at(graph, address);
    return rule.base == UNWIND_STACK_POINTER && rule.offset > 0;
}

/* A probe inside a restartable sequence would take the thread out of it unseen. */
static void guard_restartable_sequence(struct search *search, uint64_t descriptor)
{
    struct graph *graph = search->graph;
    const struct code *code = &graph->xrefs->code;
    struct {
        uint32_t version, flags;
        uint64_t start, size, abort;
    } sequence;
    size_t available = 0;
    const uint8_t *bytes =
        descriptor % sizeof(sequence) ? NULL : code_ask(code, bytes, descriptor, &available);
    if (!bytes || available < sizeof(sequence))
        return;
    memcpy(&sequence, bytes, sizeof(sequence));
    if (sequence.version || !sequence.size || sequence.size > MAX_SEQUENCE_BYTES ||
        !code_ask(code, pointer_at, descriptor + sizeof(uint64_t), &sequence.start) ||
        graph_node_at(graph, sequence.start) == NO_NODE)
        return;
    search->entries_read += sequence.size;
    if (search->entries_read > MAX_TABLE_ENTRIES)
        graph_give_up(graph, "too intricate to follow");
    for (uint64_t i = 0; i < sequence.size; i++) {
        uint32_t node = graph_node_at(graph, sequence.start + i);
        if (node != NO_NODE)
            graph->nodes.items[node].instruction.traits &=
                ~(TRAIT_FIT | TRAIT_EMULATED | TRAIT_CHEAP);
    }
    /* The kernel enters the abort handler, which may jump anywhere in the function. */
    graph->hidden_ways = search->sweeps = true;
}

static void read_own_address(struct search *search, uint32_t node, uint64_t address)
{
    struct graph *graph = search->graph;
    const struct part *part = graph_part_at(graph, address);
    if (mentions_data(graph, node)) {
        if (part->owners[address - part->region.start])
            graph_give_up(graph, "it reads its own code, or data lies among its instructions");
    } else if (installs_handler(search, node, address)) {
        mark(graph, graph_decode_from(graph, address), NODE_RESUMED | NODE_LANDING_PAD);
        /* Exits then stay on the returns, whose stack height shows that they are code. */
        graph->hidden_ways = true;
    } else if (search->sweeps) {
        if (is_own_label(graph, address)) {
            mark(graph, graph_node_at(graph, address), NODE_CASE);
            graph->has_cases = graph->threaded = true;
        }
    } else if (is_own_label(graph, address)) {
        mark(graph, graph_node_at(graph, address), NODE_RESUMED);
    } else if (!part->owners[address - part->region.start] &&
               graph_unwind_at(graph, address).base == UNWIND_FRAME_POINTER &&
               (graph->nodes.items[node].next == NO_NODE ||
                (graph->nodes.items[graph->nodes.items[node].next].instruction.traits |
                 graph->nodes.items[node].instruction.traits) &
                    TRAIT_STORES)) {
        /* Where __builtin_setjmp and a non-local goto come back. */
        mark(graph, graph_decode_from(graph, address), NODE_RESUMED | NODE_LANDING_PAD);
    }
}

static void read_node(struct search *search, uint32_t node)
{
    struct graph *graph = search->graph;
    const struct instruction *instruction = &graph->nodes.items[node].instruction;
    uint64_t address = instruction->reference;
    if (instruction->flow == FLOW_CALL && is_own_label(graph, instruction->target))
        mark(graph, graph_node_at(graph, instruction->target), NODE_RESUMED);
    if (!address || address == graph->parts.items[0].region.start)
        return;
    if (graph_part_at(graph, address)) {
        read_own_address(search, node, address);
        return;
    }
    if (!(instruction->traits & TRAIT_LOADS))
        guard_restartable_sequence(search, address);
    if (!search->sweeps || table_get(&search->tables_read, address))
        return;
    struct jump_table offsets = {.address = address, .relative = true};
    struct jump_table pointers = {.address = address};
    if (starts_with_own_case(search, &offsets))
        read_table(search, &offsets);
    else if (starts_with_own_case(search, &pointers))
        graph->threaded |= read_table(search, &pointers);
    else
        return;
    table_put(&search->tables_read, address, search);
}

/* Does one piece of the work that is left, the surest kind first. False if there is none. */
static bool step(struct search *search)
{
    struct graph *graph = search->graph;
    if (search->parts_with_pads < graph->parts.count) {
        add_landing_pads(graph, graph->parts.items[search->parts_with_pads++].region);
        return true;
    }
    if (search->sweeps)
        sweep(graph);
    if (search->departures_read < graph->departures.count) {
        struct departure departure = graph->departures.items[search->departures_read++];
        if (departure.kind == DEPART_POINTER &&
            graph->nodes.items[departure.node].instruction.flow == FLOW_INDIRECT_JUMP) {
            search->nodes_read = search->sweeps ? search->nodes_read : 0;
            search->sweeps = true;
            sweep(graph);
            read_indirect_jump(search, departure.node);
        }
        return true;
    }
    if (search->nodes_read == graph->nodes.count)
        return search->parts_with_pads < graph->parts.count;
    read_node(search, (uint32_t)search->nodes_read++);
    return true;
}

void graph_find_indirect_ways(struct graph *graph)
{
    /* Go's runtime resumes a function that has recovered from a panic in code after its last
     * return, and its compiler puts no data among instructions. */
    struct search search = {
        .graph = graph,
        .sweeps = graph->parts.items[0].region.flags & SYMBOL_GO,
    };
    while (!graph->partial && step(&search))
        continue;
    table_finish(&search.tables_read);
    table_finish(&search.offset_tables);
}
