"""Loading the BPF programs: from any compiler, on old kernels, and when the verifier refuses."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import machine
from harness.perfdash import Session

# scripts/test leaves an executable here for the oldest and for the newest clang.
BY_COMPILER = Path(os.environ.get("PERFDASH_BY_COMPILER", machine.ROOT / "build-test/by-compiler"))
HASH_MAP, NO_PREALLOC, MOVE_REGISTER = 1, 1, 0xBF


@pytest.mark.short
@pytest.mark.parametrize("compiler", ["oldest", "newest"])
def test_the_programs_of_each_clang_load_and_count(launch, own, tmp_path, capsys, compiler):
    target = launch("counter.c")
    executable = BY_COMPILER / compiler
    machine.require(executable.exists(), "needs `scripts/test bpf` to have run")
    output = tmp_path / "snapshot.json"
    command = [executable, "attach", target.pid, "work", "--batch", "-o", output]
    session = own(Session(command, output, env={**os.environ, "PERFDASH_VERIFIER_LOG": "1"}))
    session.stderr.wait_for("perfdash: attached")
    target.step("20")
    assert session.stop().function("work")["completed"] == 20
    verified = re.findall(r"^verified \w+: \d+ instructions.*", session.stderr.text, re.MULTILINE)
    assert any(line.startswith("verified on_hit") for line in verified)
    with capsys.disabled():
        print(f"\nThe {compiler} clang:", *verified, sep="\n  ")


def spoil_the_program(path, section):
    """Makes a BPF program in the executable write to the frame pointer, which is read-only."""
    content = bytearray(path.read_bytes())
    for found in re.finditer(rb"\x7fELF.{14}\xf7\0", bytes(content), re.DOTALL):
        embedded = path.with_suffix(".o")
        embedded.write_bytes(content[found.start():])
        listing = subprocess.run([machine.tool("readelf"), "-SW", embedded], capture_output=True)
        if row := re.search(rb"\] " + section + rb" +PROGBITS +\w+ (\w+)", listing.stdout):
            start = found.start() + int(row[1], 16)
            for place in range(start, start + 8 * 100, 8):
                if content[place] == MOVE_REGISTER:
                    content[place + 1] = 0xAA  # r10 = r10
    path.write_bytes(content)


def test_a_refusal_names_the_program_the_compiler_and_the_reason(
    launch, perfdash, executable, tmp_path
):
    spoiled = Path(shutil.copy(executable, tmp_path))
    spoil_the_program(spoiled, b"uprobe")
    target = launch("counter.c")
    said = perfdash("attach", target.pid, "work", "--batch", executable=spoiled, status=1).stderr
    assert re.search(r"refused the BPF program on_hit, compiled by clang \d+", said)
    assert "frame pointer is read only" in said
    assert "Permission denied" not in said


def flags_of_hash_maps(pid):
    flags = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            facts = dict(re.findall(r"^(\w+):\s+(\S+)", path.read_text(), re.MULTILINE))
        except FileNotFoundError:
            continue
        if int(facts.get("map_type", 0)) == HASH_MAP:
            flags.append(int(facts["map_flags"], 16))
    return flags


def test_maps_are_preallocated_on_a_kernel_that_would_warn(launch, attach):
    target = launch("counter.c")
    session = attach(target.pid, "work", prefix=[machine.tool("setarch"), "--uname-2.6"])
    flags = flags_of_hash_maps(session.pid)
    assert flags and not any(each & NO_PREALLOC for each in flags)
    target.step()
    assert session.stop().function("work")["completed"] == 100
