# SPDX-License-Identifier: MIT
"""Compile libbpe and the binding into one extension module, and the Arrow plug-in beside it.

In a checkout, the library's sources are outside this folder.  An sdist has a copy of them in
bundled/, under the same paths.
"""

import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
IN_SDIST = (HERE / "bundled").is_dir()
TOP = HERE / "bundled" if IN_SDIST else HERE.parent.parent

SOURCES = ["userspace/tokenizer/*/*.c", "userspace/lib/**/*.c"]
HEADERS = ["userspace/*.h", "userspace/tokenizer/**/*.h", "userspace/lib/**/*.h", "uapi/**/*.h"]
ARROW_PIN = "userspace/arrow/requirements.txt"
PLUGIN_SOURCES = ["userspace/arrow/*.cc"]
PLUGIN_FILES = [*PLUGIN_SOURCES, "userspace/arrow/*.h", "userspace/arrow/exports.map", ARROW_PIN]
CXX = shlex.split(os.environ.get("CXX") or "g++")
CXXFLAGS = "-std=c++20 -O2 -DNDEBUG -fPIC -fvisibility=hidden -shared"
INCLUDE_DIRS = ["uapi", "userspace", "userspace/lib/include"]
CFLAGS = "-std=gnu11 -O2 -pthread -Werror=implicit-function-declaration"
# native.h uses the stable ABI under the same condition.
STABLE_ABI = sys.version_info >= (3, 11)


@dataclass(frozen=True)
class Library:
    name: str
    debian_package: str
    header: str
    function: str
    # The name for -l, or None if the header holds all the code.
    link_name: str | None

    @property
    def licence(self) -> Path:
        return Path("/usr/share/doc", self.debian_package, "copyright")


LIBRARIES = [
    Library("pcre2", "libpcre2-dev", "pcre2.h", "pcre2_jit_compile", "pcre2-8"),
    Library("xxhash", "libxxhash-dev", "xxhash.h", "XXH3_128bits", None),
    Library("zstd", "libzstd-dev", "zstd.h", "ZSTD_DCtx_setParameter", "zstd"),
    Library("zlib", "zlib1g-dev", "zlib.h", "inflate", "z"),
]


def find(patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in TOP.glob(pattern))


def read_version() -> str:
    file = HERE / "PKG-INFO" if IN_SDIST else TOP / "Makefile"
    return str(re.findall(r"^(?:Version:|VERSION :=) (\S+)$", file.read_text(), re.M)[0])


def can_link(source: str, *flags: str) -> bool:
    """Whether the C source builds into a shared object that has no undefined symbols."""
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    user_flags = [os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "LDFLAGS")]
    command = shlex.split(" ".join([compiler, *user_flags]))
    # Some archives are not position-independent, and link only if their symbols are hidden.
    command += ["-fPIC", "-shared", "-Wl,-z,defs,--exclude-libs,ALL", "-o", f"{scratch}/probe.so"]
    probe = Path(scratch, "probe.c")
    probe.write_text(source)
    try:
        return not subprocess.run([*command, probe, *flags], capture_output=True).returncode
    except FileNotFoundError:
        return False


def link_flags(library: Library) -> list[str] | None:
    """Prefer the static library, if its licence can go into the wheel.  None if it is missing."""
    source = (
        "#define PCRE2_CODE_UNIT_WIDTH 8\n#define XXH_INLINE_ALL\n"
        f"#include <{library.header}>\nvoid *probe = (void *){library.function};\n"
    )
    if not library.link_name:
        return [] if can_link(source) else None
    static = [f"-l:lib{library.link_name}.a"] if library.licence.exists() else []
    for flag in [*static, f"-l{library.link_name}"]:
        if can_link(source, flag):
            return [flag]
    return None


def find_libraries() -> list[str]:
    """Return the linker's flags, or exit with one message that names everything missing."""
    flags, missing = [], {}
    if not (has_compiler := can_link("#include <errno.h>\n")):
        missing["a C compiler"] = "gcc libc6-dev"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing["Python's headers"] = "python3-dev"
    for library in LIBRARIES:
        if (found := link_flags(library)) is not None:
            flags += found
        # Without a compiler every probe fails, so look for the header in its usual place.
        elif has_compiler or not Path("/usr/include", library.header).exists():
            missing[library.name] = library.debian_package
    if missing:
        what, packages = ", ".join(missing), " ".join(missing.values())
        sys.exit(f"libbpe cannot be built without {what}.  On Debian: apt install {packages}")
    return flags


def why_no_plugin() -> str | None:
    if os.environ.get("ARROW") == "no":
        return "ARROW=no is set"
    if sys.version_info < (3, 11) or platform.machine() not in ("x86_64", "aarch64"):
        return "pyarrow needs Python 3.11 or later, on x86-64 or arm64"
    return None if shutil.which(CXX[0]) else f"{CXX[0]} is not installed"


