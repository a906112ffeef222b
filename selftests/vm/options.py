# SPDX-License-Identifier: MIT
"""The runner's command line."""

import argparse
import re
from pathlib import Path

from deps import debug_kernel, kernel

EPILOG = """COMMAND runs as root, with a fresh file system on the target at /mnt/bpe.
The exit status is COMMAND's; 124 after --timeout; 125 if the guest failed, the kernel logged a
warning or the file system was damaged.  $BPE_BUILD or $O names the build folder."""

# The least that mkfs.xfs accepts.
MIN_SIZE = 300 << 20

PASSED_ON = {
    "--target-arg": "bpe-target",
    "--kernel-arg": "the guest's kernel",
    "--connect-arg": "nvme connect",
}


class Options(argparse.Namespace):
    kernel: str
    fs: str
    lba: int
    partition: bool
    multipath: bool
    vocab: Path | None
    delay_ms: int
    share: Path | None
    base_only: bool
    beside_nvmet: bool
    read_only: Path | None
    hosts: int
    module: Path | None
    target: Path | None
    nsid: int
    size: int
    timeout: float
    target_arg: list[str]
    kernel_arg: list[str]
    connect_arg: list[str]
    scratch_devices: bool
    verbose: bool
    command: list[str]


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+)([MGT])", text.upper())
    size = int(match[1]) << {"M": 20, "G": 30, "T": 40}[match[2]] if match else 0
    if not MIN_SIZE <= size <= 1 << 40:
        raise argparse.ArgumentTypeError("give a size from 300M to 1T, such as 8G")
    return size


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="selftests/vm/run",
        usage="%(prog)s [OPTION...] -- COMMAND [ARG...]",
        description="Run a command in a guest that has /dev/bpe and a real bpe-target.",
        epilog=EPILOG,
    )
    add = parser.add_argument
    kernels = [*kernel.SERIES, debug_kernel.NAME]
    add("--kernel", choices=kernels, default="6.12", help="default 6.12")
    add("--fs", choices=["ext4", "xfs"], default="ext4", help="default ext4")
    add("--lba", type=int, choices=[512, 4096], default=512, help="block size; default 512")
    add("--partition", action="store_true", help="put the file system on /dev/nvme0n1p1")
    add("--scratch-devices", action="store_true", help="add devices that tests may format")
    add("--multipath", action="store_true", help="connect by two paths")
    add("--vocab", type=Path, metavar="V", help="the target's file or folder; default GPT-2")
    add("--delay-ms", type=int, default=0, metavar="N", help="make each 0xD5 that slow")
    add("--share", type=Path, metavar="DIR", help="a folder to be writable at /share")
    add("--base-only", action="store_true", help="limit the target to the base form")
    add("--beside-nvmet", action="store_true", help="serve the disk by nvmet, with a sidecar")
    add("--read-only", type=Path, metavar="DIR", help="write-protect a copy of this folder's files")
    add("--hosts", type=int, choices=[1, 2], default=1, help="guests; 2 needs --read-only")
    add("--module", type=Path, metavar="FILE", help="another bpe.ko to load")
    add("--target", type=Path, metavar="FILE", help="another bpe-target to run")
    add("--nsid", type=int, default=1, metavar="N", help="the namespace's id; default 1")
    add("--size", type=_size, default="2G", help="of the file system; default 2G")
    add("--timeout", type=float, default=1800, metavar="SECONDS", help="default 1800; 0 for none")
    for name, what in PASSED_ON.items():
        add(name, action="append", default=[], metavar="ARG", help=f"for {what}; repeatable")
    add("--verbose", action="store_true", help="show the console and the target's log at the end")
    add("command", nargs="+", metavar="COMMAND", help=argparse.SUPPRESS)
    return parser


def _glue_passed_on(argv: list[str]) -> list[str]:
    """argparse would take the value in `--target-arg --foo` for an option."""
    glued: list[str] = []
    for word in argv:
        if glued and glued[-1] in PASSED_ON and "--" not in glued:
            glued[-1] += f"={word}"
        else:
            glued.append(word)
    return glued


def parse(argv: list[str]) -> Options:
    parser = _parser()
    options = parser.parse_args(_glue_passed_on(argv), Options())
    if "--" in argv:
        # Some versions of argparse also drop a `--` of COMMAND's own.
        options.command = argv[argv.index("--") + 1 :]
    options.partition |= options.scratch_devices
    if options.vocab and not (options.vocab.is_file() or options.vocab.is_dir()):
        parser.error(f"--vocab: {options.vocab} is neither a file nor a folder")
    for name, folder in ("--share", options.share), ("--read-only", options.read_only):
        if folder and not folder.is_dir():
            parser.error(f"{name}: {folder} is not a folder")
    for name, file in ("--module", options.module), ("--target", options.target):
        if file and not file.is_file():
            parser.error(f"{name}: {file} is not a file")
    if options.hosts > 1 and not options.read_only:
        parser.error("--hosts: guests can share a file system only with --read-only")
    if options.read_only and options.scratch_devices:
        parser.error("--read-only: the spare partition of --scratch-devices must be writable")
    if options.beside_nvmet and (
        options.base_only or options.scratch_devices or options.target or options.hosts > 1
    ):
        parser.error("--beside-nvmet excludes --base-only, --scratch-devices, --target and --hosts")
    if options.beside_nvmet and options.kernel == debug_kernel.NAME:
        parser.error("--beside-nvmet: the debug kernel has no nvmet")
    return options
