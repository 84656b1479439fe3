/* Names, probe syntax and operands from tables; images and spaces from this very program. */
#include "base/file.h"
#include "collectors/arch/usdt_operand.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/ifunc.h"
#include "collectors/symbols/match.h"
#include "collectors/symbols/names.h"
#include "collectors/symbols/nearest.h"
#include "collectors/symbols/pattern.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_made(char *made, const char *expected)
{
    assert_string_equal(made ? made : "(none)", expected);
    free(made);
}

static void names_are_shown_as_people_know_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.part.3.cold", "parse"},
        {"parse.llvm.8812", "parse"},
        {"parse.12", "parse"},
        {"parse.0.isra.0", "parse"},
        {"main.part", "main.part"},
        {"main.cold", "main.cold"},
        {"main.init.0", "main.init.0"},
        {"runtime.memmove.abi0", "runtime.memmove"},
        {"_ZN2db5Table3getEi.isra.0", "db::Table::get"},
        {"_ZN2db5Table4nameB5cxx11Ev", "db::Table::name"},
        {"_ZN2db5twiceIiEET_S1_", "db::twice<int>"},
        {"_ZN4shop5Table3get17h0123456789abcdefE", "shop::Table::get"},
        {"_RNvCs1234_4shop3get", "shop::get"},
        {"_RNvCsaFG123_4shop10CFGNode_of", "shop::CFGNode_of"},
        {"_ZN4llvm3addIiEENSt9enable_ifIXsr3std9is_signedIT_EE5valueEiE4typeES2_",
         "llvm::add<int>"},
        {"_Zbroken", "_Zbroken"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_made(name_for_display(cases[i][0]), cases[i][1]);
}

static void a_name_that_would_explode_stays_mangled(void **state)
{
    (void)state;
    /* Each template argument holds the one before it twice. */
    char *name = xstrdup("_Z1fI1PIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++) {
        char *longer = xprintf("%sS0_IS%c_S%c_E%s", name, *last, *last, last[1] ? "" : "Evv");
        free(name);
        name = longer;
    }
    assert_made(name_for_display(name), name);
    free(name);
    /* The same in a pack expansion, which libiberty searches through before it prints a letter. */
    name = xstrdup("_Z1fIDp1QI1PIiiE");
    for (const char *last = "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++) {
        char *longer = xprintf("%sS1_IS%c_S%c_E%s", name, *last, *last, last[1] ? "" : "EEvv");
        free(name);
        name = longer;
    }
    assert_made(name_for_display(name), name);
    free(name);
    const char *endless_binder = "_RINvC1a1fINtC1a1bEEINvC1a1fFGZZZZZZZZZ_EuE";
    assert_made(name_for_display(endless_binder), endless_binder);
}

static void a_pattern_fits_every_form_of_a_name(void **state)
{
    (void)state;
    static const struct {
        const char *glob, *name;
        enum pattern_fit fit;
    } cases[] = {
        {"std::vector::push_back", "_ZNSt6vectorIiSaIiEE9push_backERKi", FIT_NAME},
        {"std::allocator*", "_ZNSaIcEC1Ev", FIT_NAME},
        {"operator new", "_Znwm", FIT_NAME},
        {"operator new", "_Znam", FIT_NONE},
        {"operator<<", "_ZlsIiEvT_", FIT_NAME},
        {"main.Map", "main.Map[go.shape.[]int]", FIT_NAME},
        {"parse", "parse.isra.0", FIT_NAME},
        {"parse.isra*", "parse.isra.0", FIT_SUFFIX},
        {"parse", "parser", FIT_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pattern pattern;
        pattern_init(&pattern, cases[i].glob);
        assert_int_equal(pattern_fit(&pattern, cases[i].name), cases[i].fit);
        pattern_finish(&pattern);
    }
}

static void probes_are_split_at_the_right_colon(void **state)
{
    (void)state;
    static const struct {
        const char *text, *module, *pattern;
        enum probe_kind kind;
    } cases[] = {
        {"db::Table::*", "", "db::Table::*", PROBE_NAME},
        {"libstdc++:std::*", "libstdc++", "std::*", PROBE_NAME},
        {"/opt/a (1)/x.so:f", "/opt/a (1)/x.so", "f", PROBE_NAME},
        {"net/http.(*conn).serve", "", "net/http.(\\*conn).serve", PROBE_NAME},
        {"f::{closure:x}", "", "f::{closure:x}", PROBE_NAME},
        {"libc:0x1F", "libc", "0x1F", PROBE_ADDRESS},
        {"usdt:python:gc*", "", "python:gc*", PROBE_EVENT},
        {"libc:usdt:setjmp", "libc", "*:setjmp", PROBE_EVENT},
        {"usdt::parse", "", "usdt::parse", PROBE_NAME},
    };
    struct probe probe;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(probe_parse(&probe, cases[i].text, NULL));
        assert_string_equal(probe.module ? probe.module : "", cases[i].module);
        assert_string_equal(probe.pattern, cases[i].pattern);
        assert_int_equal(probe.kind, cases[i].kind);
        probe_finish(&probe);
    }
    static const char *const bad[] = {
        "", ":f", "libc:", "usdt:", "usdt:a:b:c", "a:0x", "a:0x10000000000000000"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct error error = {0};
        assert_false(probe_parse(&probe, bad[i], &error));
        assert_int_equal(error.kind, ERROR_USAGE);
    }
}

