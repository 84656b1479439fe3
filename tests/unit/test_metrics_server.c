#include "cli/output/metrics_server.h"
#include "tests/unit/made_snapshot.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static int send_request(const struct metrics_server *server, const char *request)
{
    const char *url = metrics_server_url(server);
    assert_memory_equal(url, "http://127.0.0.1:", 17);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(url + 17, NULL, 10)),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(write(fd, request, strlen(request)), strlen(request));
    return fd;
}

static bool reply_has(const struct metrics_server *server, const char *request, const char *wanted)
{
    FILE *stream = fdopen(send_request(server, request), "r");
    char *reply = NULL;
    assert_true(getdelim(&reply, &(size_t){0}, '\0', stream) > 0);
    bool found = strstr(reply, wanted) != NULL;
    free(reply);
    fclose(stream);
    return found;
}

static void publish(struct metrics_server *server, int64_t lost_stacks)
{
    struct snapshot *snapshot = (struct snapshot *)made_snapshot(1);
    snapshot->lost[LOST_STACKS] = lost_stacks;
    metrics_server_publish(server, snapshot);
    snapshot_release(snapshot);
}

static void it_serves_the_latest_snapshot_past_a_silent_client(void **state)
{
    (void)state;
    const char *scrape = "GET /metrics HTTP/1.0\r\n\r\n";
    struct metrics_server *server = metrics_server_create("0", false, NULL);
    assert_non_null(server);
    int silent = send_request(server, "GET /met");
    assert_true(reply_has(server, scrape, " 503 "));
    publish(server, 1);
    assert_true(reply_has(server, scrape, "perfdash_lost_total{kind=\"stacks\"} 1\n"));
    publish(server, 2);
    publish(server, 3);
    assert_true(reply_has(server, scrape, "perfdash_lost_total{kind=\"stacks\"} 3\n"));
    assert_false(reply_has(server, scrape, "value="));
    assert_true(reply_has(server, "GET /other HTTP/1.0\r\n\r\n", " 404 "));
    assert_true(reply_has(server, "POST /metrics HTTP/1.0\r\n\r\n", " 405 "));
    metrics_server_destroy(server);
    close(silent);
}

static void a_bad_address_is_bad_usage(void **state)
{
    (void)state;
    static const char *const addresses[] = {"", "http", "65536", "-1", "127.0.0.1:", "::1:80"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct error error = {0};
        assert_null(metrics_server_create(addresses[i], false, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_serves_the_latest_snapshot_past_a_silent_client),
        cmocka_unit_test(a_bad_address_is_bad_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
