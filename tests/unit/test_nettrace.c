/* Streams that .NET 8 and 10 sent for the steps `types`, `cache 10` and `orders 2` of shop.cs. */
#include "base/file.h"
#include "base/table.h"
#include "collectors/runtimes/dotnet/event_rules.h"
#include "collectors/runtimes/dotnet/ipc.h"
#include "collectors/runtimes/dotnet/nettrace.h"
#include "collectors/runtimes/dotnet/payload.h"
#include "collectors/runtimes/dotnet/sorter.h"
#include "collectors/runtimes/dotnet/utf16.h"
#include "snapshot/value.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static const char *const recordings[] = {"tests/fuzz/corpus/nettrace/net8.nettrace",
                                         "tests/fuzz/corpus/nettrace/net10.nettrace"};

struct reading {
    char *text; /* a line for each event */
    size_t count;
    enum nettrace_result result;
    int64_t dropped;
};

static struct reading read_stream(const char *data, size_t size, size_t piece_bytes)
{
    static struct payload_room room;
    struct reading reading = {.result = NETTRACE_HUNGRY};
    size_t length = 0;
    FILE *lines = open_memstream(&reading.text, &length);
    struct nettrace *trace = nettrace_create();
    for (size_t at = 0; at < size && reading.result == NETTRACE_HUNGRY; at += piece_bytes) {
        nettrace_put(trace,
                     (struct bytes){(const uint8_t *)data + at, MIN(piece_bytes, size - at)});
        struct trace_event event;
        for (; (reading.result = nettrace_next(trace, &event)) == NETTRACE_EVENT; reading.count++) {
            struct fields fields = payload_decode(&event, &room);
            char *name = event_full_name(event.type);
            char *values = fields_format(&fields);
            fprintf(lines, "%s%s%s %s\n", name, event.activity[0] ? " activity" : "",
                    event.stack.size ? " stack" : "", values);
            free(name);
            free(values);
        }
    }
    reading.dropped = nettrace_dropped(trace);
    nettrace_destroy(trace);
    fclose(lines);
    return reading;
}

static void test_recordings_give_their_events(void **state)
{
    static const char *const expected[] = {
        "Shop-Events:Types stack yes=true letter=\"é\" tiny=200 small=-3 large=-5000000000 ",
        " half=0.5 real=2.25 id=\"00112233-4455-6677-8899-aabbccddeeff\" ",
        "Shop-Events:Blob stack data=\"0102ff\"\n",
        "Shop-Dynamic:Sold stack paid=true item.name=\"hat\" item.price=3 letter=\"x\" last=9\n",
        "Shop-Dynamic:Listed stack sizes=\"[4, 5]\" last=9\n",
        "Shop-Dynamic:Tagged stack shelf=\"top\"\n",
        "Shop-Events:CacheHit stack cache=\"prices\" bytes=6\nShop-Events:CacheMiss stack ",
        "Shop-Events:OrderStart activity stack customer=\"quick\" number=1\n",
        "Shop-Events:OrderStop activity stack status=200\n",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recordings); i++) {
        size_t size = 0;
        char *data = file_read(recordings[i], 1 << 20, &size, NULL);
        struct reading whole = read_stream(data, size, size);
        struct reading trickled = read_stream(data, size, 1);
        assert_int_equal(whole.result, NETTRACE_ENDED);
        assert_int_equal(whole.dropped, 0);
        assert_string_equal(whole.text, trickled.text);
        for (size_t k = 0; k < COUNT_OF(expected); k++)
            if (!strstr(whole.text, expected[k]))
                fail_msg("no %s in:\n%s", expected[k], whole.text);
        free(whole.text);
        free(trickled.text);
        free(data);
    }
}

static void test_a_stream_that_is_cut_gives_a_beginning(void **state)
{
    (void)state;
    size_t size = 0;
    char *data = file_read(recordings[0], 1 << 20, &size, NULL);
    struct reading whole = read_stream(data, size, size);
    for (size_t length = 1; length < size; length += 7) {
        struct reading part = read_stream(data, length, length);
        assert_int_equal(part.result, NETTRACE_HUNGRY);
        assert_memory_equal(part.text, whole.text, strlen(part.text));
        free(part.text);
    }
    free(whole.text);
    free(data);
}

/* The last sequence point has the number that each thread has reached. */
static void test_a_gap_in_the_numbers_counts_as_dropped(void **state)
{
    (void)state;
    size_t size = 0;
    char *data = file_read(recordings[0], 1 << 20, &size, NULL);
    data[size - 2 - sizeof(uint32_t)] += 5;
    struct reading reading = read_stream(data, size, size);
    assert_int_equal(reading.dropped, 5);
    free(reading.text);
    free(data);
}

