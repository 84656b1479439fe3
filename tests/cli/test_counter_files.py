"""Counters in saved files: report, diff, merge and Prometheus."""

import json

import jsonschema
import pytest

from harness.machine import ROOT

SCHEMA = json.loads((ROOT / "docs" / "snapshot.schema.json").read_text())
SECOND = 10**9


def counters(sold, depth, *tags):
    by = [{"tags": text, "value": sold / len(tags), "measured_ns": 2 * SECOND} for text in tags]
    return [
        {"name": "Shop:sold", "kind": "counter", "unit": "items", "value": sold, "by": by},
        {"name": "Shop:depth", "kind": "gauge", "unit": "", "value": depth},
        {"name": "Shop:wait", "kind": "histogram", "unit": "s", "value": 0.25, "count": sold},
    ]


@pytest.fixture
def saved(tmp_path):
    def save(items):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        items = [{"measured_ns": 2 * SECOND, **item} for item in items]
        head = {"format": "perfdash-snapshot", "version": 1, "elapsed_ns": 2 * SECOND}
        path.write_text(json.dumps({**head, "functions": [], "counters": items}))
        return path

    return save


def line_of(text, start):
    return next(line.split() for line in text.splitlines() if line.strip().startswith(start))


def test_a_report_has_value_rate_and_tags(perfdash, saved):
    path = saved(counters(12345678901234, -2.5, "kind=a", "kind=\x1b[2J"))
    text = perfdash("report", path).stdout
    assert line_of(text, "Shop:sold")[1:] == ["counter", "items", "12345678901234", "6.17T"]
    assert line_of(text, "Shop:depth")[1:] == ["gauge", "-2.5"]
    assert line_of(text, "kind=a")[1] == "6172839450617"
    assert "\x1b" not in text and "nothing is probed" not in text

    again = json.loads(perfdash("report", path, "--format", "json").stdout)
    jsonschema.validate(again, SCHEMA)
    assert [item["value"] for item in again["counters"]] == [12345678901234, -2.5, 0.25]


def test_a_value_that_is_no_number_is_refused(perfdash, saved):
    result = perfdash("report", saved([{"name": "a:b", "value": "7"}]), status=2)
    assert "counters[0].value: expected a number" in result.stderr


def test_diff_compares_rates_and_means(perfdash, saved):
    old = saved(counters(100, 4) + [{"name": "Shop:old", "value": 1}])
    text = perfdash("diff", old, saved(counters(150, 2))).stdout
    assert line_of(text, "Shop:sold")[3:6] == ["50", "75", "+50.0%"]
    assert line_of(text, "Shop:depth")[2:5] == ["4", "2", "-50.0%"]
    assert line_of(text, "Shop:old")[1] == "(gone)"


def test_merge_adds_totals_and_averages_gauges_in_any_order(perfdash, saved):
    paths = [saved(counters(100, 4, "kind=a", "kind=b")), saved(counters(30, 2, "kind=b"))]
    text = perfdash("merge", *paths, "-o", "-").stdout
    assert text == perfdash("merge", *reversed(paths), "-o", "-").stdout
    depth, sold, wait = json.loads(text)["counters"]
    assert (depth["value"], sold["value"], sold["measured_ns"]) == (3, 130, 4 * SECOND)
    assert {part["tags"]: part["value"] for part in sold["by"]} == {"kind=a": 50, "kind=b": 80}
    assert (wait["count"], wait["value"]) == (130, 0.25)


def test_tags_become_labels(perfdash, saved):
    path = saved(counters(10, -1, 'http.route=/a,b"c,code=200', "x.y=1,x-y=2"))
    lines = perfdash("report", path, "--format", "prometheus").stdout.splitlines()
    sold = 'perfdash_reported_total{counter="Shop:sold",unit="items",'
    assert [line for line in lines if "Shop:" in line] == [
        sold + 'tag_http_route="/a,b\\"c",tag_code="200"} 5',
        sold + 'tag_x_y="1",tag_x_y_="2"} 5',
        'perfdash_reported_value{counter="Shop:depth",unit=""} -1',
        'perfdash_reported_measurements_sum{counter="Shop:wait",unit="s"} 2.5',
        'perfdash_reported_measurements_count{counter="Shop:wait",unit="s"} 10',
    ]
