"""Plans every function of real programs, and checks the sites with binutils as a second decoder.

Run with -s to see the shares that docs/planner.md gives.
"""

import bisect
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import machine, servers, targets

DUMP_PLANS = machine.EXECUTABLE.parent / "tests" / "plan" / "dump_plans"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
PROGRAMS = {
    "libc": lambda: LIBRARIES / "libc.so.6",
    "libstdc++": lambda: LIBRARIES / "libstdc++.so.6",
    "redis": lambda: machine.tool("redis-server"),
    "postgres": lambda: servers.postgres_tool("postgres"),
    "python3": lambda: machine.tool("python3"),
    "go": lambda: machine.tool("go"),
    "rust": lambda: targets.build("panics.rs", flags="-C debuginfo=0"),
}

ALWAYS = 16
JUMPS = "jo jno jb jae je jne jbe ja js jns jp jnp jl jge jle jg".split()
EMULATED = re.compile(r"push +%r\w+$|nop$|(bnd |addr32 )?(j[a-z]+|call) +(0x)?[0-9a-f]+\b")
UNSAFE = re.compile(
    r"(lock|cs|ds|es|ss|notrack|rep(?!z ret)\w*|nop[lw]|data16|xchg +%ax,%ax|syscall|int3?"
    r"|pushf|popf|hlt|ud2|v\w+|k\w+|\(bad)\b"
)
PADDING = re.compile(r"(data16 |cs )*nop|xchg +%ax,%ax")
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
UNWIND_LINE = re.compile(
    r"^(?:.* FDE .*pc=(\w+)\.\.(\w+)|.* (CIE) .*|(\w{16}) (\S+) .*)$", re.MULTILINE
)

Function = namedtuple("Function", "address end name kind note sites")
Site = namedtuple("Site", "role address frame_offset condition emulated")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def is_return(words):
    return words.startswith(("ret", "repz ret", "bnd ret"))


def plan(path, mode):
    functions = []
    for line in output_of(DUMP_PLANS, path, mode).splitlines():
        word, address, *rest = line.split("\t")
        if word == "function":
            functions.append(Function(int(address, 16), int(rest[0], 16), *rest[1:], []))
        else:
            functions[-1].sites.append(Site(word, int(address, 16), *map(int, rest)))
    return functions


def disassemble(path, *options):
    text = output_of(machine.tool("objdump"), "--disassemble", "--no-show-raw-insn", *options, path)
    return {int(address, 16): words.strip() for address, words in INSTRUCTION.findall(text)}


def disassemble_past_data(path, code, address):
    """objdump loses its place in data that code jumps over. Restarts it where the jump lands."""
    jump = re.compile(rf"jmp +(0x)?{address:x}\b")
    if any(jump.match(code.get(before, "")) for before in range(address - 128, address)):
        bounds = f"--start-address={address}", f"--stop-address={address + 1}"
        code.update(disassemble(path, *bounds))


class UnwindTable:
    def __init__(self, path):
        options = "--debug-dump=frames-interp,no-follow-links"
        rules, in_function = {}, False
        for start, end, cie, address, rule in UNWIND_LINE.findall(
            output_of(machine.tool("readelf"), options, path)
        ):
            if start:
                rules[int(start, 16)] = "rsp+8"
                rules.setdefault(int(end, 16), "")
                in_function, limit = True, int(end, 16)
            elif cie:
                in_function = False
            elif in_function and int(address, 16) < limit:
                rules[int(address, 16)] = rule
        self.addresses = sorted(rules)
        self.rules = rules

    def frame_offset(self, address):
        """None unless the frame is found from the stack pointer there."""
        index = bisect.bisect_right(self.addresses, address)
        rule = self.rules[self.addresses[index - 1]] if index else ""
        return int(rule[4:]) - 8 if rule.startswith("rsp+") else None


def faults_of(site, code, unwind):
    words = code.get(site.address)
    if words is None:
        yield "not an instruction boundary"
        return
    if UNSAFE.match(words):
        yield f"unsafe: {words}"
    if bool(site.emulated) != bool(EMULATED.match(words)):
        yield f"wrong about emulation: {words}"
    if site.condition != ALWAYS and words.split()[0] not in (
        JUMPS[site.condition],
        JUMPS[site.condition ^ 1],
    ):
        yield f"wrong condition: {words}"
    # At a return the frame is the stack pointer, whatever hand-written unwind rules say.
    expected = 0 if is_return(words) else unwind.frame_offset(site.address)
    if expected not in (None, site.frame_offset):
        yield f"the unwind table has the frame at {expected}"


def missed_returns(functions, code):
    """A function without a name may be a fragment, whose returns are in its owner's plan."""
    addresses = sorted(code)
    in_any_plan = {site.address for function in functions for site in function.sites}
    for function in (each for each in functions if each.kind == "sites"):
        first = bisect.bisect_left(addresses, function.address)
        own = addresses[first : bisect.bisect_left(addresses, function.end)]
        found = {site.address for site in function.sites} if function.name else in_any_plan
        for before, address in zip(own, own[1:]):
            if is_return(code[address]) and address not in found:
                way_in = re.compile(rf"jmp +\*|\b{address:x}\b")
                ways_in = [each for each in own if way_in.search(code[each])]
                if ways_in or not PADDING.match(code[before]):
                    yield f"{function.name} {address:x}"


def share_timed(program, functions):
    """Prints the program's row of the table in docs/planner.md."""
    called = [each for each in functions if not re.search("fragment|never called", each.note)]
    timed = [each for each in called if each.kind in ("sites", "trampoline")]
    counts = Counter()
    for function in timed:
        counts["entry"] += all(site.emulated for site in function.sites if site.role == "entry")
        counts["all"] += all(site.emulated for site in function.sites)
        counts["trampoline"] += function.kind == "trampoline"
    shares = [len(timed), counts["entry"], counts["all"], counts["trampoline"]]
    cells = " | ".join(f"{count / len(called):.1%}" for count in shares)
    print(f"\n| {program} | {len(called):,} | {cells} |")
    return len(timed) / len(called)


@pytest.mark.parametrize("program", PROGRAMS)
def test_plans_agree_with_binutils(program):
    path = PROGRAMS[program]()
    machine.require(Path(path).exists(), f"needs {path}")
    code, unwind = disassemble(path), UnwindTable(path)
    plain, tuned, automatic = (plan(path, mode) for mode in ("plain", "sites", "auto"))

    sites = {site for each in plain + tuned + automatic for site in each.sites}
    for address in {site.address for site in sites} - code.keys():
        disassemble_past_data(path, code, address)
    faults = [f"{site.address:x}: {why}" for site in sites for why in faults_of(site, code, unwind)]
    assert not faults, sorted(faults)[:20]
    assert list(missed_returns(plain, code)) == []
    assert [each.kind for each in plain] == [each.kind for each in tuned]
    assert share_timed(program, automatic) > 0.98

    # Whichever plans two sites are from, a function's entry comes before the exits in it.
    exits = sorted(site.address for site in sites if site.role == "exit")
    for function in tuned:
        for entry in (site for site in function.sites if site.role == "entry"):
            before = bisect.bisect_left(exits, entry.address)
            assert before == bisect.bisect_left(exits, function.address), function
