# SPDX-License-Identifier: MIT
"""The bpe command without a device.  $BPE_VOCAB is GPT-2's."""

import os
import random
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

ROOT = Path(__file__).parents[2]
BPE = Path(os.environ.get("BPE_BUILD", ROOT / "build")) / "bin/bpe"
VOCAB = os.environ.get("BPE_VOCAB")
ENCODE, DECODE = ("encode", "--vocab", VOCAB), ("decode", "--vocab", VOCAB)
HELLO, IDS = b"Hello, world", b"15496\n11\n995\n"
BIN = struct.pack("<4I", 3, 15496, 11, 995)

pytestmark = pytest.mark.skipif(not VOCAB, reason="BPE_VOCAB is not set")


def bpe(*args, data=b"", status=0, **options):
    """Standard output, or after a failure the message."""
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([BPE, *args], input=data, stderr=subprocess.PIPE, check=False, **options)
    assert done.returncode == status, done.stderr
    return done.stderr.decode() if status else done.stdout


def test_formats():
    assert bpe(*ENCODE, data=HELLO) == IDS
    assert bpe(*ENCODE, "--format", "bin", data=HELLO) == BIN
    assert bpe(*ENCODE, "--format", "bin") == bytes(4)
    assert bpe(*ENCODE, "--count", data=HELLO) == b"3\n"
    assert bpe(*ENCODE, "--special", data=b"!<|endoftext|>") == b"0\n50256\n"


def test_bos():
    encode = ("encode", "--vocab", os.environ["BPE_VOCAB_LLAMA3"])
    assert bpe(*encode, data=b"Hello") == b"128000\n9906\n"
    assert bpe(*encode, "--no-bos", data=b"Hello") == b"9906\n"


def test_any_bytes_come_back_whatever_the_threads_and_format(tmp_path):
    sample = (ROOT / "selftests/data/sample.txt").read_bytes()
    text = random.Random(1).randbytes(50_000) + sample * 900
    (tmp_path / "text").write_bytes(text)
    decimal = bpe(*ENCODE, "-j1", data=text)
    bpe(*ENCODE, "-j2", "--format=bin", "-o", tmp_path / "ids", tmp_path / "text")
    ids = memoryview((tmp_path / "ids").read_bytes()).cast("I")
    assert decimal == b"".join(b"%d\n" % token for token in ids[1:])
    assert bpe(*DECODE, data=decimal) == bpe(*DECODE, tmp_path / "ids") == text


@pytest.mark.parametrize(
    "ids",
    [
        BIN,
        b"\xef\xbb\xbf15496\r\n11\t 995",
        b"[15496, 11, 995]\n",
        IDS.decode().encode("utf-16"),
        IDS.decode().encode("utf-16-be"),
    ],
)
def test_decode_reads(ids):
    assert bpe(*DECODE, data=ids) == HELLO


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (b"1\n2 50257", ":2:3: id 50257 is not in"),
        (b"4294967296", ":1:1: number too large"),
        (b"1 -2", ":1:3: unexpected '-'"),
        (b"1,234", ":1:2: unexpected ','"),
        (b"[1, 2", "unexpected end of input"),
        (BIN[:-1], "ends after 2 of 3 ids"),
        (BIN + BIN, "has more data after its 3 ids"),
        (b"1 2 " + BIN[4:], "ends after 3 of"),
        (b"\xff" * 4 + BIN[4:], "never finished"),
        (struct.pack("<3I", 2, 1, 60000), "byte 8: id 60000"),
    ],
)
def test_decode_refuses(ids, message):
    assert message in bpe(*DECODE, data=ids, status=1)


@pytest.mark.parametrize(
    "args",
    ["", "what", "encode -x", "encode -j0", "encode a b", "encode --backend host", "decode",
     "encode --format=npy", "encode --vocab", "attach", "unfence", "unfence /dev/null"],
)
def test_wrong_usage(args):
    assert "--help" in bpe(*args.split(), status=2)


def test_failures_name_their_cause(tmp_path):
    assert "No such file" in bpe(*ENCODE, tmp_path / "none", status=1)
    assert "is a directory" in bpe(*ENCODE, tmp_path, status=1)
    assert "--vocab" in bpe("encode", data=HELLO, status=1)
    assert "not a block device" in bpe("attach", "/dev/null", status=1)
    assert "not a block device" in bpe("unfence", "--server-is-gone", "/dev/null", status=1)
    assert "not an NVMe device" in bpe("stats", "/dev/null", status=1)
    assert "No space" in bpe(*ENCODE, "-o", "/dev/full", data=HELLO, status=1)


