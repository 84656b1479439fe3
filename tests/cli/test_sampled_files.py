"""Every output of a snapshot with sampled rows, against what its made-up program really did."""

import csv
import io
import json
import subprocess

import jsonschema
import pytest

from harness.machine import ROOT, tool

SCHEMA = json.loads((ROOT / "docs" / "snapshot.schema.json").read_text())
S, MS = 10**9, 10**6


def calls_of(count, ns):
    times = {"total_ns": ns * count, "self_ns": ns * count, "min_ns": ns, "max_ns": ns}
    return {"calls": count, "completed": count, "histogram": [[ns, ns + 1, count]], **times}


def exact(count=1000, ns=1000, **more):
    return {"name": "hot", "module": "app", "id": 1, **calls_of(count, ns), **more}


def sampled(seconds=10, seen=1000, least=400_000, most=400_000, bounded=1, **more):
    """Makes `least` to `most` calls of 1 µs a second. All but `seconds` and `more` are rates."""
    count, skipped_ns = seen * seconds, seconds * 950 * MS
    unseen = {"least": least * seconds - count, "most": most * seconds - count,
              "bounded_ns": int(skipped_ns * bounded)}
    clocks = {"probed_ns": seconds * 50 * MS, "skipped_ns": skipped_ns}
    row = exact(count, 1300, state="sampled", floor_ns=300, nested_ns=0, unseen=unseen, **clocks)
    return {**row, **more}


STALLS = {
    "found": calls_of(5, 500 * MS),
    "slowest": [{"duration_ns": 500 * MS, "at_least": True, "stopped_ns": 200 * MS},
                {"duration_ns": 1300, "probe_ns": 400}],
}


@pytest.fixture
def saved(tmp_path):
    def save(*functions, seconds=10, **more):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        head = {"format": "perfdash-snapshot", "version": 1, "elapsed_ns": seconds * S}
        path.write_text(json.dumps({**head, "functions": functions, **more}))
        return path

    return save


@pytest.fixture
def report(perfdash):
    return lambda path, name="text": perfdash("report", path, "--ascii", "-f", name).stdout


def cells(text, name):
    """A line of the first table, by its titles."""
    lines = [line.split() for line in text.splitlines()]
    return dict(zip(lines[2], next(line for line in lines if line[:1] == [name])))


@pytest.mark.parametrize("seen", [1000, 0])
def test_found_calls_are_the_maximum_and_survive_a_second_reading(saved, report, tmp_path, seen):
    hung = {"function": "hot", "age_ns": S, "at_least": True}
    text = report(saved(sampled(seen=seen, **STALLS), open_calls=[hung]), "json")
    content = json.loads(text)
    jsonschema.validate(content, SCHEMA)
    (row,) = content["functions"]
    assert (row["max_ns"], row["max_at_least"]) == (500 * MS, True)
    assert row["timed_max_ns"] == row["p999_ns"] == row["mean_ns"] == (1300 if seen else None)
    assert (row["rate"], row["rate_range"]) == (400_000, [400_000, 400_000])
    assert row["slowest"][0]["at_least"] and row["slowest"][1]["probe_ns"] == 400
    assert content["open_calls"][0]["at_least"]
    (tmp_path / "again").write_text(text)
    assert report(tmp_path / "again", "json") == text


def test_without_bounds_on_unseen_calls_a_rate_is_only_a_lower_bound(saved, report):
    row = sampled(seen=20_000)
    del row["unseen"]
    event = {"name": "app:tick", "count": 500, "probed_ns": S, "skipped_ns": 9 * S}
    path = saved(row, events=[event])
    content = json.loads(report(path, "json"))
    rates = [(x["rate"], x["rate_range"]) for x in content["functions"] + content["events"]]
    assert rates == [(None, [20_000, None]), (None, [50, None])]
    text = report(path)
    assert (cells(text, "hot")["RATE/s"], cells(text, "hot")["BUSY"]) == (">=20.0k", ">=2.0%")
    assert ">=50.0" in text and ">= at least" in text
    assert report(path, "folded") == f"hot [at least] {200 * MS}\n"


def test_text_and_csv_mark_every_estimate(saved, report):
    split = {"by_field": "key", "by": [{"value": "a", **calls_of(10_000, 1300)}]}
    hung = {"function": "hot", "age_ns": 3 * S, "at_least": True, "stopped_ns": S}
    path = saved(sampled(**STALLS, **split), open_calls=[hung], overhead={"share": 0.05})
    text = report(path)
    line = cells(text, "hot")
    shown = [line[title] for title in ("CALLS", "RATE/s", "P99", "MAX", "BUSY", "OPEN")]
    assert shown == [">=10000", "~400k", "1.30us", ">=500ms", "~65.0%", "1"]
    assert "at least 500ms (stopped for about 200ms)" in text
    assert "1.30us (probes added about 400ns)" in text
    assert "open for at least 3.00s (stopped for about 1.00s)" in text
    assert "overhead 5.0% of thread time" in text and "the thread that they slow most" in text

    row, part = csv.DictReader(io.StringIO(report(path, "csv")))
    columns = "rate", "rate_low", "rate_high", "max_ns", "max_at_least", "found_calls"
    assert [row[name] for name in columns] == ["400000"] * 3 + [str(500 * MS), "true", "5"]
    assert [part[name] for name in columns] == ["", "", "", "1300", "true", ""]


