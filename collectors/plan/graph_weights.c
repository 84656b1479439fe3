/*
 * Guesses what share of calls reaches each instruction, and finds the loops. Only the cost of a
 * plan rests on this, never its truth.
 *
 * Tarjan's algorithm finds the strongly connected components, last first. Each is then treated as
 * one place, whose share goes out along the edges that leave it.
 */
#include "collectors/plan/graph.h"

#define USUAL_CHANCE 0.4F /* compilers lay the likelier path out straight */
#define RARE_CHANCE 0.02F

enum {
    MAX_GLANCE = 6
};

struct vertex {
    uint32_t order, low, component; /* 0 until they are set */
    uint32_t edges_seen;
    float inflow;
};

/* One vertex more than there are nodes stands between every indirect jump and every case. */
struct weigher {
    struct graph *graph;
    uint32_t hub, visited;
    struct vertex *vertices;
    VEC(uint32_t) cases, path, open, finished;
};

static bool leads_to_error(const struct graph *graph, uint32_t index)
{
    for (int i = 0; i < MAX_GLANCE && index != NO_NODE; i++) {
        const struct node *node = &graph->nodes.items[index];
        enum flow flow = node->instruction.flow;
        if (flow == FLOW_STOP || (flow == FLOW_CALL && node->next == NO_NODE) ||
            (flow == FLOW_NEXT && (node->instruction.traits & TRAIT_ERROR_HINT)))
            return true;
        index = flow == FLOW_NEXT ? node->next : NO_NODE;
    }
    return false;
}

float graph_taken_chance(const struct graph *graph, const struct node *branch)
{
    if (branch->instruction.flow != FLOW_BRANCH)
        return branch->instruction.flow == FLOW_JUMP ? 1 : 0;
    if ((branch->instruction.traits & TRAIT_ERROR_HINT) || leads_to_error(graph, branch->taken) ||
        (branch->taken != NO_NODE && graph->nodes.items[branch->taken].part > branch->part))
        return RARE_CHANCE;
    return leads_to_error(graph, branch->next) ? 1 - RARE_CHANCE : USUAL_CHANCE;
}

static uint32_t edge_count(const struct weigher *weigher, uint32_t from)
{
    return from == weigher->hub ? (uint32_t)weigher->cases.count : 2;
}

static uint32_t edge_end(const struct weigher *weigher, uint32_t from, uint32_t edge)
{
    if (from == weigher->hub)
        return edge < weigher->cases.count ? weigher->cases.items[edge] : NO_NODE;
    const struct node *node = &weigher->graph->nodes.items[from];
    if (edge == 0)
        return node->marks & NODE_DISPATCH ? weigher->hub : node->next;
    return node->taken;
}

static float edge_chance(const struct weigher *weigher, uint32_t from, uint32_t edge)
{
    if (from == weigher->hub)
        return 1.0F / (float)weigher->cases.count;
    float taken = graph_taken_chance(weigher->graph, &weigher->graph->nodes.items[from]);
    return edge ? taken : 1 - taken;
}

static void enter(struct weigher *weigher, uint32_t index)
{
    weigher->vertices[index].order = weigher->vertices[index].low = ++weigher->visited;
    vec_push(&weigher->path, index);
    vec_push(&weigher->open, index);
}

static void close_component(struct weigher *weigher, uint32_t root)
{
    uint32_t member;
    do {
        member = weigher->open.items[--weigher->open.count];
        weigher->vertices[member].component = root + 1;
        vec_push(&weigher->finished, member);
    } while (member != root);
}

static void find_components(struct weigher *weigher, uint32_t start)
{
    enter(weigher, start);
    while (weigher->path.count) {
        uint32_t index = weigher->path.items[weigher->path.count - 1];
        struct vertex *vertex = &weigher->vertices[index];
        if (vertex->edges_seen == edge_count(weigher, index)) {
            weigher->path.count--;
            if (vertex->low == vertex->order)
                close_component(weigher, index);
            continue;
        }
        uint32_t to = edge_end(weigher, index, vertex->edges_seen);
        if (to != NO_NODE && !weigher->vertices[to].order) {
            enter(weigher, to);
            continue;
        }
        if (to != NO_NODE && !weigher->vertices[to].component)
            vertex->low = MIN(vertex->low, weigher->vertices[to].low);
        vertex->edges_seen++;
    }
}

/* Passes `share` along the edges that leave the members, and returns the sum of their chances. */
static float pass_on(struct weigher *weigher, const uint32_t *members, size_t count, float share)
{
    uint32_t component = weigher->vertices[members[0]].component;
    float sum = 0;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t edge = 0; edge < edge_count(weigher, members[i]); edge++) {
            uint32_t to = edge_end(weigher, members[i], edge);
            if (to == NO_NODE || weigher->vertices[to].component == component)
                continue;
            float chance = edge_chance(weigher, members[i], edge);
            weigher->vertices[to].inflow += share * chance;
            sum += chance;
        }
    }
    return sum;
}

static void weigh_component(struct weigher *weigher, const uint32_t *members, size_t count)
{
    float share = 0;
    for (size_t i = 0; i < count; i++)
        share += weigher->vertices[members[i]].inflow;
    bool loop = count > 1;
    for (size_t i = 0; i < count; i++) {
        if (members[i] == weigher->hub)
            continue;
        struct node *node = &weigher->graph->nodes.items[members[i]];
        node->share = share;
        if (loop || node->taken == members[i])
            node->marks |= NODE_IN_LOOP;
    }
    float sum = loop ? pass_on(weigher, members, count, 0) : 1;
    if (sum > 0)
        pass_on(weigher, members, count, share / sum);
}

void graph_weigh(struct graph *graph)
{
    struct weigher weigher = {
        .graph = graph,
        .hub = (uint32_t)graph->nodes.count,
        .vertices = xcalloc(graph->nodes.count + 1, sizeof(struct vertex)),
    };
    for (uint32_t i = 0; i < weigher.hub; i++)
        if (graph->nodes.items[i].marks & NODE_CASE)
            vec_push(&weigher.cases, i);
    for (uint32_t i = 0; i < weigher.hub; i++) {
        if ((graph->nodes.items[i].marks & NODE_REACHED) && !weigher.vertices[i].order) {
            weigher.vertices[i].inflow = i == 0 ? 1 : RARE_CHANCE * RARE_CHANCE;
            find_components(&weigher, i);
        }
    }
    const uint32_t *finished = weigher.finished.items;
    for (size_t end = weigher.finished.count, start = end; end > 0; end = start) {
        uint32_t component = weigher.vertices[finished[end - 1]].component;
        while (start > 0 && weigher.vertices[finished[start - 1]].component == component)
            start--;
        weigh_component(&weigher, finished + start, end - start);
    }
    free(weigher.vertices);
    vec_finish(&weigher.cases);
    vec_finish(&weigher.path);
    vec_finish(&weigher.open);
    vec_finish(&weigher.finished);
}
