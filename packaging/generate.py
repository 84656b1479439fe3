#!/usr/bin/env python3
"""Fills in the man page and the completions from perfdash's own --help, so that they cannot drift.

    generate.py PERFDASH TEMPLATE [NAME=TEXT...]

In the template, @NAME@ becomes TEXT, or else what main() lists under that name.
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(
    r"^  (?:(-\w), |    )(--[\w-]+)(?:(\[=\S+\])| (\S+))?(?: {2,}|\n +)(\S.*(?:\n {8,}\S.*)*)",
    re.MULTILINE,
)

# The words that a placeholder stands for, where the help text does not spell them out.
CHOICES = {
    "FORMAT": "text csv json prometheus folded trace",
    "HOW": "auto sites trampoline",
    "LEVEL": "error warning info debug",
}


@dataclass(frozen=True)
class Option:
    group: str
    spellings: tuple[str, ...]
    optional_value: str
    value: str
    help: str


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    details: list[str]
    options: list[Option]
    examples: list[str]


def ask(perfdash: str, *arguments: str) -> str:
    return subprocess.check_output([perfdash, *arguments], encoding="utf-8")


def parse_options(group: str, text: str) -> list[Option]:
    found = OPTION.findall(text)
    if OPTION.sub("", text).strip():
        sys.exit(f"cannot read these options of --help:\n{OPTION.sub('', text).strip()}")
    return [
        Option(group, tuple(filter(None, (short, long))), optional, value, " ".join(help.split()))
        for short, long, optional, value, help in found
    ]


def parse_command(name: str, summary: str, text: str) -> Command:
    usage, *paragraphs = text.strip().split("\n\n")
    command = Command(name, summary, usage.removeprefix(f"Usage: perfdash {name} "), [], [], [])
    for paragraph in paragraphs:
        heading, _, body = paragraph.partition(":\n")
        if heading == "Examples":
            command.examples = [line.strip() for line in body.splitlines()]
        elif body.lstrip().startswith("-"):
            command.options += parse_options(heading, body)
        else:
            command.details.append(paragraph)
    return command


def read_commands(perfdash: str) -> list[Command]:
    listed = re.findall(r"^  ([a-z]+) {2,}(.*)", ask(perfdash, "--help"), re.MULTILINE)
    return [parse_command(name, summary, ask(perfdash, name, "--help")) for name, summary in listed]


def roff(text: str) -> str:
    """Dashes and quotes stay ASCII, so that commands can be copied from the page."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def roff_options(options: list[Option]) -> list[str]:
    lines = []
    for option in options:
        names = ", ".join(rf"\fB{roff(spelling)}\fR" for spelling in option.spellings)
        value = rf" \fI{roff(option.value)}\fR" if option.value else option.optional_value
        lines += [".TP", names + value, roff(option.help)]
    return lines


def shared_options(commands: list[Command]) -> list[Option]:
    """Those that attach and run both take; the page describes them once."""
    options = {command.name: command.options for command in commands}
    return [option for option in options["attach"] if option in options["run"]]


def man_synopsis(commands: list[Command]) -> list[str]:
    return [rf"\fBperfdash {command.name}\fR {roff(command.usage)}" for command in commands]


def man_commands(commands: list[Command]) -> list[str]:
    lines, shared = [], shared_options(commands)
    for command in commands:
        own = command.options
        sentence = f"{command.summary[0].upper()}{command.summary[1:]}."
        lines += [f".SS {command.name}", roff(sentence)]
        for paragraph in command.details:
            lines += [".PP", roff(paragraph)]
        if set(shared) <= set(own):
            own = [option for option in own if option not in shared]
            lines += [".PP", r"It takes the \fBLIVE OPTIONS\fR" + (", and these:" if own else ".")]
        lines += roff_options(own)
        lines += [".PP", ".RS 4", ".EX", *map(roff, command.examples), ".EE", ".RE"]
    return lines


def man_live_options(commands: list[Command]) -> list[str]:
    lines, shared = [], shared_options(commands)
    for group in dict.fromkeys(option.group for option in shared):
        lines += [f".SS {roff(group)}"]
        lines += roff_options([option for option in shared if option.group == group])
    return lines


def candidates(option: Option, settings: dict[str, str]) -> list[str]:
    """What its value can be: words, FILE and FOLDER."""
    words = []
    for part in option.value.split("|"):
        if part == "NAME":
            words += settings.get(option.spellings[-1][2:].upper() + "S", "").split()
        elif part in ("FILE", "FOLDER") or part.islower():
            words.append(part)
        else:
            words += CHOICES.get(part, "").split()
    return words


def bash_options(commands: list[Command], settings: dict[str, str]) -> list[str]:
    lines = []
    for command in commands:
        flags, values = ["--help"], []
        for option in command.options:
            if option.value:
                words = " ".join(candidates(option, settings))
                values += [f"        [{spelling}]='{words}'" for spelling in option.spellings]
            flags.append(option.spellings[-1])
        lines += [f"{command.name})", f"    options='{' '.join(flags)}'"]
        lines += ["    values=(", *values, "    )", "    ;;"]
    return [f"    {line}" for line in lines]


def zsh_specs(option: Option, settings: dict[str, str]) -> list[str]:
    words = candidates(option, settings)
    names = " ".join(word for word in words if word.islower())
    if "FILE" in words:
        action = f" _perfdash_name_or_file {names}" if names else "_files"
    else:
        action = "_files -/" if "FOLDER" in words else f"({names})" if names else " "
    help = re.sub(r"([][\\:])", r"\\\1", option.help)
    value = option.value.replace(":", r"\:")
    specs = []
    for spelling in option.spellings:
        if option.value:
            joint = "=" if spelling.startswith("--") else "+"
            specs.append(f"*{spelling}{joint}[{help}]:{value}:{action}")
        else:
            specs.append(f"{spelling}[{help}]")
    return specs


def zsh_options(commands: list[Command], settings: dict[str, str]) -> list[str]:
    lines = []
    for command in commands:
        specs = [spec for option in command.options for spec in zsh_specs(option, settings)]
        lines += [f"{command.name}) specs=(", *(f"    {shlex.quote(s)}" for s in specs), ") ;;"]
    return [f"    {line}" for line in lines]


def main() -> None:
    perfdash, template, *pairs = sys.argv[1:]
    settings = dict(pair.split("=", 1) for pair in pairs)
    commands = read_commands(perfdash)
    parts = {
        "MAN_SYNOPSIS": man_synopsis(commands),
        "MAN_COMMANDS": man_commands(commands),
        "MAN_LIVE_OPTIONS": man_live_options(commands),
        "BASH_COMMANDS": [" ".join(command.name for command in commands)],
        "BASH_OPTIONS": bash_options(commands, settings),
        "ZSH_COMMANDS": [f"    {shlex.quote(f'{c.name}:{c.summary}')}" for c in commands],
        "ZSH_OPTIONS": zsh_options(commands, settings),
    }
    texts = {name: "\n".join(lines) for name, lines in parts.items()} | settings
    text = Path(template).read_text(encoding="utf-8")
    sys.stdout.write(re.sub(r"@([A-Z_]+)@", lambda match: texts[match[1]], text))


if __name__ == "__main__":
    main()
