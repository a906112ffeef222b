# SPDX-License-Identifier: MIT
"""Unpack Arrow's headers, libraries and licence from Apache's pyarrow wheel.

Debian 12 has no package of Arrow C++.  The wheel's libraries do not need Python.
"""

import argparse
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
WANTED = re.compile(
    r"pyarrow/(include/(?:arrow|parquet)/[\w/]+\.h|lib(?:arrow|parquet)\.so\.\d+)"
    r"|pyarrow-[^/]+/licenses/(\w+\.txt)"
)


def download(folder: str) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    pip += ["--no-deps", "--only-binary=:all:", "--retries=1", "--python-version=3.11"]
    pip += [f"--platform=manylinux_2_28_{platform.machine()}", f"--dest={folder}"]
    if subprocess.run([*pip, f"--requirement={REQUIREMENTS}"], check=False).returncode:
        sys.exit("pip could not download the pyarrow wheel; it needs python3-pip and a network")
    return next(Path(folder).glob("*.whl"))


def unpack(wheel: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with zipfile.ZipFile(wheel) as archive:
        for match in filter(None, map(WANTED.fullmatch, archive.namelist())):
            path = folder / (match[1] or match[2])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.read(match[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheel", type=Path, nargs="?", help="use this file, and download nothing")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        unpack(args.wheel or download(scratch), args.folder)


if __name__ == "__main__":
    try:
        main()
    except (OSError, zipfile.BadZipFile) as error:
        sys.exit(f"cannot unpack the pyarrow wheel: {error}")
