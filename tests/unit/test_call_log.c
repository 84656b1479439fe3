#include "base/file.h"
#include "cli/output/call_log.h"
#include "snapshot/formats/csv.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    WAIT_MS = 60000
};

static const struct log_row row = {.thread = "worker", .category = "app", .name = "work"};

static int name_file(void **state)
{
    char *path = xstrdup("/tmp/perfdash-log-XXXXXX");
    close(mkstemp(path));
    *state = path;
    return unlink(path);
}

static int remove_file(void **state)
{
    int status = unlink(*state);
    free(*state);
    return status;
}

/* Checks that the file is one header and whole rows, and counts the rows. */
static int64_t count_rows(const char *path)
{
    char *text = file_read(path, 1 << 30, NULL, NULL);
    assert_memory_equal(text, CSV_LOG_COLUMNS "\n", sizeof CSV_LOG_COLUMNS);
    int64_t rows = 0;
    int commas = 0;
    for (const char *at = text + sizeof CSV_LOG_COLUMNS; *at; at++) {
        commas += *at == ',';
        if (*at == '\n' || !at[1]) {
            assert_true(*at == '\n' && commas == 14);
            commas = 0;
            rows++;
        }
    }
    free(text);
    return rows;
}

static void two_writers_share_a_private_file(void **state)
{
    struct call_log *logs[] = {call_log_create(*state, NULL), call_log_create(*state, NULL)};
    for (int i = 0; i < 40000; i++)
        assert_true(call_log_add(logs[i % 2], &row));
    call_log_destroy(logs[0]);
    call_log_destroy(logs[1]);
    assert_int_equal(count_rows(*state), 40000);
    struct stat status;
    assert_int_equal(stat(*state, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void a_full_file_keeps_whole_rows_and_counts_the_rest(void **state)
{
    struct call_log *log = call_log_create(*state, NULL);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, usual.rlim_max});
    for (int i = 0; i < 1000; i++)
        call_log_add(log, &row);
    assert_true(call_log_flush(log, WAIT_MS));
    setrlimit(RLIMIT_FSIZE, &usual);

    struct error error = {0};
    assert_true(call_log_take_failure(log, &error));
    assert_non_null(strstr(error.message, "File too large"));
    assert_false(call_log_take_failure(log, &error));
    int64_t lost = call_log_take_lost(log);
    assert_in_range(lost, 1, 999);
    assert_int_equal(count_rows(*state), 1000 - lost);

    call_log_add(log, &row);
    call_log_destroy(log);
    assert_int_equal(count_rows(*state), 1001 - lost);
}

static void a_stalled_writer_drops_rows_rather_than_wait(void **state)
{
    struct call_log *log = call_log_create(*state, NULL);
    int holder = open(*state, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(holder, LOCK_EX), 0);
    char name[4000] = "";
    memset(name, 'x', sizeof name - 1);
    struct log_row wide = row;
    wide.name = name;
    int64_t accepted = 0;
    while (accepted < 100000 && call_log_add(log, &wide))
        accepted++;
    assert_true(accepted < 100000);
    close(holder);
    assert_true(call_log_flush(log, WAIT_MS));
    assert_int_equal(count_rows(*state) + call_log_take_lost(log), accepted);
    call_log_destroy(log);
}

static void a_rotated_file_gets_its_header_again(void **state)
{
    struct call_log *log = call_log_create(*state, NULL);
    assert_int_equal(truncate(*state, 0), 0);
    call_log_add(log, &row);
    call_log_destroy(log);
    assert_int_equal(count_rows(*state), 1);
}

static void write_rows(struct call_log *log, int count)
{
    for (int i = 0; i < count; i++)
        assert_true(call_log_add(log, &row));
    assert_true(call_log_flush(log, WAIT_MS));
}

static void a_deleted_or_renamed_file_is_opened_again(void **state)
{
    char *old = xprintf("%s.1", (char *)*state);
    struct call_log *log = call_log_create(*state, NULL);
    assert_int_equal(unlink(*state), 0);
    write_rows(log, 3);
    assert_int_equal(rename(*state, old), 0);
    write_rows(log, 5);
    assert_int_equal(count_rows(old), 3);

    assert_int_equal(rename(*state, old), 0);
    close(open(*state, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    write_rows(log, 7);
    assert_int_equal(count_rows(old), 5);
    assert_int_equal(count_rows(*state), 7);
    assert_int_equal(call_log_take_lost(log), 0);
    call_log_destroy(log);
    unlink(old);
    free(old);
}

static void rows_between_a_copy_and_a_truncation_are_written_again(void **state)
{
    char *old = xprintf("%s.1", (char *)*state);
    struct call_log *log = call_log_create(*state, NULL);
    write_rows(log, 30);
    char *text = file_read(*state, 1 << 20, NULL, NULL);
    FILE *copy = fopen(old, "we");
    fputs(text, copy);
    fclose(copy);
    write_rows(log, 4);
    assert_int_equal(truncate(*state, 0), 0);
    write_rows(log, 0);
    assert_int_equal(count_rows(*state), 4);
    assert_int_equal(call_log_take_lost(log), 0);
    call_log_destroy(log);
    unlink(old);
    free(old);
    free(text);
}

static void a_link_in_its_place_is_not_written_through(void **state)
{
    char *other = xprintf("%s-other", (char *)*state);
    close(open(other, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    struct call_log *log = call_log_create(*state, NULL);
    for (int hard = 0; hard < 2; hard++) {
        assert_int_equal(unlink(*state), 0);
        assert_int_equal((hard ? link : symlink)(other, *state), 0);
        write_rows(log, 3);
        assert_int_equal(call_log_take_lost(log), 3);
    }
    struct error error = {0};
    assert_true(call_log_take_failure(log, &error));
    assert_non_null(strstr(error.message, "symbolic link has taken its place"));
    call_log_destroy(log);
    struct stat status;
    assert_int_equal(stat(other, &status), 0);
    assert_int_equal(status.st_size, 0);
    unlink(other);
    free(other);
}

int main(void)
{
#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, name_file, remove_file)
    const struct CMUnitTest tests[] = {
        WITH_FILE(two_writers_share_a_private_file),
        WITH_FILE(a_full_file_keeps_whole_rows_and_counts_the_rest),
        WITH_FILE(a_stalled_writer_drops_rows_rather_than_wait),
        WITH_FILE(a_rotated_file_gets_its_header_again),
        WITH_FILE(a_deleted_or_renamed_file_is_opened_again),
        WITH_FILE(rows_between_a_copy_and_a_truncation_are_written_again),
        WITH_FILE(a_link_in_its_place_is_not_written_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
