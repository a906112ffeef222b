# SPDX-License-Identifier: MIT
"""Samples of real text from Debian packages, which are unpacked but not installed.

They are quick to fetch, so the tests and the demo use them too.  long_texts.py has longer ones.
"""

import gzip
import html
import io
import os
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path

SIZE = 4_000_000
# Part of the cached files' names: raise it with any change to what they hold.
VERSION = 2

Source = tuple[str, str]

# Each list of sources gives an equal share of the text, and is read in order until it has enough.
SOURCES: dict[str, list[list[Source]]] = {
    "English": [
        [("python3.11-doc", "*/_sources/*.rst.txt")],
        [("perl-doc", "*/pod/perl[e-z]*.pod")],
    ],
    "Code": [[("libpython3.11-stdlib", "*.py")], [("linux-libc-dev", "*/include/linux/*.h")]],
    "Chinese, Japanese, Korean, Russian": [
        [("debian-reference-zh-cn", "*.txt.gz"), ("fortunes-zh", "*/fortunes/chinese")],
        [("manpages-ja", "*/man1/*.gz")],
        [("debian-faq-ko", "*.ko.txt.gz"), ("libreoffice-help-ko", "*/ko/text/*.html")],
        [("fortunes-ru", "*/fortunes/ru/*")],
    ],
}


def _unpack(package: str) -> tarfile.TarFile:
    with tempfile.TemporaryDirectory() as folder:
        download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package]
        subprocess.run(download, cwd=folder, check=True)
        tar = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", *Path(folder).glob("*.deb")])
    return tarfile.open(fileobj=io.BytesIO(tar))


def files(package: str, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The name and the uncompressed contents of each wanted file, in the order of the names."""
    with _unpack(package) as tar:
        members = [member for member in tar if member.isfile() and wanted(member.name)]
        for member in sorted(members, key=lambda member: member.name):
            if file := tar.extractfile(member):
                data = file.read()
                yield member.name, gzip.decompress(data) if member.name.endswith(".gz") else data


def _paragraphs(page: bytes) -> list[bytes]:
    """The page's paragraphs without markup, except those that were left in English."""
    found = re.findall(r"<p\b[^>]*>(.*?)</p>", page.decode(), re.DOTALL)
    plain = (" ".join(html.unescape(re.sub(r"<[^>]*>", "", text)).split()) for text in found)
    return [f"{text}\n".encode() for text in plain if not text.isascii()]


def _pieces(package: str, pattern: str) -> Iterator[bytes]:
    for name, data in files(package, lambda name: fnmatch(name, pattern)):
        yield from _paragraphs(data) if name.endswith(".html") else [data]


def _share(sources: list[Source], size: int) -> bytes:
    """Skip repeated pieces, which would make every cache look better than it is."""
    text, seen = bytearray(), set()
    for source in sources:
        for piece in _pieces(*source):
            if b"\0" not in piece and piece not in seen:
                seen.add(piece)
                text += piece
            if len(text) >= size:
                # The peers take only valid UTF-8.
                return text[:size].decode(errors="ignore").encode()
    raise SystemExit(f"bench: {sources} hold {len(text)} bytes of text, and {size} are needed")


def get(name: str, folder: Path) -> Path:
    path = folder / f"{name.split(',')[0].lower()}-{VERSION}.txt"
    if not path.exists():
        size = SIZE // len(SOURCES[name])
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(b"".join(_share(sources, size) for sources in SOURCES[name]))
        partial.rename(path)
    return path


def repeated_text(size: int, folder: Path) -> bytes:
    text = b"".join(get(name, folder).read_bytes() for name in ("English", "Code"))
    return (text * (size // len(text) + 1))[:size]