def build_plugin(package: Path) -> None:
    """It uses the libraries of the pyarrow that is installed beside the package."""
    pyarrow = importlib.util.find_spec("pyarrow")
    if why_no_plugin() or not (pyarrow and pyarrow.origin):
        why = why_no_plugin() or "pyarrow is not installed"
        print(f"libbpe will not read Parquet, Arrow or CSV files: {why}.", file=sys.stderr)
        return
    arrow = Path(pyarrow.origin).parent
    # Arrow's headers take most of the compiler's time, so the files are compiled as one.
    source = Path(scratch, "plugin.cc")
    source.write_text("".join(f'#include "{path}"\n' for path in find(PLUGIN_SOURCES)))
    user_flags = [os.environ.get(name, "") for name in ("CPPFLAGS", "CXXFLAGS", "LDFLAGS")]
    command = [*CXX, *shlex.split(" ".join([CXXFLAGS, *user_flags])), f"-I{TOP}/userspace"]
    command += ["-isystem", f"{arrow}/include", "-o", f"{package}/bpe-arrow.so", str(source)]
    command += [str(min(arrow.glob(f"lib{name}.so.*"))) for name in ("arrow", "parquet")]
    command += ["-Wl,-z,defs,-rpath,$ORIGIN/../pyarrow"]
    command += [f"-Wl,--version-script={TOP}/userspace/arrow/exports.map"]
    if subprocess.run(command).returncode:
        sys.exit("The Arrow plug-in needs a C++20 compiler.  ARROW=no builds libbpe without it.")


class BuildExtension(build_ext):
    def build_extension(self, ext: Extension) -> None:
        """Compile the library's files in parallel, which setuptools cannot do for one module."""
        ext.extra_link_args += find_libraries()

        def compile_file(source: Path) -> str:
            macros, includes = ext.define_macros, ext.include_dirs
            return str(self.compiler.compile([str(source)], self.build_temp, macros, includes)[0])

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            ext.extra_objects = list(pool.map(compile_file, find(SOURCES)))
        super().build_extension(ext)
        build_plugin(Path(self.get_ext_fullpath(ext.name)).parent)


class BuildWheel(bdist_wheel):
    def write_wheelfile(self, wheelfile_base: str, generator: str = "setuptools") -> None:
        """Add the licences, since `license-files` cannot name files outside this folder."""
        super().write_wheelfile(wheelfile_base, generator)
        folder = Path(wheelfile_base, "licenses")
        folder.mkdir(exist_ok=True)
        shutil.copyfile(TOP / "LICENSE", folder / "LICENSE")
        for library in LIBRARIES:
            if library.licence.exists():
                shutil.copyfile(library.licence, folder / library.name)


class BuildSdist(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        # The absolute names are those of the egg-info files in the temporary folder.
        super().make_release_tree(base_dir, [name for name in files if not os.path.isabs(name)])
        shutil.copytree(HERE / "native", Path(base_dir, "native"), dirs_exist_ok=True)
        for source in find(["LICENSE", *SOURCES, *HEADERS, *PLUGIN_FILES]):
            copy = Path(base_dir, "bundled", source.relative_to(TOP))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


if sys.platform != "linux" or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("libbpe needs Linux, and a Python that has a GIL.")
if not (TOP / "userspace/lib").is_dir():
    sys.exit("libbpe builds from a whole checkout or an sdist: the library's sources are missing.")

# CFLAGS replaces the flags that Python was built with, so the code is the same as with `make`.
os.environ["CFLAGS"] = f"{CFLAGS} {os.environ.get('CFLAGS', '')}"
version = read_version()
# The plug-in works only with the release of Arrow's libraries that it was built with.
pinned_arrow = re.findall(r"^pyarrow==\S+", (TOP / ARROW_PIN).read_text(), re.M)
extension = Extension(
    "libbpe._native",
    sources=sorted(str(path.relative_to(HERE)) for path in HERE.glob("native/*.c")),
    include_dirs=[str(TOP / name) for name in INCLUDE_DIRS],
    define_macros=[
        ("_GNU_SOURCE", "1"),
        ("_FILE_OFFSET_BITS", "64"),
        ("BPE_VERSION", f'"{version}"'),
    ],
    extra_link_args=[f"-Wl,--version-script={HERE}/native/exports.map"],
    py_limited_api=STABLE_ABI,
)

# A temporary folder keeps the checkout clean, and leaves no stale files for the next build.
with tempfile.TemporaryDirectory(prefix="libbpe-") as scratch:
    setup(
        version=version,
        extras_require={"arrow": pinned_arrow},
        setup_requires=[] if why_no_plugin() else pinned_arrow,
        ext_modules=[extension],
        cmdclass={"build_ext": BuildExtension, "bdist_wheel": BuildWheel, "sdist": BuildSdist},
        options={
            "build": {"build_base": scratch},
            "egg_info": {"egg_base": scratch},
            # A module built with one Python's headers also works with later versions.
            "bdist_wheel": {"py_limited_api": STABLE_ABI and f"cp3{sys.version_info.minor}"},
        },
    )
