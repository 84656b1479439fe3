"""A busy target under default settings: what it loses, and how true the figures stay."""

import csv
import functools
import os
import subprocess
import time
from statistics import median

from figures import Table, interleave, ratios, spread
from rig import PEERS, Failure, Perfdash, Redis, cpu_ns, read_until, tool, wait_for_breakpoint

PROGRAMS = ("ping_pong", "busy", "bursts", "long_tail")


class Program:
    """One of PROGRAMS, running on one CPU if that is given."""

    def __init__(self, rig, name, *arguments, cpu=None):
        self.path = rig.private_copy(rig.build / "tests/bench" / name)
        pinned = [] if cpu is None else [tool("taskset"), "-c", cpu]
        self.process = rig.start(*pinned, self.path, *arguments, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        read_until(self.process.stdout, "ready")

    def step(self, line="go"):
        self.process.stdin.write(f"{line}\n".encode())
        pairs = (said.split("=") for said in read_until(self.process.stdout, "ready")[:-1])
        return {name: int(value) for name, value in pairs}


def row_of(perfdash, name):
    return next(row for row in perfdash.snapshot()["functions"] if row["name"] == name)


def estimated_calls(before, after):
    """Between two readings of a row."""
    def grown(figure):
        return figure(after) - figure(before)

    skipped_ns = grown(lambda row: row["skipped_ns"])
    likely_ns = grown(lambda row: row.get("unseen", {}).get("likely_ns", 0))
    if likely_ns < 0.8 * skipped_ns or not likely_ns:
        raise Failure(f"{after['name']} has no estimate of its rate")
    likely = grown(lambda row: row["unseen"]["likely"])
    return grown(lambda row: row["calls"]) + likely * skipped_ns / likely_ns


def percent_off(value, truth):
    return abs(value / truth - 1) * 100


def load(server, requests, pipeline):
    """Requests a second, and their p99 in milliseconds."""
    options = ("-s", server.socket, "-t", "get", "-n", str(requests), "-P", str(pipeline), "--csv")
    said = subprocess.check_output([tool("redis-benchmark"), *options], text=True)
    (result,) = csv.DictReader(said.splitlines())
    return float(result["rps"]), float(result["p99_latency_ms"])


def loaded(rig, options, goals):
    """redis under redis-benchmark, with '*Command' and the default guard"""
    table = Table(
        "redis-benchmark GET, with perfdash on '*Command' and the peers on getCommand alone",
        {"": 34, "requests/s": 18, "of unprobed": 14, "p99 ms": 14, "p99 over unprobed": 19},
    )
    for pipeline, requests in ((16, 2_000_000), (1, 150_000)):
        with rig:
            twins = {name: Redis(rig) for name in ("bare", "perfdash", *PEERS)}
            perfdash = Perfdash(rig, twins["perfdash"], "*Command", guard=True)
            for name in PEERS:
                rig.start_peer(name, twins[name], "getCommand")
                wait_for_breakpoint(twins[name])

            def run(name):
                return load(twins[name], requests // (4 if name in PEERS else 1), pipeline)

            results = interleave(options.repeats + 2, {n: functools.partial(run, n) for n in twins})
            errors = rate_errors(rig, twins["perfdash"], perfdash, pipeline, options)
        bare_rates, bare_tails = zip(*results["bare"])
        for name, rounds in results.items():
            rates, tails = zip(*rounds)
            table.row(f"{name}, {pipeline} to a pipeline", spread(rates, 0),
                      spread(ratios(rates, bare_rates)), spread(tails),
                      spread(ratios(tails, bare_tails)))
        kept = median(ratios([rate for rate, _ in results["perfdash"]], bare_rates))
        lost = (1 - kept) * 100
        goals.at_most(f"redis, {pipeline} to a pipeline: throughput lost", lost, 12, "%")
        goals.at_most("the same: error of the rate, worst", max(errors), 25, "%")


def rate_errors(rig, server, perfdash, pipeline, options):
    def reading():
        said = subprocess.check_output(
            [tool("redis-cli"), "-s", server.socket, "info", "commandstats"], text=True
        )
        return row_of(perfdash, "getCommand"), int(said.split("_get:calls=")[1].split(",")[0])

    rig.start(tool("redis-benchmark"), "-s", server.socket, "-t", "get", "-n", 2 * 10**9, "-P",
              pipeline)
    errors = []
    time.sleep(options.warm_up_s)
    for _ in range(options.repeats):
        before, calls_before = reading()
        time.sleep(2)
        after, calls = reading()
        errors.append(percent_off(estimated_calls(before, after), calls - calls_before))
    return errors


def stalls(rig, options, goals):
    """planted stalls of 100 ms in a hot loop, and its rate"""
    count = 2 * options.repeats
    with rig:
        target = Program(rig, "busy")
        log = rig.folder() / "calls.csv"
        perfdash = Perfdash(rig, target, "handle", "--log", log, "--log-above=100ms", guard=True)
        target.step()
        time.sleep(options.warm_up_s)
        before, truth_before = row_of(perfdash, "handle"), target.step("count")
        time.sleep(options.watch_s)
        after, truth = row_of(perfdash, "handle"), target.step("count")
        truths_ns = []
        for number in range(3 * count):
            manner = ("block", "spin", "poll")[number % 3]
            truths_ns.append(target.step(f"{manner} 100")["took_ns"])
            time.sleep(0.05 + number % 7 / 100)
        perfdash.stop()
        with log.open() as file:
            found_ns = [int(line["total_ns"]) for line in csv.DictReader(file)]
    goals.at_most(f"stalls of 100 ms that were missed, of {len(truths_ns)}",
                  len(truths_ns) - len(found_ns), 0)
    if len(found_ns) == len(truths_ns):
        worst_ns = max(truth_ns - ns for truth_ns, ns in zip(truths_ns, found_ns))
        goals.at_most("the most by which one was read too short", worst_ns / 1e6, 30, " ms")
    error = percent_off(estimated_calls(before, after), truth["calls"] - truth_before["calls"])
    goals.at_most("error of the rate, in a hot loop", error, 25, "%")


def tail(rig, options, goals):
    """100 threads whose calls have a long tail"""
    with rig:
        target = Program(rig, "long_tail")
        perfdash = Perfdash(rig, target, "handle", guard=True)
        truth = target.step(int(options.watch_s * 2000))
        row = row_of(perfdash, "handle")
    mean_ns = truth["total_ns"] / truth["calls"]
    # An uneven load may get no estimate, but then its bounds must hold.
    seconds = (row["probed_ns"] + row["skipped_ns"]) / 1e9
    rate = truth["calls"] / seconds
    low, high = row["rate_range"]
    nearest = min(max(rate, low), high or rate) if row["rate"] is None else row["rate"]
    what = "bounds" if row["rate"] is None else "estimate"
    goals.at_most(f"long tail: error of the rate's {what}", percent_off(nearest, rate),
                  25 if row["rate"] else 0, "%")
    goals.at_most("the same, of the mean", percent_off(row["mean_ns"], mean_ns), 10, "%")
    goals.at_most("the same, of the p99", percent_off(row["p99_ns"], mean_ns * 50), 10, "%")


def burst(rig, options, goals):
    """requests that make 200,000 probed calls all at once"""
    with rig:
        target = Program(rig, "bursts")
        perfdash = Perfdash(rig, target, "request", "match", guard=True)
        for _ in range(options.repeats):
            target.step()
        longest_ns = row_of(perfdash, "request")["max_ns"]
    goals.at_most("the longest request with a burst of calls", longest_ns / 1e6, 20, " ms")


def shared(rig, options, goals):
    """a hot loop that has half a CPU, beside an unprobed twin that has the other half"""
    cpu = max(os.sched_getaffinity(0))
    with rig:
        twins = [Program(rig, "busy", cpu=cpu) for _ in range(2)]
        Perfdash(rig, twins[0], "handle", guard=True)
        for twin in twins:
            twin.step()
        time.sleep(options.warm_up_s)
        before = [(twin.step("count")["calls"], cpu_ns(twin.pid)) for twin in twins]
        time.sleep(options.watch_s)
        probed, bare = (
            (twin.step("count")["calls"] - calls) / (cpu_ns(twin.pid) - spent_ns)
            for twin, (calls, spent_ns) in zip(twins, before)
        )
    lost = (1 - probed / bare) * 100
    goals.at_most("throughput lost by a hot loop with half a CPU", lost, 10, "%")


def bystander(rig, options, goals):
    """what the thread watcher costs another process, which does nothing but switch"""
    cpus = sorted(os.sched_getaffinity(0))
    with rig:
        pair = Program(rig, "ping_pong", cpu=cpus[-1])
        target = Program(rig, "busy", cpu=cpus[0])
        target.step()

        def run(watched):
            perfdash = Perfdash(rig, target, "handle", guard=True) if watched else None
            if perfdash:
                for thread in os.listdir(f"/proc/{perfdash.pid}/task"):
                    os.sched_setaffinity(int(thread), cpus[:1])
            took_ns = median(pair.step(10_000)["took_ns"] for _ in range(9))
            if perfdash:
                perfdash.stop()
            return took_ns

        runs = {watched: functools.partial(run, watched) for watched in (False, True)}
        times = interleave(options.rounds, runs)
    cost = median(ratios(times[True], times[False])) - 1
    goals.at_most("what the watcher costs a bystander that only switches", cost * 100, 6, "%")
