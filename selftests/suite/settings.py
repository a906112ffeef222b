# SPDX-License-Identifier: MIT
"""The guests that each suite boots, and the folders of selftests that run in each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deps.vocab import gpt2, llama3

GUEST_PARTS = ("kmod", "device", "storage", "faults", "nvmet")
WITH_FAULTS = ("kmod", "device", "faults")
# Tests that depend on neither the device's form nor the storage run only in WITH_FAULTS.
BASE_ONLY = (
    *(f"kmod/{name}_test" for name in ("abi", "base", "coherence")),
    *(f"device/{name}_test" for name in ("libbpe", "nvme_base", "prompt", "queue_device")),
    *(f"device/{name}_test.sh" for name in ("command", "doctor")),
    *(f"faults/{name}_test" for name in ("device_fault", "lifetime")),
)
WITH_STORAGE = ("kmod", "storage", "device/corpus_test", "faults/pin_test")
# What only the newest kernel has: XFS's atomic writes, and ext4's zeroing and emergency state.
# Prompts run there too, since each kernel locks and maps their files in its own way.
PROMPTS = ("kmod/memory_test", "kmod/segments_test", "faults/pin_test")
NEW_IN_XFS = (*PROMPTS, "faults/race_test", "faults/sharing_test", "faults/device_fault_test")
NEW_IN_EXT4 = (*PROMPTS, "faults/zeroes_test", "storage/state_test", "storage/crash_test")
SOAK = ("faults", "faults/soak")
NVMET_RACES = ("nvmet", "faults/race_test", "faults/pin_test")
NO_MULTIPATH = "--kernel-arg nvme_core.multipath=N"
HOUR = 3600


@dataclass(frozen=True)
class Setting:
    kernel: str
    vocab: Callable[[], Path]
    options: str
    parts: tuple[str, ...]
    timeout: int = 900
    # It runs only when KERNEL names its kernel.
    on_request: bool = False


SUITES = {
    # Each kernel and each file system meets both vocabularies and both block sizes.
    "test": [
        Setting("6.12", llama3, "--fs xfs --lba 4096 --partition --multipath", WITH_FAULTS),
        Setting("6.1", llama3, "--fs ext4 --lba 4096 --multipath", WITH_FAULTS),
        Setting("6.12", gpt2, "--fs ext4 --beside-nvmet", ("nvmet",)),
        Setting("6.12", gpt2, "--fs ext4 --base-only --multipath", BASE_ONLY),
        Setting("6.12", gpt2, "--fs ext4 --nsid 3 --scratch-devices", WITH_STORAGE),
        Setting("6.1", gpt2, f"--fs xfs --scratch-devices {NO_MULTIPATH}", WITH_STORAGE),
        Setting("latest", gpt2, "--fs xfs --multipath", NEW_IN_XFS),
        Setting("latest", gpt2, "--fs ext4 --scratch-devices", NEW_IN_EXT4),
        *(
            Setting("latest", vocab, options, parts, on_request=True)
            for vocab, options, parts in [
                (llama3, "--fs xfs --lba 4096 --partition --multipath", WITH_FAULTS),
                (gpt2, "--fs xfs --nsid 3 --scratch-devices", WITH_STORAGE),
                (gpt2, "--fs ext4", WITH_FAULTS),
            ]
        ),
    ],
    # The pairs of kernel and file system whose faults "test" leaves out.
    "soak": [
        Setting("6.12", gpt2, "--fs ext4 --delay-ms 20", SOAK, HOUR),
        Setting("6.1", gpt2, f"--fs xfs --delay-ms 20 {NO_MULTIPATH}", SOAK, HOUR),
        *(
            Setting(kernel, gpt2, f"{options} --beside-nvmet", NVMET_RACES, HOUR)
            for kernel, options in [
                ("6.1", "--fs ext4 --lba 4096 --partition"),
                ("latest", "--fs xfs --nsid 3 --multipath"),
            ]
        ),
    ],
    "test-debug": [
        Setting("debug", gpt2, options, ("kmod", "faults", part), 2 * HOUR)
        for options, part in [
            ("--fs xfs --multipath", "device"),
            ("--fs ext4 --scratch-devices", "storage"),
        ]
    ],
}
