# SPDX-License-Identifier: MIT
"""bpe-target as a disk under the stock driver, backed by a file and by a block device."""

import json
import subprocess
from pathlib import Path

import pytest

from deps import debian

RUN = Path(__file__).with_name("run")

COMMON = """ioengine=libaio direct=1 thread clocksource=clock_gettime disk_util=0 randseed=1
            verify=crc32c verify_fatal=1 verify_state_save=0"""
JOBS = {
    "small": "size=1m rw=randwrite bsrange=512-20k iodepth=64",
    "large": "offset=1m size=4m rw=randwrite bsrange=4k-1m iodepth=8 fsync=5",
    "mixed": "offset=5m size=256k rw=randrw bsrange=512-16k iodepth=1 verify_backlog=8",
}
BACKINGS = {"file": "/mnt/bpe/fio", "device": "/dev/nvme1n1"}

# The second target runs in the guest, on a loop device of the guest's own.  Its connection
# has both digests: the driver would refuse a target that declined one.
SCRIPT = """
    set -e
    cd /share
    fallocate -l 6M /mnt/bpe/fio
    modprobe loop
    truncate -s 16M /tmp/disk
    loop=$(losetup -f --show /tmp/disk)
    set -- bpe-target --vocab "$BPE_VOCAB" --backing "$loop" --nqn nqn.2026-12.io.bpe:loop
    "$@" --listen 127.0.0.1:4420 2>/tmp/log &
    until grep -q listening /tmp/log; do kill -0 $!; sleep 0.1; done
    "$@" --listen 127.0.0.1:0 2>second || echo "status $?" >>second
    nvme connect -t tcp -a 127.0.0.1 -s 4420 -n nqn.2026-12.io.bpe:loop -k 30 -i 1 -g -G
    until [ -b /dev/nvme1n1 ]; do sleep 0.1; done
    fio --output-format=json --output=fio.json jobs

    dd if=/dev/nvme1n1 of=before bs=64k count=4 iflag=direct status=none
    blkdiscard -f -z -o 512 -l 64K /dev/nvme1n1
    blkdiscard -f -o 256K /dev/nvme1n1
    blockdev --getsize64 /dev/nvme1n1 >size
    nvme read /dev/nvme1n1 --start-block=99999 --data-size=512 >/dev/null || true
    nvme error-log /dev/nvme1 --output-format=json >errors.json
    nvme disconnect -n nqn.2026-12.io.bpe:loop
    kill $!
    wait $!
    head -c 256K /tmp/disk >after
    du -k /tmp/disk >used
"""


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    debian.install(["fio"])
    folder = tmp_path_factory.mktemp("fio")
    words = ["[global]", *COMMON.split()]
    for backing, path in BACKINGS.items():
        for name, options in JOBS.items():
            words += [f"[{backing}-{name}]", f"filename={path}", *options.split()]
    (folder / "jobs").write_text("\n".join(words) + "\n")
    argv = [RUN, "--timeout=300", "--size=300M", "--share", folder, "--", "sh", "-c", SCRIPT]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.mark.parametrize("backing", BACKINGS)
def test_verify(share, backing):
    jobs = json.loads((share / "fio.json").read_text())["jobs"]
    jobs = [job for job in jobs if job["jobname"].startswith(backing)]
    assert [job["error"] for job in jobs] == [0, 0, 0]
    assert all(job["read"]["io_bytes"] >= job["write"]["io_bytes"] > 0 for job in jobs)


def test_nvme_cli_reads_the_error_log(share):
    entries = json.loads((share / "errors.json").read_text())["errors"]
    assert len(entries) == 64
    newest = entries[0]
    assert (newest["sqid"], newest["nsid"], newest["lba"]) == (1, 1, 99999)
    assert newest["status_field"] & 0x7FF == 0x80


def test_block_device(share):
    assert int((share / "size").read_text()) == 16 << 20
    second = (share / "second").read_text()
    assert "already served" in second and "status 1" in second
    before, end = (share / "before").read_bytes(), 512 + (64 << 10)
    assert any(before[512:end])
    assert (share / "after").read_bytes() == before[:512] + bytes(64 << 10) + before[end:]
    assert int((share / "used").read_text().split()[0]) <= 256
