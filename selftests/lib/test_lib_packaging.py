# SPDX-License-Identifier: MIT
"""What a program that builds against libbpe meets."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BPE_BUILD", ROOT / "build"))
HEADERS = sorted((ROOT / "userspace/lib/include/bpe").glob("*.h"))
COMPILERS = ["cc -xc -std=c99", "cc -xc -std=c11", "c++ -xc++ -std=c++11", "c++ -xc++ -std=c++17"]
# The version of each function that came after the first release.
ADDED_IN = {
    "bpe_attach_controllers": "0.2",
    "bpe_compile_with_sample": "0.2",
    "bpe_corpus_identify": "0.2",
    "bpe_corpus_list": "0.2",
    "bpe_encode_batch": "0.2",
    "bpe_encode_offsets": "0.2",
    "bpe_encode_parts": "0.2",
    "bpe_decoder_next_ids": "0.2",
    "bpe_id_to_token": "0.2",
    "bpe_query_file": "0.2",
    "bpe_token_to_id": "0.2",
    "bpe_unfence_namespace": "0.2",
}
PROGRAM = """
#include "offload.h"
int main(void) { return offload_tokenization("/dev/null", "/", "a", 1) != 0; }
"""


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def documented():
    return {name for h in HEADERS for name in re.findall(r"\* (\w+)\(\) - ", h.read_text())}


def test_only_the_documented_functions_are_exported():
    shared = run("nm", "-D", "--defined-only", BUILD / "lib/libbpe.so")
    versioned = {f"{f}@@LIBBPE_{ADDED_IN.get(f, '0.1')}" for f in documented()}
    assert set(re.findall(r" [B-Z] (\S+)", shared)) == versioned
    static = run("nm", "-g", "--defined-only", BUILD / "lib/libbpe.a")
    assert set(re.findall(r" [A-Z] (\S+)", static)) == documented()


def test_every_function_is_in_the_man_page():
    page = (ROOT / "Documentation/man/libbpe.3").read_text()
    assert [name for name in documented() if f"{name}(" not in page] == []


def test_every_reason_has_a_message():
    reasons = re.findall(r"\t(BPE_REASON_\w+)\s*=", (ROOT / "uapi/linux/bpe.h").read_text())
    messages = re.findall(r"\[(BPE_REASON_\w+)\] =", (ROOT / "userspace/lib/reason.c").read_text())
    assert ["BPE_REASON_NONE", *messages] == reasons


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_header_stands_alone(header, compiler):
    flags = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only", f"-I{BUILD}/include"]
    run(*compiler.split(), *flags, "-pedantic", "-", input=f"#include <bpe/{header.name}>\n")


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_a_header_gives_its_functions_c_linkage(header, tmp_path):
    names = re.findall(r"\* (\w+)\(\) - ", header.read_text())
    uses = "".join(f"auto use_{name} = {name};\n" for name in names)
    source = f"#include <bpe/{header.name}>\n{uses}int main() {{}}\n"
    # What a sanitized library itself needs is no concern here.
    link = [BUILD / "lib/libbpe.so", "-Wl,--allow-shlib-undefined", "-o", tmp_path / "program"]
    assert names
    run("c++", f"-I{BUILD}/include", "-xc++", "-", "-xnone", *link, input=source)


@pytest.mark.parametrize("static", [False, True])
def test_an_installed_library_links_through_pkg_config(tmp_path, static):
    make = ["make", "-s", f"O={BUILD}", f"DESTDIR={tmp_path}", "PREFIX=/opt/bpe", "install-lib"]
    run(*make, cwd=ROOT, env={**os.environ, "MAKEFLAGS": ""})
    lib = tmp_path / "opt/bpe/lib"
    env = {
        **os.environ,
        "PKG_CONFIG_PATH": f"{lib}/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(tmp_path),
        "LD_LIBRARY_PATH": str(lib),
    }
    if static:
        (lib / "libbpe.so").unlink()
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "libbpe", env=env)
    if "__asan" in run("nm", lib / "libbpe.a"):
        flags += " -fsanitize=address,undefined"
    program = tmp_path / "program"
    run("c++", "-xc++", "-", "-o", program, *flags.split(), input=PROGRAM)
    run(program, env=env)
    needed = run("ldd", program, env=env)
    assert ("libbpe.so.0" not in needed) == static
    assert "libnvme" not in needed
