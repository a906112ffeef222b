# SPDX-License-Identifier: MIT
"""make install and make uninstall, and what they put in place."""

import json
import os
import re
import struct
import subprocess

import pytest

COMPLETE = """
. /usr/share/bash-completion/bash_completion
PATH=$0/bin:$PATH
. "$0/share/bash-completion/completions/$1"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${#COMP_LINE}
"_${1//-/_}" "$1"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def output(*argv):
    return subprocess.run(argv, check=True, text=True, capture_output=True).stdout


def tree(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def prefix(make, tmp_path_factory):
    """Installed through DESTDIR=/, so that it runs in place and ldconfig is left alone."""
    folder = tmp_path_factory.mktemp("prefix")
    make("install", "DESTDIR=/", f"PREFIX={folder}")
    return folder


def complete(prefix, *words):
    return set(output("bash", "-c", COMPLETE, prefix, *words).split())


def test_uninstall_restores_the_tree(make, tmp_path):
    root = tmp_path / "a b"
    for folder in ("usr/bin", "usr/share/man/man1", "usr/lib/udev"):
        (root / folder).mkdir(parents=True)
    (root / "usr/lib/libbpe-other.so").touch()
    before, where = tree(root), [f"DESTDIR={root}", "PREFIX=/usr"]
    make("install", *where)
    assert {"usr/bin/bpe", "etc/default/bpe-target", "usr/lib/libbpe.so.0"} <= tree(root)
    texts = [p for p in root.rglob("*") if p.suffix in (".rules", ".service", ".conf", ".pc")]
    assert [p for p in texts if re.search(rf"@[A-Z]+@|{tmp_path}", p.read_text())] == []
    make("uninstall", *where)
    assert tree(root) == before
    assert "nothing to uninstall" in make("uninstall", *where).stderr


def test_an_upgrade_drops_old_files_and_keeps_edited_settings(make, tmp_path):
    where = [f"DESTDIR={tmp_path}", "PREFIX=/opt"]
    make("install", "INSTALL=install-target install-cli", *where)
    settings = tmp_path / "opt/etc/default/bpe-target"
    settings.write_text("mine")
    make("install", "INSTALL=install-target", *where)
    assert not (tmp_path / "opt/bin/bpe").exists()
    make("uninstall", *where)
    assert tree(tmp_path) == {"opt", "opt/etc", "opt/etc/default", "opt/etc/default/bpe-target"}
    assert settings.read_text() == "mine"


def test_a_relative_prefix_is_refused(make, tmp_path):
    assert "absolute" in make("install", f"DESTDIR={tmp_path}", "PREFIX=x", check=False).stderr
    assert not tree(tmp_path)


def test_the_installed_command_finds_the_arrow_plug_in(prefix, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,Rain fell.\n")
    argv = [prefix / "bin/bpe", "corpus", "--vocab", os.environ["BPE_VOCAB"], "--format", "raw"]
    output(*argv, "-o", tmp_path / "out", tmp_path / "in.csv")
    assert (tmp_path / "out.bin").read_bytes() == struct.pack("<4H", 31443, 3214, 13, 50256)


def test_a_build_goes_on_without_the_wheel(make, tmp_path):
    done = make("try-arrow", f"O={tmp_path}", f"ARROW_WHEEL={tmp_path}/missing.whl")
    assert "without the Arrow plug-in" in done.stderr
    assert make("arrow", f"O={tmp_path}", "ARROW_WHEEL=/dev/null", check=False).returncode


def test_dkms_gets_every_source(prefix):
    (source,) = prefix.glob("src/bpe-*")
    assert f'PACKAGE_VERSION="{source.name[4:]}"' in (source / "dkms.conf").read_text()
    objects = set(re.findall(r"(\w+)\.o\b", (source / "Kbuild").read_text())) - {"bpe"}
    assert objects & {path.stem for path in source.glob("kmod/*.c")} >= {"main", "nvme"}
    for path in source.glob("kmod/*.[ch]"):
        for header in re.findall(r'#include "(.+)"', path.read_text()):
            assert (path.parent / header).exists()
    assert (source / "uapi/linux/bpe.h").exists()


def test_completion_offers_everything_in_the_help(prefix):
    commands = re.findall(r"^  (\w+) ", output(prefix / "bin/bpe", "--help"), re.M)
    assert "corpus" in commands
    assert set(commands) <= complete(prefix, "bpe", "")
    for program, *words in [["bpe-target"], *(["bpe", command] for command in commands)]:
        text = output(prefix / "bin" / program, *words, "--help")
        options = set(re.findall(r"(?:^ +(?:-\w, )?|\[)(--[a-z-]+)", text, re.M))
        assert options | {"--help"} <= complete(prefix, program, *words, "--")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bpe corpus --format ", "megatron llmc raw npy"),
        ("bpe decode --format ", "text bin megatron llmc npy raw raw16 raw32"),
        ("bpe encode --backend d", "device"),
        ("bpe encode -j ", ""),
        ("bpe-target --lba ", "512 4096"),
    ],
)
def test_completion_offers_values(prefix, line, expected):
    assert complete(prefix, *line.split(" ")) == set(expected.split())


@pytest.mark.parametrize("name", ["bpe-target", "bpe-sidecar@"])
def test_systemd_accepts_the_unit_and_finds_it_confined(prefix, name):
    unit = prefix / f"lib/systemd/system/{name}.service"
    verify = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit]
    assert subprocess.run(verify, capture_output=True, check=True).stderr == b""
    # The threshold is an exposure of 2.0, out of 10.
    security = ["security", "--offline=yes", "--threshold=20", "--json=short", unit]
    checks = json.loads(output("systemd-analyze", *security))
    assert {"ProtectSystem=", "NoNewPrivileges="} <= {c["name"] for c in checks if c["set"]}
