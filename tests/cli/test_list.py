"""`perfdash list` against binutils' reading of the same files, and against running processes."""

import os
import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness.machine import tool
from harness.servers import NOBODY

Row = namedtuple("Row", "module address size name")
ROW = re.compile(r"^(\S+) +(0x[0-9a-f]+) +(\d+|-)  (.+?)(?:  .*)?$", re.MULTILINE)
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def rows(result):
    return [Row(m, int(a, 16), size, name) for m, a, size, name in ROW.findall(result.stdout)]


def names(result):
    return [row.name for row in rows(result)]


def addresses(result):
    return sorted(row.address for row in rows(result))


def call(program, *words, **options):
    command = [tool(program), *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def nm(path, *options):
    lines = call("nm", "--defined-only", *options, path, text=True).splitlines()
    return {name: int(address, 16) for address, _, name in (line.split(" ", 2) for line in lines)}


@pytest.fixture
def program(build):
    return build("symbols.c")


@pytest.fixture
def stripped(program, tmp_path):
    """A copy with no symbols, beside which they lie in symbols.debug."""
    call("objcopy", "--only-keep-debug", "--compress-debug-sections", program, tmp_path / "symbols.debug")
    call("strip", "-o", tmp_path / "symbols", program)
    return tmp_path / "symbols"


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ""),
        ("gcc", "-no-pie -fno-pie"),
        ("gcc", "-static"),
        ("gcc", "-static-pie"),
        ("clang", "-fuse-ld=lld"),
    ],
)
def test_every_layout_is_read_from_a_process(perfdash, launch, compiler, flags):
    target = launch("symbols.c", compiler=compiler, flags=flags)
    truth = nm(target.path)
    assert addresses(perfdash("list", target.pid, "work")) == [truth["work"]]
    assert addresses(perfdash("list", target.pid, "picked")) == [truth["picked_fast"]]
    assert names(perfdash("list", target.pid, "strlen")) == ["strlen"]
    in_process = perfdash("list", target.pid, f"symbols:{target.truth['local_work']:#x}")
    assert names(in_process) == ["local_work"]


@pytest.mark.parametrize(
    "probe, symbols",
    [
        ("*work", ["work", "local_work"]),
        ("__internal_work", ["work"]),
        ("cloned", ["cloned.isra.0", "cloned.constprop.0.isra.0"]),
        ("split*", ["split"]),
        ("split.part.0", ["split.part.0"]),
        ("headless", ["headless.part.0"]),
        ("sizeless", ["sizeless"]),
        ("untyped*", ["untyped"]),
        ("picked", ["picked_fast", "picked_plain"]),
    ],
)
def test_a_probe_names_these_functions(perfdash, program, probe, symbols):
    truth = nm(program)
    assert addresses(perfdash("list", program, probe)) == sorted(truth[name] for name in symbols)


def test_aliases_go_by_the_best_known_name_unless_another_is_asked_for(perfdash):
    assert names(perfdash("list", LIBC, "__libc_malloc")) == ["__libc_malloc"]
    listed = names(perfdash("list", LIBC))
    assert {"malloc", "free", "read", "open", "strlen"} <= set(listed)
    assert not {"__libc_malloc", "cfree", "__restore_rt"} & set(listed)


@pytest.mark.parametrize(
    "probe, note",
    [("split", ".part"), ("headless", "inlined head"), ("picked", "one of 2 variants")],
)
def test_what_may_mislead_has_a_note(perfdash, program, probe, note):
    assert note in perfdash("list", program, probe).stdout


@pytest.mark.parametrize(
    "name, reason",
    [
        ("_start", "never called"),
        ("my_restorer", "never called"),
        ("split.cold", "piece of another function"),
        ("table_in_text", "is data"),
        ("untyped_table", "may be data"),
    ],
)
def test_what_is_no_function_is_refused(perfdash, program, name, reason):
    assert reason in perfdash("list", program, name, status=1).stderr
    assert nm(program)[name] not in addresses(perfdash("list", program, "*"))


@pytest.mark.parametrize(
    "probe, status, words",
    [
        ("local_wrok", 1, "Did you mean local_work"),
        ("libnone:work", 1, "There are: symbols"),
        ("usdt:shop:sail", 1, "Did you mean usdt:shop:sale"),
        ("symbols:0xzz", 2, "not a hexadecimal address"),
        ("symbols:", 2, "bad probe"),
    ],
)
def test_a_miss_is_explained(perfdash, program, probe, status, words):
    assert words in perfdash("list", program, probe, status=status).stderr


def test_an_event_whose_semaphore_is_read_only_is_left_out(perfdash, program):
    result = perfdash("list", program, "usdt:shop:*")
    assert names(result) == ["usdt:shop:sale"]
    assert "2 sites, 2 arguments" in result.stdout


