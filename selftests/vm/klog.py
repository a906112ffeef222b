# SPDX-License-Identifier: MIT
"""What in the kernel's log counts as a warning.

The log level does not tell: a failed command or a lost connection, which tests
cause on purpose, is logged at the same level as a bug.
"""

import re

WARNING = re.compile(
    r"WARNING:|\bBUG\b|Oops|Call Trace:|Kernel panic|UBSAN:|general protection fault"
    r"|blocked for more than|detected stall|self-detected stall|list_(add|del) corruption"
    r"|refcount_t:|Busy inodes after unmount|Page cache invalidation failure"
    r"|EXT4-fs (error|warning)|XFS .*([Cc]orruption|Internal error|Assertion failed)"
)
# The kernel patches its code behind a breakpoint, which TCG can go on seeing after it is gone.
LEFTOVER_BREAKPOINT = re.compile(r"\bint3: 0000 \[#1\]")
ASKED_FOR = "an error that a test asked for"


def warnings(log: str) -> list[str]:
    lines = (line.strip() for line in log.splitlines() if ASKED_FOR not in line)
    return list(dict.fromkeys(filter(WARNING.search, lines)))


def died_of_patching(log: str) -> bool:
    return bool(LEFTOVER_BREAKPOINT.search(log))
