"""Builds and starts the C# programs under targets/, on each version of .NET that is tested.

    @dotnet.versions
    def test_events(version, launch_dotnet, attach):
        target = launch_dotnet("shop.cs", version=version)

An SDK is looked for beside every `dotnet` on the path. Its compiler is called directly, so nothing
is downloaded.
"""

import collections
import fcntl
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import targets
from harness.machine import TARGET_CACHE, require

VERSIONS = (8, 10)
versions = pytest.mark.parametrize("version", VERSIONS, ids=lambda version: f"net{version}")
ENVIRONMENT = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_NOLOGO": "1"}
Sdk = collections.namedtuple("Sdk", "root compiler")


def sdk(version):
    for folder in os.get_exec_path():
        root = (Path(folder) / "dotnet").resolve().parent
        compilers = sorted(root.glob(f"sdk/{version}.*/Roslyn/bincore/csc.dll"))
        if compilers and (root / "dotnet").is_file():
            return Sdk(root, compilers[-1])
    return require(False, f"needs the .NET {version} SDK on the path: scripts/test installs it")


def _references(root, version, framework):
    found = sorted(root.glob(f"packs/{framework}.Ref/{version}.*/ref/net{version}.0"))
    require(found, f"needs the reference assemblies of {framework} {version}")
    return [f"-r:{path}" for path in sorted(found[-1].glob("*.dll"))]


def _compile(paths, version, flags, output):
    root, compiler = sdk(version)
    frameworks = ["Microsoft.NETCore.App"]
    if any("Microsoft.AspNetCore" in path.read_text() for path in paths):
        frameworks.append("Microsoft.AspNetCore.App")
    references = [word for name in frameworks for word in _references(root, version, name)]
    options = ["-nologo", "-optimize", "-unsafe", "-debug:embedded", f"-d:NET{version}", *flags]
    scratch = output.parent / "scratch" / output.name
    scratch.parent.mkdir(exist_ok=True)
    command = [root / "dotnet", compiler, *options, *references, f"-out:{scratch}", *paths]
    environment = {**os.environ, **ENVIRONMENT}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    settings = {
        "frameworks": [{"name": name, "version": f"{version}.0.0"} for name in frameworks],
        "configProperties": {"System.Globalization.Invariant": True},
    }
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": settings}))
    scratch.rename(output)


def build(sources, version=VERSIONS[-1], flags=""):
    """The path of an assembly that is named after the first of `sources`, and has target.cs too.

    One that mentions Microsoft.AspNetCore gets that framework. NET8 or NET10 is defined.
    """
    paths = [targets.SOURCES / source for source in [*sources.split(), "target.cs"]]
    digest = hashlib.sha256(f"{version} {flags}".encode())
    for path in paths:
        digest.update(path.read_bytes())
    folder = TARGET_CACHE / f"{paths[0].stem}-net{version}-{digest.hexdigest()[:12]}"
    output = folder / f"{paths[0].stem}.dll"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            _compile(paths, version, flags.split(), output)
    return output


def command(sources, version=VERSIONS[-1], flags=""):
    """The words that run it."""
    return [sdk(version).root / "dotnet", build(sources, version, flags)]


class Target(targets.Target):
    def close(self):
        """A runtime that is killed leaves its socket and its debugger's pipes behind."""
        super().close()
        for name in ("dotnet-diagnostic", "clr-debug-pipe"):
            for path in Path("/tmp").glob(f"{name}-{self.pid}-*"):
                path.unlink(missing_ok=True)
