# SPDX-License-Identifier: MIT
"""Install the wheel beside the engines, then test or time them with no network but loopback."""

import argparse
import os
import sys
from pathlib import Path

from conformance import texts
from deps import cache, llama, venv
from vm import build

ENGINES = ["vllm", "sglang"]
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def install(engine: str) -> None:
    wheel = next(build.folder().glob("wheel/*.whl"))
    pip = [venv.get() / "bin/pip", "--python", venv.engine(engine)]
    cache.run(*map(str, pip), "install", "--no-index", "--force-reinstall", wheel)


def main() -> None:
    parser = argparse.ArgumentParser(prog="engines", description=__doc__)
    parser.add_argument("job", choices=["test", "bench"])
    parser.add_argument("--only", action="append", choices=ENGINES, help="test: just this engine")
    parser.add_argument("--model", type=Path, help="bench: a model's folder; by default SmolLM2")
    args = parser.parse_args()

    # Nothing can be fetched inside the namespace.
    model = llama.folder()
    texts.corpus("English")
    if args.job == "test":
        engines = args.only or ENGINES
        tests = [str(Path(__file__).parent / f"slow/test_{engine}.py") for engine in engines]
        job = ["pytest", "-p", "no:cacheprovider", *tests]
    else:
        engines = ["vllm"]
        job = ["engines.render_time", str(args.model or model)]
    for engine in engines:
        install(engine)
    os.execvp(ONLY_LOOPBACK[0], [*ONLY_LOOPBACK, sys.executable, "-P", "-m", *job])


try:
    main()
except cache.Error as error:
    sys.exit(f"engines: {error}")
