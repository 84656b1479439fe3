"""report, diff, merge and view, on a real snapshot and on files with only the basic keys."""

import copy
import csv
import io
import json
import subprocess

import jsonschema
import pytest

from harness.machine import ROOT, tool

SAMPLE = ROOT / "tests" / "samples" / "version-1.json"
SCHEMA = json.loads((ROOT / "docs" / "snapshot.schema.json").read_text())
FORMATS = ["text", "csv", "json", "prometheus", "folded"]


def function(name, ns=1000, calls=1000, **more):
    times = {"total_ns": ns * calls, "min_ns": ns, "max_ns": ns}
    counts = {"calls": calls, "completed": calls, "histogram": [[ns, ns + 1, calls]]}
    return {"name": name, "module": "app", **counts, **times, **more}


def snapshot(*functions, **more):
    head = {"format": "perfdash-snapshot", "version": 1, "elapsed_ns": 10**9}
    return {**head, "functions": list(functions), **more}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return save


def test_the_version_1_sample_opens_without_privileges_and_loses_nothing(perfdash_as_nobody):
    def holds(new, old):
        if isinstance(old, dict):
            return all(key in new and holds(new[key], old[key]) for key in old)
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    result = perfdash_as_nobody("report", "-", "--format", "json", input=SAMPLE.read_text())
    again = json.loads(result.stdout)
    assert holds(again, json.loads(SAMPLE.read_text()))
    jsonschema.validate(again, SCHEMA)


def through_jq(text):
    return subprocess.run([tool("jq"), "-S", "."], input=text.encode(), capture_output=True).stdout


