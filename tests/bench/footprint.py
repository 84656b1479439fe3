"""What perfdash itself takes: time to attach and detach, memory and CPU."""

import os
import time
from statistics import median

from figures import Table, spread
from rig import Perfdash, Redis, Shapes, cpu_ns, kernel_maps, resident_mb, wait_for_breakpoint

PER_CPU_MAP_TYPES = {"5", "6", "10"}
TEN_COMMANDS = [
    f"{name}Command" for name in "get set del incr lpush lpop sadd hset ping keys".split()
]


def map_memory_mb(pid, cpus):
    """Measured for this machine's CPUs. For more, each per-CPU value is counted again."""
    added_cpus = cpus - os.sysconf("SC_NPROCESSORS_CONF")
    total = 0
    for one in kernel_maps(pid):
        total += int(one["memlock"])
        if one["map_type"] in PER_CPU_MAP_TYPES:
            total += added_cpus * int(one["max_entries"]) * int(one["value_size"])
    return total / 1e6


def attach_once(rig, probes):
    with rig:
        server = Redis(rig)
        perfdash = Perfdash(rig, server, *probes)
        server.run(20_000)
        time.sleep(1.2)  # for one interval's table
        return {
            "functions": len(perfdash.snapshot()["functions"]),
            "attach": perfdash.attach_s,
            "resident": resident_mb(perfdash.pid, "VmRSS"),
            "peak": resident_mb(perfdash.pid),
            "maps": map_memory_mb(perfdash.pid, os.sysconf("SC_NPROCESSORS_CONF")),
            "maps 128": map_memory_mb(perfdash.pid, 128),
            "detach": perfdash.stop(),
        }


def size(rig, options, goals):
    """time to attach and detach, and memory, for few and for all of redis's functions"""
    table = Table(
        "Attached to redis. Seconds and megabytes",
        {"": 14, "functions": 10, "attach": 13, "save, detach": 14, "resident": 10}
        | {"at the peak": 13, "kernel maps": 13, "with 128 CPUs": 15},
    )
    typical = {}
    for name, probes in {"ten": TEN_COMMANDS, "*Command": ["*Command"], "all": ["*"]}.items():
        runs = [attach_once(rig, probes) for _ in range(options.repeats)]
        each = {key: [run[key] for run in runs] for key in runs[0]}
        typical[name] = {key: median(values) for key, values in each.items()}
        memory = (f"{typical[name][key]:.1f}" for key in ("resident", "peak", "maps", "maps 128"))
        count = runs[0]["functions"]
        table.row(name, count, spread(each["attach"]), spread(each["detach"]), *memory)
    with rig:
        server = Redis(rig)
        peer = rig.start_peer("bpftrace", server, "getCommand")
        wait_for_breakpoint(server)
        table.row(
            "bpftrace",
            1,
            "",
            "",
            *(f"{resident_mb(peer.pid, key):.1f}" for key in ("VmRSS", "VmHWM")),
        )

    everything, some = typical["all"], typical["*Command"]
    goals.at_most("all of redis: attach", everything["attach"], 1, " s")
    goals.at_most("all of redis: save and detach", everything["detach"], 1, " s")
    goals.at_most("resident memory, 10 functions", typical["ten"]["resident"], 15, " MB")
    goals.at_most("resident memory, all of redis", everything["resident"], 60, " MB")
    growth = everything["functions"] / some["functions"]
    worst = max(everything[key] / some[key] for key in ("attach", "detach", "resident", "maps"))
    goals.at_most(f"growth of those with {growth:.1f} times the functions", worst, round(growth, 1))


def watch(target, perfdash, seconds):
    """perfdash's share of one CPU while the target is busy, and its memory afterwards."""
    started, spent_ns = time.monotonic(), cpu_ns(perfdash.pid)
    target.run_for(seconds, calls=20)
    share = (cpu_ns(perfdash.pid) - spent_ns) / (time.monotonic() - started) / 1e9
    return share * 100, resident_mb(perfdash.pid, "VmRSS")


def watch_stages(rig, options, probe, stages_s):
    with rig:
        target = Shapes(rig, "many")
        perfdash = Perfdash(rig, target, probe)
        return [watch(target, perfdash, seconds) for seconds in stages_s]


def busy(rig, options, goals):
    """perfdash's own CPU and memory with 1,000 busy functions, early and late"""
    table = Table("perfdash itself, in batch mode", {"": 44, "% of a CPU": 14, "resident MB": 13})

    def show(name, readings):
        shares, sizes = zip(*readings)
        table.row(name, spread(shares), f"{median(sizes):.2f}")
        return median(shares), median(sizes)

    first_s, watch_s = options.warm_up_s, options.watch_s
    for count, probe in ((100, "busy_0*"), (1000, "busy_*")):
        stages_s = (first_s, watch_s)
        runs = [watch_stages(rig, options, probe, stages_s) for _ in range(options.repeats)]
        show(f"{count} busy functions, the first {first_s:g} s", (run[0] for run in runs))
        early = show(f"the same, the next {watch_s:g} s", (run[1] for run in runs))
    goals.at_most("own CPU with 1,000 busy functions", early[0], 2, "%")
    if not options.quick:
        run = watch_stages(rig, options, "busy_*", (first_s + 9 * watch_s, *[watch_s] * 3))
        late = show("the same, after ten times as long", run[1:])
        goals.at_most("own CPU from attach until then", run[0][0], 2, "%")
        goals.at_most("own CPU, late over early", late[0] / early[0], 1.25)
        goals.at_most("own memory, late over early", late[1] / early[1], 1.25)
