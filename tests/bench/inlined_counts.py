#!/usr/bin/python3
"""Compares perfdash's counts of inlined functions and lines with gcov's, on any C program.

    inlined_counts.py 'SOURCE_OR_FLAG...' ARGUMENT...

It builds the program with gcc for gcov, and with gcc and clang at -O2. Each build runs with the
arguments, and must do the same work each time. It needs root.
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
WARNINGS = ("may be off", "may be missed")


def quietly(*command, check=True, **options):
    return subprocess.run(command, check=check, capture_output=True, **options)


def true_counts(folder, words, arguments):
    quietly("gcc", "-O0", "--coverage", "-o", folder / "program", *words)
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
    counts, notes = collections.Counter(), collections.defaultdict(str)
    for row in rows:
        counts[row["name"]] += row[figure]
        notes[row["name"]] += " ".join(row["notes"])
    names = [name for name in counts if counts[name] or truth[name]]
    wrong = [name for name in names if counts[name] != truth[name]]
    warned = [name for name in wrong if any(words in notes[name] for words in WARNINGS)]
    high = [name for name in wrong if counts[name] > truth[name]]
    print(f"{title}: {len(names) - len(wrong)} of {len(names)} exact; of the rest, "
          f"{len(high)} too high and {len(warned)} with a warning")
    print("   ", ", ".join(f"{name} {counts[name]}/{truth[name]}" for name in wrong))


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
