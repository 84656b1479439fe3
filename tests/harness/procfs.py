"""What the kernel says about a process, as evidence that does not come from perfdash."""

import contextlib
from pathlib import Path


def status(pid):
    """The fields of /proc/PID/stat after the name: the state, the parent's pid, and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def processes_where(matches):
    """The pids of the processes whose status() matches."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if matches(status(entry.name)):
                found.append(int(entry.name))
    return found


def children(parent):
    return processes_where(lambda fields: int(fields[1]) == parent)


def living_in_session(leader):
    return processes_where(lambda fields: int(fields[3]) == leader and fields[0] != "Z")


def open_files(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def code_is_intact(pid):
    """Whether all code that the process has mapped from files still equals those files."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, permissions, offset, _, inode, *_ = mapping.split()
            if "x" not in permissions or inode == "0":
                continue
            start, end = (int(address, 16) for address in addresses.split("-"))
            with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                file.seek(int(offset, 16))
                original = file.read(end - start)
            memory.seek(start)
            if memory.read(len(original)) != original:
                return False
    return True
