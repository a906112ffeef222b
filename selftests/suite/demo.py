# SPDX-License-Identifier: MIT
"""Tokenize a text through /dev/bpe in a guest, and show what that took."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from deps import cache, vocab
from vm import build

from . import link

DEFAULT_TEXT = Path("/usr/share/common-licenses/GPL-3")
IDS_SHOWN = 8


def _on_device(text: Path, vocab_file: Path) -> link.Measurement:
    with tempfile.TemporaryDirectory(prefix="bpe-demo-") as share:
        shutil.copyfile(text, Path(share, "text"))
        # At worst each byte becomes a four-byte id.
        size = f"{2048 + (6 * text.stat().st_size >> 20)}M"
        options = ["--vocab", str(vocab_file), "--share", share, "--size", size, "--timeout", "0"]
        if subprocess.call([link.RUNNER, *options, "--", link.MEASURE]):
            raise cache.Error("tokenizing in the guest failed")
        return link.Measurement.load(Path(share))


def _on_host(text: Path, vocab_file: Path) -> list[int]:
    bpe = build.folder() / "bin/bpe"
    ids = cache.run(bpe, "encode", "--backend", "host", "--vocab", vocab_file, text.absolute())
    return [int(word) for word in ids.split()]


def _demo(text: Path, vocab_file: Path) -> None:
    print(f"Text:       {text}\nVocabulary: {vocab_file}")
    print("Building, starting bpe-target, and booting a guest that connects to it...")
    print("\n  guest# bpe encode --backend device /mnt/bpe/text", flush=True)
    measured = _on_device(text, vocab_file)
    ids = [str(number) for number in measured.ids]
    if len(ids) > 2 * IDS_SHOWN:
        ids[IDS_SHOWN:-IDS_SHOWN] = ["..."]
    print(" ", *ids)
    if measured.ids != _on_host(text, vocab_file):
        raise cache.Error("the device's ids differ from the host's")
    print(f"\nAll {len(measured.ids):,} ids equal those that the host's tokenizer gives.\n")
    print(measured.account())
    if not measured.text_stayed():
        raise cache.Error("the host read more than the result explains")
    print("\nNone of the text crossed the link.  The ids did, to be printed, and they can")
    print("outweigh the text: the link is spared when they stay in a file on the device.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make demo", description=__doc__)
    parser.add_argument("--vocab", type=Path)
    parser.add_argument("file", type=Path, nargs="?", default=DEFAULT_TEXT)
    args = parser.parse_args()
    try:
        if not args.file.is_file():
            raise cache.Error(f"FILE={args.file} is not a file")
        if args.vocab and not args.vocab.exists():
            raise cache.Error(f"VOCAB={args.vocab} does not exist")
        _demo(args.file, args.vocab or vocab.gpt2())
    except cache.Error as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