def test_folded_stacks_give_unseen_time_to_the_callee(saved, report):
    outer = exact(100, 50 * MS, name="outer", id=2)
    tree = [{"row_id": 2, "calls": 100, "total_ns": 5 * S, "self_ns": 5 * S - 13 * MS},
            {"parent": 0, "row_id": 1, "calls": 10_000, "total_ns": 13 * MS, "self_ns": 13 * MS}]
    folded = report(saved(sampled(), outer, tree=tree), "folded")
    assert folded == f"outer {S}\nouter;hot [estimated] {4 * S}\n"


def test_merge_of_a_sampled_and_an_exact_run(perfdash, saved, report, tmp_path):
    hot, quiet, both = saved(sampled(**STALLS)), saved(exact(1000, MS)), tmp_path / "both"
    perfdash("merge", hot, quiet, "-o", both)
    assert perfdash("merge", quiet, hot, "-o", "-").stdout == both.read_text()
    (row,) = json.loads(both.read_text())["functions"]
    assert (row["rate"], row["found"]["completed"]) == (4_001_000 / 20, 5)
    assert (row["max_ns"], row["timed_max_ns"]) == (500 * MS, MS)
    assert cells(report(both), "hot")["BUSY"] == "~37.5%"  # 4 s, 2.5 s and 1 s in 20 s

    (row,) = json.loads(perfdash("merge", both, saved(sampled(bounded=0)), "-o", "-").stdout)[
        "functions"]
    assert (row["rate"], row["rate_range"]) == (None, [8_001_000 / 30, None])


@pytest.mark.parametrize("seen", [1000, 1, 0])
def test_diff_fails_on_found_calls(perfdash, saved, seen):
    old, new = saved(exact()), saved(sampled(seen=seen, **STALLS))
    result = perfdash("diff", old, new, "--fail-above=max=200%", "--min-calls=100", status=3)
    assert "to >=500ms" in result.stderr and "too few" not in result.stderr
    assert ">=500ms" in result.stdout


def test_diff_says_where_it_has_only_a_bound(perfdash, saved):
    old, new = saved(exact(10, 400 * MS)), saved(sampled(seen=1, bounded=0, **STALLS))
    result = perfdash("diff", old, new, "--fail-above=max=200%")
    assert "only a lower bound" in result.stderr
    assert result.stdout.splitlines()[1].split()[2] == "-" and ">=400k" in result.stdout
    result = perfdash("diff", old, new, "--fail-above=p50=1%", "--min-calls=50", status=1)
    assert "p50 is not judged: it was sampled" in result.stderr


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def test_found_calls_are_in_the_metrics(saved, report):
    hung = {"function": "hot", "age_ns": 3 * S, "at_least": True, "stuck": True}
    text = report(saved(sampled(seen=0, **STALLS), open_calls=[hung]), "prometheus")
    subprocess.run([tool("promtool"), "check", "metrics"], input=text.encode(), check=True)
    values = {series.split("{")[0]: value for series, value in samples(text).items()}
    expected = {"in_flight": "1", "stuck_calls": "1", "oldest_open_call_age_seconds": "3",
                "found_calls_total": "5", "found_seconds_total": "2.5", "calls_total": "0"}
    assert {name: values[f"perfdash_function_{name}"] for name in expected} == expected


@pytest.mark.parametrize(
    ("row", "low", "high", "rate"),
    [
        (sampled(60, least=300_000, most=450_000), 300_000, 450_000, 360_000),
        (sampled(60, most=481_000, bounded=0.96), 400_000, 501_000, 444_839),
        (sampled(60, most=800_000), 400_000, 800_000, None),
        (sampled(60, bounded=0.9), 400_000, None, None),
        (exact(6000), 100, 100, 100),
        (exact(0), 0, 0, 0),
    ],
)
def test_the_recording_rules_give_the_same_rate(saved, report, tmp_path, row, low, high, rate):
    path = saved(row, seconds=60)
    own = json.loads(report(path, "json"))["functions"][0]["rate"]
    assert (own and round(own)) == rate
    each_minute = samples(report(path, "prometheus"))
    series = [{"series": name, "values": f"0+{value}x10"} for name, value in each_minute.items()]
    checks = [
        {"expr": f"round(sum(perfdash_function:calls:rate5m{suffix}))", "eval_time": "10m",
         "exp_samples": [] if value is None else [{"labels": "{}", "value": value}]}
        for suffix, value in (("_low", low), ("_high", high), ("", rate))
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    rules = str(ROOT / "contrib" / "perfdash-alerts.yml")
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [rules], "tests": [test]}))
    subprocess.run([tool("promtool"), "test", "rules", tmp_path / "test.yml"], check=True)
