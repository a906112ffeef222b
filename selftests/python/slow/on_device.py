# SPDX-License-Identifier: MIT
"""Runs in a guest: each call gives the same ids on the device as on the host.

on_device.py VOCAB SAMPLE
"""

import asyncio
import json
import pickle
import sys
from pathlib import Path

import libbpe

MOUNT = Path("/mnt/bpe")

device = libbpe.Tokenizer(sys.argv[1], backend="device", scratch_dir=MOUNT)
sample = Path(sys.argv[2]).read_bytes().decode()
texts = [sample[start:] for start in range(12)]
want = device.encode_batch(texts, backend="host")
path = MOUNT / "text"
path.write_bytes(sample.encode() * 40)
whole = device.encode(path.read_bytes(), backend="host")

assert device.encode(sample) == pickle.loads(pickle.dumps(device)).encode(sample) == want[0]
assert device.encode_batch(texts) == want
assert device.encode_file(path) == whole
assert device.count_file(path) == len(whole)

parts: list[libbpe.Part] = [
    libbpe.Markup("<|endoftext|>"),
    *(libbpe.Range(path, 3001 * i, 2000, optional=True) for i in range(8)),
    "<|endoftext|> Why?",
]
prompt = device.encode_parts(parts, max_tokens=3000, backend="host")
staged = device.encode_parts(parts, max_tokens=3000)
assert (staged, staged.starts) == (prompt, prompt.starts) and 0 < len(prompt.dropped) < 8

docs = MOUNT / "docs.jsonl"
docs.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts * 4))
there = device.corpus(docs, MOUNT / "device", format="raw")
here = device.corpus(docs, MOUNT / "host", format="raw", backend="host")
assert there.device_bytes and not there.host_bytes and not here.device_bytes
assert Path(there.files[0]).read_bytes() == Path(here.files[0]).read_bytes()

try:
    device.encode_file(sys.argv[2])
except OSError as error:
    assert vars(pickle.loads(pickle.dumps(error)))["reason"], error
else:
    sys.exit("the device tokenized a file that is not stored on it")


async def main() -> None:
    async with device.queue(depth=4) as queue:
        cancelled = [asyncio.create_task(queue.encode_file(path)) for _ in range(3)]
        cancelled += [asyncio.create_task(queue.encode_parts(parts)) for _ in range(3)]
        await asyncio.sleep(0)
        for task in cancelled:
            task.cancel()
        assert await asyncio.gather(*map(queue.encode, texts)) == want
        assert await queue.count_file(path) == len(whole)
    assert await device.encode_file_async(path) == whole
    queued = await device.encode_parts_async(parts, max_tokens=3000)
    assert (queued, queued.starts) == (prompt, prompt.starts)


asyncio.run(main())
print("the device agrees")
