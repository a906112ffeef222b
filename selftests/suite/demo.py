# SPDX-License-Identifier: MIT
"""Tokenize prompts and a corpus in a guest, on the device and on the host, and compare them."""

import argparse
import shlex
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from bench import corpus, documents, guest, prompt
from deps import cache, vocab
from vm import build

CORPUS_SIZE = 32_000_000
PROGRAM = "selftests/bench/prompt_guest"

METHOD = """
Each side starts with none of the text in the page cache.  Link bytes are all that the target
received and sent.  Host CPU is the whole guest's, with its kernel, and not the target's.
The prompts leave out loading the vocabulary, on both sides, as a server loads it once.
The corpus counts all of `bpe corpus`, on both sides: loading the vocabulary, and a final sync.
This ran on {where}."""
EMULATED = """Emulation counts bytes exactly, but it slows the guest and not the target.
The CPU times, and their ratios, will differ on real hardware."""


def _english() -> bytes:
    """Real text that needs no download: the manual, and the licences that Debian ships."""
    licences = Path("/usr/share/common-licenses").glob("*")
    paths = sorted([*cache.CHECKOUT.glob("Documentation/*.rst"), *licences])
    return b"".join(path.read_bytes() for path in paths if not path.is_symlink())


def _write_inputs(share: Path, file: Path | None) -> Path:
    """Write the text that the passages come from.  Return the corpus."""
    if file:
        # `bpe corpus` tells JSON lines from text by the name's ending.
        shutil.copyfile(file, share / "text")
        (stored := share / f"corpus{file.suffix}").hardlink_to(share / "text")
        return stored
    (share / "text").write_bytes(text := _english())
    documents.write(share / "corpus.jsonl", CORPUS_SIZE, [text])
    return share / "corpus.jsonl"


def _print_job(title: str, link_bytes: list[float], cpu_seconds: list[float], same: str) -> None:
    print(f"\n{title}\n{'':16}{'device':>14}{'host':>14}{'device/host':>14}")
    for what, (device, host), digits in [
        ("Link bytes", link_bytes, 0),
        ("Host CPU, ms", [1e3 * seconds for seconds in cpu_seconds], 1),
    ]:
        ratio = f"{device / host:.1%}" if host else ""
        print(f"  {what:14}{device:>14,.{digits}f}{host:>14,.{digits}f}{ratio:>14}")
    print(f"  {'Ids':14}equal: {same}")


def _demo(file: Path | None, vocab_file: Path) -> None:
    print(f"Text:       {file or 'the manual and the licences in /usr/share, repeated'}")
    print(f"Vocabulary: {vocab_file}")
    print("Building, starting bpe-target, and booting a guest that mounts it as XFS...", flush=True)
    build.make(build.folder(), str(build.make_name(build.folder() / PROGRAM)))
    with tempfile.TemporaryDirectory(prefix="bpe-demo-") as folder:
        share = Path(folder)
        stored = _write_inputs(share, file)
        size = stored.stat().st_size
        # The text and two outputs, which at worst have a 32-bit id for each byte.
        options = ["--size", f"{2048 + (9 * size >> 20)}M", "--timeout", "0"]
        # Each of the two fails if the back ends' ids differ.
        script = f"prompt_guest /share/text usual && {corpus.MEASURE} {shlex.quote(stored.name)}"
        lines = guest.run(share, "xfs", vocab_file, script, *options)
        corpora = [corpus.cost_of(share, backend, size) for backend in prompt.BACKENDS]
        nr_ids = corpus.status_of(share, "device")["tokens"]

    costs = guest.costs(lines, statistics.median)[prompt.USUAL]
    prompt.check_cold(costs)
    _print_job(
        "A prompt: chat markup, 32 stored passages of 2 KB and a question, to ids in memory",
        [costs[backend].link_bytes for backend in prompt.BACKENDS],
        [costs[backend].cpu for backend in prompt.BACKENDS],
        f"compared for {len(guest.latencies(lines, prompt.USUAL, 'device'))} such prompts",
    )
    _print_job(
        f"A corpus: {size:,} stored bytes, to Megatron's training files",
        [cost.link_bytes for cost in corpora],
        [cost.cpu_seconds for cost in corpora],
        f"the files, with {nr_ids:,} ids, were compared byte for byte",
    )
    print(METHOD.format(where=guest.where()))
    if guest.is_emulated():
        print(EMULATED)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make demo", description=__doc__)
    parser.add_argument("--vocab", type=Path)
    parser.add_argument("file", type=Path, nargs="?")
    args = parser.parse_args()
    try:
        if args.file and not args.file.is_file():
            raise cache.Error(f"FILE={args.file} is not a file")
        if args.file and not args.file.stat().st_size:
            raise cache.Error(f"FILE={args.file} is empty")
        if args.vocab and not args.vocab.exists():
            raise cache.Error(f"VOCAB={args.vocab} does not exist")
        _demo(args.file, args.vocab or vocab.gpt2())
    except cache.Error as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
