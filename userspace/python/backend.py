# SPDX-License-Identifier: MIT
"""The build back end: setuptools, which also gets pyarrow if the Arrow plug-in can be built."""

import os
import platform
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

HERE = Path(__file__).resolve().parent
IN_SDIST = (HERE / "bundled").is_dir()
TOP = HERE / "bundled" if IN_SDIST else HERE.parent.parent
ARROW_PIN = "userspace/arrow/requirements.txt"
CXX = shlex.split(os.environ.get("CXX") or "g++")


def pyarrow_requirement() -> str:
    """The plug-in works only with the release of Arrow's libraries that it was built with."""
    return str(re.findall(r"^pyarrow==\S+", (TOP / ARROW_PIN).read_text(), re.M)[0])


def why_no_plugin() -> str | None:
    if os.environ.get("ARROW") == "no":
        return "ARROW=no is set"
    if sys.version_info < (3, 11) or platform.machine() not in ("x86_64", "aarch64"):
        return "pyarrow needs Python 3.11 or later, on x86-64 or arm64"
    return None if shutil.which(CXX[0]) else f"{CXX[0]} is not installed"


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    requires = build_meta.get_requires_for_build_wheel(config_settings)
    return [*requires] if why_no_plugin() else [*requires, pyarrow_requirement()]
