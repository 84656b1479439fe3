"""`perfdash list` on inlined functions and source lines."""

import pytest

from harness.targets import SOURCES

LINES = (SOURCES / "inlined.c").read_text().splitlines()
BODY = next(number for number, text in enumerate(LINES, 1) if "LINE: body" in text)


def test_inlined_functions_are_listed_but_not_the_systems(perfdash, build):
    listing = perfdash("list", build("inlined.c", flags="-D_FORTIFY_SOURCE=2")).stdout
    assert "sleeper  (inlined into nesting)" in listing
    assert "twofold  (also inlined into unrolled)" in listing
    assert "printf" not in listing


def test_a_plan_says_which_copies_are_timed(perfdash, build):
    plan = perfdash("list", build("inlined.c"), "sleeper", f"inlined.c:{BODY}", "--plan").stdout
    call = LINES.index("    sleeper(id);") + 1
    assert f"inlined into nesting at inlined.c:{call}: timed" in plan
    assert "in loops: counted\n    event " in plan


@pytest.mark.parametrize(
    "probe", ["targets/inlined.c", "inlined:./inlined.c", f"{SOURCES}/inlined.c"]
)
def test_a_file_is_named_by_the_end_of_its_path(perfdash, build, probe):
    assert f"inlined.c:{BODY}" in perfdash("list", build("inlined.c"), f"{probe}:{BODY}").stdout


@pytest.mark.parametrize(
    "probe, flags, status, words",
    [
        ("inlined.c:1", "", 1, "The nearest that has is"),
        ("lined.c:20", "", 1, "no code from a source file called lined.c"),
        ("other/inlined.c:20", "", 1, "no code from a source file"),
        ("inlined.c:0", "", 2, "there is no line 0"),
        ("*.c:20", "", 2, "no wildcards"),
        ("inlined.c:20", "-g0", 1, "-g"),
    ],
)
def test_a_wrong_line_is_explained(perfdash, build, probe, flags, status, words):
    assert words in perfdash("list", build("inlined.c", flags=flags), probe, status=status).stderr
