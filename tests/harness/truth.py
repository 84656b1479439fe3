"""Ways to hold perfdash's figures against what a target knows."""

import pytest

from harness.machine import IN_GUEST, wait_until
from harness.snapshot import outcomes

# The kernel's clock and the target's are one clock, read in slightly different ways.
CLOCK_SLACK_NS = 2000


def builds(*descriptions):
    """Runs a test once for each "COMPILER FLAG...", which it gets as `built`, for launch(**built)."""
    options = [dict(zip(("compiler", "flags"), text.split(" ", 1))) for text in descriptions]
    return pytest.mark.parametrize("built", options, ids=descriptions)


def assert_time(measured_ns, truth, name):
    """A true time lies between the target's own readings from inside and outside the calls."""
    if not IN_GUEST:
        inside_ns, outside_ns = truth[f"{name}.inside_ns"], truth[f"{name}.outside_ns"]
        assert inside_ns - CLOCK_SLACK_NS <= measured_ns <= outside_ns + CLOCK_SLACK_NS


def settled(session, name, **expected):
    """The snapshot in which a row's calls have ended as `expected`.

    That a call was left without returning is found a little after the fact.
    """
    session.snapshot_when(
        lambda snapshot: outcomes(snapshot.function(name)) == expected, f"{name}: {expected}"
    )
    snapshot = session.snapshot()
    assert outcomes(snapshot.function(name)) == expected
    return snapshot


def assert_followed(session, name, work, calls=100):
    """Checks that `work()`, which makes so many calls, is counted exactly once it is noticed.

    A new process or library is probed soon after it appears, so its first calls may be missed.
    """

    def counted():
        before = session.snapshot().total(name, "completed")
        work()
        return session.snapshot().total(name, "completed") - before

    wait_until(counted, f"calls of {name} to be seen")
    assert counted() == calls


def from_callers(session, name):
    return any(site["role"] == "return" for site in session.snapshot().function(name)["plan"])


def heat(target, session, line, name):
    """Repeats `line` until the row's returns are seen from its callers. Returns the calls made."""
    made = []

    def switched():
        made.append(target.step(line)["calls"])
        return from_callers(session, name)

    wait_until(switched, f"{name} to be timed from its callers")
    return sum(made)
