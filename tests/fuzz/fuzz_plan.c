/* Plans arbitrary bytes, under arbitrary bounds and unwind rules, and checks each plan's form. */
#include "collectors/arch/isa.h"
#include "collectors/plan/plan.h"
#include "collectors/plan/resumptions.h"
#include "collectors/plan/snippets.h"
#include "tests/plan/raw_code.h"

#include <string.h>

enum {
    BASE_ADDRESS = 0x10000,
    REGION_COUNT = 4,
};

/* The input is this, followed by the code. */
struct header {
    uint8_t options;
    struct {
        uint8_t size, flags, unwind, landing_pad;
    } regions[REGION_COUNT];
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void lay_out(struct raw_code *raw, const struct header *header)
{
    uint64_t start = raw->address;
    for (size_t i = 0; i < REGION_COUNT; i++) {
        uint8_t unwind = header->regions[i].unwind, pad = header->regions[i].landing_pad;
        uint64_t size = header->regions[i].size ? header->regions[i].size : raw->size;
        raw->regions[i] = (struct raw_region){
            .region = {start, start + size, header->regions[i].flags, unwind & 1 ? NULL : "name"},
            .first_rule = {.base = unwind >> 1 & 3},
            .later_rule = {.base = unwind >> 3 & 3, .offset = (unwind >> 5) * ISA_CALL_BYTES},
            .landing_pad = pad ? raw->address + pad : 0,
        };
        start += size;
    }
}

static void check_site(const struct raw_code *raw, const struct site *site)
{
    require(site->address - raw->address < raw->size && site->condition <= MACHINE_ALWAYS);
    require(site->instruction && site->reason);
    static const uint8_t never_first[] = {0xf0, 0x2e, 0x3e, 0x26, 0x36, 0xcc, 0xcd,
                                          0xc4, 0xc5, 0x62, 0x9c, 0x9d, 0xf4};
    require(!memchr(never_first, raw->bytes[site->address - raw->address], sizeof(never_first)));
}

static void check_plan(const struct raw_code *raw, const struct plan *plan)
{
    size_t entries = 0, exits = 0;
    vec_each(site, &plan->sites) {
        check_site(raw, site);
        entries += site->role == SITE_ENTRY;
        exits += site->role >= SITE_EXIT;
        require(plan->kind != PLAN_TRAMPOLINE || site->frame_offset == 0);
    }
    require(entries == (plan->kind != PLAN_REFUSED));
    require(plan->kind == PLAN_SITES || exits == 0);
    require(plan->kind != PLAN_REFUSED || plan->note);
}

/* The same copies, as those of an async function whose object is the first argument. */
static void check_resumptions(struct planner *planner, const struct raw_code *raw,
                              const struct snippet *copies, size_t count)
{
    const struct coroutine_frame frame = {.await_line_count = RUST_FIRST_AWAIT + 1};
    struct resumption_request request = {copies, count, &frame, .line = 1};
    vec_push(&request.hints, (struct object_hint){raw->address, raw->address + raw->size,
                                                  .base = MACHINE_FIRST_ARGUMENT});
    struct resumption_plan plan;
    plan_resumptions(planner, &request, &plan);
    vec_each(each, &plan.sites) {
        check_site(raw, &each->site);
        require(each->copy < count && !plan.doubts[each->copy]);
    }
    resumption_plan_finish(&plan);
    vec_finish(&request.hints);
}

/* The last bytes of the code also say which parts of it are inlined copies. */
static void check_snippets(struct planner *planner, const struct raw_code *raw, uint8_t options)
{
    enum {
        COUNT = 2,
        BYTES_EACH = 5,
    };
    if (raw->size < (size_t)COUNT * BYTES_EACH)
        return;
    struct range ranges[COUNT][2];
    struct marker markers[COUNT];
    struct snippet snippets[COUNT];
    const struct line_row rows[] = {{raw->address, .line = 1},
                                    {raw->address + raw->size / 2, .line = 0}};
    const struct line_table lines = {rows, .count = COUNT_OF(rows)};
    for (size_t i = 0; i < COUNT; i++) {
        const uint8_t *bytes = raw->bytes + raw->size - (i + 1) * BYTES_EACH;
        for (size_t j = 0; j < 2; j++)
            ranges[i][j] = (struct range){raw->address + bytes[2 * j],
                                          raw->address + bytes[2 * j] + bytes[2 * j + 1]};
        markers[i] =
            (struct marker){raw->address + bytes[4] / 2, bytes[4] % 3, .is_inside = bytes[0] & 1};
        snippets[i] = (struct snippet){raw->address, ranges[i],    2,
                                       &markers[i],  bytes[4] & 1, .lines = &lines};
        snippets[i].is_merged = bytes[1] & 1;
        snippets[i].has_lost_marker = bytes[2] & 1;
    }
    struct snippet_request request = {snippets, COUNT, options & 1, options & 2, options & 4};
    struct snippet_plan plan;
    plan_snippets(planner, &request, &plan);
    vec_each(each, &plan.sites) {
        check_site(raw, &each->site);
        require(each->snippet < COUNT);
    }
    snippet_plan_finish(&plan);
    check_resumptions(planner, raw, snippets, COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header;
    if (size <= sizeof(header))
        return 0;
    memcpy(&header, data, sizeof(header));
    struct raw_code raw = {
        .bytes = data + sizeof(header),
        .size = size - sizeof(header),
        .address = BASE_ADDRESS,
    };
    lay_out(&raw, &header);

    struct planner *planner = raw_code_planner(&raw);
    if (header.options & 0x80)
        planner_avoid_calls(planner);
    for (size_t i = 0; i < REGION_COUNT; i++) {
        struct plan_request request = {
            .address = raw.regions[i].region.start,
            .returns = header.options & 3,
            .plain = header.options & 4,
            .needs_result = header.options & 8,
            .argument_count = header.options >> 4 & 7,
        };
        struct plan plan;
        plan_function(planner, &request, &plan);
        check_plan(&raw, &plan);
        plan_finish(&plan);

        struct site site;
        if (plan_caller_exit(planner, raw.address + header.regions[i].landing_pad, &site))
            check_site(&raw, &site);
    }
    check_snippets(planner, &raw, header.options);
    planner_destroy(planner);
    return 0;
}
