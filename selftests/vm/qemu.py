# SPDX-License-Identifier: MIT
"""QEMU's command line, and whether it may use KVM."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from deps import cache
from deps.kernel import Kernel

from . import rootfs

KVM_PROBE_TIMEOUT = 5

# TCG with both CPUs taking turns on one host thread, so that neither spins while the host runs
# something else.  Without ERMS the guest also copies memory by words and not by bytes.
TCG_SERIAL = "tcg-serial"
TCG_SERIAL_ARGS = ["-accel", "tcg,thread=single", "-cpu", "max,-erms,-fsrm"]

# Where the guest finds the target, within QEMU's private network.
GUEST_ADDRESS = "10.0.2.15/24"
TARGET_ADDRESSES = ["10.0.2.100", "10.0.2.101"]
TARGET_PORT = 4420
# Where a bpe-target that runs in the guest listens.
SIDECAR_PORT = 4421

KERNEL_ARGS = [
    "console=ttyS0",
    "loglevel=5",
    "panic=-1",
    "oops=panic",
    # These save time in an emulated guest.
    "mitigations=off",
    "cryptomgr.notests",
    "no_timer_check",
    "tsc=reliable",
    # With five-level paging, KASAN also misreports an interrupt during CPU identification.
    "no5lvl",
]
PMEM_ARG = "memmap=64M!512M"
STOCK_CHECKS = ["slub_debug=FZP", "sysctl.kernel.hung_task_timeout_secs=60"]
# KASAN does what slub_debug would, and makes everything many times slower.
DEBUG_CHECKS = ["sysctl.kernel.hung_task_timeout_secs=180"]


@dataclass(frozen=True)
class Share:
    host: Path
    guest: Path
    options: str = "ro,cache=loose"


def _value(text: str | Path) -> str:
    return str(text).replace(",", ",,")


def machine(accel: str, image: Path, initrd: Path, console: Path, args: list[str]) -> list[str]:
    return [
        *"qemu-system-x86_64 -M q35,sata=off,smbus=off -smp 2 -m 1024".split(),
        *"-nodefaults -display none -no-reboot -serial chardev:console".split(),
        *(TCG_SERIAL_ARGS if accel == TCG_SERIAL else ["-accel", accel, "-cpu", "max"]),
        *("-chardev", f"file,id=console,path={_value(console)}"),
        *("-kernel", str(image), "-initrd", str(initrd)),
        *("-append", " ".join(KERNEL_ARGS + args)),
    ]


def shares(folders: list[Share]) -> list[str]:
    argv = []
    for i, share in enumerate(folders):
        readonly = "off" if share.options.startswith("rw") else "on"
        how = f"security_model=none,multidevs=remap,readonly={readonly}"
        argv += ["-fsdev", f"local,id=share{i},path={_value(share.host)},{how}"]
        argv += ["-device", f"virtio-9p-pci,fsdev=share{i},mount_tag=share{i}"]
    return argv


def pcie_nvme(image: Path) -> list[str]:
    drive = f"if=none,id=pcie,format=raw,cache=unsafe,file={_value(image)}"
    return ["-drive", drive, "-device", "nvme,drive=pcie,serial=scratch"]


def virtio_disk(image: Path, lba: int) -> list[str]:
    drive = f"if=none,id=disk,format=raw,cache=unsafe,discard=unmap,file={_value(image)}"
    sizes = f"logical_block_size={lba},physical_block_size={lba}"
    return ["-drive", drive, "-device", f"virtio-blk-pci,drive=disk,{sizes}"]


def serial_line(pipes: Path) -> list[str]:
    """The guest's ttyS1 reads from the FIFO PIPES.in, and writes to PIPES.out."""
    return ["-chardev", f"pipe,id=line,path={_value(pipes)}", "-serial", "chardev:line"]


def network(link: Path, sidecar_port: int | None) -> list[str]:
    """With restrict=on the guest reaches nothing but the relay."""
    script = Path(__file__).with_name("relay.py")
    relay = _value(shlex.join(["/usr/bin/python3", "-IS", str(script), str(link)]))
    forwards = [
        f"guestfwd=tcp:{address}:{TARGET_PORT}-cmd:{relay} {path}"
        for path, address in enumerate(TARGET_ADDRESSES)
    ]
    if sidecar_port:
        forwards.append(f"hostfwd=tcp:127.0.0.1:{sidecar_port}-:{SIDECAR_PORT}")
    return [
        *("-netdev", ",".join(["user,id=net,restrict=on,ipv6=off", *forwards])),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
    ]


def _kvm_boots(kernel: Kernel, folder: Path) -> bool:
    initrd, console = folder / "initrd", folder / "console"
    init = "#!/busybox sh\necho reached init\n/busybox poweroff -f\n"
    initrd.write_bytes(rootfs.busybox_only(init).pack())
    try:
        subprocess.run(
            machine("kvm", kernel.image, initrd, console, []),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=KVM_PROBE_TIMEOUT,
            check=True,
        )
    except subprocess.SubprocessError:
        return False
    return b"reached init" in console.read_bytes()


def accelerator(kernel: Kernel) -> str:
    """Some containers have a /dev/kvm that opens but runs no guest, so try once per host boot."""
    if forced := os.environ.get("BPE_ACCEL"):
        return forced
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"

    def probe(folder: Path) -> None:
        (folder / "name").write_text("kvm" if _kvm_boots(kernel, folder) else "tcg")

    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
    return (cache.entry("accelerator", boot_id, probe) / "name").read_text()
