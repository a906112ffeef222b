# SPDX-License-Identifier: MIT
"""Build, start the target, boot the guest, and check the logs and the disk afterwards."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from deps import cache, debian, vocab

from . import build
from .control import Control
from .crash import Recorder
from .disk import Disk
from .guest import Guest
from .link import Link
from .options import Options, parse
from .sidecar import Sidecar
from .target import Target, common_args

# As in timeout(1).
EXIT_TIMEOUT = 124
EXIT_FAILED = 125
LOG_TAIL = 120


def _target_argv(options: Options, out: Path, vocab_file: Path, disk: Disk) -> list[str]:
    return [
        str((options.target or out / "bin/bpe-target").absolute()),
        *("--vocab", str(vocab_file), "--backing", str(disk.path)),
        *("--lba", str(options.lba), "--nsid", str(options.nsid)),
        *(["--base-only"] if options.base_only else []),
        *common_args(options),
    ]


def _show_logs(logs: list[Path], whole: bool) -> None:
    for log in filter(Path.exists, logs):
        if lines := log.read_text(errors="replace").splitlines():
            shown = lines if whole else lines[-LOG_TAIL:]
            print(f"--- {log.name}", *shown, sep="\n", file=sys.stderr)


def _in_background(run: Callable[[], None]) -> Future[None]:
    """A pool's thread would keep the runner, and so the guest, alive after a signal."""
    future: Future[None] = Future()

    def body() -> None:
        try:
            run()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=body, daemon=True).start()
    return future


def _run_guests(guests: list[Guest], target: Target | Sidecar, recorder: Recorder) -> list[str]:
    """Return their problems."""
    link = Link(target.port_file.parent, target.port_file)
    sidecar = target if isinstance(target, Sidecar) else None
    first, *others = (
        partial(g.run, link.address, sidecar, Control(g.exchange, link, target, recorder).poll)
        for g in guests
    )
    futures = [_in_background(run) for run in others]
    first()
    for future in futures:
        future.result()
    return [problem for guest in guests for problem in guest.problems()]


def _run(options: Options, folder: Path) -> int:
    debian.install(debian.BUILD + debian.VM)
    linux = build.kernel(options.kernel)
    vocab_file = options.vocab or vocab.gpt2()
    out = build.folder()
    build.userspace(out, options.command)
    module = options.module.read_bytes() if options.module else build.module(out, linux)

    disk = Disk(folder, options.fs, options.size, options.lba, options.partition)
    disk.format(spare=options.scratch_devices, files=options.read_only)
    hosts = range(1, options.hosts + 1)
    guests = [Guest(options, linux, out, folder / f"host{host}", host) for host in hosts]
    for guest in guests:
        guest.prepare(module, vocab_file)
    recorder = Recorder(disk, folder)
    target: Target | Sidecar
    if options.beside_nvmet:
        target = Sidecar(disk, folder, guests[0].exchange)
        problems = _run_guests(guests, target, recorder)
    else:
        preload = recorder.preload(out) if options.scratch_devices else []
        target = Target(preload + _target_argv(options, out, vocab_file, disk), folder)
        try:
            target.start()
            problems = _run_guests(guests, target, recorder) + target.problems()
        finally:
            target.stop()
    if all(guest.finished() for guest in guests):
        problems += disk.problems()

    if problems or options.verbose:
        logs = [log for guest in guests for log in (guest.qemu_log, guest.console)]
        _show_logs([*logs, target.log], options.verbose)
    for problem in problems:
        print(f"vm/run: {problem}", file=sys.stderr)
    if problems:
        return EXIT_TIMEOUT if any(guest.timed_out for guest in guests) else EXIT_FAILED
    return max(guest.status() for guest in guests)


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
