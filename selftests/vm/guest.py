# SPDX-License-Identifier: MIT
"""One boot: tell the guest's init what to do, and pass on what it answers.

They talk through files in a shared folder, so the console's noise stays out of
COMMAND's output.
"""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from deps import cache, debug_kernel
from deps.kernel import Kernel

from . import klog, model, qemu, rootfs, target
from .child import Child
from .options import Options
from .qemu import Share
from .sidecar import Sidecar

POLL_INTERVAL = 0.01
MAX_BOOTS = 3
BOOT_TIMEOUT = 120
# Under TCG the debug kernel takes a minute to boot, even on an idle host.
DEBUG_BOOT_TIMEOUT = 600
PCIE_SIZE = 64 << 20


def _name(vocab: Path) -> str:
    """A folder may be given as `.` or `..`."""
    return os.path.basename(os.path.abspath(vocab))


class Guest:
    def __init__(
        self, options: Options, kernel: Kernel, build: Path, folder: Path, host: int
    ) -> None:
        self.options, self.kernel, self.build, self.host = options, kernel, build, host
        self.initrd = folder / "initrd"
        self.console = folder / "console.log"
        self.qemu_log = folder / "qemu.log"
        self.exchange = folder / "exchange"
        self.booted = self.exchange / "booted"
        self.vocab_copy = folder / "vocab"
        self.pcie_image = folder / "pcie.img"
        self.search_path = f"{build}/bin:/usr/local/bin:/usr/sbin:/usr/bin"
        self.timed_out = False

    def _shares(self) -> list[Share]:
        same_place = [Path("/usr"), self.build, cache.CHECKOUT / "selftests"]
        shares = [
            *(Share(path, path) for path in same_place),
            Share(self.kernel.modules, Path("/lib/modules", self.kernel.release)),
            Share(self.vocab_copy, Path("/run/vocab")),
            Share(self.exchange, Path("/run/host"), "rw"),
        ]
        if self.options.share:
            shares.append(Share(self.options.share, Path("/share"), "rw,cache=mmap"))
        return shares

    def _sidecar_argv(self, vocab: Path) -> list[str]:
        options = self.options
        return [
            *(f"{self.build}/bin/bpe-target", "--vocab", f"/run/vocab/{_name(vocab)}"),
            *("--beside-nvmet", target.NQN, "--listen", f"0.0.0.0:{qemu.SIDECAR_PORT}"),
            *target.common_args(options),
        ]

    def _config(self, vocab: Path) -> str:
        options = self.options
        values = {
            "fs": options.fs,
            "fs_dev": "/dev/nvme0n1p1" if options.partition else "/dev/nvme0n1",
            "address": qemu.GUEST_ADDRESS,
            "paths": " ".join(qemu.TARGET_ADDRESSES[: 2 if options.multipath else 1]),
            "port": qemu.TARGET_PORT,
            "nqn": target.NQN,
            "connect_args": shlex.join(options.connect_arg),
            "scratch": "yes" if options.scratch_devices else "",
            "read_only": "yes" if options.read_only else "",
            "beside_nvmet": "yes" if options.beside_nvmet else "",
            "sidecar_argv": shlex.join(self._sidecar_argv(vocab)),
            "nsid": options.nsid,
            "host": self.host,
            "form": "base" if options.base_only else "extended",
            "build": self.build,
            "search_path": self.search_path,
            "sample": cache.CHECKOUT / "selftests/data/sample.txt",
            "vocab": f"/run/vocab/{_name(vocab)}",
            "vocab_given": os.path.abspath(vocab),
            "vocab_real": vocab.resolve(),
            "cwd": Path.cwd(),
            "command": shlex.join(options.command),
        }
        return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())

    def prepare(self, module: bytes, vocab: Path) -> None:
        options = self.options
        self.exchange.mkdir(parents=True)
        for name in "stdout", "stderr":
            (self.exchange / name).touch()
        self.vocab_copy.mkdir()
        self.vocab_copy.chmod(0o755)
        model.copy(vocab, self.vocab_copy / _name(vocab))

        modules = [options.fs, *(rootfs.NVMET_MODULES if options.beside_nvmet else [])]
        root = rootfs.create(self.kernel, modules, options.kernel_arg, self.build, self.search_path)
        root.file("/boot/sidecar", Path(__file__).with_name("sidecar").read_text(), 0o755)
        rootfs.add_identity(root, self.host)
        root.file("/boot/bpe.ko", module)
        root.file("/boot/config", self._config(vocab))
        mounts = [f"share{i} {s.options} {s.guest}\n" for i, s in enumerate(self._shares())]
        root.file("/boot/shares", "".join(mounts))
        self.initrd.write_bytes(root.pack())

    def run(self, link: Path, sidecar: Sidecar | None, poll: Callable[[], None]) -> None:
        accel = qemu.accelerator(self.kernel)
        debug = self.kernel.series == debug_kernel.NAME
        checks = qemu.DEBUG_CHECKS if debug else qemu.STOCK_CHECKS
        args = checks + self.options.kernel_arg
        devices = qemu.shares(self._shares())
        devices += qemu.network(link, sidecar.port if sidecar else None)
        if sidecar:
            devices += sidecar.devices
        if self.options.scratch_devices:
            with self.pcie_image.open("wb") as image:
                image.truncate(PCIE_SIZE)
            devices += qemu.pcie_nvme(self.pcie_image)
            args.append(qemu.PMEM_ARG)
        argv = qemu.machine(accel, self.kernel.image, self.initrd, self.console, args)
        for _ in range(MAX_BOOTS):
            self.booted.unlink(missing_ok=True)
            child = Child(argv + devices, self.qemu_log)
            try:
                self._follow(child, poll, DEBUG_BOOT_TIMEOUT if debug else BOOT_TIMEOUT)
            finally:
                child.stop()
            if not self._emulator_broke_boot():
                return

    def _emulator_broke_boot(self) -> bool:
        """TCG now and then crashes or hangs a kernel that is patching its own code.

        Once the guest reaches the target or loads our module, a crash may be our own fault, and
        we blame TCG only for a leftover breakpoint.  COMMAND is never run a second time.
        """
        if self.timed_out or self._answer("failure") or self._answer("started"):
            return False
        if not self.console.exists():
            return False
        return not self.booted.exists() or klog.died_of_patching(self._console_text())

    def _follow(self, child: Child, poll: Callable[[], None], boot_timeout: int) -> None:
        start = time.monotonic()
        with (
            open(self.exchange / "stdout", "rb") as out,
            open(self.exchange / "stderr", "rb") as err,
        ):
            while True:
                # Check this first, so that the last pass copies all that was written.
                running = child.running()
                for source, sink in (out, sys.stdout.buffer), (err, sys.stderr.buffer):
                    shutil.copyfileobj(source, sink)
                    sink.flush()
                self.timed_out = running and 0 < self.options.timeout < time.monotonic() - start
                stuck = time.monotonic() - start > boot_timeout and not self.booted.exists()
                if not running or self.timed_out or stuck:
                    return
                poll()
                time.sleep(POLL_INTERVAL)

    def _answer(self, name: str) -> str:
        path = self.exchange / name
        return path.read_text(errors="replace").strip() if path.exists() else ""

    def _console_text(self) -> str:
        return self.console.read_text(errors="replace") if self.console.exists() else ""

    def status(self) -> int:
        return int(self._answer("status"))

    def finished(self) -> bool:
        return bool(self._answer("finished"))

    def problems(self) -> list[str]:
        log = f"{self._console_text()}\n{self._answer('dmesg')}"
        problems = [f"the kernel logged: {line}" for line in klog.warnings(log)[:10]]
        if leaks := self._answer("leaks"):
            problems.append(f"kmemleak found:\n{leaks}")
        if self.timed_out:
            problems.append(f"timed out after {self.options.timeout:g} s; see --timeout")
        elif not self.finished():
            problems.append(self._answer("failure") or "the guest stopped early")
        return problems