static void the_nearest_names_come_first(void **state)
{
    (void)state;
    static const char *const names[] = {"unrelated",      "getCommandName", "setCommand",
                                        "db::getCommand", "getCommand",     "getCommand"};
    struct nearest nearest;
    nearest_init(&nearest, "getcommand");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        nearest_offer(&nearest, "", names[i]);
    assert_made(nearest_finish(&nearest), "getCommand, db::getCommand or setCommand");
}

static bool find_stats(void *context, const char *name, uint64_t *address)
{
    (void)context;
    *address = 0x5000;
    return strcmp(name, "Stats") == 0;
}

static void operands_are_decoded_or_unknown(void **state)
{
    (void)state;
    /* Size, then base, index, scale and displacement: in brackets for memory. */
    static const char *const cases[][2] = {
        {"8@-144(%rbp)", "u8 [6 -1 1 -144] >>0"},
        {"1@%dil", "u1 (5 -1 1 0) >>0"},
        {"-1@%ah", "i1 (0 -1 1 0) >>8"},
        {"-4@$-1", "i4 (-1 -1 1 -1) >>0"},
        {"4@(%r12)", "u4 [12 -1 1 0] >>0"},
        {"8@(%rax,%rdx,8)", "u8 [0 1 8 0] >>0"},
        {"2@0x10(,%rcx,2)", "u2 [-1 2 2 16] >>0"},
        {"-4@40+Stats(%rip)", "i4 [16 -1 1 16424] >>0"},
        {"8@$Stats-8", "u8 (16 -1 1 16376) >>0"},
        {"8@Missing(%rip)", "?"},
        {"8@8(%rip)", "?"},
        {"8f@%xmm0", "?"},
        {"8@%fs:16", "?"},
        {"3@%rax", "?"},
        {"8@(%eax)", "?"},
        {"8@(%rax,%rbx,3)", "?"},
        {"8@", "?"},
    };
    const struct usdt_scope scope = {0x1000, find_stats, NULL};
    struct usdt_operand operands[USDT_MAX_OPERANDS], *got = operands;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(usdt_parse_operands(cases[i][0], &scope, operands), 1);
        assert_made(!got->decoded
                        ? xstrdup("?")
                        : xprintf("%c%d %c%d %d %d %lld%c >>%d", got->is_signed ? 'i' : 'u',
                                  got->size, got->in_memory ? '[' : '(', got->base, got->index,
                                  got->scale, (long long)got->displacement,
                                  got->in_memory ? ']' : ')', got->shift),
                    cases[i][1]);
    }
    assert_int_equal(usdt_parse_operands("4@DWORD PTR -4[rbp] 8@%rsi", &scope, operands), 2);
    assert_true(!operands[0].decoded && operands[1].decoded);
}

struct self {
    struct image_cache *cache;
    struct space *space;
};

static int read_self(void **state)
{
    struct self *self = *state = xcalloc(1, sizeof *self);
    self->cache = image_cache_create();
    self->space = space_read(self->cache, getpid(), NULL);
    return self->space ? 0 : -1;
}

static int release_self(void **state)
{
    struct self *self = *state;
    space_release(self->space);
    image_cache_destroy(self->cache);
    free(self);
    return 0;
}

static void an_address_leads_to_its_function_and_line(void **state)
{
    const struct self *self = *state;
    const struct module *module = space_module_at(self->space, (uintptr_t)find_stats);
    assert_ptr_equal(module, self->space->modules);
    assert_true(module->is_executable);
    uint64_t address = (uintptr_t)find_stats - module->bias;
    assert_string_equal(image_symbol_at(module->image, address + 1)->names[0], "find_stats");
    const char *file = NULL;
    int line = 0;
    assert_true(image_source_line(module->image, address, &file, &line));
    assert_non_null(strstr(file, "test_symbols.c"));
    assert_in_range(line, 1, __LINE__);

    static const char *const volatile relocated = "text";
    uint64_t pointer = 0;
    assert_true(image_pointer_at(module->image, (uintptr_t)&relocated - module->bias, &pointer));
    assert_int_equal(pointer + module->bias, (uintptr_t)relocated);
    module = space_module_at(self->space, getauxval(AT_SYSINFO_EHDR));
    assert_string_equal(image_name(module->image), "[vdso]");
}

