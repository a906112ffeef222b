# SPDX-License-Identifier: MIT
"""A kernel that lacks something is named and skipped.  Nothing here compiles or loads a module."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from deps import cache, debian, kernel

PROBE = cache.CHECKOUT / "kmod/probe.sh"
REFUSAL = "bpe.ko cannot be built for the kernel in"


def probe(kdir):
    return cache.run("sh", PROBE, kdir).strip()


def missing(message):
    """The names in the message, without the reasons."""
    items = message.partition("which lacks: ")[2].split("; ")
    return [item.removeprefix("an export of ").split()[0].rstrip(".") for item in items]


def rewrite(link, pattern, replacement):
    text, count = re.subn(pattern, replacement, link.read_text(), flags=re.M)
    assert count
    link.unlink()
    link.write_text(text)


def linked_kdir(folder):
    """Debian's layout: a build folder whose Makefile includes that of a common folder."""
    folder.mkdir(parents=True)
    for path in kernel.get("6.1").kdir.iterdir():
        (folder / path.name).symlink_to(path.resolve())
    return folder


def without_export(folder, symbol):
    rewrite(linked_kdir(folder) / "Module.symvers", rf"^.*\t{symbol}\t.*\n", "")
    return folder


@pytest.fixture
def flat_kdir(tmp_path):
    """Red Hat's layout, with everything in one folder, and with its version."""
    kdir = kernel.get("6.1").kdir
    (common,) = kdir.parent.glob("*-common")
    (tmp_path / "include/uapi").mkdir(parents=True)
    for folder in "include/linux", "include/uapi/linux":
        cache.run("cp", "-rs", common / folder, tmp_path / folder)
    (tmp_path / "Module.symvers").symlink_to(kdir / "Module.symvers")
    (tmp_path / "Makefile").write_text("VERSION = 5\nPATCHLEVEL = 14\n")
    return tmp_path


@pytest.mark.parametrize("series", kernel.SERIES)
def test_the_kernels_that_we_boot_lack_nothing(series, tmp_path):
    kdir = kernel.get(series).kdir
    assert probe(kdir) == ""
    # The control shows that this kernel's list of exports is understood.
    for name in "Makefile", "Module.symvers":
        (tmp_path / name).symlink_to(kdir / name)
    rewrite(tmp_path / "Module.symvers", r"\tbmap\t", "\tbmap2\t")
    assert missing(probe(tmp_path)) == ["bmap"]


def test_declarations_decide_and_the_version_does_not(flat_kdir):
    assert probe(flat_kdir) == ""
    words = ["STATX_DIOALIGN", "iomap_iter", "rq_end_io_ret"]
    for count, word in enumerate(words, 1):
        for header in cache.run("grep", "-Rlw", word, flat_kdir / "include").splitlines():
            rewrite(Path(header), rf"\b{word}\b", f"{word}_other")
        assert missing(probe(flat_kdir)) == words[:count]


def test_a_declaration_may_move_to_another_header(flat_kdir):
    (flat_kdir / "include/linux/iomap.h").rename(flat_kdir / "include/linux/moved.h")
    assert probe(flat_kdir) == ""


def test_an_export_that_is_reserved_for_other_modules_is_missing(tmp_path):
    kdir = linked_kdir(tmp_path / "build")
    rewrite(kdir / "Module.symvers", r"(\tnvme_init_request\t.*)$", r"\1module:nvme-tcp")
    assert missing(probe(kdir)) == ["nvme_init_request"]


def test_files_that_cannot_be_read_are_left_to_the_build(tmp_path):
    assert probe(tmp_path) == ""


def test_make_stops_with_one_message_but_still_cleans(make, tmp_path):
    kdir, out = without_export(tmp_path / "build", "rw_verify_area"), tmp_path / "out"
    done = make("module", f"KDIR={kdir}", f"KMOD_DIR={out}", check=False)
    assert done.returncode
    (message,) = [line for line in done.stderr.splitlines() if REFUSAL in line]
    assert missing(message) == ["rw_verify_area"]
    assert not list(out.rglob("*.o"))
    cache.run("env", "MAKEFLAGS=", "make", "-C", kdir, f"M={out}", "clean")


@pytest.fixture
def dkms(make, tmp_path):
    """Debian 12's dkms in a folder of its own, with the kernels "fit" and "unfit"."""
    make("install-dkms", f"DESTDIR={tmp_path}", "PREFIX=")
    (source,) = tmp_path.glob("src/bpe-*")
    linked_kdir(tmp_path / "modules/fit/build")
    without_export(tmp_path / "modules/unfit/build", "nvme_init_request")
    (tmp_path / "state").mkdir()
    trees = {"dkmstree": "state", "sourcetree": "src", "installtree": "modules"}
    options = [f"--{name}={tmp_path / folder}" for name, folder in trees.items()]

    def run(*args):
        argv = [debian.dkms(), *args, *options, "--no-depmod", "--arch=x86_64"]
        return subprocess.run(argv, text=True, capture_output=True, check=False)

    run.module = source.name.replace("-", "/", 1)
    assert run("add", run.module).returncode == 0
    return run


def test_dkms_build_gives_the_status_that_packages_take_for_a_skip(dkms, tmp_path):
    headers = f"--kernelsourcedir={tmp_path}/modules/unfit/build"
    done = dkms("build", dkms.module, "-k", "unfit", headers)
    assert done.returncode == 77
    assert done.stderr.count(REFUSAL) == 1
    assert "nvme_init_request" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="dkms autoinstall needs root")
@pytest.mark.parametrize("built_for", [[], ["fit", "older"]])
def test_dkms_autoinstall_lets_an_unfit_kernel_be_installed(dkms, tmp_path, built_for):
    for release in built_for:
        folder = tmp_path / "state" / dkms.module / release / "x86_64/module"
        folder.mkdir(parents=True)
        (folder / "bpe.ko").touch()
    done = dkms("autoinstall", "-k", "unfit")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(REFUSAL) == 1
    assert "nvme_init_request" in done.stderr
    if built_for:
        assert REFUSAL not in dkms("autoinstall", "-k", "fit").stderr
        assert [path.parts[-4] for path in tmp_path.glob("modules/*/*/*/bpe.ko")] == ["fit"]
