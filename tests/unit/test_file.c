#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static int enter_new_folder(void **state)
{
    char *folder = xstrdup("/tmp/perfdash-XXXXXX");

    *state = folder;
    unsetenv("SUDO_UID");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

/* Fails where a temporary file, whose name starts with a dot, was left behind. */
static int remove_folder(void **state)
{
    glob_t found = {0};

    glob("*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    int result = rmdir(*state);
    free(*state);
    return result;
}

static bool write_text(FILE *stream, const void *text, struct error *error)
{
    (void)error;
    fputs(text, stream);
    return true;
}

static bool write_and_fail(FILE *stream, const void *text, struct error *error)
{
    fputs(text, stream);
    return error_fail(error, "gave up");
}

static void assert_holds(const char *path, const char *expected)
{
    char *text = file_read_text(path, 1000, NULL, NULL);

    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

static void put_bytes(const char *path, const char *bytes, size_t size)
{
    FILE *stream = fopen(path, "w");

    assert_non_null(stream);
    assert_int_equal(fwrite(bytes, 1, size, stream), size);
    fclose(stream);
}

#define put(path, literal) put_bytes(path, literal, sizeof(literal) - 1)

static void a_save_replaces_the_file_with_a_private_one(void **state)
{
    (void)state;
    struct stat status;

    put("file", "old");
    assert_true(file_save("file", write_text, "new", NULL));
    assert_holds("file", "new");
    assert_int_equal(stat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void a_failed_save_keeps_the_old_file(void **state)
{
    (void)state;
    struct error error = {0};

    put("file", "old");
    assert_false(file_save("file", write_and_fail, "half", &error));
    assert_string_equal(error.message, "gave up");
    assert_holds("file", "old");
}

static void a_full_device_is_an_error(void **state)
{
    (void)state;
    struct error error = {0};

    assert_false(file_save("/dev/full", write_text, "new", &error));
    assert_int_equal(error.code, ENOSPC);
}

static void a_save_goes_through_our_own_link(void **state)
{
    (void)state;
    put("file", "old");
    assert_int_equal(symlink("file", "link"), 0);
    assert_true(file_save("link", write_text, "new", NULL));
    assert_holds("file", "new");
}

static void a_new_name_is_never_a_taken_one(void **state)
{
    (void)state;
    put("shot.json", "first");
    char *name = file_save_new("shot", ".json", write_text, "second", NULL);
    assert_string_equal(name, "shot-2.json");
    assert_holds("shot.json", "first");
    assert_holds(name, "second");
    free(name);
}

static void checking_a_path_creates_nothing(void **state)
{
    (void)state;
    struct error error = {0};

    assert_true(file_check_writable("file", NULL));
    assert_int_not_equal(access("file", F_OK), 0);
    assert_false(file_check_writable("missing/file", &error));
    assert_int_equal(error.code, ENOENT);
    assert_false(file_check_writable(".", &error));
    assert_int_equal(error.code, EISDIR);
    assert_false(file_check_writable("", NULL));
}

static void text_reads_the_same_in_every_encoding(void **state)
{
    (void)state;
    put("marked", "\xef\xbb\xbf{}µ");
    put("little", "\xff\xfe{\0}\0\xb5\0");
    put("big", "\xfe\xff\0{\0}\0\xb5");
    assert_holds("marked", "{}µ");
    assert_holds("little", "{}µ");
    assert_holds("big", "{}µ");
}

static void utf16_without_a_mark_is_refused_by_name(void **state)
{
    (void)state;
    struct error error = {0};

    put("little", "{\0}\0\xb5\0");
    put("big", "\0{\0}\0\xb5");
    assert_null(file_read_text("big", 1000, NULL, NULL));
    assert_null(file_read_text("little", 1000, NULL, &error));
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_non_null(strstr(error.message, "UTF-16 without a byte-order mark"));
}

static void cut_off_or_endless_input_is_refused(void **state)
{
    (void)state;
    struct error error = {0};

    put("cut", "\xff\xfe{\0}");
    assert_null(file_read_text("cut", 1000, NULL, &error));
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_non_null(strstr(error.message, "cut-off UTF-16 at byte 4"));
    assert_null(file_read("cut", 4, NULL, NULL));
    assert_null(file_read("/dev/zero", 100000, NULL, &error));
    assert_non_null(strstr(error.message, "too large"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_save_replaces_the_file_with_a_private_one,
                                        enter_new_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_failed_save_keeps_the_old_file, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_full_device_is_an_error, enter_new_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_save_goes_through_our_own_link, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_new_name_is_never_a_taken_one, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(checking_a_path_creates_nothing, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(text_reads_the_same_in_every_encoding, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(utf16_without_a_mark_is_refused_by_name, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(cut_off_or_endless_input_is_refused, enter_new_folder,
                                        remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
