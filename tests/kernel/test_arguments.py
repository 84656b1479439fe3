"""Arguments by name: each program's functions are called once, with values that are known here."""

import pytest

from harness.targets import SOURCES
from harness.truth import builds


def capture(launch, attach, source, wanted, **built):
    """Checks `wanted`, which has {entry of --fields: value} for each probe. Returns the rows."""
    target = launch(source, **built)
    session = attach(
        target.pid, *(f"--fields={probe}={','.join(fields)}" for probe, fields in wanted.items())
    )
    target.step()
    snapshot = session.stop()
    rows = {probe: snapshot.function(probe) for probe in wanted}
    for probe, fields in wanted.items():
        assert rows[probe]["calls"] == 1, probe
        check(
            rows[probe], {name_of(entry): value for entry, value in fields.items() if entry != "_"}
        )
    return rows


def name_of(entry):
    return entry if "::" in entry else entry.partition(":")[0]


def check(row, wanted):
    """A value that is a set has all the values that are right."""
    found = row["slowest"][0]["fields"]
    exact = {
        name: found.get(name) if isinstance(value, set) and found.get(name) in value else value
        for name, value in wanted.items()
    }
    assert found == exact, row["notes"]
    assert [type(found[name]) for name in exact] == [type(value) for value in exact.values()]


def reason(row, field):
    return next(note for note in row["notes"] if note.startswith(f"field '{field}' is null: "))


@builds("gcc -O2", "gcc -O0", "clang -O2", "clang -O0 -gdwarf-4")
def test_c_locations(launch, attach, built):
    rows = capture(
        launch,
        attach,
        "named.c",
        {
            "dropped": {"mode": 7, "key": 42, "size": 1000, "return": 1294},
            "unused": {"first": {42, None}, "second": 1000},
            "ignored": {"count": 42, "return": {126, None}},
            "stacked": {
                "e": 5,
                "pair.left": 42,
                "pair.right": -42,
                "pair.extra": 1000,
                "f": -6,
                "g": 7,
                "return": 1016,
            },
            "split": {
                "x": None,
                "pair.right": -42,
                "mixed.real": None,
                "mixed.whole": 8,
                "big.c": 13,
                "n": 9,
                "return.right": 42,
                "return.extra": 1024,
            },
            "hidden": {"n": 10, "return.c": 12},
            "addressed": {"first": 42, "second": 1000},
            "changed": {"count": 42, "other": 1000},
            "place": {
                "count": 3,
                "colour": "GREEN",
                "fast": False,
                "level": -3,
                "acme.name": "acme",
                "per_thread": None,
            },
        },
        **built,
    )
    assert "vector register" in reason(rows["split"], "x")
    assert "thread-local" in reason(rows["place"], "per_thread")


@pytest.mark.guest
@builds("gcc -O2", "clang -O0 -gdwarf-4")
def test_c_members(launch, attach, built):
    capture(
        launch,
        attach,
        "named.c",
        {
            "place": {
                "order.urgent": 1,
                "order->change": -9,
                "order.serial": 0xFEDCBA9876,
                "order.colour": "BELOW",
                "order.paid": True,
                "order.half": 77,
                "order.next": "0x0",
                "order.next.paid": None,
            },
            "hidden": {
                "last_order.customer.code": "AC",
                "last_order.customer.name": "acme",
                "acme.balance": 12.5,
                "acme.rate": 0.1,
                "acme.grid[1][2]": -6,
                "acme.name[1]": ord("c"),
                "short:str2@acme.name": "ac...",
                "currency": "EUR",
            },
        },
        **built,
    )


@builds("gcc -O2", "clang -O2")
def test_typed_entries_count_the_sources_parameters(launch, attach, built):
    capture(
        launch,
        attach,
        "named.c",
        {
            "dropped": {"a:i32": 7, "b:i32": 42, "c:i64": 1000},
            "hidden": {"a:i32": 10, "beyond:i32@arg4": None},
            "split": {"a:i64": None, "b:i32": 42, "_": 0, "d:i64": 11, "e:i64": 9},
            "variadic": {"a:i32": 1, "b:i32": 55},
        },
        **built,
    )


