"""Builds and drives the programs under targets/, whose protocol targets/target.h describes."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.machine import ROOT, TARGET_CACHE, require, tool
from harness.process import Process

SOURCES = ROOT / "tests" / "targets"
CXX_COMPILERS = {"gcc": "g++", "clang": "clang++"}


def _recent_rustc():
    """The user's own, such as rustup's: Debian 12's wraps each async function in another."""
    path = shutil.which("rustc") or tool("rustc")
    version = subprocess.check_output([path, "--version"], text=True).split()[1]
    require(int(version.split(".")[1]) >= 85, f"needs Rust 1.85 or later, and not {version}")
    return path


def _compile_command(sources, compiler, flags, output):
    suffixes = {source.suffix for source in sources}
    if ".go" in suffixes:
        return [tool("go"), "build", *flags, "-o", output, *sources]
    if ".rs" in suffixes:
        rustc = _recent_rustc() if compiler == "recent rustc" else tool("rustc")
        return [rustc, "--edition=2021", "-g", "-O", *flags, "-o", output, *sources]
    if ".ml" in suffixes:
        # It leaves its objects beside the source, so it gets a copy.
        copies = [shutil.copy(source, output.parent) for source in sources]
        return [tool("ocamlopt"), *flags, "-o", output, *copies]
    driver = tool(CXX_COMPILERS[compiler] if ".cpp" in suffixes else compiler)
    defaults = ["-O2", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCES}"]
    return [driver, *defaults, "-o", output, *sources, *flags]


def build(sources, compiler="gcc", flags="", name=None):
    """The path of a built target, which is shared between tests: copy it before changing it.

    `sources` is one or more file names in targets/, with spaces between. C and C++ get `-O2 -g`
    and Rust `-O -g`, before `flags`. The file is called `name`, or after the first source. A
    cached target needs no compiler.
    """
    paths = [SOURCES / source for source in str(sources).split()]
    digest = hashlib.sha256(f"{compiler} {flags} {name}".encode())
    for path in [*paths, *sorted(SOURCES.glob("*.h"))]:
        digest.update(path.read_bytes())
    folder = TARGET_CACHE / f"{paths[0].stem}-{digest.hexdigest()[:12]}"
    output = folder / (name or paths[0].stem)
    if output.exists():
        return output

    scratch = folder / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            environment = {key: value for key, value in os.environ.items() if key != "GOROOT"}
            environment.update(GOCACHE=str(TARGET_CACHE / "go-cache"), GOPATH=str(scratch))
            environment.update(CGO_ENABLED="0", GOFLAGS="-buildvcs=false", GOPROXY="off")
            command = _compile_command(paths, compiler, shlex.split(flags), scratch / output.name)
            result = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            (scratch / output.name).rename(output)
    return output


class Target(Process):
    """A running target that has said `ready`. `truth` holds all that it has told so far."""

    def __init__(self, command, **options):
        super().__init__(command, **options)
        self.path = Path(self.command[0])
        self.truth = {}
        self._lines_read = 0

    def go(self, command="go"):
        """Lets the target work, without waiting for it."""
        self.send(command)

    def wait_ready(self):
        """Waits until the target is ready again. Returns what it has told since last time."""
        end = self.stdout.find(lambda line: line == "ready", self._lines_read)
        assert end is not None, f"the target ended with {self.wait()}: {self.stderr.drain()}"
        return self._read_truth(end + 1)

    def step(self, command="go"):
        self.go(command)
        return self.wait_ready()

    def finish(self):
        """Ends its input and checks that it exits well. Returns what it told on the way."""
        self.close_input()
        assert self.wait() == 0, self.stderr.drain()
        self.stdout.drain()
        return self._read_truth(len(self.stdout.lines))

    def _read_truth(self, end):
        told = {}
        for line in self.stdout.lines[self._lines_read : end]:
            name, is_truth, value = line.partition("=")
            if is_truth:
                told[name] = int(value) if value.removeprefix("-").isdigit() else value
        self._lines_read = end
        self.truth.update(told)
        return told