static void an_ifunc_gives_the_variant_that_the_loader_picked(void **state)
{
    const struct self *self = *state;
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    uintptr_t variant = (uintptr_t)dlsym(libc, "strlen");
    dlclose(libc);
    struct probe probe;
    struct matches matches = {0};
    assert_true(probe_parse(&probe, "libc:strlen", NULL));
    assert_true(probe_resolve(&probe, self->cache, self->space, getpid(), &matches, NULL));
    assert_int_equal(matches.count, 1);
    assert_int_equal(matches.items[0].address + space_module_at(self->space, variant)->bias,
                     variant);
    assert_string_equal(matches.items[0].symbol, "strlen");
    matches_finish(&matches);
    probe_finish(&probe);
}

static void an_import_is_followed_with_or_without_the_process(void **state)
{
    const struct self *self = *state;
    struct image *from = self->space->modules[0].image;
    uint64_t slot = 0;
    size_t available = 0;
    const char *name = NULL;
    while (!(name = image_import_at(from, slot)) || strcmp(name, "getppid") != 0) {
        slot += sizeof slot;
        assert_true(slot < UINT32_MAX);
    }
    assert_true(getppid() >= 0);
    assert_non_null(image_bytes(from, slot, &available));
    const pid_t pids[] = {getpid(), 0};
    for (size_t i = 0; i < COUNT_OF(pids); i++) {
        struct image *image = NULL;
        uint64_t address = 0;
        assert_true(import_resolve(self->space, pids[i], from, slot, &image, &address));
        assert_string_equal(image_symbol_at(image, address)->names[0], "getppid");
    }
}

static void *wait_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void a_child_shares_images_also_after_its_main_thread_ends(void **state)
{
    const struct self *self = *state;
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        alarm(60);
        (void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pthread_create(&thread, NULL, wait_forever, NULL);
        syscall(SYS_exit, 0);
    }
    while (task_live_thread(child) == child)
        usleep(1000);
    struct space *space = space_read(self->cache, child, NULL);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_non_null(space);
    assert_ptr_equal(space->modules[0].image, self->space->modules[0].image);
    assert_true(space->has_generated_code && !self->space->has_generated_code);
    space_release(space);
    struct error error = {0};
    assert_null(space_read(self->cache, child, &error));
    assert_non_null(strstr(error.message, "no such process"));
}

static void a_file_that_changes_is_read_anew_and_never_crashes_us(void **state)
{
    const struct self *self = *state;
    size_t size = 0;
    char *content = file_read("/proc/self/exe", 1 << 30, &size, NULL);
    int fd = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(write(fd, content, size), size);
    char *path = xprintf("/proc/self/fd/%d", fd);
    struct image *image = image_cache_open(self->cache, path, NULL);
    assert_non_null(image);

    assert_int_equal(futimens(fd, (struct timespec[]){{1, 0}, {1, 0}}), 0);
    assert_ptr_equal(image_cache_open(self->cache, path, NULL), image);
    assert_int_equal(write(fd, "more", 4), 4);
    assert_ptr_not_equal(image_cache_open(self->cache, path, NULL), image);

    assert_int_equal(ftruncate(fd, 0), 0);
    size_t count = 1;
    image_symbols(image, &count);
    assert_int_equal(count, 0);
    close(fd);
    free(path);
    free(content);
}

#define on_self(test) cmocka_unit_test_setup_teardown(test, read_self, release_self)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_shown_as_people_know_them),
        cmocka_unit_test(a_name_that_would_explode_stays_mangled),
        cmocka_unit_test(a_pattern_fits_every_form_of_a_name),
        cmocka_unit_test(probes_are_split_at_the_right_colon),
        cmocka_unit_test(the_nearest_names_come_first),
        cmocka_unit_test(operands_are_decoded_or_unknown),
        on_self(an_address_leads_to_its_function_and_line),
        on_self(an_ifunc_gives_the_variant_that_the_loader_picked),
        on_self(an_import_is_followed_with_or_without_the_process),
        on_self(a_child_shares_images_also_after_its_main_thread_ends),
        on_self(a_file_that_changes_is_read_anew_and_never_crashes_us),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
