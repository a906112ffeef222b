# SPDX-License-Identifier: MIT
"""What crossed the link while measure-link tokenized a file in the guest."""

from dataclasses import dataclass
from pathlib import Path

from deps import cache

RUNNER = cache.CHECKOUT / "selftests/vm/run"
MEASURE = Path(__file__).with_name("measure-link")

# What the file system may read of its own structures.
METADATA_ALLOWANCE = 64 << 10


def counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}


@dataclass(frozen=True)
class Measurement:
    text_size: int
    ids: list[int]
    cached_text: int
    counters: dict[str, int]

    @classmethod
    def load(cls, share: Path) -> "Measurement":
        before, after = counters(share / "stats.before"), counters(share / "stats.after")
        return cls(
            text_size=(share / "text").stat().st_size,
            ids=[int(word) for word in (share / "ids").read_text().split()],
            cached_text=sum(int(word) for word in (share / "cached").read_text().split()),
            counters={name: after[name] - before[name] for name in after},
        )

    @property
    def result_size(self) -> int:
        return 4 + 4 * len(self.ids)

    @property
    def total(self) -> int:
        return self.counters["link_rx_bytes"] + self.counters["link_tx_bytes"]

    def text_stayed(self) -> bool:
        """The device tokenized it all, and the host read no more than metadata."""
        return (
            self.cached_text == 0
            and self.counters["text_bytes"] >= self.text_size
            and self.counters["read_bytes"] <= METADATA_ALLOWANCE
        )

    def account(self) -> str:
        read, written = self.counters["read_bytes"], self.counters["write_bytes"]
        rows = [
            (self.text_size, "bytes of text"),
            (self.cached_text, "of them in the host's page cache, before or after"),
            (self.result_size, f"bytes of result: {len(self.ids):,} ids and their count"),
            (self.total, "bytes on the link in all:"),
            (read, "  read: file system metadata"),
            (written, "  written: file system metadata"),
            (self.total - read - written, "  the packed ids, commands and completions"),
        ]
        return "\n".join(f"{number:>14,} {what}" for number, what in rows)
