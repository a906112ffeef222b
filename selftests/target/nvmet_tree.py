# SPDX-License-Identifier: MIT
"""A folder laid out like nvmet's part of configfs, and what the tests of the sidecar share."""

import os
import struct
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import nvme_tcp as nvme

BLOCK = 4096
SIZE = 256 * BLOCK
TEXT = b"some text"
OUT = 8
FENCE, WILL_FENCE = 0xD4, 1 << 14
FEAT_FENCE, FEAT_READ_ONLY = 1 << 8, 1 << 9
OFFER = 3072
INVALID_HOST, ANA_INACCESSIBLE = 0x184, 0x302


def put(folder: Path, **attributes: object) -> None:
    """As in configfs, a reader never finds an attribute empty."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in attributes.items():
        with open(os.open(folder / name, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(f"{value}\n")
            file.truncate()


def eventually(condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)


class Tree:
    """One subsystem that admits any host, with namespace 1.  Its paths need quoting."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / "nvmet's $root"
        self.subsystem = self.root / "subsystems" / nvme.NQN
        put(self.subsystem, attr_serial="f00d", attr_model="Linux", attr_allow_any_host=1)
        put(self.subsystem, attr_cntlid_min=1, attr_cntlid_max=32767)
        put(self.subsystem / "allowed_hosts")
        self.backing = self.add(1)

    def namespace(self, nsid: int = 1) -> Path:
        return self.subsystem / "namespaces" / str(nsid)

    def new_backing(self, name: str, text: bytes = TEXT) -> Path:
        backing = self.folder / name
        backing.write_bytes(text.ljust(SIZE, b"\0"))
        return backing

    def add(self, nsid: int, text: bytes = TEXT, nguid: int = 0) -> Path:
        backing = self.new_backing(f"disk {nsid}.img", text)
        ids = {"device_uuid": uuid.UUID(int=nsid), "device_nguid": uuid.UUID(int=nguid)}
        put(self.namespace(nsid), device_path=backing, **ids, buffered_io=0, enable=1)
        return backing

    def allow(self, nqn: str, **secrets: object) -> Path:
        put(self.root / "hosts" / nqn, **secrets)
        link = self.subsystem / "allowed_hosts" / nqn
        link.symlink_to(f"../../../hosts/{nqn}")
        return link

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


def offer(host: nvme.Host) -> tuple[int, bytes]:
    """The features and the fence's id."""
    page = host.identify(1)
    assert page[OFFER : OFFER + 8] == b"BPE-0xD5"
    features, fence_id = struct.unpack_from("<12xI40x16s", page, OFFER)
    return features, fence_id


def counting(host: nvme.Host, nsid: int = 1, size: int = len(TEXT)) -> nvme.Command:
    deadline = host.clock(nsid) + 120000
    cmd = nvme.extended_form([(0, 1)], [], deadline, text_len=size, flags=nvme.COUNT_ONLY)
    return cmd._replace(nsid=nsid)


def writing(
    host: nvme.Host, fence_id: bytes | None = None, flags: int = WILL_FENCE
) -> nvme.Command:
    """Writes the ids of TEXT to the block OUT."""
    flags |= nvme.NO_HEADER
    cmd = host.extended([(0, 1)], [(OUT, 1)], text_len=len(TEXT), out_len=BLOCK, flags=flags)
    params = struct.pack("<I", 208) + cmd.data[cmd.cdw3 + 4 :].ljust(188, b"\0")
    fence_id = offer(host)[1] if fence_id is None else fence_id
    return cmd._replace(data=cmd.data[: cmd.cdw3] + params + fence_id)


def fence(fence_id: bytes) -> nvme.Command:
    return nvme.Command(FENCE, struct.unpack("<4I", fence_id))


def written(backing: Path) -> list[int]:
    """The ids in the block OUT."""
    ids = struct.unpack_from(f"<{BLOCK // 4}I", backing.read_bytes(), OUT * BLOCK)
    return [token for token in ids if token]
