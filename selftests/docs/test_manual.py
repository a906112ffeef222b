# SPDX-License-Identifier: MIT
"""The manual against the product: its commands run, and its tables are complete."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

import pytest

from deps.cache import CHECKOUT

MANUAL = CHECKOUT / "Documentation"
IOCTL_HEADER = CHECKOUT / "uapi/linux/bpe.h"
C_HEADERS = sorted((CHECKOUT / "userspace/lib/include/bpe").glob("*.h"))


def block(page, name):
    """The code block that has this :name:."""
    text = (MANUAL / page).read_text()
    return textwrap.dedent(re.search(rf":name: {name}\n\n((?: .*\n|\n)+)", text)[1]).strip() + "\n"


def replay(transcript, folder):
    """Run each `$ ` line, and expect exactly the lines that follow it."""
    env = {**os.environ, "PATH": f"{os.environ['BPE_BUILD']}/bin:{os.environ['PATH']}"}
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.M)
    assert steps
    for command, output in steps:
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, output, ""), command


@pytest.fixture
def trial(tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(os.environ["BPE_VOCAB"])
    return tmp_path


@pytest.mark.parametrize("name", ["quickstart-host", "quickstart-corpus"])
def test_quick_start_prints_what_it_shows(name, trial):
    replay(block("quickstart.rst", name), trial)


def test_library_example_compiles():
    includes = [f"-I{CHECKOUT}/userspace/lib/include"]
    source = block("library.rst", "library-hello")
    compile_only = shlex.split("cc -Wall -Wextra -Werror -fsyntax-only -xc -")
    subprocess.run([*compile_only, *includes], input=source, text=True, check=True)


def test_each_reason_is_explained_with_its_errno():
    header = IOCTL_HEADER.read_text()
    declared = dict(re.findall(r"^\tBPE_REASON_(\w+)\s*=.*/\* (E[A-Z0-9]+|the)", header, re.M))
    assert len(declared) == len(re.findall(r"^\tBPE_REASON_", header, re.M))
    page = (MANUAL / "troubleshooting.rst").read_text()
    rows = re.findall(r"^``([A-Z_]+)`` +(E[A-Z0-9]+|any),? +\S", page, re.M)
    assert sorted(rows) == sorted({**declared, "NONE": "any"}.items())


def test_reference_has_each_public_header():
    listed = re.findall(r"header-reference:: (\S+)", (MANUAL / "api.rst").read_text())
    headers = [*C_HEADERS, *IOCTL_HEADER.parent.glob("*.h")]
    assert sorted(CHECKOUT / name for name in listed) == sorted(headers)


def test_each_exported_function_and_struct_has_kernel_doc():
    text = "".join(map(Path.read_text, [*C_HEADERS, IOCTL_HEADER]))
    exported = re.findall(r"^\t\t(\w+);", (CHECKOUT / "userspace/lib/libbpe.map").read_text(), re.M)
    assert set(re.findall(r"^/\*\*\n \* (\w+)\(\) -", text, re.M)) == set(exported)
    structs = re.findall(r"^(struct \w+) \{", text, re.M)
    assert re.findall(r"^/\*\*\n \* (struct \w+) -", text, re.M) == structs


def test_readme_links_to_each_page_and_to_no_missing_file():
    links = re.findall(r"\]\((?!https?:)([^)#]+)", (CHECKOUT / "README.md").read_text())
    linked = {CHECKOUT / link for link in links}
    assert not [path for path in linked if not path.exists()]
    assert not set(MANUAL.glob("*.rst")) - linked
