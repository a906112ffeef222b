# SPDX-License-Identifier: MIT
"""The queue under asyncio."""

import asyncio
import errno
import gc
import os

import pytest


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 120))


def nr_fds():
    gc.collect()
    return len(os.listdir("/proc/self/fd"))


def test_more_requests_than_slots_wait(llama3, sample):
    texts = [sample[start : 3 * start] for start in range(300)]

    async def main():
        async with llama3.queue(depth=3) as queue:
            assert await queue.count("a", bos=False) == 1
            tasks = [asyncio.create_task(queue.encode(text)) for text in texts]
            await asyncio.sleep(0)
        with pytest.raises(ValueError, match="closed"):
            await queue.encode("a")
        return await asyncio.gather(*tasks)

    assert run(main()) == llama3.encode_batch(texts)


def test_files_and_failures(gpt2, tmp_path):
    path = tmp_path / "text"
    path.write_text("Hello world")
    os.mkfifo(tmp_path / "fifo")

    async def main():
        async with gpt2.queue(depth=1) as queue:
            for kind, request in [
                (FileNotFoundError, queue.encode_file(tmp_path / "none")),
                ((OSError, ValueError), queue.encode_file(tmp_path / "fifo")),
                (TypeError, queue.encode(7)),
                (UnicodeEncodeError, queue.encode("\ud800")),
                (OSError, queue.encode("a", backend="device")),
            ]:
                with pytest.raises(kind):
                    await request
            assert await queue.encode_file(path) == [15496, 995]
            with path.open("rb", buffering=0) as file:
                file.seek(5)
                assert await queue.count_file(file.fileno()) == 1

    before = nr_fds()
    run(main())
    assert nr_fds() == before


def test_cancelling_keeps_the_text_and_frees_the_slot(gpt2, long_text):
    texts = [bytearray(long_text) for _ in range(6)]
    want = gpt2.encode_batch([*"abcde"])

    async def main():
        async with gpt2.queue(depth=4, threads=1) as queue:
            tasks = [asyncio.create_task(queue.encode(text)) for text in texts]
            await asyncio.sleep(0)
            for task in tasks:
                task.cancel()
            with pytest.raises(BufferError):
                texts[0].clear()
            assert await asyncio.gather(*map(queue.encode, "abcde")) == want
        assert all(task.cancelled() for task in tasks)

    run(main())
    for text in texts:
        text.clear()


def test_close_fails_what_is_left(gpt2, long_text):
    async def main():
        queue = gpt2.queue(depth=1)
        results = asyncio.gather(*map(queue.encode, [long_text] * 3), return_exceptions=True)
        await asyncio.sleep(0)
        queue.close()
        return await results

    first, *waiting = run(main())
    assert first.errno == errno.ECANCELED
    assert [type(error) for error in waiting] == [ValueError] * 2


def test_each_loop_gets_a_queue(gpt2, long_text):
    async def main():
        left_behind = asyncio.create_task(gpt2.encode_async(long_text))
        return await gpt2.encode_async("Hello"), left_behind

    run(main())
    before = nr_fds()
    for _ in range(3):
        assert run(main())[0] == [15496]
    assert nr_fds() == before


def test_a_forked_child_leaves_the_parents_requests_alone(gpt2, long_text):
    async def main():
        async with gpt2.queue() as queue:
            task = asyncio.create_task(queue.count(long_text))
            await asyncio.sleep(0)
            if not (pid := os.fork()):
                try:
                    queue.close()
                    os._exit(run(gpt2.encode_async("Hello")) != [15496])
                finally:
                    os._exit(2)
            assert os.waitpid(pid, 0)[1] == 0
            return await task

    assert run(main()) == gpt2.count(long_text)
