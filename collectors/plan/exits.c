/*
 * Places a site at each way out of a function. A stepped one is moved back onto emulated
 * instructions if these cover every way to it, only cheap work lies between, and the calls that
 * would pass them without leaving do not eat up the saving.
 */
#include "collectors/plan/outline.h"

enum {
    MAX_COVER_SITES = 32,
    MAX_COVER_STEPS = 256,
    MAX_OPENING_INSTRUCTIONS = 32,
};

/* A place on the way back from an exit. */
struct position {
    uint32_t node;
    int32_t height;
    struct slack slack;
};

/* Emulated instructions that together stand for one exit. */
struct cover {
    uint32_t nodes[MAX_COVER_SITES];
    struct site sites[MAX_COVER_SITES];
    size_t count;
    bool skips_pointer_access;
};

struct placer {
    struct outline *outline;
    struct graph *graph;
    const struct plan_request *request;
    bool skips_pointer_access;
};

/* The height before a node, given the height after it. */
static int32_t height_before(const struct node *node, int32_t after)
{
    int32_t growth;
    if (!isa_stack_growth(&node->instruction, &growth))
        return node->stack.height;
    int64_t height = (int64_t)after - growth;
    return height < 0 || height > INT32_MAX ? HEIGHT_UNKNOWN : (int32_t)height;
}

static bool cover_way(const struct graph *graph, uint32_t way, int32_t height, struct site site,
                      struct cover *cover)
{
    const struct node *node = &graph->nodes.items[way / 2];
    if ((node->marks & NODE_IN_LOOP) || cover->count == MAX_COVER_SITES)
        return false;
    site = outline_site(graph, way / 2, site.role,
                        site.role == SITE_EXIT ? "the last emulated instruction before a return"
                                               : "shortly before a jump through a pointer");
    site.frame_offset = height;
    site.condition =
        way % 2 ? node->instruction.condition : isa_opposite(node->instruction.condition);
    cover->nodes[cover->count] = way / 2;
    cover->sites[cover->count++] = site;
    return true;
}

static bool find_cover(const struct placer *placer, uint32_t last, struct site site,
                       struct cover *cover)
{
    const struct graph *graph = placer->graph;
    register_set precious =
        placer->request->needs_result && site.role == SITE_EXIT ? isa_result_registers() : 0;
    struct position positions[MAX_COVER_STEPS] = {{.node = last}};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        struct position here = positions[i];
        if (here.node == 0 || (graph->nodes.items[here.node].marks & (NODE_CASE | NODE_RESUMED)))
            return false;
        cover->skips_pointer_access |= here.slack.pointer_accesses > 0;
        graph_each_way_in(way, graph, here.node) {
            const struct node *node = &graph->nodes.items[way / 2];
            struct position before = {way / 2, height_before(node, here.height), here.slack};
            if (before.height == HEIGHT_UNKNOWN || instruction_is_call(&node->instruction))
                return false;
            if (outline_is_emulated(node)) {
                if (!cover_way(graph, way, before.height, site, cover))
                    return false;
            } else if (count == MAX_COVER_STEPS || !slack_add(&before.slack, node) ||
                       (node->instruction.writes & precious)) {
                return false;
            } else {
                positions[count++] = before;
            }
        }
    }
    return cover->count > 0;
}

/* Counts each probe once, and leaves the marks that say so if `keep` is set. */
static float cover_cost(struct graph *graph, const struct cover *cover, bool keep)
{
    float cost = 0;
    for (size_t i = 0; i < cover->count; i++) {
        struct node *node = &graph->nodes.items[cover->nodes[i]];
        bool paid = node->marks & NODE_HAS_SITE;
        for (size_t j = 0; j < i; j++)
            paid |= cover->nodes[j] == cover->nodes[i];
        cost += paid ? 0 : node->share * COST_EMULATED;
        node->marks |= keep ? NODE_HAS_SITE : 0;
    }
    return cost;
}

