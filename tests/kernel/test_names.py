"""One name for several functions, several names for one, and functions that are partly gone."""

import subprocess

import pytest

from harness.machine import tool
from harness.snapshot import outcomes
from harness.targets import SOURCES

NAMESAKES = "namesakes.c namesakes_other.c"


def symbols_of(path):
    return subprocess.check_output([tool("nm"), "-j", path], text=True).split()


def notes_of(rows):
    return " ".join(note for row in rows for note in row["notes"])


@pytest.fixture
def namesakes(launch, attach):
    def probe(*probes):
        target = launch(NAMESAKES)
        session = attach(target.pid, *probes)
        target.step()
        return session.stop()

    return probe


def test_statics_with_one_name_are_both_probed(namesakes):
    assert namesakes("twin").total("twin", "completed") == 10


def test_aliases_are_one_row(namesakes):
    assert [outcomes(row) for row in namesakes("alias_*")["functions"]] == [{"completed": 10}]


def test_a_function_matched_twice_is_counted_once(namesakes):
    snapshot = namesakes("alias_second", "alias_first", "namesakes:alias_f*")
    assert [outcomes(row) for row in snapshot["functions"]] == [{"completed": 10}]


@pytest.mark.parametrize("name, suffix", [("scaled", "constprop"), ("first_of", "isra")])
def test_clones_are_found_by_the_plain_name(namesakes, build, name, suffix):
    (symbol,) = [symbol for symbol in symbols_of(build(NAMESAKES)) if symbol.startswith(name)]
    assert suffix in symbol
    row = namesakes(name).function(name)
    assert (row["symbol"], outcomes(row)) == (symbol, {"completed": 10})


def test_a_split_function_is_counted_at_its_inlined_heads(namesakes, build):
    assert "partial.part.0" in symbols_of(build(NAMESAKES))
    row = namesakes("partial").function("partial")
    assert row["calls"] == 30 and "inlined" in notes_of([row])


def test_a_partly_inlined_function_names_where(namesakes):
    row = namesakes("sometimes_inlined").function("sometimes_inlined")
    assert outcomes(row) == {"completed": 20}
    assert "inlined into inlining_caller" in notes_of([row])


def test_a_wholly_inlined_function_names_where(namesakes):
    row = namesakes("always_inlined").function("always_inlined")
    assert row["calls"] == 10 and "inlined into inlining_caller" in notes_of([row])


def test_cpp_names_are_taken_mangled_or_not(launch, attach):
    target = launch("unwinding.cpp")
    session = attach(target.pid, "_ZN4shop8catch_itEib", "*::pass_*")
    target.step()
    rows = {row["name"]: (row["symbol"], row["calls"]) for row in session.stop()["functions"]}
    assert rows == {
        "shop::catch_it": ("_ZN4shop8catch_itEib", 10),
        "shop::pass_on": ("_ZN4shop7pass_onEib", 10),
    }


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_indirect_functions_are_probed_at_the_variant_in_use(launch, attach, binding):
    target = launch("indirect_functions.c", flags=f"-fno-builtin -Wl,-z,{binding}")
    session = attach(target.pid, "libc:strlen", "libc:memcpy")
    target.step()
    snapshot = session.stop()
    assert snapshot.total("strlen", "completed") == 100
    assert snapshot.total("memcpy", "completed") == 100
    assert "memmove" in notes_of(snapshot.functions("memcpy"))


def test_both_versions_of_a_symbol_are_probed(build, launch, attach):
    flags = f"-shared -fPIC -DVERSIONED '-Wl,--version-script={SOURCES}/plugin.map'"
    target = launch("plugin_host.c", build("plugin.c", flags=flags, name="libplugin.so"))
    target.step("load")
    session = attach(target.pid, "libplugin:plugin_work")
    truth = target.step("call old")
    assert session.stop().total("plugin_work", "completed") == truth["calls"] == 130
