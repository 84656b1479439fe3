"""Reading the explanations in a snapshot."""

from harness import machine


def names(stack):
    return [frame["function"] for frame in stack]


def share(call, condition):
    """Of the call's time, in the parts that meet `condition`."""
    return sum(part["ns"] for part in call["why"] if condition(part)) / length_ns(call)


def length_ns(call):
    return call.get("duration_ns") or call["age_ns"]


def check_adds_up(call):
    times_ns = [part["ns"] for part in call["why"]]
    assert times_ns == sorted(times_ns, reverse=True)
    assert sum(times_ns) + call["unexplained_ns"] == length_ns(call)
    assert machine.IN_GUEST or call["unexplained_ns"] <= length_ns(call) / 10, call["why"]


def largest(call, state):
    """A busy machine can keep any call waiting for a CPU, so the state is given."""
    check_adds_up(call)
    parts = [part for part in call["why"] if part["state"] == state]
    assert parts, call["why"]
    return parts[0]


def slowest(snapshot, name):
    return snapshot.function(name)["slowest"][0]
