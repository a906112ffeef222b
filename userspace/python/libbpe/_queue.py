# SPDX-License-Identifier: MIT
"""libbpe's queue on an asyncio event loop."""

import errno
import os
from collections.abc import Callable, Iterable
from typing import Any, cast

from . import _native
from ._native import Ids
from ._options import AnyText, Backend, Defaults, Options, PathName, number, opened, thread_count
from ._parts import Part, snapshot, token_limit


class Queue:
    """Many requests in flight from one event loop.  Tokenizer.queue() makes one.

    A request waits its turn while `depth` others are in flight.  A cancelled one is withdrawn if
    it has not started; otherwise it holds its slot, texts and files until it is done.
    """

    def __init__(
        self, context: _native.Context, defaults: Defaults, depth: int, threads: int | None
    ) -> None:
        # asyncio is slow to import, so only programs that use a queue import it.
        import asyncio

        self._depth = number("depth", depth, 1, _native.QUEUE_MAX_DEPTH)
        self._native = _native.Queue(context, self._depth, thread_count(threads))
        self._fd = self._native.fileno()
        self._pid = os.getpid()
        self._defaults = defaults
        self._loop = asyncio.get_running_loop()
        self._running_loop = asyncio.get_running_loop
        # A slot is taken before a submission, and given back when its completion is collected.
        self._slots = asyncio.Semaphore(self._depth)
        self._closing = asyncio.Lock()
        # The futures by tag.  The loop watches the fd only while there are any, so that an idle
        # queue can be freed.
        self._in_flight: dict[int, asyncio.Future[Any]] = {}

    async def encode(
        self,
        text: AnyText,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> Ids:
        """As Tokenizer.encode()."""
        options = self._defaults.options(bos, special, strict, backend)
        return cast(Ids, await self._run(self._native.submit_text, text, options, False))

    async def encode_file(
        self,
        file: PathName | int,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> Ids:
        """As Tokenizer.encode_file(), for regular files only."""
        options = self._defaults.options(bos, special, strict, backend)
        return cast(Ids, await self._run(self._submit_file, file, options, False))

    async def encode_parts(
        self,
        parts: Iterable[Part],
        *,
        bos: bool | None = None,
        max_tokens: int | None = None,
        backend: Backend | None = None,
    ) -> Ids:
        """As Tokenizer.encode_parts()."""
        options = self._defaults.options(bos, False, False, backend)
        arguments = snapshot(parts), options, token_limit(max_tokens)
        return cast(Ids, await self._run(self._native.submit_parts, *arguments))

    async def count(
        self,
        text: AnyText,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> int:
        """As Tokenizer.count()."""
        options = self._defaults.options(bos, special, strict, backend)
        return cast(int, await self._run(self._native.submit_text, text, options, True))

    async def count_file(
        self,
        file: PathName | int,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> int:
        """As Tokenizer.count_file(), for regular files only."""
        options = self._defaults.options(bos, special, strict, backend)
        return cast(int, await self._run(self._submit_file, file, options, True))

    async def aclose(self) -> None:
        """Let the requests that were made before this finish, and close."""
        async with self._closing:
            taken = 0
            try:
                while taken < self._depth:
                    await self._slots.acquire()
                    taken += 1
            finally:
                self.close()
                for _ in range(taken):
                    self._slots.release()

    def close(self) -> None:
        """Close now, which blocks until libbpe's threads stop.  Unfinished requests fail."""
        # A forked child shares the loop's epoll instance, and must leave it alone.
        if self._in_flight and self._pid == os.getpid() and not self._loop.is_closed():
            for tag in list(self._in_flight):
                self._finish(tag, OSError(errno.ECANCELED, "the queue was closed"))
        self._in_flight.clear()
        self._native.close()

    async def __aenter__(self) -> "Queue":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _submit_file(self, file: PathName | int, options: Options, count: bool) -> int:
        # Opening a FIFO would otherwise block the loop.
        with opened(file, os.O_NONBLOCK) as fd:
            return self._native.submit_fd(fd, options, count)

    async def _run(self, submit: Callable[..., int], *arguments: object) -> object:
        if self._running_loop() is not self._loop:
            raise RuntimeError("a queue belongs to the event loop that made it")
        await self._slots.acquire()
        try:
            tag = submit(*arguments)
        except BaseException:
            self._slots.release()
            raise
        if not self._in_flight:
            self._loop.add_reader(self._fd, self._collect)
        future = self._in_flight[tag] = self._loop.create_future()
        try:
            return await future
        finally:
            # Once its completion is collected, a tag may be reused by another request.
            if self._in_flight.get(tag) is future:
                self._native.cancel(tag)

    def _collect(self) -> None:
        while self._in_flight and (completion := self._native.collect()):
            self._finish(*completion)

    def _finish(self, tag: int, outcome: object) -> None:
        future = self._in_flight.pop(tag)
        if not self._in_flight:
            self._loop.remove_reader(self._fd)
        if not future.cancelled():
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        self._slots.release()
