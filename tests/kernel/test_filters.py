"""--where, and a --by with more values than the kernel keeps."""

import csv

import pytest

TENANTS = ["acme", "acme-east", "globex", None]
FIELDS = "--fields=serve=tenant:str,id:i32,return:i32"
CALLS = 200


def calls_where(condition):
    """The ids of the target's calls that meet condition(tenant, id, result)."""
    return [n for n in range(CALLS) if condition(TENANTS[n % 4], n, n if n % 5 else -1)]


def split(row, figure="calls"):
    return {part["value"]: part[figure] for part in row["by"]}


@pytest.mark.guest
@pytest.mark.parametrize(
    "text, condition",
    [
        (
            'tenant == "acme" && !(id < 20 || id >= 100) || tenant ^= "glo" && id != 2',
            lambda tenant, n, _: (tenant == "acme" and 20 <= n < 100)
            or (tenant == "globex" and n != 2),
        ),
        (
            'tenant == null || tenant != "acme" && return < 0',
            lambda tenant, _, result: tenant is None or (tenant != "acme" and result < 0),
        ),
    ],
    ids=["entry", "exit"],
)
def test_a_call_that_fails_is_in_no_figure(launch, attach, tmp_path, text, condition):
    target = launch("tenants.c")
    log = tmp_path / "calls.csv"
    options = [FIELDS, f"--where=serve={text}", "--by=serve=tenant", f"--log={log}"]
    session = attach(target.pid, "inner", *options)
    target.step(f"serve {CALLS}")
    snapshot = session.stop()

    row, ids = snapshot.function("serve"), calls_where(condition)
    assert (row["where"], row["filtered"]) == (text, CALLS - len(ids))
    assert row["calls"] == row["completed"] == len(ids)
    tenants = [TENANTS[n % 4] for n in ids]
    assert split(row) == {tenant: tenants.count(tenant) for tenant in tenants}
    assert {call["fields"]["id"] for call in row["slowest"]} <= set(ids)
    assert sum(caller["calls"] for caller in row["callers"]) == len(ids)
    for parts in (snapshot["tree"], snapshot["threads"][0]["rows"]):
        assert sum(part["calls"] for part in parts if part["row_id"] == row["id"]) == len(ids)
    with open(log, newline="") as file:
        assert sum("id=" in line["fields"] for line in csv.DictReader(file)) == len(ids)
    assert snapshot.function("inner")["completed"] == CALLS


@pytest.mark.guest
def test_events_and_spans_from_a_preset(launch, attach, tmp_path):
    (tmp_path / "shop.ini").write_text(
        "[probes]\nprobe = usdt:shop:sale\nfields = tenant:str, id:i32\n"
        'where = tenant != "globex"\n'
        "[span job]\npoints = serve..inner\nfields = tenant:str, id:i32\nwhere = id > 149\n"
    )
    target = launch("tenants.c")
    session = attach(target.pid, "--preset=./shop.ini")
    target.step(f"serve {CALLS}")
    snapshot = session.stop()

    event, span = snapshot.event("shop:sale"), snapshot.span("job")
    assert (event["count"], event["filtered"], event["distribution"]["calls"]) == (100, 100, 100)
    assert "could not be read" in event["notes"][0]
    assert (span["calls"], span["completed"], span["filtered"]) == (50, 50, 150)


def test_only_a_call_that_passes_is_in_flight_or_stuck(launch, attach):
    target = launch("tenants.c")
    target.step("hang 2")
    session = attach(target.pid, FIELDS, '--where=serve=tenant == "acme"', "--stuck=100ms")
    target.step("hang 1")
    target.step("hang 0")
    snapshot = session.snapshot_when(
        lambda now: any(call["fields"] and call["stuck"] for call in now["open_calls"])
    )
    assert [call["fields"]["tenant"] for call in snapshot["open_calls"]] == ["acme"]
    assert snapshot.function("serve")["in_flight"] == 1


def test_a_call_that_waits_for_its_result_is_listed_and_not_counted(launch, attach):
    target = launch("tenants.c")
    session = attach(target.pid, FIELDS, '--where=serve=tenant == "acme" && return < 0')
    target.step("hang 0")
    row = session.snapshot_when(lambda now: now["open_calls"]).function("serve")
    assert (row["calls"], row["filtered"]) == (0, 0)
    target.close()
    row = session.result().function("serve")
    assert (row["calls"], row["filtered"]) == (0, 1)


