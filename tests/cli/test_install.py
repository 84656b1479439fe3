"""What `meson install` puts in place, with the completions in a real bash and zsh."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.machine import ROOT, require, tool

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.fixture(scope="module")
def prefix(executable, tmp_path_factory):
    build, destination = executable.parent, tmp_path_factory.mktemp("destdir")
    require((build / "packaging" / "perfdash.1").exists(), f"needs all of `ninja -C {build}`")
    command = [tool("meson"), "install", "-C", build, "--no-rebuild", "--destdir", destination]
    subprocess.run(command, check=True)
    (installed,) = destination.glob("**/bin/perfdash")
    return installed.parents[1]


def test_everything_is_installed(prefix, perfdash):
    for pattern, folder in [
        ("themes/*.theme", "perfdash"),
        ("presets/*.ini", "perfdash"),
        ("docs/*.*", "doc/perfdash"),
        ("contrib/*.*", "doc/perfdash"),
    ]:
        installed = {file.name for file in (prefix / "share" / folder).glob(pattern)}
        assert installed and installed == {file.name for file in ROOT.glob(pattern)}
    version = perfdash("--version", executable=prefix / "bin" / "perfdash", cwd="/").stdout
    assert f"\nperfdash ({version.split()[1]}) " in "\n" + (ROOT / "debian/changelog").read_text()


def test_the_man_page_has_every_command_option_and_example(prefix, perfdash):
    command = [tool("mandoc"), "-Tascii", "-Owidth=200", prefix / "share/man/man1/perfdash.1"]
    shown = subprocess.run([*command, "-Werror"], check=True, capture_output=True, text=True)
    page = re.sub(".\b", "", shown.stdout)
    names = re.findall(r"^  (\w+)  ", perfdash("--help").stdout, re.MULTILINE)
    assert {"attach", "merge"} <= set(names)
    for name in names:
        text, _, examples = perfdash(name, "--help").stdout.partition("Examples:\n")
        assert f"\n   {name}\n" in page and examples
        assert all(line.strip() in page for line in examples.splitlines())
        for option in re.findall(r"^ +((?:-\w, )?--[\w-]+)", text, re.MULTILINE):
            assert re.search(rf"^ +{option}(?![\w-])", page, re.MULTILINE), option


def test_the_package_build_depends_on_the_build_list():
    listed = set(re.findall(r"^[a-z].*", (ROOT / "scripts/packages-build.txt").read_text(), re.M))
    field = re.search(r"Build-Depends:((?:\n .*)+)", (ROOT / "debian/control").read_text())[1]
    declared = {re.sub(r" \(.*|:any", "", entry.strip()) for entry in field.split(",")}
    implied = {"gcc", "libc6-dev", "linux-libc-dev", "ninja-build"}
    assert listed - implied == declared - {"debhelper-compat", ""}


def start_bash(prefix):
    require(BASH_COMPLETION.exists(), "needs bash-completion")
    return [tool("bash"), "--norc"], f"XDG_DATA_DIRS={prefix}/share; . {BASH_COMPLETION}"


def start_zsh(prefix):
    setup = f"fpath+=({prefix}/share/zsh/*); autoload compinit; compinit -uD; bindkey -e"
    return [tool("zsh"), "-f"], setup


@pytest.mark.parametrize("start", [start_bash, start_zsh], ids=["bash", "zsh"])
def test_completion(start, prefix, terminal, spawn, tmp_path):
    (tmp_path / "slow day.json").touch()
    (tmp_path / "alarms").mkdir()
    (tmp_path / "alarms.txt").touch()
    unique = f"z{os.getpid()}"
    spawn([shutil.copy(tool("sleep"), tmp_path / f"{unique};a b"), 100])

    command, setup = start(prefix)
    shell = terminal(command, env={"HOME": tmp_path, "INPUTRC": "/dev/null"}, columns=200)
    shell.type(f"{setup}; PS1='ready> '; clear\n")
    shell.wait_for(re.compile("^ready>", re.MULTILINE))
    for typed, added in [
        ("att", "ach "),
        ("--vers", "ion "),
        ("help mer", "ge "),
        ("attach 1 --no-ch", "ildren "),
        ("run --reatt", "ach "),
        ("demo --no-m", "ouse "),
        ("attach 1 --preset postg", "resql "),
        ("attach 1 'libc:*' --theme=emb", "er "),
        ("attach 1 --returns tra", "mpoline "),
        ("attach 1 --evidence ala", "rms/"),
        (f"attach -d 5s {unique}", r"\;a\ b "),
        ("report -f fol", "ded "),
        ("diff old.json --fail-above p99=5% slo", r"w\ day.json "),
        ("merge a b -o slo", r"w\ day.json "),
        ("run libc:read --theme=ember -- whoam", "i "),
    ]:
        shell.type(f"perfdash {typed}\tX")
        shell.wait_for(f"ready> perfdash {typed}{added}X")
        shell.press("C-u", "C-l")