static void test_a_huge_block_is_refused_at_once(void **state)
{
    (void)state;
    size_t size = 0;
    char *data = file_read(recordings[0], 1 << 20, &size, NULL);
    char *name = memmem(data, size, "EventBlock", strlen("EventBlock"));
    name[strlen("EventBlock") + 4] = 0x7f;
    struct reading reading = read_stream(data, size, size);
    assert_int_equal(reading.result, NETTRACE_DAMAGED);
    free(reading.text);
    free(data);
}

static void test_strings_survive_both_ways(void **state)
{
    (void)state;
    const char *original = "aé€😀";
    uint16_t units[16];
    char text[16];
    bool cut = false;
    struct bytes string = {(const uint8_t *)units, 2 * utf16_from_utf8(original, units)};
    assert_int_equal(string.size, 10);
    utf16_to_utf8(string, text, sizeof text, &cut);
    assert_string_equal(text, original);
    assert_false(cut);
    utf16_to_utf8(string, text, strlen(original), &cut);
    assert_string_equal(text, "aé€");
    assert_true(cut);
    utf16_to_utf8(bytes_slice(string, 0, 8), text, sizeof text, NULL);
    assert_string_equal(text, "aé€\uFFFD");
}

/* Answers one command as a runtime of this version does, or for NULL as one before .NET 6. */
static void answer(int listener, const char *version)
{
    char request[64];
    int fd = -1;
    do
        fd = accept(listener, NULL, NULL);
    while (read(fd, request, sizeof request) <= 0);
    struct ipc_payload payload = {0};
    if (version) {
        ipc_put_bytes(&payload, (char[24]){0}, 24);
        const char *const texts[] = {"./shop", "Linux", "x64", "shop", version};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            ipc_put_string(&payload, texts[i]);
    } else {
        ipc_put_u32(&payload, 0x80131385);
    }
    _exit(!ipc_send(fd, (enum ipc_command)(version ? 0xff00 : 0xffff), &payload, NULL));
}

static void test_a_runtime_that_is_too_old_is_named(void **state)
{
    static const struct {
        const char *version, *message;
    } cases[] = {{"9.0.4", ""}, {"6.0.36", ".NET 6, which is too old"}, {NULL, "5 or earlier"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "/tmp/dotnet-diagnostic-%d-1-socket",
                 getpid());
        int listener = socket(AF_UNIX, SOCK_STREAM, 0);
        assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
        assert_int_equal(listen(listener, 4), 0);
        pid_t server = fork();
        if (server == 0)
            answer(listener, cases[i].version);
        struct endpoint endpoint;
        struct error error = {0};
        int version = 0;
        bool ok = ipc_open(&endpoint, getpid(), &version, &error);
        endpoint_close(&endpoint);
        unlink(address.sun_path);
        close(listener);
        waitpid(server, NULL, 0);
        assert_int_equal(ok ? version : 0, *cases[i].message ? 0 : 9);
        assert_non_null(strstr(error.message, cases[i].message));
    }
}

static void test_the_sorter_gives_events_in_order_up_to_a_time(void **state)
{
    (void)state;
    struct sorter sorter = {0};
    for (uint64_t i = 0; i < 1000; i++)
        sorter_put(&sorter, &(struct trace_event){.at_ns = (int64_t)(hash_number(1, i) % 100),
                                                  .payload = {(uint8_t *)&i, sizeof i}});
    uint64_t last = 0;
    size_t count = 0;
    for (int64_t until_ns = 9; until_ns < 100; until_ns += 10) {
        for (const struct trace_event *event; (event = sorter_take(&sorter, until_ns)); count++) {
            /* Those of one time stay as they came. */
            uint64_t rank = (uint64_t)event->at_ns * 1000 + bytes_number(event->payload, 0, 8) + 1;
            assert_true(rank > last && event->at_ns <= until_ns);
            last = rank;
        }
    }
    assert_int_equal(count, 1000);
    sorter_finish(&sorter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_sorter_gives_events_in_order_up_to_a_time),
        cmocka_unit_test(test_recordings_give_their_events),
        cmocka_unit_test(test_a_stream_that_is_cut_gives_a_beginning),
        cmocka_unit_test(test_a_gap_in_the_numbers_counts_as_dropped),
        cmocka_unit_test(test_a_huge_block_is_refused_at_once),
        cmocka_unit_test(test_strings_survive_both_ways),
        cmocka_unit_test(test_a_runtime_that_is_too_old_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
