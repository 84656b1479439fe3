"""Fixtures for all end-to-end tests. Whatever one starts is ended after the test.

PERFDASH          the executable under test (default: build/perfdash)
PERFDASH_TARGETS  where built targets are kept (default: build/targets)
PERFDASH_GUEST=1  this is an emulated machine: wait longer, and check no times
CI=true           a missing privilege or tool is a failure, not a reason to skip
"""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import dotnet, machine, servers, targets
from harness.perfdash import Session, run
from harness.process import Process
from harness.terminal import Terminal


def pytest_addoption(parser):
    parser.addoption(
        "--build-only",
        action="store_true",
        help="build the targets of the chosen tests, for a guest without compilers, and run none",
    )


def runs_alone(item):
    return item.get_closest_marker("alone") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("short"):
            item.add_marker(pytest.mark.guest)
        if Path(__file__).parent / "kernel" in item.path.parents:
            item.add_marker(pytest.mark.privileged)
    items.sort(key=runs_alone)


def pytest_runtest_setup(item):
    if item.get_closest_marker("privileged") and not item.config.getoption("--build-only"):
        machine.require(os.geteuid() == 0, "needs root, to load BPF programs")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Keeps other workers waiting during a test marked `alone`. Such tests come last."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if runs_alone(item) else fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def public_folder():
    with tempfile.TemporaryDirectory(prefix="perfdash-", dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        yield Path(folder)


@pytest.fixture
def public_path():
    """Like tmp_path, but open to other users and short enough for a socket."""
    with public_folder() as folder:
        yield folder


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """Hides the user's settings, and fails the test if a sanitizer reports in any process."""
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "NO_COLOR", "DEBUGINFOD_URLS", "TMUX"):
        monkeypatch.delenv(name, raising=False)
    with public_folder() as folder:
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            monkeypatch.setenv(name, f"{os.environ.get(name, '')}:log_path={folder}/report")
        yield
        reports = [path.read_text(errors="replace") for path in folder.iterdir()]
    if any(reports):
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def own(public_path):
    """own(thing) returns it, and closes it after the test, before public_path goes."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture(scope="session")
def executable(pytestconfig):
    if not pytestconfig.getoption("--build-only"):
        assert machine.EXECUTABLE.exists(), f"build {machine.EXECUTABLE} first, or set PERFDASH"
    return machine.EXECUTABLE


@pytest.fixture
def perfdash(executable):
    """perfdash("list", path, status=0) runs it to its end."""
    return run


@pytest.fixture
def perfdash_as_nobody(executable, public_path):
    """Like perfdash, with no privileges. It runs a copy: the checkout may be closed to others."""
    copy = shutil.copy(executable, public_path)
    user = servers.NOBODY if os.geteuid() == 0 else {}
    return lambda *words, **options: run(
        *words, **{"executable": copy, "cwd": public_path, **user, **options}
    )


@pytest.fixture
def spawn(own):
    """spawn(command) starts any program."""
    return lambda command, **options: own(Process(command, **options))


@pytest.fixture(scope="session")
def build():
    """build("name.c", compiler="clang", flags="-O0") gives the path of a built target."""
    return targets.build


@pytest.fixture
def launch(own, pytestconfig):
    """launch("name.c", *arguments, compiler=, flags=) builds a target and waits until it is ready.

    A Path is run as it is. `prefix` is a command to run it under. A guest test builds all that it
    needs before its first launch, which is where --build-only stops it.
    """

    def start(program, *arguments, compiler="gcc", flags="", prefix=(), **options):
        path = program if isinstance(program, Path) else targets.build(program, compiler, flags)
        if pytestconfig.getoption("--build-only"):
            pytest.skip("built")
        target = own(targets.Target([*prefix, path, *arguments], **options))
        target.path = path
        target.wait_ready()
        return target

    return start


@pytest.fixture
def launch_dotnet(own):
    """launch_dotnet("name.cs", *arguments, version=8) is launch for C#. `env` adds variables."""

    def start(sources, *arguments, version=dotnet.VERSIONS[-1], prefix=(), env=None, **options):
        command = [*prefix, *dotnet.command(sources, version), *arguments]
        target = own(dotnet.Target(command, env={**os.environ, **(env or {})}, **options))
        target.wait_ready()
        return target

    return start


@pytest.fixture
def batch(executable, own, tmp_path, request):
    """batch("run", "f", "--", path) starts a command in batch mode and waits until it is attached.

    Settings are a user's defaults. The overhead guard is off only in a test marked `unguarded`, and
    under emulation, where every probe is too dear, unless the test is marked `guarded`.
    `env` adds to the environment, and `prefix` is a command to run perfdash under.
    """
    numbers = itertools.count(1)
    marked = request.node.get_closest_marker
    guard = marked("guarded") or not (marked("unguarded") or machine.IN_GUEST)

    def start(command, *arguments, env=None, prefix=(), **options):
        output = tmp_path / f"session-{next(numbers)}.json"
        words = [*prefix, executable, command, "--batch", "-o", output]
        if not guard and not any(str(word).startswith("--max-overhead") for word in arguments):
            words += ["--max-overhead", "off"]
        options = {"cwd": tmp_path, "env": {**os.environ, **(env or {})}, **options}
        session = own(Session([*words, *arguments], output, **options))
        session.stderr.wait_for("perfdash: attached")
        return session

    return start


@pytest.fixture
def attach(batch):
    """attach(pid, "probe", "--option", ...) is batch("attach", ...)."""
    return lambda *arguments, **options: batch("attach", *arguments, **options)


@pytest.fixture
def terminal(own, public_path, tmp_path):
    """terminal([executable, "view", path], columns=80, rows=24) opens one, in tmp_path."""
    sockets = (public_path / f"tmux-{number}" for number in itertools.count(1))
    return lambda command, **options: own(
        Terminal(next(sockets), command, **{"cwd": tmp_path, **options})
    )


@pytest.fixture
def redis(own, public_path):
    return own(servers.Redis(public_path))


@pytest.fixture(scope="session")
def postgres_cluster():
    with public_folder() as folder:
        yield servers.postgres_create_cluster(folder)


@pytest.fixture
def postgres(own, public_path, postgres_cluster):
    return own(servers.Postgres(public_path, postgres_cluster))
