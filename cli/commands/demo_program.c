#include "cli/commands/demo_program.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/table.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

/* A function that stays one, under its own name. Each is also in demo_program.list. */
#if __has_attribute(noipa)
#define PROBED __attribute__((noipa, visibility("default")))
#else
#define PROBED __attribute__((noinline, visibility("default")))
#endif

enum {
    WEB_THREADS = 3,
    PRODUCTS = 60000,
    POPULAR_PRODUCTS = 200,
    CACHE_SLOTS = 2048,
    JOURNAL_ENTRIES = 4096,
    REQUEST_GAP_US = 8000, /* on average, in each web thread */
    ORDER_GAP_US = 40000,
    BESTSELLERS_ONE_IN = 400,
    FIRST_COMPACTION_S = 6,
    COMPACTION_EVERY_S = 20,
    COMPACTION_STEPS = 32,
    COMPACTION_PAUSE_US = 100000,
};

struct product {
    uint32_t id, price_cents, sold;
};

struct order {
    uint32_t product, quantity;
};

struct shop {
    struct product products[PRODUCTS]; /* not changed once the threads run */
    struct order journal[JOURNAL_ENTRIES];
    size_t journal_length;
};

struct worker {
    struct shop *shop;
    char name[16];
    uint64_t random_state;
    struct product cache[CACHE_SLOTS];
    char page[4096];
};

/* A variable with a name, so that an explanation can give it. */
__attribute__((visibility("default"))) pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;

const char *const demo_program_arguments[] = {
    "--category=web=serve_request",
    "--category=web=parse_http_request",
    "--category=web=render_html",
    "--category=data=load_product",
    "--category=data=cache_get_product",
    "--category=data=db_find_product",
    "--category=data=db_rank_bestsellers",
    "--category=orders=place_order",
    "--category=orders=journal_append",
    "--category=orders=journal_compact",
    "--fields=serve_request=request:str",
    "--fields=load_product=product:u32",
    "--fields=place_order=product:u32,quantity:u32",
    "--fields=usdt:shop:cache_*=product:u32",
    "--fields=usdt:shop:order_placed=product:u32,quantity:u32",
    NULL,
};

PROBED size_t serve_request(const char *request, struct worker *worker);
PROBED uint32_t parse_http_request(const char *request);
PROBED struct product load_product(uint32_t id, struct worker *worker);
PROBED const struct product *cache_get_product(uint32_t id, const struct worker *worker);
PROBED struct product db_find_product(uint32_t id, const struct shop *shop);
PROBED struct product db_rank_bestsellers(const struct shop *shop);
PROBED size_t render_html(const struct product *product, char *page, size_t capacity);
PROBED bool place_order(uint32_t product, uint32_t quantity, struct shop *shop);
PROBED bool journal_append(struct order order, struct shop *shop);
PROBED void journal_compact(struct shop *shop);

static uint32_t random_below(struct worker *worker, uint32_t limit)
{
    worker->random_state = hash_number(worker->random_state, 1);
    return (uint32_t)(worker->random_state % limit);
}

static void pause_us(int64_t duration_us)
{
    int64_t ns = duration_us * NS_PER_US;
    nanosleep(&(struct timespec){ns / NS_PER_S, ns % NS_PER_S}, NULL);
}

/* The product that is asked for, or 0 for the best seller. */
uint32_t parse_http_request(const char *request)
{
    const char *path = strstr(request, " /product/");
    return path ? (uint32_t)strtoul(path + strlen(" /product/"), NULL, 10) : 0;
}

/* The fast path. */
const struct product *cache_get_product(uint32_t id, const struct worker *worker)
{
    const struct product *slot = &worker->cache[id % CACHE_SLOTS];
    return slot->id == id ? slot : NULL;
}

/* The table has no index. */
struct product db_find_product(uint32_t id, const struct shop *shop)
{
    struct product found = {0};
    for (size_t i = 0; i < PRODUCTS; i++) {
        if (shop->products[i].id == id)
            found = shop->products[i];
    }
    return found;
}

static int compare_sales(const void *left, const void *right)
{
    const struct product *a = left;
    const struct product *b = right;
    return (a->sold < b->sold) - (a->sold > b->sold);
}

/* The rare slow call: it sorts the whole table. */
struct product db_rank_bestsellers(const struct shop *shop)
{
    struct product *ranking = xcalloc(PRODUCTS, sizeof(*ranking));
    memcpy(ranking, shop->products, sizeof(shop->products));
    qsort(ranking, PRODUCTS, sizeof(*ranking), compare_sales);
    struct product best = ranking[0];
    free(ranking);
    return best;
}

/* Its latency has two humps: hits and misses. */
struct product load_product(uint32_t id, struct worker *worker)
{
    const struct product *cached = cache_get_product(id, worker);
    if (cached) {
        DTRACE_PROBE1(shop, cache_hit, id);
        return *cached;
    }
    DTRACE_PROBE1(shop, cache_miss, id);
    struct product product = db_find_product(id, worker->shop);
    worker->cache[id % CACHE_SLOTS] = product;
    return product;
}

