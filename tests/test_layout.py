"""Includes go one way: each folder uses only the folders and libraries listed for it."""

import graphlib
import posixpath
import re

import pytest

from harness.machine import ROOT

FOLDERS = {
    "base": set(),
    "bpf": set(),
    "agent": set(),
    "snapshot": {"base"},
    "collectors": {"base", "bpf", "agent", "snapshot"},
    "tui": {"base", "snapshot"},
    "cli": {"base", "bpf", "snapshot", "collectors", "tui"},
}
LIBRARIES = {
    r"bpf/": {"bpf", "collectors", "cli"},
    r"jansson": {"snapshot", "cli"},
    r"elfutils/|libelf|gelf|dwarf|Zydis/|Zycore/|libiberty/|demangle|lzma": {"collectors", "cli"},
    r"n?curses|term\.h|panel\.h": {"tui", "cli"},
    r"microhttpd": {"cli"},
}
# Inside a top folder, each may include only itself and those before it. "." is the top folder.
LAYERS = {
    "base": ".",
    "bpf": ".",
    "agent": ". dotnet",
    "snapshot": ". formats",
    "collectors": """arch proc kernel symbols arch/x86 arguments assembly plan stacks maps doctor
        target rows runtimes runtimes/native runtimes/go runtimes/dotnet survey attach why calls
        watcher in_flight recorded managed overhead collect session""",
    "tui": "draw theme terminal model widgets views .",
    "cli": "common rules process output launch watch live commands .",
}
# These implement the headers of their parent folder, and no other folder includes them.
PRIVATE = re.compile(r"collectors/(arch|runtimes)/[^/]+$")
# Timing .NET methods takes higher layers than runtimes/, and so is apart from the rest of .NET.
FRIENDS = {("collectors/managed", "collectors/runtimes/dotnet")}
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


def own_includes():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*.[ch]")]
    return {
        str(file.relative_to(ROOT)): [
            name
            for quote, name in INCLUDE.findall(file.read_text())
            if quote == '"' and (ROOT / name).exists()
        ]
        for file in files
    }


def layer_of(path):
    top = path.split("/")[0]
    return LAYERS[top].split().index(posixpath.relpath(posixpath.dirname(path), top))


def goes_against_the_layers(path, name):
    folder = posixpath.dirname(name)
    if folder == posixpath.dirname(path) or (posixpath.dirname(path), folder) in FRIENDS:
        return False
    same_top = path.split("/")[0] == name.split("/")[0]
    return bool(PRIVATE.match(folder)) or (same_top and layer_of(name) > layer_of(path))


def circle_in(includes):
    """A source file and its headers count as one, so two that call each other are a circle."""
    modules = {}
    for path, names in includes.items():
        module, *others = [re.sub(r"(_private|_raw)?\.[ch]$", "", name) for name in [path, *names]]
        modules.setdefault(module, set()).update(set(others) - {module})
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_every_folder_has_a_layer():
    listed = {
        posixpath.normpath(f"{top}/{folder}")
        for top, folders in LAYERS.items()
        for folder in folders.split()
    }
    assert {posixpath.dirname(path) for path in own_includes()} == listed


def test_a_folder_includes_only_lower_layers():
    pairs = [(path, name) for path, names in own_includes().items() for name in names]
    assert len(pairs) > 1000
    assert [pair for pair in pairs if goes_against_the_layers(*pair)] == []


def test_own_files_are_included_in_one_way():
    """Any other spelling would slip past the checks here."""
    generated = re.compile(r"bpf/(\w+\.skel|compiler)\.h|\w+/(shipped_\w+|syscall_names)\.h")
    tops = {file.relative_to(ROOT).parts[0] for file in ROOT.glob("*/meson.build")}
    assert tops - {"tests", "packaging", "presets", "themes"} == set(FOLDERS)
    for file in (file for folder in FOLDERS for file in (ROOT / folder).rglob("*.[ch]")):
        for quote, name in INCLUDE.findall(file.read_text()):
            is_ours = (ROOT / name).exists() or generated.fullmatch(name)
            assert bool(is_ours) == (quote == '"'), f"{file}: {name}"


def test_private_headers_stay_in_their_folder():
    for path, names in own_includes().items():
        for name in filter(re.compile(r".*_(private|x86)\.h").fullmatch, names):
            assert posixpath.dirname(name) == posixpath.dirname(path), f"{path}: {name}"
        assert "<Zydis" not in (ROOT / path).read_text() or "/arch/x86/" in path


def test_no_files_form_a_circle():
    assert circle_in(own_includes()) is None


@pytest.mark.parametrize(
    "path, name",
    [
        ("collectors/attach/linking.c", "collectors/overhead/guard.h"),
        ("collectors/plan/plan.c", "collectors/arch/x86/isa_parts.h"),
        ("cli/launch/launch.c", "collectors/runtimes/go/go.h"),
        ("tui/widgets/view.c", "tui/dashboard.h"),
    ],
)
def test_a_wrong_layer_is_noticed(path, name):
    assert goes_against_the_layers(path, name)


def test_a_circle_is_noticed():
    assert circle_in({"a.c": ["a.h", "b.h"], "b.h": ["c.h"], "c.c": ["c.h"]}) is None
    assert circle_in({"a.c": ["a.h", "b.h"], "b.h": ["c.h"], "c.c": ["a.h"]})
