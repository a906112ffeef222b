# SPDX-License-Identifier: MIT
"""Find the examples in the manual, the README, the man pages and the programs' help."""

import re
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

RST_BLOCK = re.compile(
    r"^( *)(?:\.\. code(?:-block)?:: *(\S*)\n(?:\1 +:.*\n)*|(?! |\.\. ).*::\n)"
    r"\n((?:\1 +.*\n|\n)+)",
    re.M,
)
MARKDOWN_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
MAN_SECTION = re.compile(r"^\.SH EXAMPLES?\n(.*?)(?=^\.SH|\Z)", re.M | re.S)
MAN_BLOCK = re.compile(r"^\.(?:EX|nf)\n(.*?)^\.(?:EE|fi)", re.M | re.S)
HELP_BLOCK = re.compile(r"^Examples?:(?: +(.+\n)|\n((?: +.*\n)+))", re.M)

LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "console": "sh", "py": "python"}


@dataclass(frozen=True)
class Example:
    language: str
    text: str


@dataclass
class Command:
    text: str
    # What a transcript shows after the command, or None outside a transcript.
    output: str | None = None


def _looks_like_shell(text: str) -> bool:
    """Tell commands from tables and diagrams by the first word of a block."""
    if re.match(r"[$#]|\w+=|[\w.]+/\S|(bpe|bpe-target|sudo|pip|micromamba) ", text):
        return True
    word = re.match(r"\S+", text)
    return bool(word and shutil.which(word[0]))


def _example(language: str, body: str) -> Example:
    text = textwrap.dedent(body).strip("\n") + "\n"
    if text.startswith(">>> "):
        language = "pycon"
    language = language or ("sh" if _looks_like_shell(text) else "text")
    return Example(LANGUAGES.get(language, language), text)


def in_rst(page: str) -> list[Example]:
    return [_example(language, body) for _, language, body in RST_BLOCK.findall(page)]


def in_markdown(page: str) -> list[Example]:
    return [_example(language, body) for language, body in MARKDOWN_BLOCK.findall(page)]


def in_man(page: str) -> list[Example]:
    blocks = MAN_BLOCK.findall("".join(MAN_SECTION.findall(page)))
    plain = (block.replace("\\-", "-").replace("\\e", "\\") for block in blocks)
    return [_example("c" if "#include" in block else "sh", block) for block in plain]


def in_help(text: str) -> list[Example]:
    return [_example("sh", line or lines) for line, lines in HELP_BLOCK.findall(text)]


def _is_complete(command: str) -> bool:
    parsed = subprocess.run(["bash", "-n"], input=command.encode(), capture_output=True)
    return not command.endswith("\\\n") and not parsed.returncode and not parsed.stderr


def _take_command(first: str, lines: Iterator[str]) -> str:
    command = first
    while not _is_complete(command):
        line = next(lines, None)
        if line is None:
            raise ValueError(f"this is not a shell command:\n{command}")
        command += line.removeprefix("> ")
    return command


def commands(example: Example) -> list[Command]:
    """Split a script, or a transcript whose commands start with `$ `, into its commands."""
    found: list[Command] = []
    lines = iter(example.text.splitlines(keepends=True))
    is_transcript = example.text.startswith("$ ")
    for line in lines:
        if is_transcript and line.startswith("$ "):
            found.append(Command(_take_command(line[2:], lines), ""))
        elif is_transcript:
            found[-1].output = f"{found[-1].output}{line}"
        elif line.startswith(" ") and found:
            found[-1].text = f"{found[-1].text.rstrip()} {_take_command(line, lines)}"
        elif line.strip() and not line.startswith("#"):
            found.append(Command(_take_command(line, lines)))
    return found
