"""The code that is probed is the code that runs, however it was built, stripped or loaded."""

import lzma
import re
import shutil
import subprocess

import pytest

from harness.machine import tool
from harness.snapshot import outcomes
from harness.truth import assert_followed, builds

BUILD_ID = "5e1f7e57" * 5


def binutils(name, *arguments):
    return subprocess.check_output([tool(name), *arguments], text=True)


def assert_work_is_timed(target, session):
    calls = target.step()["calls"]
    assert [outcomes(row) for row in session.stop()["functions"]] == [{"completed": calls}]


@pytest.fixture
def stripped(build, tmp_path):
    """A stripped counter.c, and its debug file in a folder where nobody would look."""
    original = build("counter.c", flags=f"-Wl,--build-id=0x{BUILD_ID}")
    program, debug_file = tmp_path / "counter", tmp_path / "hidden" / "counter.debug"
    debug_file.parent.mkdir()
    binutils("objcopy", "--only-keep-debug", "--compress-debug-sections", original, debug_file)
    binutils("objcopy", "--strip-all", original, program)
    return program, debug_file


@pytest.fixture
def plugin(build):
    return build("plugin.c", flags="-shared -fPIC", name="libplugin.so")


@builds(
    "gcc -fPIE -pie",
    "gcc -fno-pie -no-pie",
    "gcc -static",
    "gcc -static-pie",
    "gcc -flto",
    "gcc -fcf-protection",
    "clang -fuse-ld=lld",
    "clang -fuse-ld=lld -flto -fno-pie -no-pie",
)
def test_ways_of_linking(launch, attach, built):
    target = launch("counter.c", **built)
    assert_work_is_timed(target, attach(target.pid, "work"))


def test_names_from_a_debug_link(stripped, launch, attach):
    program, debug_file = stripped
    binutils("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    shutil.move(debug_file, program.parent)
    target = launch(program)
    assert_work_is_timed(target, attach(target.pid, "work"))


def test_names_from_a_build_id_file(stripped, launch, attach, tmp_path):
    program, debug_file = stripped
    folder = tmp_path / "lib" / "debug" / ".build-id" / BUILD_ID[:2]
    folder.mkdir(parents=True)
    debug_file.rename(folder / f"{BUILD_ID[2:]}.debug")
    target = launch(program)
    overlay = f'mount -t overlay overlay -o "lowerdir={tmp_path}/lib:/usr/lib" /usr/lib'
    private_mount = ["unshare", "--mount", "sh", "-c", f'{overlay} && exec "$@"', "-"]
    assert_work_is_timed(target, attach(target.pid, "work", prefix=private_mount))


def test_names_from_embedded_compressed_symbols(stripped, launch, attach):
    program, debug_file = stripped
    binutils("objcopy", "--strip-debug", debug_file)
    debug_file.write_bytes(lzma.compress(debug_file.read_bytes()))
    binutils("objcopy", f"--add-section=.gnu_debugdata={debug_file}", program)
    target = launch(program)
    assert_work_is_timed(target, attach(target.pid, "work"))


def test_names_from_dynamic_symbols_alone(launch, attach):
    target = launch("counter.c", flags="-rdynamic -s")
    assert_work_is_timed(target, attach(target.pid, "work"))


def test_names_from_the_table_of_a_stripped_go_program(launch, attach):
    target = launch("goroutines.go", flags="-ldflags='-s -w'")
    session = attach(target.pid, "main.bigFrame")
    calls = target.step("migrate 20")["calls"]
    assert outcomes(session.stop().function("main.bigFrame")) == {"completed": calls}


def test_stripped_code_is_refused_by_name_and_timed_by_address(stripped, launch, attach, perfdash):
    program, debug_file = stripped
    address = re.search(r"^(\w+) . work$", binutils("nm", debug_file), re.MULTILINE)[1]
    target = launch(program)
    refusal = perfdash("attach", target.pid, "counter:work", "--duration", "1s", status=1)
    assert "stripped" in refusal.stderr
    assert_work_is_timed(target, attach(target.pid, f"counter:0x{address}"))


def test_an_address_inside_an_instruction_is_refused(launch, perfdash):
    target = launch("counter.c")
    listing = binutils("objdump", "--disassemble=work", target.path)
    address = int(re.search(r"^ *(\w+):.*movabs", listing, re.MULTILINE)[1], 16) + 1
    result = perfdash("attach", target.pid, f"counter:{address:#x}", "-d", "1s", status=1)
    assert f"{address:#x}" in result.stderr


def test_an_assembly_function_without_a_size(launch, attach):
    target = launch("jumps.c jumps.S")
    session = attach(target.pid, "sizeless")
    assert [target.step(f"sizeless {number}")["result"] for number in (0, 4)] == [1, 10]
    assert outcomes(session.stop().function("sizeless")) == {"completed": 2}


@pytest.mark.guest
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_the_mapped_file_is_probed_whatever_has_its_path(build, launch, attach, tmp_path, change):
    other = build("family.c")
    program = tmp_path / "counter"
    shutil.copy(build("counter.c"), program)
    target = launch(program)
    program.unlink()
    if change == "replaced":
        shutil.copy(other, program)
    assert_work_is_timed(target, attach(target.pid, "counter:work"))


@pytest.mark.guest
def test_a_library_is_picked_up_each_time_it_is_loaded(plugin, launch, attach):
    target = launch("plugin_host.c", plugin)
    session = attach(target.pid, "libplugin:plugin_work")
    for _ in range(2):
        target.step("load")
        assert_followed(session, "plugin_work", lambda: target.step("call"))
        target.step("unload")


@pytest.mark.short
def test_a_library_named_by_path_is_exact_from_its_first_call(plugin, launch, attach):
    target = launch("plugin_host.c", plugin)
    session = attach(target.pid, f"{plugin}:plugin_work")
    for _ in range(3):
        truth = target.step("load call unload")
    assert outcomes(session.stop().function("plugin_work")) == {"completed": truth["calls"]}


@pytest.mark.parametrize("mapping", ["anonymous", "shared"])
def test_generated_code_is_refused_with_the_cause(launch, perfdash, mapping):
    target = launch("generated_code.c")
    address = f"{target.truth[mapping]:#x}"
    for probe in (address, f"generated_code:{address}", "jitted_method"):
        result = perfdash("attach", target.pid, probe, "--duration", "1s", status=None)
        assert result.returncode in (1, 2) and "JIT" in result.stderr, probe
    assert target.step() == {"result": 0}


def test_a_32_bit_program_is_refused_with_the_cause(build, launch, perfdash):
    program = build("thirty_two_bits.S", flags="-m32 -nostdlib -static")
    assert "32-bit" in perfdash("list", program, status=None).stderr
    try:
        target = launch(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit" in perfdash("attach", target.pid, "work", "-d", "1s", status=1).stderr
    target.step()
