"""What probes cost the target. Each tool has a twin of the target to itself; they run in turns."""

import functools
import itertools
import os
from statistics import geometric_mean, mean, median

from figures import Table, interleave, ratios, spread
from rig import PEERS, Failure, Perfdash, Redis, Shapes, wait_for_breakpoint

SHAPES = ("leaf_loop", "leaf_branch", "wrapper", "protected_buffer", "tail_call", "error_checks")
RIVALS = (*PEERS, "empty")
COLUMNS = {
    **{"": 33, "sites": 6, "perfdash": 9, "funclat.": 9, "bpftrace": 9, "empty": 7},
    **{"/funclat.": 12, "/bpftrace": 12, "/empty": 12, "estimate": 9},
}


class Contest:
    """One shape of function under every tool."""

    def __init__(self, rig, options, shape, *variant):
        self.options = options
        self.twins = {name: Shapes(rig, shape, *variant) for name in ("bare", "perfdash", *RIVALS)}
        probed = self.twins["perfdash"]
        for name in PEERS:
            rig.start_peer(name, self.twins[name], shape)
        self.perfdash = Perfdash(rig, probed, shape)
        # Meanwhile perfdash learns the callers, and moves its probes.
        probed.run_for(options.warm_up_s)
        plain, trampolines = rig.start_empty_probes(self.perfdash, probed, self.twins["empty"])
        self.sites = f"{plain}+T" if trampolines else f"{plain}"
        for name in RIVALS:
            wait_for_breakpoint(self.twins[name])
            self.twins[name].run(options.calls)

    def measure(self, threads=1):
        """Each tool's cost per call in each round, and perfdash's estimate over its real one."""
        # Two CPUs of a virtual machine can differ in speed by more than the tools do.
        cpus = sorted(os.sched_getaffinity(0))[-threads:]
        for twin in self.twins.values():
            os.sched_setaffinity(twin.pid, cpus)
        before_ns = self.perfdash.cost_ns()
        calls = self.options.calls // threads * threads
        runs = {
            name: functools.partial(twin.run, calls, threads) for name, twin in self.twins.items()
        }
        times = interleave(self.options.rounds, runs)
        costs = {name: [ns - median(times["bare"]) for ns in times[name]] for name in times}
        after = self.perfdash.snapshot()
        self.check_counts(after)
        told_ns = after["overhead"]["cost_ns"] - before_ns
        return costs, told_ns / (calls * self.options.rounds) / mean(costs["perfdash"])

    def check_counts(self, snapshot):
        """A cost means nothing unless the calls were really timed."""
        (row,) = snapshot["functions"]
        made = self.twins["perfdash"].calls
        if row["calls"] != made or row["completed"] < made * 0.999:
            raise Failure(f"of {made} calls perfdash saw {row['calls']}, timed {row['completed']}")


def print_contest(table, name, sites, costs, estimate):
    table.row(
        name,
        sites,
        *(f"{median(costs[tool]):.0f}" for tool in ("perfdash", *RIVALS)),
        *(spread(ratios(costs["perfdash"], costs[rival])) for rival in RIVALS),
        f"{estimate:.2f}",
    )


def shapes(rig, options, goals):
    """cost per timed call, for each shape of function"""
    table = Table(
        "CPU nanoseconds added to a call, and perfdash's over the others' (median ± half the\n"
        "interquartile range). T: a trampoline. "
        "estimate: what perfdash says it costs, over the truth.",
        COLUMNS,
    )
    results = []
    for case in itertools.product(SHAPES, ("direct", "pointer"), ("none", "full")):
        name = f"{case[0]} {case[1]} {'cet' if case[2] == 'full' else 'plain'}"
        if not all(word in name.split() for word in options.only):
            continue
        with rig:
            contest = Contest(rig, options, *case)
            results.append(contest.measure())
        print_contest(table, name, contest.sites, *results[-1])
    if not results:
        raise Failure(f"no shape is {' and '.join(options.only)}")

    over = {
        rival: [ratios(costs["perfdash"], costs[rival]) for costs, _ in results] for rival in RIVALS
    }
    means = {rival: [geometric_mean(one) for one in zip(*over[rival])] for rival in RIVALS}
    table.row("geometric mean", *[""] * 5, *(spread(means[rival]) for rival in RIVALS))
    goals.at_most("cost over funclatency's, geometric mean", median(means["funclatency"]), 0.5)
    goals.at_most("the same, worst shape", max(map(median, over["funclatency"])), 1.25)
    goals.at_most("cost over empty probes, geometric mean", median(means["empty"]), 1.2)
    goals.at_most("the same, worst shape", max(map(median, over["empty"])), 1.2)
    worst = max(abs(estimate - 1) for _, estimate in results)
    goals.at_most("error of the overhead estimate, worst shape", worst * 100, 25, "%")


def threads(rig, options, goals):
    """several threads on one function"""
    table = Table("The same, with several threads on one function", COLUMNS)
    per_call = {}
    with rig:
        contest = Contest(rig, options, "error_checks")
        for count in (1, 2, 20):
            costs, estimate = contest.measure(count)
            per_call[count] = median(costs["perfdash"])
            print_contest(table, f"error_checks, threads: {count}", contest.sites, costs, estimate)
    goals.at_most("total cost of 20 threads over that of 2", 10 * per_call[20] / per_call[2], 11)


def redis(rig, options, goals):
    """redis's throughput under redis-benchmark"""
    table = Table(
        "redis-benchmark: GET over a unix socket, 16 to a pipeline, with getCommand probed",
        {"": 22, "requests/s": 18, "of unprobed": 14, "server CPU ns/request": 24, "estimate": 10},
    )
    requests = 5 * options.calls
    with rig:
        probes = {"perfdash": "getCommand", "perfdash *Command": "*Command"}
        twins = {name: Redis(rig) for name in ("bare", *probes, *PEERS)}
        sessions = {name: Perfdash(rig, twins[name], probe) for name, probe in probes.items()}
        for name in PEERS:
            rig.start_peer(name, twins[name], "getCommand")
            wait_for_breakpoint(twins[name])
        runs = {name: functools.partial(twin.run, requests) for name, twin in twins.items()}
        interleave(3, runs)
        before_ns = {name: session.cost_ns() for name, session in sessions.items()}
        results = interleave(options.rounds, runs)
        told_ns = {name: session.cost_ns() - before_ns[name] for name, session in sessions.items()}
    bare_rates, bare_times = zip(*results["bare"])
    errors = []
    for name, rounds in results.items():
        rates, times = zip(*rounds)
        cells = [spread(rates, 0), spread(ratios(rates, bare_rates)), spread(times, 0)]
        if name in told_ns:
            estimate = told_ns[name] / requests / (sum(times) - sum(bare_times))
            errors.append(abs(estimate - 1))
            cells.append(f"{estimate:.2f}")
        table.row(name, *cells)
    goals.at_most("error of the overhead estimate, on redis", max(errors) * 100, 25, "%")


def learning(rig, options, goals):
    """calls that go untimed while callers are learned, with all of redis probed"""
    with rig:
        server = Redis(rig)
        perfdash = Perfdash(rig, server, "*")
        for _ in range(options.repeats):
            server.run(options.calls // 5)
        server.run(options.calls // 40, "set,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,mset")
        rows = perfdash.snapshot()["functions"]
    timed = [row for row in rows if row["calls"] and any(s["role"] == "exit" for s in row["plan"])]
    worst = max(row["untimed"] / row["calls"] for row in timed)
    goals.at_most("untimed calls in 1,000, in the worst of redis's functions", worst * 1000, 1)