def test_a_list_that_counts_registers_still_works(launch, attach):
    capture(
        launch,
        attach,
        "named.c",
        {"dropped": {"key:i32": 42, "size:i32": 1000}, "hidden": {"_": 0, "a:i32": 10}},
    )


def test_without_debug_information(launch, attach, perfdash):
    target = launch("named.c", flags="-g0")
    refusal = perfdash("attach", target.pid, "--batch", "--fields=place=count", status=2).stderr
    assert "cannot capture 'count' of place" in refusal and "count:i32" in refusal
    rows = capture(
        launch, attach, "named.c", {"dropped": {"a:i32": 42}, "changed": {"a:i32": 42}}, flags="-g0"
    )
    assert any("clone" in note for note in rows["dropped"]["notes"])
    assert not any("clone" in note for note in rows["changed"]["notes"])


def test_every_parameter_and_a_split_by_a_path(launch, attach):
    target = launch("named.c")
    session = attach(
        target.pid,
        "--fields=dropped=*,return",
        "--fields=split=*",
        "--by=place=order.customer.name",
        "--by=changed=acme.rate",
        "--span=both=hidden..addressed",
        "--by=both=last_order.colour",
    )
    target.step()
    snapshot = session.stop()
    check(snapshot.function("dropped"), {"mode": 7, "key": 42, "size": 1000, "return": 1294})
    check(
        snapshot.function("split"),
        {
            "x": None,
            "pair.left": 42,
            "pair.right": -42,
            "pair.extra": 1000,
            "mixed.real": None,
            "mixed.whole": 8,
            "n": 9,
        },
    )
    assert any(note.endswith(": big") for note in snapshot.function("split")["notes"])
    rows = snapshot.function("place"), snapshot.function("changed"), snapshot.span("both")
    assert [[part["value"] for part in row["by"]] for row in rows] == [["acme"], ["0.1"], ["BELOW"]]


def test_a_glob_needs_the_path_in_only_one_function(launch, attach):
    target = launch("named.c")
    session = attach(target.pid, "--fields=*ed=count")
    target.step()
    snapshot = session.stop()
    check(snapshot.function("changed"), {"count": 42})
    check(snapshot.function("dropped"), {"count": None})
    assert "mode (const int)" in reason(snapshot.function("dropped"), "count")


@pytest.mark.parametrize(
    "option, message",
    [
        ("--fields=place=cuont", "it has count (int), order (const struct order *)"),
        (
            "--by=place=order.customer.nme",
            "has no member 'nme'; it has name (const char *), id (int)",
        ),
        (
            "--fields=split=big",
            "big (struct big) is no single value; name one of its parts: a (long",
        ),
    ],
)
def test_a_wrong_name_gets_the_right_ones(launch, perfdash, option, message):
    assert message in perfdash("attach", launch("named.c").pid, "--batch", option, status=2).stderr


CXX_SOURCES = "named.cpp named_elsewhere.cpp"


@builds("gcc -O2 -std=c++17", "clang -O1 -std=c++17", "clang -O0 -std=c++17 -stdlib=libc++")
def test_cxx(launch, attach, built):
    capture(
        launch,
        attach,
        CXX_SOURCES,
        {
            "shop::Till::place": {
                "order.customer.name": "acme",
                "order.customer.id": 7,
                "order.customer.changes": 4,
                "order.customer.motto": "a text that is too long to lie inside the string",
                "order.customer.tier": "Gold",
                "count": 3,
                "opened": 12,
                "return": True,
            },
            "shop::fill": {
                "n": 10,
                "return": 10,
                "return[9]": 6,
                "return[10]": None,
                "shop::region": "north",
            },
            "shop::greet": {
                "who": "bob",
                "who.size()": 3,
                "how": "fragile",
                "handle.number": 5,
                "n": 2,
                "return": "fragilebob7",
            },
            "shop::visit": {"other.second": 22},
            "shop::crowded": {"who": "bob"},
        },
        **built,
    )


