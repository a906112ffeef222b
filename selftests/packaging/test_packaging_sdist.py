# SPDX-License-Identifier: MIT
"""The Python sdist builds without the checkout.  `make test-python` tries each way to install."""

import os
import shutil
import subprocess
import zipfile

import pytest

from deps import cache, venv

HEADERS = ["pcre2.h", "xxhash.h", "zstd.h", "zlib.h"]
ENCODE = "import libbpe, sys; print(libbpe.__version__, *libbpe.Tokenizer(sys.argv[1]).encode('a'))"


def build(kind, project, out, **env):
    """The Arrow plug-in is slow to compile, so only `make test-python` builds it with pip."""
    env["ARROW"] = "no"
    argv = [venv.builder(), "-m", "build", "--no-isolation", kind, "--outdir", out, project]
    return subprocess.run(
        argv, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The unpacked sdist.  It is made from a copy of the checkout, which is then deleted."""
    folder = tmp_path_factory.mktemp("sdist")
    copy = folder / "checkout"
    shutil.copytree(cache.CHECKOUT, copy, ignore=shutil.ignore_patterns(".git", "build"))
    before = set(copy.rglob("*"))
    done = build("--sdist", copy / "userspace/python", folder)
    assert not done.returncode, done.stdout
    assert set(copy.rglob("*")) == before
    shutil.rmtree(copy)
    (archive,) = folder.glob("libbpe-*.tar.gz")
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")


def test_the_sdist_builds_a_typed_abi3_wheel(source, tmp_path):
    before = set(source.rglob("*"))
    done = build("--wheel", source, tmp_path, CFLAGS="-O0")
    assert not done.returncode, done.stdout
    assert set(source.rglob("*")) == before

    (wheel,) = tmp_path.glob(f"{source.name}-cp3*-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"libbpe/py.typed", "libbpe/_native.pyi"} <= set(archive.namelist())
        archive.extractall(tmp_path)
    printed = cache.run(venv.builder(), "-c", ENCODE, os.environ["BPE_VOCAB"], cwd=tmp_path)
    assert printed.split() == [source.name.removeprefix("libbpe-"), "64"]


def test_missing_dev_packages_are_named_in_one_message(source, tmp_path):
    """A header that fails, and is found before the system's, acts like one that is absent."""
    for header in HEADERS:
        (tmp_path / header).write_text("#error not installed\n")
    done = build("--wheel", source, tmp_path, C_INCLUDE_PATH=str(tmp_path))
    assert done.returncode
    assert (
        "\nlibbpe cannot be built without pcre2, xxhash, zstd, zlib.  "
        "On Debian: apt install libpcre2-dev libxxhash-dev libzstd-dev zlib1g-dev\n"
    ) in done.stdout
    assert "not installed" not in done.stdout


def test_a_missing_compiler_is_one_message(source, tmp_path):
    done = build("--wheel", source, tmp_path, CC="no-such-compiler")
    assert done.returncode
    assert (
        "\nlibbpe cannot be built without a C compiler.  On Debian: apt install gcc libc6-dev\n"
    ) in done.stdout
