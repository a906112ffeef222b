# SPDX-License-Identifier: MIT
"""`make test-python`: install the package as users do, and use it outside the checkout."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from pyarrow import parquet, table

from deps import cache, venv, vocab
from vm import build

SAMPLE = cache.CHECKOUT / "selftests/data/sample.txt"
LINES = SAMPLE.read_bytes().decode().split("\n")
TEXTS = [line for line in LINES if line]
JSON_LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
EOD = 50256
GPT2_FINGERPRINT = "c52651d0bbadc9fab65a5ba30733b9b3"

MAIN_JOB = """
import libbpe, sys
tokenizer = libbpe.Tokenizer(sys.argv[1])
status = tokenizer.corpus(["a.jsonl.gz", "b.jsonl.zst", "c.parquet"], "out", format="npy")
print(libbpe.__file__, tokenizer.fingerprint, *tokenizer.encode_file(sys.argv[2]))
"""
DATASETS = """
import datasets, json, libbpe, sys
tokenizer = libbpe.Tokenizer(sys.argv[1])
def tokenize(batch):
    return {"ids": tokenizer.encode_batch(batch["text"])}
rows = datasets.Dataset.from_json("a.jsonl", cache_dir="cache")
done = rows.map(tokenize, batched=True, num_proc=2)
print(json.dumps([[file["filename"] for file in done.cache_files], list(done["ids"])]))
"""


def run(*argv, cwd, **env):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(argv, cwd=cwd, env=inherited | env, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def joined(documents):
    return [id for document in documents for id in [*document, EOD]]


def needed(module):
    return set(re.findall(r"NEEDED\s+lib(\S+?)\.so", cache.run("objdump", "-p", module)))


@pytest.fixture(scope="module")
def reference():
    tokenizer = tokenizers.Tokenizer.from_file(str(vocab.gpt2()))
    tokenizer.encode_special_tokens = True
    return lambda text: tokenizer.encode(text).ids


@pytest.fixture(scope="module")
def documents(reference):
    return [*map(reference, TEXTS)]


@pytest.fixture(scope="module")
def wheel():
    return next(build.folder().glob("wheel/*.whl"))


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    # The plug-in looks for Arrow's libraries where pip would have put them.
    (folder / "pyarrow").symlink_to(Path(parquet.__file__).parent.parent)
    return folder


@pytest.fixture
def copy(tmp_path):
    """A copy of the checkout."""
    ignore = shutil.ignore_patterns(".git", "build", "dist")
    return shutil.copytree(cache.CHECKOUT, tmp_path / "copy", ignore=ignore)


@pytest.fixture
def install(tmp_path, reference, documents):
    """Installs into a clean venv, runs the main job there, and returns the extension's path."""

    def check(source):
        run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
        run("venv/bin/pip", "install", "--no-cache-dir", source, cwd=tmp_path)
        parquet.write_table(table({"text": TEXTS}), tmp_path / "c.parquet")
        (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(JSON_LINES))
        (tmp_path / "b.jsonl").write_bytes(JSON_LINES)
        run("zstd", "b.jsonl", cwd=tmp_path)
        job = run("venv/bin/python", "-c", MAIN_JOB, vocab.gpt2(), SAMPLE, cwd=tmp_path)
        package, fingerprint, *ids = job.split()
        assert list(map(int, ids)) == reference("\n".join(LINES))
        assert np.load(tmp_path / "out.npy").tolist() == joined(documents) * 3
        assert fingerprint == GPT2_FINGERPRINT
        return Path(package).with_name("_native.abi3.so")

    return check


def test_wheel(install, wheel, unpacked):
    module = install(f"{wheel}[arrow]")
    assert needed(module) == {"c"}
    assert cache.run("nm", "-Dj", "--defined-only", module).split() == ["PyInit__native"]
    notices = {path.name for path in unpacked.glob("*.dist-info/licenses/*")}
    assert notices == {"LICENSE", "pcre2", "xxhash", "zlib", "zstd"}


def test_git_url(install):
    """This installs the last commit."""
    # Debian 12's pip rejects a named requirement whose URL has no host.
    url = f"git+file://localhost{cache.CHECKOUT}#subdirectory=userspace/python"
    assert needed(install(f"libbpe[arrow] @ {url}")) == {"c"}


def test_folder(install, copy):
    before = set(copy.rglob("*"))
    assert needed(install(f"{copy}/userspace/python[arrow]")) == {"c"}
    assert set(copy.rglob("*")) == before


def test_sdist(install, copy, tmp_path):
    run(venv.builder(), "-m", "build", "--sdist", "userspace/python", cwd=copy)
    (built,) = copy.glob("userspace/python/dist/*.tar.gz")
    sdist = shutil.copy(built, tmp_path)
    shutil.rmtree(copy)
    assert needed(install(f"{sdist}[arrow]")) == {"c"}


def test_datasets_map_and_its_cache(unpacked, documents, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(JSON_LINES)
    env = {"PYTHONPATH": str(unpacked), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    first, second = (
        json.loads(run(sys.executable, "-c", DATASETS, vocab.gpt2(), cwd=tmp_path, **env))
        for _ in range(2)
    )
    assert first[1] == documents
    assert len(first[0]) == 2 and second == first


def test_ray_example(unpacked, documents, tmp_path):
    shards = ["shard0.jsonl", "shard1.jsonl", "shard2.parquet", "shard3.parquet", "none.parquet"]
    parquet.write_table(table({"text": TEXTS}).slice(0, 0), tmp_path / "none.parquet")
    for i in 0, 1:
        (tmp_path / shards[i]).write_bytes(JSON_LINES * (i + 1))
    for i in 2, 3:
        parquet.write_table(table({"text": TEXTS * (i + 1)}), tmp_path / shards[i])
    (tmp_path / "out").mkdir()
    np.save(tmp_path / "out/shard0.npy", joined(documents))
    # Without this file Ray asks cloud metadata servers where it is, even with usage stats off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    only_loopback = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    example = [sys.executable, cache.CHECKOUT / "userspace/examples/ray_shards.py"]
    command = [*only_loopback, *example, "--vocab", vocab.gpt2(), "-o", "out", *shards]

    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory() as short:
        env = {"PYTHONPATH": str(unpacked), "HOME": str(tmp_path), "RAY_TMPDIR": short}
        assert run(*command, cwd=tmp_path, **env).count("there already") == 1
    for i in range(4):
        assert np.load(tmp_path / f"out/shard{i}.npy").tolist() == joined(documents) * (i + 1)


def test_on_a_device(unpacked, tmp_path):
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)
    for file in Path(__file__).with_name("on_device.py"), vocab.gpt2(), SAMPLE:
        shutil.copy(file, tmp_path)
    command = [f"/share/{name}" for name in ("on_device.py", "tokenizer.json", "sample.txt")]
    guest = [cache.CHECKOUT / "selftests/vm/run", "--share", tmp_path, "--", "/usr/bin/python3"]
    assert "the device agrees" in run(*guest, *command, cwd=tmp_path)
