/* Calls whose arguments and results are known, for filters and splits. */
#include "target.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/sdt.h>

/* Far from anything that the program reads, so that only a filter brings them into memory. */
static const struct {
    char before[128 << 10], names[3][16], after[128 << 10];
} constants = {.names = {"acme", "acme-east", "globex"}};
static const char *const tenants[] = {constants.names[0], constants.names[1], constants.names[2],
                                      NULL};

PROBED void inner(void)
{
    KEEP(0);
}

/* Fails for one id in five. */
PROBED int serve(const char *tenant, int id, int64_t sleep_ns)
{
    DTRACE_PROBE2(shop, sale, tenant, id);
    inner();
    if (sleep_ns)
        target_sleep(sleep_ns);
    return id % 5 ? id : -1;
}

PROBED void query(const char *text, int64_t sleep_ns)
{
    KEEP(text);
    if (sleep_ns)
        target_sleep(sleep_ns);
}

PROBED void finish(int descriptor)
{
    close(descriptor);
}

static void *hang(void *tenant)
{
    KEEP(serve(tenant, 1, 600000 * MS));
    return NULL;
}

static void run_queries(long count)
{
    char text[100];
    for (long i = 0; i < count; i++) {
        snprintf(text, sizeof text, "SELECT * FROM t%ld WHERE id = %ld AND s = 'x'", i % 2, i);
        query(text, 0);
    }
    query("DELETE FROM late WHERE id IN (1, 2)", 60 * MS);
}

/* Each descriptor has the number of the one before. */
static void use_descriptors(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) == 0);
    target_tell("port", ntohs(address.sin_port));
    finish(open("/dev/null", O_RDONLY));
    finish(open("/dev/zero", O_RDONLY));
    finish(open("/dev/null", O_RDONLY));
    int client = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(client, (void *)&address, sizeof address) == 0);
    finish(client);
    finish(-1);
}

/* Most calls are short, and one tenant has a long one now and then. */
static void run_hot(int64_t for_ns)
{
    int64_t count = 0;
    for (int64_t end_ns = target_now_ns() + for_ns; target_now_ns() < end_ns; count++) {
        KEEP(serve(tenants[count % 3], 1, count % 150000 == 2 ? 110 * MS : 0));
        target_spin(2000);
    }
    target_tell("calls", count);
}

/* Until the test's next line. */
static void run_paced(void)
{
    int count = 0;
    for (; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0; count++) {
        KEEP(serve(tenants[count % 4], count, 0));
        target_sleep(MS / 20);
    }
    while (read(STDIN_FILENO, &(char){0}, 1) == 1 &&
           poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 1)
        continue;
    target_tell("calls", count);
}

int main(void)
{
    pthread_t thread;
    for (const char *line; (line = target_next());) {
        for (int id = 0; target_asks(line, "serve") && id < target_number(line); id++) {
            KEEP(serve(tenants[id % 4], id, 0));
            target_pace();
        }
        if (target_asks(line, "hang"))
            MUST(pthread_create(&thread, NULL, hang, (void *)tenants[target_number(line)]) == 0);
        if (target_asks(line, "query"))
            run_queries(target_number(line));
        if (target_asks(line, "descriptors"))
            use_descriptors();
        if (target_asks(line, "paced"))
            run_paced();
        if (target_asks(line, "hot"))
            run_hot(target_number(line) * MS);
    }
    return 0;
}