def test_the_input_is_never_the_output(tmp_path):
    text, link = tmp_path / "text", tmp_path / "link"
    text.write_bytes(HELLO)
    link.symlink_to(text)
    assert "same file" in bpe(*ENCODE, "-o", link, text, status=1)
    with text.open("ab") as out:
        assert "same file" in bpe(*ENCODE, text, stdout=out, status=1)
    assert text.read_bytes() == HELLO


def test_an_output_is_replaced_whole_or_not_at_all(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))

    out, link = tmp_path / "out", tmp_path / "link"
    out.write_bytes(b"old")
    out.chmod(0o640)
    link.symlink_to("out")
    assert "too large" in bpe(*ENCODE, "-o", link, data=HELLO, status=1, preexec_fn=limit)
    assert out.read_bytes() == b"old"
    bpe(*ENCODE, "-o", link, data=HELLO)
    assert (out.read_bytes(), out.stat().st_mode & 0o777) == (IDS, 0o640)
    assert sorted(tmp_path.iterdir()) == [link, out]


def test_dev_stdout_and_fifos_are_written_in_place(tmp_path):
    log, fifo = tmp_path / "log", tmp_path / "fifo"
    log.write_bytes(b"old")
    with log.open("ab") as out:
        bpe(*ENCODE, "--format=bin", "-o", "/dev/stdout", data=HELLO, stdout=out)
    assert log.read_bytes() == b"old" + BIN
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        bpe(*ENCODE, "-o", fifo, data=HELLO)
        assert reader.read() == IDS


@pytest.mark.parametrize("form", ["text", "bin"])
def test_a_closed_pipe_is_quiet(form):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as out:
        assert bpe(*ENCODE, "--format", form, data=HELLO, stdout=out, status=1) == ""


def test_a_model_folder_is_a_vocabulary_and_is_not_overwritten(tmp_path):
    vocab, out = tmp_path / "tokenizer.json", tmp_path / "ids"
    vocab.write_bytes(Path(VOCAB).read_bytes())
    out.touch()
    bpe("encode", "--vocab", tmp_path, "-o", out, data=HELLO)
    assert bpe("decode", "--vocab", tmp_path, out) == HELLO
    assert "is the vocabulary" in bpe("encode", "--vocab", tmp_path, "-o", vocab, status=1)
    assert vocab.read_bytes() == Path(VOCAB).read_bytes()


def test_a_model_file_elsewhere_is_not_overwritten(tmp_path):
    other = tmp_path / "tekken.json"
    other.write_text("{}")
    assert "a model's file" in bpe("encode", "--vocab", VOCAB, "-o", other, status=1)
    assert other.read_text() == "{}"


def test_the_new_output_keeps_an_acl(tmp_path):
    out, name = tmp_path / "ids", "system.posix_acl_access"
    out.touch()
    owner, user, group, mask, other, nobody = 1, 2, 4, 16, 32, 0xFFFFFFFF
    entries = [(owner, 6, nobody), (user, 6, 1234), (group, 0, nobody), (mask, 6, nobody)]
    entries.append((other, 0, nobody))
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(out, name, acl)
    except OSError:
        pytest.skip("the file system has no ACLs")
    bpe("encode", "--vocab", VOCAB, "-o", out, data=HELLO)
    assert out.stat().st_size and os.getxattr(out, name) == acl


def test_decode_drops_the_space_that_sentencepiece_adds(tmp_path):
    vocab = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"▁": 256, "a": 257, "▁a": 258}
    model = models.BPE(vocab, [("▁", "a")], byte_fallback=True)
    tokenizer = Tokenizer(model)
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert bpe("encode", "--vocab", tmp_path, data=b"a a\xff") == b"258\n258\n255\n"
    assert bpe("decode", "--vocab", tmp_path, data=b"258 258 255") == b"a a\xff"
    # After <s>, a word keeps its space or its lack of one.
    ids = b"259 258 260 259 257"
    assert bpe("decode", "--vocab", tmp_path, data=ids) == b"<s> a</s><s>a"
    assert bpe("decode", "--vocab", tmp_path, "--skip-special", data=ids) == b"aa"


def test_a_pattern_that_backtracks_without_end_is_named(tmp_path):
    tokenizer = Tokenizer.from_file(VOCAB)
    split = pre_tokenizers.Split(Regex("(?:a|aa)+[bc]"), "isolated")
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert "backtracks" in bpe("encode", "--vocab", tmp_path, data=b"a" * 99, status=1)