@pytest.mark.guarded
def test_a_sampled_row_estimates_and_finds_only_calls_that_pass(launch, attach):
    target = launch("tenants.c")
    session = attach(target.pid, FIELDS, '--where=serve=tenant == "acme"')
    calls = target.step("hot 2000")["calls"]
    row = session.stop().function("serve")

    assert row["sampled"] and row["found"]["calls"] == 0
    assert all(call["fields"]["tenant"] == "acme" for call in row["slowest"])
    assert row["calls"] + row["unseen"]["least"] <= calls / 3 * 1.1
    assert any("the filter cannot judge them" in note for note in row["notes"])


@pytest.mark.parametrize(
    "condition, words",
    [
        ("id = 3", "write == to compare\n"),
        ('id == "x"', "id is a number"),
        ("id == 5000000000", "from -2147483648 to 2147483647"),
        ("tenant > 3", "tenant is a string"),
    ],
)
def test_a_mistake_is_pointed_at(launch, perfdash, condition, words):
    target = launch("tenants.c")
    options = ["--batch", FIELDS, f"--where=serve={condition}"]
    message = perfdash("attach", target.pid, *options, status=2).stderr
    line, mark = message.splitlines()[1:3]
    assert words in message and line.endswith(condition)
    assert line[mark.index("^")] in '="53'


@pytest.mark.parametrize(
    "options",
    [["--count-only", "--where=serve=return"], ["--span=j=serve..inner", "--where=j=return"]],
)
def test_a_result_that_is_never_seen_is_refused(launch, perfdash, options):
    target = launch("tenants.c")
    assert "no result" in perfdash("attach", target.pid, "--batch", *options, status=2).stderr


def test_a_glob_needs_the_field_in_only_some_functions(launch, attach):
    target = launch("tenants.c")
    session = attach(target.pid, "--where=*er*=id > 149")
    target.step(f"serve {CALLS}")
    snapshot = session.stop()
    assert (snapshot.total("serve"), snapshot.total("inner", "filtered")) == (50, CALLS)


@pytest.mark.guest
def test_the_value_with_the_most_time_is_kept_though_it_comes_last(launch, attach):
    target = launch("tenants.c")
    session = attach(target.pid, "--fields=query=text:str", "--by=query=text")
    target.step("query 1500")
    row = session.stop().function("query")

    assert len(row["by"]) == 65 and row["by_error_ns"] == 0
    assert split(row, "total_ns")["DELETE FROM late WHERE id IN (1, 2)"] >= 60e6
    for figure in ("calls", "total_ns"):
        assert sum(split(row, figure).values()) == row[figure]


@pytest.mark.guest
def test_sql_without_literals_and_descriptors_as_paths_and_peers(launch, attach):
    target = launch("tenants.c")
    options = ["--fields=query=text:str", "--by=query=sql(text)"]
    session = attach(target.pid, *options, "--fields=finish=fd:i32", "--by=finish=path(fd)")
    target.step("query 300")
    port = target.step("descriptors")["port"]
    snapshot = session.stop()

    assert split(snapshot.function("query")) == {
        "SELECT * FROM t0 WHERE id = ? AND s = ?": 150,
        "SELECT * FROM t1 WHERE id = ? AND s = ?": 150,
        "DELETE FROM late WHERE id IN (?)": 1,
    }
    paths = {"/dev/null": 2, "/dev/zero": 1, f"127.0.0.1:{port}": 1, "-1": 1}
    assert split(snapshot.function("finish")) == paths


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_members_enumerators_and_reals_by_name(launch, attach, compiler):
    target = launch("slow_tenant.cpp", compiler=compiler)
    tests = ["order.customer->plan == Plan::Paid", "order.price > 0.5", "order.price <= 1.25"]
    where = " && ".join([*tests, 'order.customer.name ^= "tenant-7"', "return < 0"])
    options = [f"--where=Shop::place={where}", "--by=Shop::place=order.customer.id"]
    session = attach(target.pid, *options)
    session.snapshot_when(lambda now: now.total("Shop::place", "filtered") > 700)
    assert set(split(session.stop().function("Shop::place"))) == {"73", "75"}
