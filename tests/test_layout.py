"""Includes go one way: each folder uses only the folders and libraries listed for it."""

import re

import pytest

from harness.machine import ROOT

FOLDERS = {
    "base": set(),
    "bpf": set(),
    "snapshot": {"base"},
    "collectors": {"base", "bpf", "snapshot"},
    "tui": {"base", "snapshot"},
    "cli": {"base", "bpf", "snapshot", "collectors", "tui"},
}
LIBRARIES = {
    r"bpf/": {"bpf", "collectors", "cli"},
    r"jansson": {"snapshot", "cli"},
    r"elfutils/|libelf|gelf|dwarf|Zydis/|Zycore/|libiberty/|demangle|lzma": {"collectors", "cli"},
    r"n?curses|term\.h|panel\.h": {"tui", "cli"},
    r"ini\.h|microhttpd": {"cli"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)


def forbidden_includes(folder, text):
    def allowed(quote, name):
        if ".." in name.split("/"):
            return False
        top = name.split("/")[0]
        if top in {*FOLDERS, "tests"} and (quote == '"' or top != "bpf"):
            return top == folder or top in FOLDERS[folder]
        return all(folder in users for start, users in LIBRARIES.items() if re.match(start, name))

    return [name for quote, name in INCLUDE.findall(text) if not allowed(quote, name)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_includes_go_one_way(folder):
    files = sorted((ROOT / folder).rglob("*.[ch]"))
    assert files
    found = {str(file): forbidden_includes(folder, file.read_text()) for file in files}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "folder, line",
    [
        ("tui", '#include "collectors/session.h"'),
        ("tui", '#include "../collectors/session.h"'),
        ("tui", "# include <collectors/session.h>"),
        ("tui", "#include <bpf/libbpf.h>"),
        ("snapshot", "#include <ncurses.h>"),
        ("base", "#include <jansson.h>"),
        ("cli", '#include "tests/targets/target.h"'),
    ],
)
def test_a_wrong_include_is_noticed(folder, line):
    assert forbidden_includes(folder, line)