static void place_exit(struct placer *placer, uint32_t index, struct site site, bool may_move)
{
    struct outline *outline = placer->outline;
    struct graph *graph = placer->graph;
    const struct node *node = &graph->nodes.items[index];
    bool fit = node->instruction.traits & TRAIT_FIT;
    float cost = node->marks & NODE_HAS_SITE ? 0 : node->share * outline_site_cost(&site);

    struct cover cover;
    cover.count = 0;
    cover.skips_pointer_access = false;
    if ((!fit || (may_move && !site.emulated)) && !graph->hidden_ways && !site.import_slot &&
        site.condition == MACHINE_ALWAYS && find_cover(placer, index, site, &cover) &&
        (!fit || cover_cost(graph, &cover, false) < cost)) {
        outline->exit_cost += cover_cost(graph, &cover, true);
        placer->skips_pointer_access |= cover.skips_pointer_access;
        for (size_t i = 0; i < cover.count; i++)
            vec_push(&outline->exits, cover.sites[i]);
    } else if (fit) {
        outline->exit_cost += cost;
        vec_push(&outline->exits, site);
    } else {
        outline->doubt = "the kernel cannot safely probe one of its exits";
    }
}

static void place_departure(struct placer *placer, const struct departure *departure, bool may_move)
{
    const struct graph *graph = placer->graph;
    const struct node *node = &graph->nodes.items[departure->node];
    struct site site = outline_site(graph, departure->node, SITE_LEAVE, "a jump through a pointer");
    site.condition =
        departure->falls ? isa_opposite(node->instruction.condition) : node->instruction.condition;
    if (departure->kind == DEPART_TAIL) {
        float taken = graph_taken_chance(graph, node);
        site.reason = "a tail jump that is not followed";
        struct tail tail = {
            .site = site,
            .fit = node->instruction.traits & TRAIT_FIT,
            .target = departure->target,
            .share = node->share * (departure->falls ? 1 - taken : taken),
        };
        vec_push(&placer->outline->tails, tail);
        return;
    }
    if (departure->kind == DEPART_RETURN) {
        site.role = SITE_EXIT;
        site.reason = "a return";
    } else if (departure->kind == DEPART_IMPORT) {
        site.import_slot = departure->target;
        site.reason = "a tail jump to an imported function";
    }
    place_exit(placer, departure->node, site, may_move);
}

/* With all exits on the entry nothing is measured, which is wrong if the function waits for memory.
 */
static bool measures_nothing(const struct placer *placer)
{
    const struct outline *outline = placer->outline;
    const struct node *node = &placer->graph->nodes.items[0];
    bool accesses = placer->skips_pointer_access;
    for (int i = 0; i < MAX_OPENING_INSTRUCTIONS; i++) {
        if (node->instruction.address == outline->entry.address || node->next == NO_NODE)
            break;
        accesses |= isa_follows_pointer(&node->instruction, node->stack);
        node = &placer->graph->nodes.items[node->next];
    }
    vec_each(site, &outline->exits)
        if (site->address != outline->entry.address)
            return false;
    return accesses && !outline->tails.count;
}

struct ranked {
    float share;
    const struct departure *departure;
};

static int likeliest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share)
                                : COMPARE(a->departure->node, b->departure->node);
}

void outline_place_exits(struct outline *outline, struct graph *graph,
                         const struct plan_request *request)
{
    struct placer placer = {.outline = outline, .graph = graph, .request = request};
    graph_weigh(graph);
    /* The likeliest exit picks its sites first, and rarer ones can then share them for nothing. */
    VEC(struct ranked) order = {0};
    vec_each(departure, &graph->departures)
        vec_push(&order, (struct ranked){graph->nodes.items[departure->node].share, departure});
    vec_sort(&order, likeliest_first);

    vec_each(ranked, &order)
        place_departure(&placer, ranked->departure, !request->plain);
    if (!request->plain && measures_nothing(&placer)) {
        outline->exits.count = 0;
        outline->exit_cost = 0;
        vec_each(ranked, &order)
            place_departure(&placer, ranked->departure, false);
    }
    vec_finish(&order);
}
