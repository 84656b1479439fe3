"""A property: whatever the compiler does to a function, a captured argument is right or null."""

import os
import random
import subprocess

from harness.machine import tool
from harness.targets import SOURCES
from harness.truth import builds

SEED = int(os.environ.get("PERFDASH_SEED", "1"))
FUNCTIONS = 90
INLINED = "static inline __attribute__((always_inline))"
# Each has the members that hold its values; "" is the parameter itself.
TYPES = {
    "int": [""],
    "long": [""],
    "short": [""],
    "unsigned char": [""],
    "double": [""],
    "struct two": [".a", ".b"],
    "struct wide": [".a", ".b"],
    "struct mixed": [".a", ".b"],
    "struct big": [".a", ".b", ".c"],
    "struct two *": [".a", ".b"],
}
PREAMBLE = """
#include "target.h"
struct two { int a, b; };
struct wide { long a; short b; };
struct mixed { double a; int b; };
struct big { long a; int b; long c; };
volatile long zero, sink;
const void *volatile escaped;
PROBED void look(const void *pointer) { escaped = pointer; }
/* Otherwise the caller need not fill in the members that go unread. */
static struct two *shown(struct two *two) { KEEP(two); return two; }
"""


def make_function(name, is_inlined, dice):
    """Returns its definition, a call, and the values that the call passes and gets."""
    types = [
        dice.choice(["int", "long", dice.choice(list(TYPES))]) for _ in range(dice.randint(1, 9))
    ]
    arguments, body, truth = [], [], {}
    for index, kind in enumerate(types):
        values = [dice.randint(1, 200) for _ in TYPES[kind]]
        items = ", ".join(
            dice.choice(["", "zero + ", "zero + ", "kept * 5 + "]) + str(value) for value in values
        )
        is_pointer = kind.endswith("*")
        literal = f"({kind.rstrip(' *')}){{{items}}}"
        arguments.append(f"shown(&{literal})" if is_pointer else literal)
        for member, value in zip(TYPES[kind], values):
            truth[f"p{index}{member}"] = value
            place = f"p{index}{member.replace('.', '->') if is_pointer else member}"
            use = dice.choice(
                ["add", "add", "late", "none", "change", "address", "assign", "overwrite", "branch"]
            )
            if use == "change":
                body.insert(0, f"{place} {dice.choice(['+=', '*='])} 3; sink = {place};")
            elif use == "overwrite":
                body.append(f"{place} = {dice.choice(['5', 'zero'])};")
                body.append(dice.choice([f"look(&{place});", f"sink = {place};"]))
            elif use == "branch":
                body.insert(0, f"if (zero) look(&{place}); else sink = {place};")
            elif use == "address":
                body.append(f"look(&{place});")
            elif use == "assign" and index and types[0] == kind == "int":
                body.insert(0, f"{place} = p0; sink = {place};")
            elif use in ("add", "late"):
                body.append(f"{'look(0); ' * (use == 'late')}sink = {place};")
    total = dice.randint(1, 200)
    kind = dice.choice(["long", "long", "struct wide", "struct big"])
    member = dice.choice(TYPES[kind])
    items = ", ".join(
        dice.choice([f"zero + {total}", str(total)]) if each == member else "zero"
        for each in TYPES[kind]
    )
    parameters = ", ".join(f"{each} p{index}" for index, each in enumerate(types))
    linkage = dice.choice(["static ", ""])
    manner = f"{linkage}__attribute__((noinline))"
    definition = f"{INLINED if is_inlined else manner} {kind} {name}({parameters})"
    call = (
        f"{dice.choice(['', 'sink = '])}{name}({', '.join(arguments)}){dice.choice(TYPES[kind])};"
    )
    if is_inlined and dice.random() < 0.5:
        call = f"for (long round = zero; round < 3; round++) {{ {call} look(0); }}"
    chosen = dict(dice.sample(sorted(truth.items()), min(len(truth), 7)))
    text = f"{definition} {{ {' '.join(body)} sink = 0; return ({kind}){{{items}}}; }}"
    return text, call, {**chosen, f"return{member}": total}


@builds(*os.environ.get("PERFDASH_BUILDS", "gcc -O3,clang -O2").split(","))
def test_no_value_is_wrong(launch, attach, tmp_path, built):
    dice = random.Random(SEED)
    functions = {
        f"f{index}": make_function(f"f{index}", index % 2, dice) for index in range(FUNCTIONS)
    }
    definitions, calls, _ = ("\n".join(map(str, column)) for column in zip(*functions.values()))
    main = f"int main(void) {{ while (target_next()) {{\nlong kept = zero;\n{calls}\n}} }}"
    (tmp_path / "made.c").write_text(f"{PREAMBLE}{definitions}\n{main}\n")
    command = [
        tool(built["compiler"]),
        "-g",
        "-w",
        *built["flags"].split(),
        f"-I{SOURCES}",
        "made.c",
        "-o",
        "made",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    target = launch(tmp_path / "made")
    session = attach(
        target.pid,
        *(f"--fields={name}={','.join(truth)}" for name, (_, _, truth) in functions.items()),
    )
    target.step()
    snapshot = session.stop()

    outcomes = [
        (name, field, call["fields"][field], value)
        for name, (_, _, truth) in functions.items()
        for row in snapshot.functions(name)
        for field, value in truth.items()
        for call in row["slowest"]
    ]
    wrong = [
        (field, found, value, *functions[name][:2])
        for name, field, found, value in outcomes
        if found not in (value, None)
    ]
    assert not wrong, "\n".join(map(str, wrong))
    # LLVM's copies tell little of parameters that are so often assigned or unused.
    for is_inlined, least in enumerate([0.4, 0.3 if built["compiler"] == "gcc" else 0]):
        values = [found for name, _, found, _ in outcomes if int(name[1:]) % 2 == is_inlined]
        assert len(values) > FUNCTIONS and 1 - values.count(None) / len(values) > least