def test_a_stripped_file_is_probed_by_the_start_of_a_function_only(perfdash, program, stripped):
    truth = nm(program)
    assert "is stripped" in perfdash("list", stripped, "local_work", status=1).stderr
    start = truth["local_work"]
    assert addresses(perfdash("list", stripped, f"symbols:{start:#x}")) == [start]
    assert f"symbols:{start:#x}" in perfdash("list", stripped, hex(start + 1), status=1).stderr
    assert "never called" in perfdash("list", stripped, hex(truth["_start"]), status=1).stderr


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_debug_link_is_followed_only_to_the_right_file(perfdash, build, program, stripped, has_build_id):
    debug = stripped.with_suffix(".debug")
    if not has_build_id:
        call("objcopy", "--remove-section=.note.gnu.build-id", stripped)
    call("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    assert addresses(perfdash("list", stripped, "local_work")) == [nm(program)["local_work"]]
    assert "inlined into host" in perfdash("list", stripped, "only_inlined").stdout

    shutil.copy(build("symbols.c", flags="-no-pie -fno-pie"), debug)
    assert "is stripped" in perfdash("list", stripped, "local_work", status=1).stderr
    debug.unlink()
    os.mkfifo(debug)
    assert "is stripped" in perfdash("list", stripped, "local_work", status=1).stderr


def test_dwarf_that_dwz_moved_out_is_followed_but_not_into_a_fifo(perfdash, program, tmp_path):
    copies = [shutil.copy(program, tmp_path / name) for name in ("one", "two")]
    shared = tmp_path / "shared.debug"
    call("dwz", "-m", shared, *copies)
    assert "inlined into host" in perfdash("list", copies[0], "only_inlined").stdout
    shared.unlink()
    os.mkfifo(shared)
    assert "no function matches" in perfdash("list", copies[0], "only_inlined", status=1).stderr


def test_compressed_symbols_inside_the_file_are_read(perfdash, program, stripped):
    debug = stripped.with_suffix(".debug")
    call("xz", debug)
    call("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", stripped)
    assert addresses(perfdash("list", stripped, "local_work")) == [nm(program)["local_work"]]


@pytest.mark.privileged
def test_a_container_has_its_own_files_and_debug_files(perfdash, launch, build, tmp_path):
    path = build("symbols.c", flags="-static")
    build_id = re.search(r"Build ID: (\w+)", call("readelf", "-n", path, text=True))[1]
    debug = tmp_path / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    call("objcopy", "--only-keep-debug", path, debug)
    (tmp_path / "usr/bin").mkdir()
    call("strip", "-o", tmp_path / "usr/bin/env", path)
    enter = f'mount --bind {tmp_path}/usr /usr && exec "$0"'
    target = launch(Path("/usr/bin/env"), prefix=[tool("unshare"), "--mount", "sh", "-c", enter])
    assert addresses(perfdash("list", target.pid, "local_work")) == [nm(path)["local_work"]]


def test_a_file_without_section_headers_has_its_exports(perfdash, build, tmp_path):
    path = build("symbols.c", flags="-rdynamic")
    content = bytearray(path.read_bytes())
    content[0x28:0x30], content[0x3C:0x40] = bytes(8), bytes(4)
    (tmp_path / "bare").write_bytes(content)
    truth = nm(path)
    wanted = [truth["work"], truth["local_work"]]
    assert addresses(perfdash("list", tmp_path / "bare", "work", hex(wanted[1]))) == sorted(wanted)


def test_the_mapped_file_is_read_after_it_was_replaced(perfdash, launch, program, tmp_path):
    path = Path(shutil.copy(program, tmp_path))
    target = launch(path)
    path.unlink()
    shutil.copy(tool("true"), path)
    for probe in ("work", "symbols:work", f"{path}:work"):
        assert rows(perfdash("list", target.pid, probe))[0][:2] == ("symbols", nm(program)["work"])


def test_libraries_are_searched_when_the_executable_has_no_match(perfdash, launch):
    pid = launch("symbols.c").pid
    assert {row.module for row in rows(perfdash("list", pid, "*work*"))} == {"symbols"}
    for probe in ("getppid", "libc:getppid", "libc.so.6:getppid", f"{LIBC}:getppid"):
        assert [row.module for row in rows(perfdash("list", pid, probe))] == ["libc.so.6"]
    assert names(perfdash("list", pid, f"{LIBC.with_name('libm.so.6')}:cbrt")) == ["cbrt"]
    assert "memmove shares this code" in perfdash("list", pid, "memcpy").stdout


def test_a_program_goes_by_the_link_that_started_it(perfdash, launch, program, tmp_path):
    link = tmp_path / "shop"
    link.symlink_to(shutil.copy(program, tmp_path))
    for subject in (link, launch(link).pid):
        assert [row.module for row in rows(perfdash("list", subject, "shop:work"))] == ["shop"]
        assert names(perfdash("list", subject, "symbols:work")) == ["work"]


def test_a_32_bit_process_is_refused_as_such(perfdash, spawn, tmp_path):
    pause_forever = ".globl _start\n_start: mov $29, %eax\n int $0x80\n jmp _start\n"
    call("as", "--32", "-o", tmp_path / "old.o", input=pause_forever.encode())
    call("ld", "-m", "elf_i386", "-o", tmp_path / "old", tmp_path / "old.o")
    try:
        process = spawn([tmp_path / "old"])
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit" in perfdash("list", process.pid, status=1).stderr


def test_generated_code_is_named_as_a_cause_of_a_miss(perfdash, spawn):
    script = "import mmap; code = mmap.mmap(-1, 1, prot=7); print('ready', flush=True); input()"
    process = spawn([tool("python3"), "-c", script])
    process.stdout.wait_for("ready")
    assert "JIT" in perfdash("list", process.pid, "compiled_later", status=1).stderr


def test_both_versions_of_a_symbol_match(perfdash):
    versions = {a for name, a in nm(LIBC, "-D").items() if name.startswith("pthread_cond_wait@")}
    assert len(versions) == 2
    assert addresses(perfdash("list", LIBC, "pthread_cond_wait")) == sorted(versions)


@pytest.mark.parametrize(
    "probe, expected",
    [
        ("db::Table::get", ["db::Table::get(char const*)", "db::Table::get(int) const"]),
        ("db::Table::get(int)", ["db::Table::get(int) const"]),
        ("_ZNK2db5Table3getEi", ["db::Table::get(int) const"]),
        ("db::Table::operator()", ["db::Table::operator()(int)"]),
        ("symbols_cxx:db::Table::operator<", ["db::Table::operator<(db::Table const&)"]),
        ("db::Table::n*", ["db::Table::name()"]),
        ("db::twice", ["db::twice<double>(double)", "db::twice<int>(int)"]),
        ("db::twice<int>", ["db::twice<int>(int)"]),
        ("hidden", ["(anonymous namespace)::hidden(int)"]),
    ],
)
def test_cxx_names(perfdash, build, probe, expected):
    assert names(perfdash("list", build("symbols_cxx.cpp"), probe)) == expected


@pytest.mark.parametrize("flags", ["", "-C symbol-mangling-version=v0"])
def test_rust_names(perfdash, build, flags):
    path = build("symbols_rust.rs", flags=flags)
    for probe in ("symbols_rust::Table::get", "symbols_rust::Table::put", "*Store>::put"):
        assert len(rows(perfdash("list", path, probe))) == 1


@pytest.mark.parametrize("flags", ["", "-buildmode=pie"])
def test_go_names_survive_stripping(perfdash, build, tmp_path, flags):
    path = build("symbols_go.go", flags=flags)
    truth = nm(path)
    call("strip", "-o", tmp_path / "go", path)
    for subject in (path, tmp_path / "go"):
        for name in ("main.(*Table).Get", "runtime.main", "internal/cpu.Initialize"):
            assert addresses(perfdash("list", subject, name)) == [truth[name]]
        # Assembly calls this one through a wrapper of the same name.
        assert addresses(perfdash("list", subject, "runtime.args")) == [truth["runtime.args"]]
        assert len(rows(perfdash("list", subject, "main.Twice"))) == 1
        assert "never called" in perfdash("list", subject, "runtime.goexit", status=1).stderr
        small = perfdash("list", subject, "main.small", status=None)
        assert "inlined into" in (small.stderr if small.returncode else small.stdout)
    assert set(addresses(perfdash("list", tmp_path / "go"))) <= set(truth.values())


def test_a_plan_shows_sites_and_a_summary(perfdash, program):
    plan = perfdash("list", program, "host", "--plan", "--returns", "sites").stdout
    assert re.search(r"entry +0x\w+ +\w+ +(emulated|stepped) +\w", plan)
    assert "1 of 1 function can be timed" in plan
    assert "1 only counted" in perfdash("list", program, "host", "--count-only").stdout
    assert "auto, sites or" in perfdash("list", program, "--returns", "x", status=2).stderr


def test_a_name_cannot_command_the_terminal(perfdash, program, tmp_path):
    call("objcopy", "--redefine-sym", "local_work=local\x1b[2J\nwork", program, tmp_path / "odd")
    result = perfdash("list", tmp_path / "odd", "local*", "--plan")
    assert names(result) == [r"local\x1b[2J\nwork"]


@pytest.mark.parametrize(
    "content, status, words",
    [
        (b"", 2, "not an ELF"),
        (b"#!/bin/sh\n", 2, "script"),
        (b"\x7fELF\x01\x01" + bytes(60), 1, "32-bit"),
        (LIBC.read_bytes()[:2000], 2, "cut short"),
    ],
    ids=["empty", "script", "32-bit", "truncated"],
)
def test_a_file_of_another_kind_is_named(perfdash, tmp_path, content, status, words):
    (tmp_path / "file").write_bytes(content)
    assert words in perfdash("list", tmp_path / "file", status=status).stderr


@pytest.mark.privileged
def test_only_a_strangers_process_needs_privileges(perfdash_as_nobody, launch, program, public_path):
    own = launch(Path(shutil.copy(program, public_path)), **NOBODY)
    assert names(perfdash_as_nobody("list", own.pid, "work", "strlen")) == ["work", "strlen"]
    assert names(perfdash_as_nobody("list", LIBC, "getppid")) == ["getppid"]
    assert "sudo setcap" in perfdash_as_nobody("list", launch(program).pid, status=1).stderr
