"""The demo's program must stay probeable when a package strips the executable."""

import re
import subprocess
from pathlib import Path

from harness.machine import tool

SOURCE = Path(__file__).parents[2] / "cli/commands/demo_program.c"


def test_every_demo_probe_is_found_in_a_stripped_executable(perfdash, executable, tmp_path):
    stripped = tmp_path / "stripped"
    subprocess.run([tool("strip"), "-o", stripped, executable], check=True)
    functions = re.findall(r'"--category=\w+=(\w+)"', SOURCE.read_text())
    assert len(functions) >= 8
    events = ["shop:cache_hit", "shop:cache_miss", "shop:order_placed"]

    listed = perfdash("list", stripped, *functions, "usdt:shop:*").stdout

    assert [name for name in functions + events if name not in listed] == []
