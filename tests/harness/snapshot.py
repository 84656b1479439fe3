"""A snapshot as saved, checked for what must hold in every one."""

import json

OUTCOMES = ("completed", "in_flight", "abandoned", "untimed")


class Snapshot(dict):
    def __init__(self, text):
        super().__init__(json.loads(text))
        assert (self["format"], self["version"]) == ("perfdash-snapshot", 1)
        for row in self["functions"] + self.get("spans", []):
            assert all(row[outcome] >= 0 for outcome in OUTCOMES), counts(row)
            assert row["calls"] == sum(outcomes(row).values()), (row["name"], counts(row))
            assert sum(bucket[2] for bucket in row["histogram"]) == row["completed"], row["name"]

    def functions(self, name):
        """Clones and same-named statics may be several rows."""
        return [row for row in self["functions"] if row["name"] == name]

    def total(self, name, figure="calls"):
        return sum(row[figure] for row in self.functions(name))

    def function(self, name):
        return self._only("functions", name)

    def span(self, name):
        return self._only("spans", name)

    def event(self, name):
        return self._only("events", name)

    def _only(self, kind, name):
        rows = [row for row in self[kind] if row["name"] == name]
        names = [row["name"] for row in self[kind]]
        assert len(rows) == 1, f"{len(rows)} rows are called {name}, among {names[:50]}"
        return rows[0]


def counts(row):
    return {key: row[key] for key in ("calls", *OUTCOMES)}


def outcomes(row):
    """How a row's calls ended, without the zeros: {"completed": 5, "abandoned": 5}."""
    return {key: row[key] for key in OUTCOMES if row[key]}
