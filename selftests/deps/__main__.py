# SPDX-License-Identifier: MIT
"""Install and fetch what the tests need, into ~/.cache/bpe or $BPE_CACHE."""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import cache, debian, kernel, llama, venv, vocab

PACKAGES = {
    "build-packages": debian.BUILD,
    "vm-packages": debian.VM,
    "test-packages": debian.TEST,
    "lint-packages": debian.LINT,
}


def _kdir(series: str) -> Path:
    return kernel.get(series).kdir


PATHS: dict[str, Callable[[], Path]] = {
    "kselftest": lambda: kernel.tools() / "tools/testing/selftests",
    "venv": venv.get,
    **{f"kdir-{series}": partial(_kdir, series) for series in kernel.SERIES},
    "busybox": debian.busybox,
    "dkms": debian.dkms,
    "checkpatch": lambda: kernel.tools() / "scripts/checkpatch.pl",
    "python": venv.python,
    "python-build": venv.builder,
    "sphinx": venv.sphinx,
    "gpt2": vocab.gpt2,
    "llama3": vocab.llama3,
    "libllama": llama.prefix,
    "smollm2": llama.model,
    "readers": venv.readers,
    "pipelines": venv.pipelines,
    "smollm2-folder": llama.folder,
    "vllm": partial(venv.engine, "vllm"),
    "sglang": partial(venv.engine, "sglang"),
}
ON_REQUEST = ["libllama", "smollm2", "readers", "pipelines", "smollm2-folder", "vllm", "sglang"]


def main() -> None:
    known = [*PACKAGES, *PATHS]
    parser = argparse.ArgumentParser(prog="selftests/setup", description=__doc__)
    parser.add_argument("--print", action="store_true", help="print where each ITEM is")
    items_help = f"{', '.join(known)}; by default all but {', '.join(ON_REQUEST)}"
    parser.add_argument("items", nargs="*", metavar="ITEM", help=items_help)
    args = parser.parse_args()
    items = args.items or [item for item in known if item not in ON_REQUEST]
    if unknown := set(items) - set(known):
        parser.error(f"unknown item {unknown.pop()}; there are {', '.join(known)}")

    if packages := [name for item in items for name in PACKAGES.get(item, [])]:
        debian.install(packages)
    with ThreadPoolExecutor(3) as pool:
        for path in pool.map(lambda item: PATHS[item](), filter(PATHS.__contains__, items)):
            if args.print:
                print(path)


try:
    main()
except cache.Error as error:
    sys.exit(f"setup: {error}")
