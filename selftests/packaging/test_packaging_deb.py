# SPDX-License-Identifier: MIT
"""What make deb puts in each package."""

import hashlib
import re
import subprocess

import pytest

CONTENTS = {
    "bpe-dkms": "usr/src/bpe-*/dkms.conf usr/lib/udev/rules.d/* usr/lib/modules-load.d/*",
    "libbpe0": "usr/lib/*-linux-*/libbpe.so.0 DEBIAN/triggers DEBIAN/shlibs",
    "libbpe-dev": "usr/lib/*-linux-*/pkgconfig/libbpe.pc usr/share/man/man3/libbpe.3.gz",
    "bpe": "usr/bin/bpe usr/share/man/man1/bpe.1.gz usr/share/bash-completion/*/bpe",
    "bpe-target": "usr/bin/bpe-target usr/libexec/bpe-decoder usr/lib/systemd/system/* "
    "usr/share/man/man8/*.gz",
    "bpe-arrow": "usr/lib/bpe/bpe-arrow.so usr/lib/bpe/libarrow.so.* usr/lib/bpe/libparquet.so.* "
    "usr/share/doc/*/arrow/LICENSE* usr/share/doc/*/arrow/NOTICE*",
}
DEPENDS = {
    "bpe-dkms": "dkms",
    "libbpe0": "libpcre2-8-0",
    "libbpe-dev": "libbpe0",
    "bpe": "libnvme1",
    "bpe-target": "libssl3",
    "bpe-arrow": r"libstdc\+\+6",
}


@pytest.fixture(scope="module")
def unpacked(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    make("deb", f"DEB_DIR={folder}", "DPKG_DEB_COMPRESSOR_TYPE=none")
    for deb in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-R", deb, folder / deb.name.split("_")[0]], check=True)
    return folder


def shipped(root):
    return [p for p in root.rglob("*") if p.is_file() and p.parent.name != "DEBIAN"]


@pytest.mark.parametrize("name", CONTENTS)
def test_a_package_is_complete(unpacked, name):
    root = unpacked / name
    wanted = [*CONTENTS[name].split(), "usr/share/doc/*/copyright", "usr/share/doc/*/changelog.gz"]
    assert [pattern for pattern in wanted if not any(root.glob(pattern))] == []
    assert re.search(
        rf"^Depends: .*\b{DEPENDS[name]} \(", (root / "DEBIAN/control").read_text(), re.M
    )

    files = {str(p.relative_to(root)): p.read_bytes() for p in shipped(root) if not p.is_symlink()}
    sums = {f"{hashlib.md5(data).hexdigest()}  {p}" for p, data in files.items() if p[:3] == "usr"}
    assert set((root / "DEBIAN/md5sums").read_text().splitlines()) == sums
    assert [p for p, data in files.items() if b".debug_info\0" in data] == []


def test_no_file_is_in_two_packages(unpacked):
    paths = [p.relative_to(unpacked / name) for name in CONTENTS for p in shipped(unpacked / name)]
    assert len(paths) == len(set(paths))


def test_the_settings_are_a_conffile(unpacked):
    assert (unpacked / "bpe-target/DEBIAN/conffiles").read_text() == "/etc/default/bpe-target\n"
