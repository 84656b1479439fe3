"""Functions that were folded into one say so, and mere second names do not."""

import pytest

from harness.machine import tool
from harness.snapshot import outcomes

FOLD = "-ffunction-sections -Wl,--icf=all"


@pytest.mark.parametrize("folder", ["gcc", "gold", "lld"])
def test_a_row_names_the_function_that_it_was_folded_with(launch, attach, folder):
    flags = ""
    if folder != "gcc":
        tool(f"ld.{folder}")
        flags = f"-fno-ipa-icf -fuse-ld={folder} {FOLD}"
    target = launch("folded.c", flags=flags)
    session = attach(target.pid, "work", "spelled", "libc:free")
    target.step()
    snapshot = session.stop()
    assert outcomes(snapshot.function("work")) == {"completed": 10}
    assert snapshot.function("work")["notes"] == [
        "it shares its code with other, whose calls are counted too"
    ]
    for name in ("spelled", "free"):
        assert "shares" not in str(snapshot.function(name)["notes"])


def test_template_instances_are_folded_but_a_constructor_is_one_function(build, perfdash):
    tool("ld.lld")
    path = build("folded.cpp", flags=f"-fuse-ld=lld {FOLD}")
    assert "twice<unsigned int>" in perfdash("list", path, "twice<int>").stdout
    assert "shares" not in perfdash("list", path, "Table::Table").stdout


def test_rust_merges_functions(build, perfdash):
    assert "shares its code with other" in perfdash("list", build("folded.rs"), "work").stdout
