"""The kernel's table of callers, which every new process fills with addresses of its own."""

from harness import procfs
from harness.machine import wait_until

STARTS, CALLERS = 40, 32  # 40 * 32 * 32 addresses, where the table has room for 32,768


def test_callers_of_earlier_programs_make_room_and_stay_counted(launch, attach):
    target = launch("call_sites.c")
    session = attach(target.pid, "leaf_*", "--max-overhead", "off")
    for _ in range(STARTS):
        target.step("exec")
        session.snapshot()
        wait_until(lambda: not procfs.code_is_intact(target.pid), "its probes")
        target.step()
        session.snapshot()
    snapshot = session.stop()
    assert snapshot["lost"]["callers"] == 0
    for row in snapshot["functions"]:
        assert row["calls"] == STARTS * CALLERS
        # Each of the 32 places has made one call in each program, and the first 1,024 are exact.
        assert {(caller["function"], caller["calls"] >= 32) for caller in row["callers"]} <= {
            ("main", True),
            ("call_from_16_places", True),
        }
        assert len(row["callers"]) == 16
