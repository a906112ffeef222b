# SPDX-License-Identifier: MIT
"""The guests that each suite boots, and the folders of selftests that run in each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deps.vocab import gpt2, llama3

GUEST_PARTS = ("kmod", "device", "storage", "faults")
WITH_FAULTS = ("kmod", "device", "faults")
# What depends neither on the device's form nor on the storage is left to WITH_FAULTS.
BASE_ONLY = ("kmod", "device", "faults/device_fault_test", "faults/lifetime_test")
WITH_STORAGE = ("kmod", "storage", "device/corpus_test")
SOAK = ("faults", "faults/soak")
NO_MULTIPATH = "--kernel-arg nvme_core.multipath=N"
HOUR = 3600


@dataclass(frozen=True)
class Setting:
    kernel: str
    vocab: Callable[[], Path]
    options: str
    parts: tuple[str, ...]
    timeout: int = 900


SUITES = {
    # Each kernel and each file system meets both vocabularies and both block sizes.
    "test": [
        Setting("6.12", llama3, "--fs xfs --lba 4096 --partition --multipath", WITH_FAULTS),
        Setting("6.1", llama3, "--fs ext4 --lba 4096 --multipath", WITH_FAULTS),
        Setting("6.12", gpt2, "--fs ext4 --base-only", BASE_ONLY),
        Setting("6.12", gpt2, "--fs ext4 --nsid 3 --scratch-devices", WITH_STORAGE),
        Setting("6.1", gpt2, f"--fs xfs --scratch-devices {NO_MULTIPATH}", WITH_STORAGE),
        # These run only when KERNEL names them.
        Setting("latest", llama3, "--fs xfs --lba 4096 --partition --multipath", WITH_FAULTS),
        Setting("latest", gpt2, "--fs ext4 --nsid 3 --scratch-devices", WITH_STORAGE),
        Setting("latest", gpt2, "--fs ext4", ("device", "faults")),
    ],
    # The pairs of kernel and file system whose faults "test" leaves out.
    "soak": [
        Setting("6.12", gpt2, "--fs ext4 --delay-ms 20", SOAK, HOUR),
        Setting("6.1", gpt2, f"--fs xfs --delay-ms 20 {NO_MULTIPATH}", SOAK, HOUR),
    ],
    "test-debug": [
        Setting("debug", gpt2, "--fs xfs --multipath", ("kmod", "faults", "device"), HOUR),
        Setting("debug", gpt2, "--fs ext4 --scratch-devices", ("kmod", "faults", "storage"), HOUR),
    ],
}
