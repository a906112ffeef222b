# SPDX-License-Identifier: MIT
"""Build, start the target, boot the guest, and check the logs and the disk afterwards."""

import signal
import sys
import tempfile
from pathlib import Path

from deps import cache, debian, vocab

from . import build, qemu
from .control import Control
from .crash import Recorder
from .disk import Disk
from .guest import Guest
from .link import Link
from .options import Options, parse
from .target import Target

# As in timeout(1).
EXIT_TIMEOUT = 124
EXIT_FAILED = 125
LOG_TAIL = 120


def _target_argv(options: Options, out: Path, vocab_file: Path, disk: Disk) -> list[str]:
    return [
        *(str(out / "bin/bpe-target"), "--vocab", str(vocab_file), "--backing", str(disk.path)),
        *("--lba", str(options.lba), "--nsid", str(options.nsid)),
        *("--delay-ms", str(options.delay_ms)),
        *("--advertise", f"{qemu.TARGET_ADDRESSES[0]}:{qemu.TARGET_PORT}"),
        *(["--base-only"] if options.base_only else []),
        *options.target_arg,
    ]


def _show_logs(logs: list[Path], whole: bool) -> None:
    for log in filter(Path.exists, logs):
        if lines := log.read_text(errors="replace").splitlines():
            shown = lines if whole else lines[-LOG_TAIL:]
            print(f"--- {log.name}", *shown, sep="\n", file=sys.stderr)


def _run(options: Options, folder: Path) -> int:
    debian.install(debian.BUILD + debian.VM)
    linux = build.kernel(options.kernel)
    vocab_file = options.vocab or vocab.gpt2()
    out = build.folder()
    build.userspace(out, options.command)

    disk = Disk(folder, options.fs, options.size, options.lba, options.partition)
    disk.format(spare=options.scratch_devices)
    guest = Guest(options, linux, out, folder)
    guest.prepare(build.module(out, linux), vocab_file)
    recorder = Recorder(disk, folder)
    preload = recorder.preload(out) if options.scratch_devices else []
    target = Target(preload + _target_argv(options, out, vocab_file, disk), folder)
    try:
        target.start()
        link = Link(folder, target.port_file)
        guest.run(link.address, Control(guest.exchange, link, target, recorder).poll)
        problems = guest.problems() + target.problems()
    finally:
        target.stop()
    if guest.finished():
        problems += disk.problems()

    if problems or options.verbose:
        _show_logs([guest.qemu_log, guest.console, target.log], options.verbose)
    for problem in problems:
        print(f"vm/run: {problem}", file=sys.stderr)
    if problems:
        return EXIT_TIMEOUT if guest.timed_out else EXIT_FAILED
    return guest.status()


def main() -> int:
    options = parse(sys.argv[1:])
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(prefix="bpe-vm-") as folder:
            return _run(options, Path(folder))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (cache.Error, OSError) as error:
        print(f"vm/run: {error}", file=sys.stderr)
        return EXIT_FAILED


sys.exit(main())
