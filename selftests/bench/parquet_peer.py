# SPDX-License-Identifier: MIT
"""The parts of parquet.py that need packages: the writer of its input, and its peers.

Usage: parquet_peer.py write JSONL FOLDER COPIES, or parquet_peer.py PEER VOCAB FOLDER OUTPUT.
A peer's time includes loading the vocabulary, but not starting Python, importing or fsync().
"""

import json
import os
import re
import resource
import shutil
import struct
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

# FineWeb's row groups have this many documents.
GROUP_ROWS = 1000
# Megatron's code for the type.
UINT16 = 8
# So many ids are converted at a time, which keeps them in the CPU's cache.
BLOCK_IDS = 1 << 18


def write(lines: str, folder: str, copies: str) -> None:
    from pyarrow import json as json_lines
    from pyarrow import parquet

    table = json_lines.read_json(lines)
    table = table.append_column("id", [[f"document {row}" for row in range(len(table))]])
    first, *others = (Path(folder, f"{number:05}.parquet") for number in range(int(copies)))
    # The documents repeat, and a dictionary would make that unlike any real corpus.
    parquet.write_table(table, first, row_group_size=GROUP_ROWS, use_dictionary=False)
    for path in others:
        shutil.copy(first, path)


def _write_index(path: Path, lengths: Any) -> None:
    with path.open("wb") as file:
        file.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, UINT16, len(lengths), len(lengths) + 1))
        lengths.astype(np.int32).tofile(file)
        (2 * (np.cumsum(lengths) - lengths)).tofile(file)
        np.arange(len(lengths) + 1).tofile(file)


def gigatoken(vocab: str, folder: Path, output: Path) -> dict[str, float]:
    """It returns ids in memory, so NumPy writes them."""
    import awkward
    import gigatoken

    start = perf_counter()
    tokenizer = gigatoken.Tokenizer(vocab)
    writing, lengths = 0.0, []
    with (output / "out.bin").open("wb") as file:
        # One call for all files is slower, and takes five times the text's size in memory.
        for path in sorted(folder.iterdir()):
            ids = tokenizer.encode_files(gigatoken.ParquetFileSource([path]))
            encoded = perf_counter()
            flat = np.asarray(awkward.flatten(ids))
            for at in range(0, len(flat), BLOCK_IDS):
                file.write(flat[at : at + BLOCK_IDS].astype(np.uint16).data)
            lengths.append(np.asarray(awkward.num(ids)))
            writing += perf_counter() - encoded
    _write_index(output / "out.idx", np.concatenate(lengths))
    return {"seconds": perf_counter() - start, "writing": writing}


def datatrove(vocab: str, folder: Path, output: Path) -> dict[str, float]:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer

    # A process for each CPU is quicker than one process with threads.  Each needs its own file.
    cpus = len(os.sched_getaffinity(0))
    tasks = min(cpus, len([*folder.iterdir()]))
    os.environ["TOKENIZERS_PARALLELISM"] = str(tasks < cpus).lower()
    start = perf_counter()
    steps = [
        ParquetReader(str(folder), read_metadata=False),
        MegatronDocumentTokenizer(str(output), "out", vocab, eos_token=None, batch_size=1000),
    ]
    logs = str(output / "logs")
    LocalPipelineExecutor(steps, tasks, logging_dir=logs, start_method="fork").run()
    return {"seconds": perf_counter() - start}


def _peak() -> int:
    """That of the largest process.  RUSAGE_SELF would include the parent's from before exec."""
    own = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) << 10


def main() -> None:
    name, *arguments = sys.argv[1:]
    if name == "write":
        write(*arguments)
        return
    vocab, folder, output = arguments
    peer = {"gigatoken": gigatoken, "datatrove": datatrove}[name]
    print(json.dumps(peer(vocab, Path(folder), Path(output)) | {"peak": _peak()}))


if __name__ == "__main__":
    main()
