#!/usr/bin/python3
"""Compares perfdash's counts of inlined functions and lines with gcov's, on any C program.

    inlined_counts.py 'SOURCE_OR_FLAG...' ARGUMENT...

It builds the program with gcc for gcov, and with gcc and clang at -O2, or at the level in the
flags. Each build runs with the arguments, and must do the same work each time. It needs root.

A wrong count is unmarked if it is given as exact, or as a lower bound that does not hold.
"""

import collections
import gzip
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PERFDASH = os.environ.get("PERFDASH", "perfdash")
SAMPLED_LINES = 300


def quietly(*command, check=True, **options):
    return subprocess.run(command, check=check, capture_output=True, **options)


def true_counts(folder, words, arguments):
    quietly("gcc", *words, "-O0", "--coverage", "-o", folder / "program")
    quietly(folder / "program", *arguments)
    quietly("gcov", "--json-format", *folder.glob("*.gcda"), cwd=folder)
    functions, lines = collections.Counter(), collections.Counter()
    for path in folder.glob("*.gcov.json.gz"):
        for file in json.loads(gzip.decompress(path.read_bytes()))["files"]:
            for function in file["functions"]:
                functions[function["name"]] += function["execution_count"]
            for line in file["lines"]:
                lines[f"{Path(file['file']).name}:{line['line_number']}"] += line["count"]
    return functions, lines


def measure(program, probes, arguments):
    output = program.with_suffix(".json")
    options = ["--batch", "--max-overhead", "off", "-o", output]
    quietly(PERFDASH, "run", *options, *probes, "--", program, *arguments)
    return json.loads(output.read_text())


def report(title, rows, figure, truth):
    counts, marks = collections.Counter(), collections.defaultdict(set)
    for row in rows:
        counts[row["name"]] += row[figure]
        marks[row["name"]] |= {row.get("count_accuracy")} - {None}
    # gcov does not see a function that is always_inline.
    names = [name for name in counts if name in truth and (counts[name] or truth[name])]
    wrong = [name for name in names if counts[name] != truth[name]]
    unmarked = [name for name in wrong if "estimated" not in marks[name]
                and not (marks[name] and counts[name] < truth[name])]
    needless = sum(bool(marks[name]) for name in names if name not in wrong)
    print(f"{title}: {len(names) - len(wrong)} of {len(names)} exact, {needless} of those marked; "
          f"{len(wrong) - len(unmarked)} wrong and marked, {len(unmarked)} wrong and unmarked")
    print("    unmarked:", ", ".join(f"{name} {counts[name]}/{truth[name]}" for name in unmarked))


def check_build(program, arguments, functions, lines):
    rows = measure(program, ["program:*"], arguments)["functions"]
    inlined = {row["name"] for row in rows if "optimised them away" in " ".join(row["notes"])}
    rows = [row for row in rows if row["name"] in inlined]
    report("  inlined functions", rows, "calls", functions)
    print(f"    {sum(row['untimed'] for row in rows)} of {sum(row['calls'] for row in rows)} "
          "calls are untimed")
    reached = sorted(line for line, count in lines.items() if count)
    sample = random.Random(1).sample(reached, min(SAMPLED_LINES, len(reached)))
    coded = [line for line in sample
             if quietly(PERFDASH, "list", program, line, check=False).returncode == 0]
    report("  lines that have code", measure(program, coded, arguments)["events"], "count", lines)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    words, arguments = shlex.split(sys.argv[1]), sys.argv[2:]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        functions, lines = true_counts(folder, words, arguments)
        for compiler in ("gcc", "clang"):
            print(compiler)
            quietly(compiler, "-O2", "-g", "-o", folder / "program", *words)
            check_build(folder / "program", arguments, functions, lines)


if __name__ == "__main__":
    main()
