/*
 * Plans every function of a file, for the tests that check plans against other tools.
 *
 *     dump_plans FILE plain|sites|auto
 *
 * Functions that only the unwind table knows are found by their bounds. The output has a line for
 * each function, followed by one for each of its sites; the fields are separated by tabs.
 */
#include "base/clock.h"
#include "collectors/plan/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_plan(struct image *image, uint64_t address, uint64_t end, const struct plan *plan)
{
    static const char *const kinds[] = {
        [PLAN_REFUSED] = "refused",
        [PLAN_COUNT_ONLY] = "counted",
        [PLAN_SITES] = "sites",
        [PLAN_TRAMPOLINE] = "trampoline",
    };
    const struct symbol *symbol = image_symbol_at(image, address);
    printf("function\t%" PRIx64 "\t%" PRIx64 "\t%s\t%s\t%s\n", address, end,
           symbol ? symbol->names[0] : "", kinds[plan->kind], plan->note ? plan->note : "");
    vec_each(site, &plan->sites)
        printf("%s\t%" PRIx64 "\t%d\t%d\t%d\n", site_role_name(site->role), site->address,
               site->frame_offset, site->condition, site->emulated);
}

static void plan_all(struct image *image, struct plan_request request)
{
    struct planner *planner = planner_create(image);
    uint64_t address, limit, end;
    int64_t spent_ns = 0;
    for (size_t i = 0; image_code_range(image, i, &address, &limit); i++) {
        for (; address < limit; address = MAX(end, address + 1)) {
            end = address;
            if (image_in_plt(image, address) ||
                !image_bounds_at(image, address, &request.address, &end))
                continue;
            struct plan plan;
            int64_t start_ns = clock_monotonic_ns();
            plan_function(planner, &request, &plan);
            spent_ns += clock_monotonic_ns() - start_ns;
            print_plan(image, request.address, end, &plan);
            plan_finish(&plan);
        }
    }
    planner_destroy(planner);
    fprintf(stderr, "planned in %" PRId64 " ms\n", spent_ns / NS_PER_MS);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: dump_plans FILE plain|sites|auto\n", stderr);
        return ERROR_USAGE;
    }
    struct error error = {0};
    struct image *image = image_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], "/", &error);
    if (!image) {
        fprintf(stderr, "%s\n", error.message);
        return ERROR_FAILED;
    }
    plan_all(image, (struct plan_request){
                        .plain = strcmp(argv[2], "plain") == 0,
                        .returns = strcmp(argv[2], "auto") == 0 ? RETURNS_AUTO : RETURNS_SITES,
                    });
    image_destroy(image);
    return 0;
}
