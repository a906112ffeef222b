# SPDX-License-Identifier: MIT
"""The libraries that libbpe uses, and the best way to link each on this machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import compiler

RUNTIME_HEADERS = Path(__file__).resolve().with_name("runtime")


@dataclass(frozen=True)
class Link:
    name: str
    static: bool
    cflags: tuple[str, ...] = ()
    libs: tuple[str, ...] = ()
    notice: Path | None = None


@dataclass(frozen=True)
class Library:
    name: str
    package: str
    soname: str
    # None if the header holds all the code.
    archive: str | None
    probe: str

    def _links(self) -> Iterator[Link]:
        """Its code goes into a wheel only together with its licence."""
        notice = Path("/usr/share/doc", self.package, "copyright")
        shared = (f"-l:{self.soname}",)
        if notice.exists():
            libs = (f"-l:{self.archive}",) if self.archive else ()
            yield Link(self.name, True, libs=libs, notice=notice)
        if self.archive:
            yield Link(self.name, False, libs=shared)
        yield Link(self.name, False, (f"-I{RUNTIME_HEADERS / self.name}",), shared)
        if not self.archive:
            yield Link(self.name, False)

    def find(self, scratch: Path, only_static: bool) -> Link | None:
        for link in self._links():
            if link.static or not only_static:
                # An archive that was not compiled for shared objects links only if it is hidden.
                flags = [*link.cflags, *link.libs, "-Wl,--exclude-libs,ALL"]
                if compiler.accepts(scratch, self.probe, *flags):
                    return link
        return None


def _probe(header: str, function: str, define: str = "") -> str:
    return f"{define}\n#include <{header}>\nvoid *probe = (void *){function};\n"


LIBRARIES = [
    Library(
        "pcre2",
        "libpcre2-dev",
        "libpcre2-8.so.0",
        "libpcre2-8.a",
        _probe("pcre2.h", "pcre2_jit_compile", "#define PCRE2_CODE_UNIT_WIDTH 8"),
    ),
    Library(
        "xxhash",
        "libxxhash-dev",
        "libxxhash.so.0",
        None,
        _probe("xxhash.h", "XXH3_128bits", "#define XXH_INLINE_ALL"),
    ),
    Library(
        "zstd",
        "libzstd-dev",
        "libzstd.so.1",
        "libzstd.a",
        _probe("zstd.h", "ZSTD_DCtx_setParameter"),
    ),
    Library("zlib", "zlib1g-dev", "libz.so.1", "libz.a", _probe("zlib.h", "inflate")),
]
