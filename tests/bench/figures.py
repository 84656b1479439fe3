"""Statistics and tables for the benchmark."""

import statistics


def spread(values, digits=2):
    """The median, and half of the range between the quartiles."""
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.{digits}f} ±{(high - low) / 2:.{digits}f}"


def ratios(numerators, denominators):
    """Round by round, so that a slow spell of the machine cancels out."""
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


def interleave(rounds, contestants):
    """Calls each function of a dict once a round, taking turns to go first."""
    names = list(contestants)
    results = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contestants[name]())
    return results


class Table:
    """Prints its rows as they come. `columns` maps headings to widths."""

    def __init__(self, title, columns):
        self.widths = list(columns.values())
        print(f"\n{title}\n")
        self.row(*columns)

    def row(self, name, *cells):
        rest = "".join(f"{cell:>{width}}" for cell, width in zip(cells, self.widths[1:]))
        print(f"{name:<{self.widths[0]}}{rest}", flush=True)


class Goals:
    def __init__(self):
        self.rows = []

    def at_most(self, name, value, limit, unit=""):
        verdict = "met" if value <= limit else "MISSED"
        self.rows.append((name, f"{value:.2f}{unit}", f"{limit:g}{unit}", verdict))

    def print(self):
        table = Table("Goals", {"": 62, "measured": 12, "at most": 10, " ": 8})
        for row in self.rows:
            table.row(*row)
