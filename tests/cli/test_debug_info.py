"""Finding DWARF in all of its forms, reading only the units that matter, and refusing bad ones."""

import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import machine
from harness.debug_builds import FORMS, build_units, call
from harness.perfdash import run

CHECK_SEARCH = machine.EXECUTABLE.parent / "tests" / "debug_info" / "check_search"


def units_by_name(program, step=1):
    """How many units a search gives for each function. check_search sees that none is missed."""
    machine.require(CHECK_SEARCH.exists(), f"needs {CHECK_SEARCH}, which ninja builds")
    lines = run(program, step, executable=CHECK_SEARCH).stdout.splitlines()
    return {name: int(count) for name, count, _ in (line.split("\t") for line in lines)}


@pytest.mark.parametrize("form", FORMS)
def test_only_the_units_with_a_function_are_given(form, tmp_path):
    found = units_by_name(build_units(tmp_path, form))
    tax = next(count for name, count in found.items() if name.endswith("tax"))
    # Link-time optimisation and dwz describe a function in one more unit, apart from its code.
    extra = form in ("lto", "dwz")
    assert 1 <= tax <= 1 + extra and 1 <= found["shop::sell"] <= 1 + extra
    assert extra or found["shop::Till::ring"] == 2


@pytest.mark.parametrize("source, step", [("symbols_go.go", 97), ("symbols_rust.rs", 499)])
def test_no_unit_is_missed_in_other_languages(build, source, step):
    assert len(units_by_name(build(source), step)) > 20


def section_of(program, name):
    """Its offset and size."""
    table = subprocess.check_output([machine.tool("readelf"), "-SW", program], text=True)
    return [int(n, 16) for n in re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", table).groups()]


def patch(program, offset, data):
    with open(program, "r+b") as file:
        file.seek(offset)
        file.write(data)


def trouble(perfdash, program):
    """The note on a function, which is still found by its symbol."""
    said = perfdash("list", program, "shop::Till::ring").stdout
    return re.search(r"the debug information of units cannot be read: (.*)", said)[1]


def test_split_units_are_found_beside_a_program_that_has_moved(tmp_path):
    (tmp_path / "built").mkdir()
    build_units(tmp_path / "built", "dwo")
    (tmp_path / "built").rename(tmp_path / "moved")
    assert units_by_name(tmp_path / "moved/units")["shop::Till::ring"] == 2


def test_a_split_unit_must_be_a_regular_file_of_the_same_build(perfdash, tmp_path):
    program, dwo = build_units(tmp_path, "dwo"), tmp_path / "1.dwo"
    shutil.copy(tmp_path / "2.dwo", dwo)
    assert "1.dwo: it is of another build" in trouble(perfdash, program)
    dwo.unlink()
    assert "1.dwo is missing; put it, or units.dwp, beside units" in trouble(perfdash, program)
    os.mkfifo(dwo)
    assert "1.dwo is missing" in trouble(perfdash, program)


def test_a_package_of_another_build_is_named(perfdash, tmp_path):
    program = build_units(tmp_path, "dwo 4")
    call("dwp -o units.dwp 2.dwo 3.dwo", tmp_path)
    (tmp_path / "1.dwo").unlink()
    assert "units.dwp is of another build or lacks it" in trouble(perfdash, program)


@pytest.mark.parametrize(
    "form, offset, data, cause",
    [
        ("zstd", 0, struct.pack("<I", 9), "compressed with neither zlib nor zstd"),
        ("zstd", 8, struct.pack("<Q", 1 << 36), "claims to inflate to 65536 MB"),
        ("zstd", 8, struct.pack("<Q", 1 << 16), "section .debug_info is damaged"),
        ("zlib", 24, b"nonsense", "section .debug_info is damaged"),
        ("plain", 0, struct.pack("<I", 1 << 30), "the unit at 0x0 is damaged"),
    ],
)
def test_damaged_dwarf_gets_a_note_with_the_cause(perfdash, tmp_path, form, offset, data, cause):
    program = build_units(tmp_path, form)
    patch(program, section_of(program, ".debug_info")[0] + offset, data)
    assert cause in trouble(perfdash, program)


def test_abbreviations_that_would_stall_libdw_are_refused(perfdash, tmp_path):
    program = build_units(tmp_path, "plain")
    flag_present = b"\x3f\x19"
    (tmp_path / "table").write_bytes(b"\x01\x11\x01" + flag_present * 100_000 + bytes(3))
    call("objcopy --update-section .debug_abbrev=table units", tmp_path)
    assert "than a compiler writes" in trouble(perfdash, program)


def test_a_damaged_index_is_passed_over(tmp_path):
    program = build_units(tmp_path, "debug_names")
    offset, size = section_of(program, ".debug_names")
    patch(program, offset + 4, b"\xff" * (size - 4))
    assert units_by_name(program)["shop::Till::ring"] == 2


def test_debuginfod_needs_a_server(perfdash):
    said = perfdash("list", machine.tool("true"), "--debuginfod", status=2).stderr
    assert "DEBUGINFOD_URLS" in said and "sudo" in said
