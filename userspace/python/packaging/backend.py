# SPDX-License-Identifier: MIT
"""The PEP 517 back end.  `backend.py FOLDER` makes a wheel that needs nothing but libc.

The sources lie outside the project's folder, and what to link is found by trial, so a general
back end would have only the zip file left to write.  Nothing is written in the checkout.
"""

import base64
import hashlib
import re
import sys
import sysconfig
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path

import extension
from libraries import Link

PROJECT = Path(__file__).resolve().parents[1]
OLDEST_MANYLINUX = 17


class UnsupportedOperation(Exception):
    """PEP 517's name for a hook that cannot be served."""


def _version() -> str:
    return str(re.findall(r"^VERSION := (\S+)$", (extension.TOP / "Makefile").read_text(), re.M)[0])


def _metadata(version: str) -> str:
    toml = import_module("tomllib" if extension.STABLE_ABI else "tomli")
    project = toml.loads((PROJECT / "pyproject.toml").read_text())["project"]
    return (
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {version}\n"
        f"Summary: {project['description']}\nRequires-Python: {project['requires-python']}\n"
        "License: MIT\nClassifier: Typing :: Typed\n"
    )


def _tag(binary: bytes, links: list[Link]) -> str:
    """Python's headers serve their own version and later ones, and so do glibc's symbols."""
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    glibc = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary)]
    if glibc and all(link.static for link in links):
        platform = platform.replace("linux", f"manylinux_2_{max(OLDEST_MANYLINUX, *glibc)}")
    return f"{python}-{'abi3' if extension.STABLE_ABI else python}-{platform}"


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    lines = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    return "".join([*lines, f"{own_name},,\n"]).encode()


def _write(path: Path, files: dict[str, bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


def _build(folder: Path, only_static: bool) -> str:
    if not (extension.TOP / "userspace/lib").is_dir():
        sys.exit("libbpe builds from a whole checkout: userspace/python alone lacks the library.")
    version = _version()
    with tempfile.TemporaryDirectory(prefix="libbpe-") as scratch:
        binary, links = extension.build(Path(scratch), version, only_static)
    info, tag = f"libbpe-{version}.dist-info", _tag(binary, links)

    sources = sorted(filter(Path.is_file, PROJECT.glob("libbpe/*")))
    files = {f"libbpe/{path.name}": path.read_bytes() for path in sources}
    files[f"libbpe/{extension.FILE_NAME}"] = binary
    files[f"{info}/licenses/LICENSE"] = (extension.TOP / "LICENSE").read_bytes()
    for link in links:
        if link.notice:
            files[f"{info}/licenses/{link.name}"] = link.notice.read_bytes()
    files[f"{info}/METADATA"] = _metadata(version).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: libbpe\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")
    name = f"libbpe-{version}-{tag}.whl"
    _write(folder / name, files)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _build(Path(wheel_directory), only_static=False)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("libbpe's source distribution is its git repository; build a wheel")


if __name__ == "__main__":
    print(Path(sys.argv[1], _build(Path(sys.argv[1]), only_static=True)))
