"""What large programs take to attach to: one with 500 MB of DWARF, and all of node."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from figures import Table, spread
from rig import Failure, Perfdash, resident_mb, tool

SOURCE = Path(__file__).with_name("large_unit.cpp")
MAIN = b"#include <unistd.h>\nint main() { pause(); }"
DWARF_BYTES = 500e6
# The compiler with its flags, and the linker's flags.
FORMS = {
    "clang, .debug_names": ("clang++ -gpubnames -fstandalone-debug", ""),
    "gcc, .gdb_index": ("g++ -ggnu-pubnames", "-Wl,--gdb-index"),
    "gcc, no index": ("g++", ""),
    "the same, in zstd": ("g++", ""),
}
INDEXED = list(FORMS)[:2]


def dwarf_bytes(path):
    lines = subprocess.check_output([tool("size"), "-A", path], text=True).splitlines()
    wanted = (line.split() for line in lines if line.startswith(".debug_"))
    return sum(int(size) for name, size, _ in wanted if "names" not in name and "pub" not in name)


def link_copies(folder, compiler, link_flags, count):
    original = (folder / "unit.o").read_bytes()
    objects = [folder / f"{number}.o" for number in range(count)]
    for number, path in enumerate(objects):
        path.write_bytes(original.replace(b"part00000", b"part%05d" % number))
    command = [*compiler, "-fuse-ld=lld", *link_flags.split(), *objects, "-xc++", "-"]
    subprocess.run([*command, "-o", folder / "large"], input=MAIN, check=True)
    for path in objects:
        path.unlink()
    return folder / "large"


def build_large(folder, form):
    """The program, and a function in its last unit."""
    flags, link_flags = FORMS[form]
    compiler = [tool(flags.split()[0]), *flags.split()[1:], "-O2", "-g"]
    subprocess.run([*compiler, "-c", SOURCE, "-o", folder / "unit.o"], check=True)
    few, more = (dwarf_bytes(link_copies(folder, compiler, link_flags, n)) for n in (2, 3))
    count = int(DWARF_BYTES / (more - few)) + 1
    program = link_copies(folder, compiler, link_flags, count)
    if "zstd" in form:
        subprocess.run([tool("objcopy"), "--compress-debug-sections=zstd", program], check=True)
    return program, f"part{count - 1:05}::place_part{count - 1:05}"


def attach_for_arguments(rig, target, function):
    perfdash = Perfdash(rig, target, function, "--fields", f"{function}=order.customer,count")
    peak_mb = resident_mb(perfdash.pid)
    perfdash.stop()
    return perfdash.attach_s, peak_mb


def ask_gdb(program, function):
    started = time.monotonic()
    command = [tool("gdb"), "-nx", "-batch", "-ex", f"info scope {function}", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as gdb:
        said = gdb.stdout.read()
        usage = os.wait4(gdb.pid, 0)[2]
    if b"Symbol count" not in said:
        raise Failure(f"gdb did not find {function}")
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def dwarf(rig, options, goals):
    """attaching for one function's arguments, in a program with 500 MB of DWARF"""
    table = Table(
        "500 MB of DWARF, in the page cache. Seconds until attached, and megabytes at the peak",
        {"": 22, "seconds": 14, "MB": 8, "gdb's seconds": 15, "gdb's MB": 10},
    )
    for form in FORMS:
        with rig:
            program, function = build_large(rig.folder(), form)
            target = rig.start(program)
            runs = [attach_for_arguments(rig, target, function) for _ in range(options.repeats)]
            peer = ask_gdb(program, function)
        seconds, peaks_mb = zip(*runs)
        table.row(form, spread(seconds), f"{max(peaks_mb):.0f}", f"{peer[0]:.1f}", f"{peer[1]:.0f}")
        if form in INDEXED:
            goals.at_most(f"500 MB of DWARF ({form}): attach", median(seconds), 2, " s")
            goals.at_most("the same, memory at its peak", max(peaks_mb), 150, " MB")


def attach_to_node(rig):
    with rig:
        target = rig.start(rig.private_copy(tool("node")), "-e", "setInterval(() => {}, 1000)")
        time.sleep(1)
        perfdash = Perfdash(rig, target, "*", guard=True)
        peak_mb, count = resident_mb(perfdash.pid), len(perfdash.snapshot()["functions"])
        # Killed, it would leave the kernel to close its links one by one, which takes minutes.
        perfdash.stop()
        return perfdash.attach_s, peak_mb, count


def node(rig, options, goals):
    """attaching to every function of node"""
    table = Table("All of node", {"": 8, "functions": 10, "seconds": 14, "MB at the peak": 16})
    seconds, peaks_mb, counts = zip(*(attach_to_node(rig) for _ in range(options.repeats)))
    table.row("node", counts[0], spread(seconds), f"{max(peaks_mb):.0f}")
    goals.at_most("all of node: attach", median(seconds), 3, " s")
