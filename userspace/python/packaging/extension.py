# SPDX-License-Identifier: MIT
"""Compile libbpe and the binding into one extension module."""

import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compiler
from libraries import LIBRARIES, Link

TOP = Path(__file__).resolve().parents[3]
NATIVE = TOP / "userspace/python/native"
PUBLIC_HEADERS = f"-I{TOP}/userspace/lib/include"
PYTHON_HEADERS = f"-I{sysconfig.get_path('include')}"
# As native.h decides.
STABLE_ABI = sys.hexversion >= 0x030B0000
FILE_NAME = "_native.abi3.so" if STABLE_ABI else f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"


def _stop(missing: dict[str, str]) -> None:
    what, packages = ", ".join(missing), " ".join(missing.values())
    sys.exit(f"libbpe cannot be built without {what}.  On Debian: apt install {packages}")


def _find_links(scratch: Path, only_static: bool) -> list[Link]:
    """Stops with one message that names all that is missing."""
    if sys.platform != "linux" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("libbpe needs Linux, and a Python that has a GIL.")
    missing = {}
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing["Python's headers"] = "python3-dev"
    if not compiler.accepts(scratch, "#include <errno.h>\n"):
        _stop({"a C compiler": "gcc libc6-dev", **missing})

    links = []
    for library in LIBRARIES:
        if link := library.find(scratch, only_static):
            links.append(link)
        else:
            missing[f"static {library.name}" if only_static else library.name] = library.package
    if missing:
        _stop(missing)
    return links


def build(scratch: Path, version: str, only_static: bool) -> tuple[bytes, list[Link]]:
    links = _find_links(scratch, only_static)
    library_flags = [
        *(f'-DBPE_VERSION="{version}"', f"-I{TOP}/uapi", f"-I{TOP}/userspace", PUBLIC_HEADERS),
        *(flag for link in links for flag in link.cflags),
    ]
    library = [*TOP.glob("userspace/tokenizer/*/*.c"), *TOP.glob("userspace/lib/**/*.c")]

    def make_object(source: Path) -> Path:
        output = scratch / "-".join(source.relative_to(TOP).with_suffix(".o").parts)
        flags = [PUBLIC_HEADERS, PYTHON_HEADERS] if source.parent == NATIVE else library_flags
        compiler.run(*flags, "-Werror=implicit-function-declaration", "-c", "-o", output, source)
        return output

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(make_object, sorted([*library, *NATIVE.glob("*.c")])))
    module = scratch / FILE_NAME
    libs = [lib for link in links for lib in link.libs]
    exports = f"-Wl,--version-script={NATIVE}/exports.map"
    compiler.run(*compiler.SHARED, exports, "-o", module, *objects, *libs)
    return module.read_bytes(), links