RESAVED = {
    "sorted": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
    "jq": through_jq,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "unknown keys": lambda text: text.replace('"calls"', '"x":[{"y":1e30}],"calls"').encode(),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_file_saved_in_another_way_reads_the_same(perfdash, tmp_path, how):
    path = tmp_path / "other.json"
    path.write_bytes(RESAVED[how](SAMPLE.read_text()))
    expected = perfdash("report", SAMPLE, "-f", "json").stdout
    assert perfdash("report", path, "-f", "json").stdout == expected


def test_large_counts_may_be_written_as_reals(perfdash, saved):
    path = saved(snapshot(function("f", total_ns=1e17)))
    again = json.loads(perfdash("report", path, "-f", "json").stdout)
    assert again["functions"][0]["total_ns"] == 10**17


BAD = {
    "empty": "",
    "cut off": json.dumps(snapshot(function("f")))[:-9],
    "not a perfdash snapshot": {"name": "package"},
    "version 2 is newer": {"functions": 0, "format": "perfdash-snapshot", "version": 2},
    "line 2, column": json.dumps(snapshot(function("f"))).replace('"calls":', '\n"calls"'),
    "functions[1].calls: expected a whole number": snapshot(
        function("f"), {"name": "g", "calls": "7"}
    ),
    "functions[0].calls: must not be negative": snapshot({"name": "f", "calls": -1}),
    "functions[0].total_ns: 1e+20 is too large": snapshot(function("f", total_ns=10**20)),
    "functions[0].name: missing": snapshot({"calls": 1}),
    "histogram[1]: buckets must ascend": snapshot(function("f", histogram=[[5, 9, 1], [8, 9, 1]])),
    "sum overflows": snapshot(function("f", histogram=[[1, 2, 2**62], [2, 3, 2**62]])),
    "tree[0].parent": snapshot(function("f"), tree=[{"parent": 0, "row_id": 1}]),
    "nested too deeply": '{"x":' + "[" * 100000,
    "more than one value": json.dumps(snapshot()) * 2,
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_with_place_and_cause(perfdash, saved, message):
    path = saved(BAD[message])
    result = perfdash("report", path, status=2)
    assert str(path) in result.stderr and message in result.stderr.replace(str(path), "")
    assert result.stdout == ""


def test_unknown_is_not_shown_as_zero(perfdash, saved):
    path = saved(snapshot({"name": "=counted", "calls": 5, "untimed": 5, "total_ns": 0}))
    (row,) = csv.DictReader(io.StringIO(perfdash("report", path, "-f", "csv").stdout))
    assert (row["name"], row["calls"], row["rate"]) == ("'=counted", "5", "5")
    assert row["total_ns"] == row["mean_ns"] == row["p99_ns"] == ""
    assert "0ns" not in perfdash("report", path).stdout


def test_a_shared_note_is_written_once(perfdash, saved):
    rows = [function(f"f{i}", notes=["it is inlined"]) for i in range(10)]
    text = perfdash("report", saved(snapshot(*rows))).stdout
    assert text.count("it is inlined") == 1 and "f6, f7 and 2 more: it is inlined" in text


def test_a_call_from_before_attach_shows_in_the_table(perfdash, saved):
    rows = [{"name": f"f{i}", "calls": 0} for i in range(20)]
    call = {"age_ns": 10**9, "before_attach": True, "tid": 7, "stack": [{"function": "nap"}]}
    calls = [{"function": name, **call} for name in ("f3", "f4")]
    text = perfdash("report", saved(snapshot(*rows, open_calls=calls))).stdout
    titles, first = (line.split() for line in text.splitlines()[2:4])
    assert (first[0], first[titles.index("OPEN")]) == ("f3", "1")
    assert "(18 not called)" in text and text.count("at nap") == 1


def test_folded_stacks_weigh_self_time(perfdash, saved):
    rows = function("outer", id=1), function("[u8; 4]::inner", id=2)
    tree = [{"row_id": 1, "self_ns": 30}, {"parent": 0, "row_id": 2, "self_ns": 70}]
    result = perfdash("report", saved(snapshot(*rows, tree=tree)), "-f", "folded")
    assert result.stdout == "outer 30\nouter;[u8, 4]::inner 70\n"


def test_metrics_pass_promtool_and_repeat_no_series(perfdash, saved):
    content = json.loads(SAMPLE.read_text())
    secret = {"by_field": "key", "by": [{"value": "hunter2", "calls": 1}]}
    content["functions"] += [function('a"\\\n', calls=3), function('a"\\\n', calls=7, **secret)]
    path = saved(content)
    plain = perfdash("report", path, "-f", "prometheus").stdout
    full = perfdash("report", path, "-f", "prometheus", "--with-fields").stdout
    assert "hunter2" not in plain and "hunter2" in full
    subprocess.run([tool("promtool"), "check", "metrics"], input=full.encode(), check=True)
    samples = [line.rsplit(" ", 1) for line in full.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    assert [n for s, n in samples if 'function_calls_total{function="a\\"' in s] == ["10"]


def test_a_filter_shows_in_every_format(perfdash, saved):
    where = 'name == "a,b"'
    path = saved(snapshot(function("serve", where=where, filtered=7)))
    assert f"7 filtered out; it counts only where {where}" in perfdash("report", path).stdout
    (row,) = csv.DictReader(perfdash("report", path, "-f", "csv").stdout.splitlines())
    assert (row["where"], row["filtered"]) == (where, "7")
    metrics = perfdash("report", path, "-f", "prometheus").stdout
    assert 'filtered_total{function="serve",module="app",category="app"} 7' in metrics
    assert "a,b" not in metrics
    assert "the filters differ" in perfdash("diff", saved(snapshot(function("serve"))), path).stdout


def test_diff_matches_across_rebuilds_and_marks_weak_changes(perfdash, saved):
    def build(stamp, ns, *more):
        rust = function(f"app::run::h{stamp * 16}", ns, module=f"app-{stamp}")
        library = function("read", ns, calls=3, module=f"libio.so.{stamp}")
        return saved(snapshot(rust, library, *more, target={"executable": f"/bin/app-{stamp}"}))

    old, new = build("1", 1000, function("left")), build("2", 1500, function("came"))
    lines = {line.split()[0]: line for line in perfdash("diff", old, new).stdout.splitlines()}
    assert lines["app::run::h" + "2" * 16].split()[3:] == ["+50.0%"] * 5
    assert lines["read"].split()[3:] == ["+50.0%?"] * 5
    assert "(gone)" in lines["left"] and "(new)" in lines["came"]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--fail-above p99=10%", 0),
        ("--fail-above p99=9.9%", 3),
        ("--fail-above max=50% --fail-above mean=5 --view", 3),
        ("--fail-above p50=1% --min-calls 5000", 1),
        ("--fail-above p95=1%", 2),
        ("--fail-above p99=much", 2),
    ],
)
def test_the_gate(perfdash, saved, options, status):
    old = saved(snapshot(function("slower", 1000), function("faster", 9000)))
    new = saved(snapshot(function("slower", 1100), function("faster", 10), function("new")))
    result = perfdash("diff", old, new, *options.split(), status=status)
    assert ("slower" in result.stderr) == (status == 3) and "faster" not in result.stderr


def test_merge_adds_exactly_and_keeps_origins(perfdash, saved):
    first = json.loads(SAMPLE.read_text())
    second = copy.deepcopy(first)
    second["host"]["name"] = "elsewhere"
    paths = saved(first), saved(second)
    text = perfdash("merge", *paths, "-o", "-").stdout
    assert text == perfdash("merge", *reversed(paths), "-o", "-").stdout
    merged = json.loads(text)
    jsonschema.validate(merged, SCHEMA)
    rows = {row["name"]: row for row in merged["functions"]}
    for row in first["functions"]:
        twice = rows[row["name"]]
        assert (twice["calls"], twice["total_ns"]) == (2 * row["calls"], 2 * row["total_ns"])
        assert (twice["min_ns"], twice["max_ns"]) == (row["min_ns"], row["max_ns"])
        assert twice["histogram"] == [[a, b, 2 * count] for a, b, count in row["histogram"]]
        hosts = {call["origin"].split()[0] for call in twice["slowest"]}
        assert hosts == ({first["host"]["name"], "elsewhere"} if row["slowest"] else set())


def test_merge_refuses_a_sum_that_overflows(perfdash, saved, tmp_path):
    path = saved(snapshot(function("f", total_ns=2**62 + 1)))
    result = perfdash("merge", path, path, "-o", tmp_path / "sum", status=2)
    assert "too large" in result.stderr and not (tmp_path / "sum").exists()


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_is_reported(perfdash, name):
    with open("/dev/full", "w") as full:
        assert "No space" in perfdash("report", SAMPLE, "-f", name, stdout=full, status=1).stderr


def test_view_reads_a_pipe_and_saves_it_again(perfdash, executable, terminal, tmp_path):
    screen = terminal(f"cat {SAMPLE} | {executable} view -")
    screen.wait_for(json.loads(SAMPLE.read_text())["functions"][0]["name"])
    screen.press("s")
    screen.wait_for("saved")
    screen.press("q")
    assert screen.wait_exit() == 0
    (path,) = tmp_path.glob("*.json")
    assert path.read_text() == perfdash("report", SAMPLE, "-f", "json").stdout