@builds("clang -O1 -std=c++17", "clang -O0 -std=c++17 -stdlib=libc++")
def test_cxx_containers_and_typed_entries(launch, attach, built):
    capture(
        launch,
        attach,
        CXX_SOURCES,
        {
            "shop::Till::place": {
                "order.items": 2,
                "order.items[1].label": "ink",
                "order.tags[1]": "sale",
                "order.note": "fragile",
                "order.gift.price": 30,
                "order.owner->id": 7,
                "order.sizes[2]": 3,
                "order.visits": 9,
            },
            "shop::fill": {"a:i32": 10},
            "shop::greet": {"a:str": "bob", "b:str": "fragile", "c:i32->0": 5, "d:i32": 2},
        },
        **built,
    )


@pytest.mark.parametrize("flags", ["", "-Copt-level=0"])
def test_rust(launch, attach, flags):
    capture(
        launch,
        attach,
        "named.rs",
        {
            "named::place": {
                "tenant": "north",
                "sizes": 2,
                "order.prices[1]": -20,
                "count": -3,
                "order.corner.1": -2,
                "return": -6,
                "order.customer.name": "acme",
                "order.customer.tier": "Gold",
            },
            "named::greet": {"who": "bob", "n": 2, "return": "bobbob"},
            "named::crowded": {"who": "bob", "point.2": {3, None}},
        },
        flags=flags,
    )


def test_go(launch, attach):
    capture(
        launch,
        attach,
        "named.go",
        {
            "main.place": {
                "order.customer.name": "acme",
                "order.customer.id": 7,
                "rate": None,
                "key.name": "abc",
                "sizes": 2,
                "count": 3,
                "return": 8,
                "label": "ABC",
            },
            "main.stacked": {
                "grid[1]": -2,
                "a": "a",
                "d": "de",
                "last": 9,
                "return": 12,
                "region": "north",
                "main.region.len": 5,
            },
            "main.crowded": {"sizes": 2, "sizes[1]": 5},
            "main.blank": {"n": 7, "return[1]": {7, None}},
            "main.escapes": {"n": 5, "other": 6, "return[1]": 11},
            "main.generic[...]": {"item": "ab", "count": 8},
        },
    )
    capture(
        launch,
        attach,
        "named.go",
        {
            "main.place": {
                "order.tags[1]": "sale",
                "order.tags[2]": None,
                "order.paid": True,
                "order.customer.balance": 12.5,
                "name:gostr->0->8": "acme",
                "last:i64@arg4": 3,
            }
        },
    )


def test_go_without_reflection(perfdash, build):
    plan = perfdash("list", build("bare.go"), "main.outer", "--plan").stdout
    assert "main.outer" in plan and "assembly" not in plan


def test_a_string_that_clang_describes_in_part(launch, attach):
    wanted = {"greet": {"who": "bob"}}
    capture(launch, attach, "bare_string.cpp", wanted, compiler="clang", flags="-O0")


def test_a_librarys_variable_that_the_program_has_copied(launch, attach, build):
    library = build("named_library.c", flags="-shared -fPIC -DLIBRARY", name="libnamed.so")
    target = launch("named_library.c", flags=f"{library} -Wl,-rpath,{library.parent}")
    session = attach(target.pid, "--fields=libnamed:serve=verbosity")
    target.step()
    check(session.stop().function("serve"), {"verbosity": 5})


@builds("gcc -O2", "clang -O0 -gdwarf-4")
def test_the_variables_at_a_line(launch, attach, built):
    lines = (SOURCES / "named.c").read_text().splitlines()
    probe = f"named.c:{next(i for i, line in enumerate(lines, 1) if '/* the line */' in line)}"
    target = launch("named.c", **built)
    session = attach(
        target.pid, f"--fields={probe}=part,count", f"--by={probe}=order.customer.name"
    )
    target.step()
    (event,) = session.stop()["events"]
    assert [sample["fields"] for sample in reversed(event["recent"])] == [
        {"part": part, "count": 3, "order.customer.name": "acme"} for part in (0, 42, 84)
    ], event["notes"]


def test_list_shows_signatures(perfdash, build):
    listed = perfdash("list", build("named.c"), "place", "variadic").stdout
    assert "(const struct order *order, int count, enum colour colour, _Bool fast) -> int" in listed
    assert "(int count, ...) -> int" in listed
    listed = perfdash("list", build("named.go"), "main.escapes").stdout
    assert "(n int, other int) -> [2]int" in listed
