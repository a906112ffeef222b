# SPDX-License-Identifier: MIT
"""Real text from Debian packages, which are unpacked but not installed."""

import gzip
import io
import subprocess
import tarfile
import tempfile
from fnmatch import fnmatch
from pathlib import Path

SIZE = 4_000_000

# Each source gives an equal share, or all that it has.
SOURCES = {
    "English": [("python3.11-doc", "*/_sources/*.rst.txt"), ("perl-doc", "*/pod/perl[e-z]*.pod")],
    "Code": [("libpython3.11-stdlib", "*.py"), ("linux-libc-dev", "*/include/linux/*.h")],
    "CJK, Russian": [
        ("debian-reference-zh-cn", "*.txt.gz"),
        ("fortunes-zh", "*/fortunes/chinese"),
        ("manpages-ja", "*/man1/*.gz"),
        ("fortunes-ru", "*/fortunes/ru/*"),
    ],
}


def _unpack(package: str) -> tarfile.TarFile:
    with tempfile.TemporaryDirectory() as folder:
        download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package]
        subprocess.run(download, cwd=folder, check=True)
        tar = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", *Path(folder).glob("*.deb")])
    return tarfile.open(fileobj=io.BytesIO(tar))


def _text(package: str, pattern: str, size: int) -> bytes:
    text = bytearray()
    with _unpack(package) as tar:
        for member in sorted(tar, key=lambda member: member.name):
            wanted = member.isfile() and fnmatch(member.name, pattern) and len(text) < size
            if wanted and (file := tar.extractfile(member)):
                data = gzip.decompress(file.read()) if member.name.endswith(".gz") else file.read()
                if b"\0" not in data:
                    text += data
    if not text:
        raise SystemExit(f"bench: {package} no longer has {pattern}")
    # The peers take only valid UTF-8.
    return text[:size].decode(errors="ignore").encode()


def get(name: str, folder: Path) -> Path:
    path = folder / f"{name.split(',')[0].lower()}.txt"
    if not path.exists():
        share = SIZE // len(SOURCES[name])
        partial = path.with_suffix(".partial")
        partial.write_bytes(b"".join(_text(*source, share) for source in SOURCES[name]))
        partial.rename(path)
    return path
