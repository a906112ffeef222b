# SPDX-License-Identifier: MIT
"""Vocabularies that come and go with --vocab-dir and SIGHUP."""

import gzip
import json
import os
import shutil
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import nvme_tcp as nvme
import pytest
from staged import keep, new_handle, prepared, stage, take
from streams import GZIP, Stream
from tokenizers import Tokenizer, models, pre_tokenizers

TEXT = b"aab abb"
ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())


def save(path, shift):
    """A small vocabulary, whose ids differ for each SHIFT.  Returns the ids of TEXT."""
    tokens = [*ALPHABET[shift:], *ALPHABET[:shift], "ab"]
    tokenizer = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    path.parent.mkdir(exist_ok=True)
    path.write_text(tokenizer.to_str())
    return tokenizer.encode(TEXT.decode()).ids


@pytest.fixture
def folder(argv, tmp_path):
    argv[2] = tmp_path / "default.json"
    save(argv[2], 0)
    (tmp_path / "vocabs").mkdir()
    return tmp_path / "vocabs"


def listed(host):
    """The fingerprint for each file's name."""
    count = struct.unpack_from("<I", host.identify(1), 3072 + 36)[0]
    entries = list(struct.iter_unpack("16s48x64s", host.log(0xD5, 4096).data))
    assert count == sum(any(fingerprint) for fingerprint, _ in entries)
    return {name.rstrip(b"\0").split(b"/")[-1].decode(): id_ for id_, name in entries[:count]}


def reload(target, outcome="read the vocabularies again"):
    target.process.send_signal(signal.SIGHUP)
    target.expect(outcome)


def ids(host, vocab=b""):
    return take(host, keep(host, vocab=vocab, text_len=len(TEXT))).ids


def is_refused(host, vocab):
    return host.io.run(stage(host, new_handle(), vocab=vocab, text_len=1)).status == nvme.NO_VOCAB


def test_add_replace_and_remove(argv, start, folder):
    default, first = save(argv[2], 0), save(folder / "b.json", 1)
    (folder / ".partial").write_text("{")
    target, host = prepared(start, TEXT, "--vocab-dir", folder)
    old = listed(host)["b.json"]
    assert ids(host, old) == first

    # Neither a name that sorts first, nor a change to its own file, changes the default.
    model, second = save(folder / "a/tokenizer.json", 2), save(folder / "b.json", 3)
    shutil.copy(argv[2], folder / "copy.json")
    save(argv[2], 4)
    reload(target)
    now = listed(host)
    assert list(now) == ["default.json", "a", "b.json"]
    assert [ids(host, vocab) for vocab in (b"", *now.values())] == [default, default, model, second]
    assert is_refused(host, old)
    assert f"removed the vocabulary {old.hex()}" in target.log
    assert f"added the vocabulary {now['a'].hex()}" in target.log

    shutil.rmtree(folder)
    folder.mkdir()
    reload(target)
    assert list(listed(host)) == ["default.json"]
    assert ids(host) == default


def test_a_failed_reload_changes_nothing(argv, start, folder):
    want = save(folder / "old.json", 1)
    target, host = prepared(start, TEXT, "--vocab-dir", folder)
    before, bad = listed(host), folder / "z"
    (folder / "old.json").unlink()
    save(folder / "new.json", 2)

    def check(cause):
        reload(target, cause)
        target.expect("kept the old vocabularies")
        assert listed(host) == before
        assert ids(host, before["old.json"]) == want

    for make, cause in [
        (lambda: bad.write_text('{"model": '), f"{bad}: "),
        (lambda: os.mkfifo(bad), "neither a file nor a folder"),
        (lambda: bad.symlink_to("gone"), f"{bad}: No such file"),
    ]:
        make()
        check(cause)
        bad.unlink()
    for shift in range(3, 34):
        save(folder / f"{shift}.json", shift)
    check("at most 32 vocabularies")
    shutil.rmtree(folder)
    check("--vocab-dir .*: No such file")
    target.stop()
    done = subprocess.run([*argv, "--vocab-dir", folder], capture_output=True, text=True)
    assert done.returncode == 1 and f"--vocab-dir {folder}: No such file" in done.stderr


def test_work_in_flight_keeps_its_vocabulary(start, folder, stalled):
    want = save(folder / "leaving.json", 1)
    target, host = prepared(start, TEXT, "--vocab-dir", folder, "--buffered")
    vocab = listed(host)["leaving.json"]
    file = gzip.compress(f"{json.dumps({'text': TEXT.decode()})}\n".encode() * 3)
    target.put(512, file)
    stream = Stream(host, GZIP, len(file), at=512, vocab=vocab)
    assert stream.step(text_len=10) == 0 and not stream.ended
    staged, running = keep(host, vocab=vocab, text_len=len(TEXT)), new_handle()

    cmd = stage(host, running, vocab=vocab, text_len=len(TEXT))
    with stalled("pread", host.io, cmd) as cid:
        (folder / "leaving.json").unlink()
        reload(target)
        assert is_refused(host, vocab)
        assert Stream(host, GZIP, len(file), at=512, vocab=vocab).step() == nvme.NO_VOCAB
    assert host.io.wait(cid).status == 0
    assert take(host, staged).ids == take(host, running).ids == want
    reload(target)
    assert stream.run() == 0 and stream.ids == want * 3


def test_a_compiled_file_may_be_overwritten(argv, start, folder, tmp_path):
    want, compiled = save(tmp_path / "source.json", 1), folder / "compiled"
    bpe = argv[0].with_name("bpe")
    subprocess.check_call([bpe, "compile", "--vocab", tmp_path / "source.json", "-o", compiled])
    _, host = prepared(start, TEXT, "--vocab-dir", folder)
    compiled.write_bytes(b"")
    assert ids(host, listed(host)["compiled"]) == want


def test_commands_race_with_reloads(start, folder):
    want = save(folder / "a.json", 1)
    target, host = prepared(start, TEXT, "--vocab-dir", folder)
    vocab = listed(host)["a.json"]

    def flip():
        for _ in range(10):
            for old, new in ("a.json", ".a.json"), (".a.json", "a.json"):
                (folder / old).rename(folder / new)
                reload(target)

    with ThreadPoolExecutor() as pool:
        flipping = pool.submit(flip)
        while not flipping.done():
            handle = new_handle()
            cmd = stage(host, handle, vocab=vocab, text_len=len(TEXT))
            status = host.io.run(cmd).status
            assert status == nvme.NO_VOCAB or take(host, handle).ids == want
        flipping.result()
    assert ids(host, vocab) == want
