"""Collects garbage and imports modules, and tells what the interpreter itself saw of that."""

import gc
import sys
import time

counts = [0, 0, 0]
paused_ns = [0, 0, 0]
started_ns = 0


def on_collection(phase, info):
    global started_ns
    if phase == "start":
        started_ns = time.monotonic_ns()
    else:
        counts[info["generation"]] += 1
        paused_ns[info["generation"]] += time.monotonic_ns() - started_ns


def collect():
    gc.enable()
    kept = [[n] for n in range(200_000)]
    gc.collect()
    gc.disable()
    for generation in range(3):
        print(f"count{generation}={counts[generation]}")
        print(f"paused{generation}_ns={paused_ns[generation]}")
    return kept


def nothing():
    pass


gc.disable()
gc.callbacks.append(on_collection)
print("ready", flush=True)
for line in sys.stdin:
    if line == "collect\n":
        collect()
    elif line == "import\n":
        __import__("json")
    else:
        for _ in range(100):
            nothing()
    print("ready", flush=True)
