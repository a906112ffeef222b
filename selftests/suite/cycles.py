# SPDX-License-Identifier: MIT
"""Check that no files call one another in a circle.

The files of the module, the library and the command share one header each, so their includes
do not show who calls whom.  Their symbols do.
"""

import graphlib
from pathlib import Path

from deps import cache

USERSPACE_PARTS = ["userspace/lib", "userspace/cli"]


def _symbols(obj: Path, option: str) -> list[str]:
    return cache.run("nm", "--extern-only", "--just-symbols", option, obj).split()


def check(objects: list[Path]) -> None:
    owner = {name: obj for obj in objects for name in _symbols(obj, "--defined-only")}
    uses = {
        obj: {owner[name]: name for name in _symbols(obj, "--undefined-only") if name in owner}
        for obj in objects
    }
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        steps = zip(circle[1:], circle, strict=False)
        lines = (f"{a.stem}.c uses {uses[a][b]} of {b.stem}.c" for a, b in steps)
        raise cache.Error("these files form a cycle:\n" + "\n".join(lines)) from None