size_t render_html(const struct product *product, char *page, size_t capacity)
{
    size_t length = (size_t)snprintf(page, capacity, "<h1>Product %u</h1>", product->id);
    for (uint32_t count = 1; count <= 20 + product->id % 40 && length < capacity; count++) {
        uint32_t cents = count * product->price_cents;
        length += (size_t)snprintf(page + length, capacity - length, "<p>%u for %u.%02u</p>", count,
                                   cents / 100, cents % 100);
    }
    return length;
}

size_t serve_request(const char *request, struct worker *worker)
{
    uint32_t id = parse_http_request(request);
    struct product product = id ? load_product(id, worker) : db_rank_bestsellers(worker->shop);
    return render_html(&product, worker->page, sizeof(worker->page));
}

bool journal_append(struct order order, struct shop *shop)
{
    pthread_mutex_lock(&journal_lock);
    bool has_room = shop->journal_length < JOURNAL_ENTRIES;
    if (has_room)
        shop->journal[shop->journal_length++] = order;
    pthread_mutex_unlock(&journal_lock);
    return has_room;
}

bool place_order(uint32_t product, uint32_t quantity, struct shop *shop)
{
    if (db_find_product(product, shop).id != product)
        return false;
    bool placed = journal_append((struct order){product, quantity}, shop);
    if (placed)
        DTRACE_PROBE2(shop, order_placed, product, quantity);
    return placed;
}

/* Adds up the orders for one share of the products, leaving one entry for each. */
static void merge_orders(struct shop *shop, uint32_t share)
{
    struct order *journal = shop->journal;
    for (size_t i = 0; i < shop->journal_length; i++) {
        if (journal[i].product % COMPACTION_STEPS != share)
            continue;
        for (size_t j = shop->journal_length - 1; j > i; j--) {
            if (journal[j].product == journal[i].product) {
                journal[i].quantity += journal[j].quantity;
                journal[j] = journal[--shop->journal_length];
            }
        }
    }
}

/* The stall: it pauses to spare the CPU, but holds on to the lock meanwhile. */
void journal_compact(struct shop *shop)
{
    pthread_mutex_lock(&journal_lock);
    for (uint32_t step = 0; step < COMPACTION_STEPS; step++) {
        merge_orders(shop, step);
        pause_us(COMPACTION_PAUSE_US);
    }
    pthread_mutex_unlock(&journal_lock);
}

/* The load rises and falls over half a minute, so that graphs have something to show. */
static uint32_t request_gap_us(struct worker *worker)
{
    int64_t second = clock_monotonic_ns() / NS_PER_S % 30;
    uint32_t mean_us = REQUEST_GAP_US * (uint32_t)(70 + 4 * llabs(second - 15)) / 100;
    return random_below(worker, 2 * mean_us);
}

static void *web_thread(void *context)
{
    struct worker *worker = context;
    prctl(PR_SET_NAME, worker->name);
    for (;;) {
        char request[64] = "GET /bestsellers HTTP/1.1";
        uint32_t range = random_below(worker, 4) > 0 ? POPULAR_PRODUCTS : PRODUCTS;
        if (random_below(worker, BESTSELLERS_ONE_IN) > 0)
            snprintf(request, sizeof(request), "GET /product/%u HTTP/1.1",
                     1 + random_below(worker, range));
        serve_request(request, worker);
        pause_us(request_gap_us(worker));
    }
    return NULL;
}

static void *checkout_thread(void *context)
{
    struct worker *worker = context;
    prctl(PR_SET_NAME, worker->name);
    for (;;) {
        place_order(1 + random_below(worker, POPULAR_PRODUCTS), 1 + random_below(worker, 5),
                    worker->shop);
        pause_us(random_below(worker, 2 * ORDER_GAP_US));
    }
    return NULL;
}

static void *compactor_thread(void *context)
{
    struct worker *worker = context;
    prctl(PR_SET_NAME, worker->name);
    sleep(FIRST_COMPACTION_S);
    for (;;) {
        journal_compact(worker->shop);
        sleep(COMPACTION_EVERY_S);
    }
    return NULL;
}

/* The thread and its worker last as long as the process. */
static bool start_thread(struct shop *shop, const char *name, void *(*run)(void *))
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    worker->shop = shop;
    worker->random_state = hash_text(0, name);
    snprintf(worker->name, sizeof(worker->name), "%s", name);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, worker) == 0)
        return pthread_detach(thread) == 0;
    free(worker);
    return false;
}

int demo_program_main(void)
{
    pid_t parent = getppid();
    prctl(PR_SET_NAME, DEMO_PROGRAM_NAME);
    struct shop *shop = xcalloc(1, sizeof(*shop));
    for (uint32_t i = 0; i < PRODUCTS; i++) {
        uint64_t bits = hash_number(0, i);
        shop->products[i] = (struct product){i + 1, 100 + bits % 9900, (bits >> 32) % 100000};
    }

    bool started = start_thread(shop, "checkout", checkout_thread) &&
                   start_thread(shop, "compactor", compactor_thread);
    for (int i = 1; started && i <= WEB_THREADS; i++) {
        char name[16];
        snprintf(name, sizeof(name), "web-%d", i);
        started = start_thread(shop, name, web_thread);
    }
    while (started && getppid() == parent)
        pause_us(100000);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
