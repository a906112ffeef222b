# SPDX-License-Identifier: MIT
"""A run that bpe 0.1.0 began ends with the bytes that 0.1.0 would have written.

runs-0.1.0.json.xz holds what that release left on disk.  It was recorded with
`PYTHONPATH=selftests python selftests/cli/test_cli_corpus_old_runs.py PATH-OF-BPE-0.1.0`.
"""

import errno
import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from corpus_kit import Corpus, jsonl, roberta_like

from deps import cache

RECORDING = cache.CHECKOUT / "selftests/data/runs-0.1.0.json.xz"
XATTR = "user.bpe.checkpoint"
# Each option list shows a rule that 0.1.0 had and later releases have not.
RUNS = {
    "megatron": ["--format=megatron", "--append-eod", "--no-bos"],
    "llmc": ["--format=llmc", "--file-tokens=100"],
    "npy": ["--format=npy"],
    "field": ["--format=raw", "--field=text"],
    "side files": ["--format=raw", "--vocab=model"],
}
# The lists are bad lines, so a run without --skip-bad stops at each of them.
INPUTS = {
    "in/0.jsonl": jsonl(["Rain", "", "Snow"]),
    "in/1.jsonl": jsonl([["a", "list"], "", "Hail"]),
    "in/2.csv": b"id,text\n1,Fog\n2,Mist\n",
    "in/3.txt": jsonl(["Sleet", "Dew"]),
    "in/README.md": b"# Weather\n",
    "in/state.json": b'{"text": "Frost"}\n',
}


def prepare(folder):
    corpus = Corpus(folder, Path("v.json"))
    corpus.write("v.json", roberta_like())
    corpus.write("model/tokenizer.json", roberta_like())
    corpus.write("model/added_tokens.json", b'{"Hail": 259}')
    for name, data in INPUTS.items():
        os.utime(folder / corpus.write(name, data), (1_000_000_000, 1_000_000_000))
    return corpus


def on_disk(corpus):
    paths = [*corpus.folder.glob("out*"), *corpus.folder.glob("out.partial/*")]
    files = (path for path in paths if path.is_file())
    return {str(path.relative_to(corpus.folder)): path.read_bytes().hex() for path in files}


def record(program, args):
    with tempfile.TemporaryDirectory() as folder:
        corpus = prepare(Path(folder))
        argv = [program, "corpus", "--vocab=v.json", "-o", "out", *args, "in"]
        assert subprocess.run(argv, cwd=folder).returncode == 1
        stopped = on_disk(corpus)
        subprocess.run([*argv, "--resume", "--skip-bad"], cwd=folder, check=True)
        paths = list(corpus.folder.glob("out*"))
        return {
            "stopped": stopped,
            "finished": on_disk(corpus),
            "times": {path.name: path.stat().st_mtime_ns for path in paths},
            "xattrs": {p.name: os.getxattr(p, XATTR).hex() for p in paths if os.listxattr(p)},
        }


def restore(folder, name, state):
    corpus, run = prepare(folder), json.loads(lzma.decompress(RECORDING.read_bytes()))[name]
    for path, data in run[state].items():
        corpus.write(path, bytes.fromhex(data))
    return corpus, run


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_finishes_as_it_began(tmp_path, name):
    corpus, run = restore(tmp_path, name, "stopped")
    assert "out.partial/bpe.checkpoint" in run["stopped"]
    args = *RUNS[name], "--resume", "in"
    assert "in/1.jsonl:1:" in corpus.error(*args)
    for _ in "finishing", "finished":
        corpus.run(*args, "--skip-bad")
        assert on_disk(corpus) == run["finished"]


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_output_is_left_alone(tmp_path, name):
    corpus, run = restore(tmp_path, name, "finished")
    try:
        for path, value in run["xattrs"].items():
            os.setxattr(tmp_path / path, XATTR, bytes.fromhex(value))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("the file system has no extended attributes")
    for path, time in run["times"].items():
        os.utime(tmp_path / path, ns=(time, time))
    for more in [], ["--overwrite"]:
        assert corpus.summary(*RUNS[name], "--resume", *more, "in")["host_bytes"] == 0
        assert on_disk(corpus) == run["finished"]


def test_a_checkpoint_is_not_mixed_with_other_rules(tmp_path):
    corpus, run = restore(tmp_path, "megatron", "stopped")
    for more in ["--special", "in"], ["--shuffle=1", "in"], ["--documents", "in"], ["in/0.jsonl"]:
        assert "other inputs" in corpus.error(*RUNS["megatron"], "--resume", "--skip-bad", *more)
        assert on_disk(corpus) == run["stopped"]
    found = corpus.sequences(*RUNS["megatron"], "in/1.jsonl")
    assert found == [[[*b"a"], [*b"list", 257]], [], [[*b"Hail", 257]]]


if __name__ == "__main__":
    runs = {name: record(os.path.abspath(sys.argv[1]), args) for name, args in RUNS.items()}
    RECORDING.write_bytes(lzma.compress(json.dumps(runs).encode()))
