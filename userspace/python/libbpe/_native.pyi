# SPDX-License-Identifier: MIT

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Literal, SupportsIndex, final, overload

from typing_extensions import Buffer

from ._options import Backend

VERSION: str
BACKEND_AUTO: int
BACKEND_DEVICE: int
BACKEND_HOST: int
SPECIAL: int
STRICT: int
NO_BOS: int
NO_ID: int
PART_TEXT: int
PART_MARKUP: int
PART_RANGE: int
CORPUS_MEGATRON: int
CORPUS_LLMC: int
CORPUS_RAW: int
CORPUS_NPY: int
CORPUS_APPEND_EOD: int
CORPUS_SKIP_BAD: int
CORPUS_OVERWRITE: int
CORPUS_RESUME: int
CORPUS_EOS_AS_EOD: int
CORPUS_DOCUMENTS: int
CORPUS_SHUFFLE: int
CORPUS_IDS: int
INPUT_AUTO: int
INPUT_JSONL: int
INPUT_TEXT: int
INPUT_PARQUET: int
INPUT_ARROW: int
INPUT_CSV: int
QUEUE_MAX_DEPTH: int

# Flags, back end and threads.
_Options = tuple[int, int, int]

def text_bytes(text: Buffer, /) -> bytes: ...
def arrow_schema(field: tuple[Any, ...], /) -> object: ...
def arrow_array(array: tuple[Any, ...], /) -> object: ...

class PromptTooLongError(ValueError):
    count: int
    max_tokens: int

@final
class Ids:
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __new__(cls, ids: Iterable[SupportsIndex] = ..., /) -> Ids: ...
    @classmethod
    def frombytes(cls, data: Buffer, /) -> Ids: ...
    def tobytes(self) -> bytes: ...
    def tolist(self) -> list[int]: ...
    @property
    def starts(self) -> tuple[int | None, ...]: ...
    @property
    def offsets(self) -> list[tuple[int, int]] | None: ...
    @property
    def dropped(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    @overload
    def __getitem__(self, index: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> Ids: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...

@final
class Decoder:
    def step(self, id: SupportsIndex, /) -> str: ...
    def finish(self) -> str: ...

@final
class Context:
    def __new__(cls, vocab: bytes, scratch_dir: bytes, in_memory: bool, /) -> Context: ...
    def info(self) -> tuple[bytes, int, int, int, int, Ids]: ...
    @overload
    def encode_fd(self, fd: int, options: _Options, count: Literal[False], /) -> Ids: ...
    @overload
    def encode_fd(self, fd: int, options: _Options, count: Literal[True], /) -> int: ...
    def encode_batch(self, texts: tuple[str | Buffer, ...], options: _Options, /) -> list[Ids]: ...
    def encode_parts(self, parts: tuple[object, ...], options: _Options, limit: int, /) -> Ids: ...
    def decoder(self, skip: bool, /) -> Decoder: ...
    def id_to_token(self, id: SupportsIndex, /) -> str | None: ...
    def token_to_id(self, token: str, /) -> int | None: ...
    def corpus(
        self,
        inputs: tuple[bytes, ...],
        prefix: bytes,
        field: str | None,
        separator: str | bytes | None,
        eod: str | None,
        file_tokens: int,
        format: int,
        input: int,
        options: _Options,
        shard: tuple[int, int],
        progress: Callable[[dict[str, Any]], object],
        skipped: Callable[[str], object] | None,
        finished: Callable[[str], object],
        max_uncut: int,
        stream: object,
        mask_field: str | None,
        seed: int,
        min_file_tokens: int,
    ) -> dict[str, Any]: ...
    def corpus_list(
        self, inputs: tuple[bytes, ...], prefix: bytes, field: str, found: Callable[[str], None], /
    ) -> None: ...

class TokenizerBase:
    def _bind(self, context: Context, backend: int, has_bos: bool, /) -> None: ...
    def encode(
        self,
        text: str | Buffer,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
        threads: int | None = 1,
        offsets: bool = False,
    ) -> Ids: ...
    def count(
        self,
        text: str | Buffer,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
        threads: int | None = 1,
    ) -> int: ...
    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special: bool = False, errors: str = "replace"
    ) -> str: ...
    def decode_bytes(
        self, ids: Iterable[SupportsIndex], *, skip_special: bool = False
    ) -> bytes: ...
    def token_bytes(self, id: SupportsIndex) -> bytes: ...

@final
class Queue:
    def __new__(cls, context: Context, depth: int, threads: int, /) -> Queue: ...
    def fileno(self) -> int: ...
    def submit_text(self, text: str | Buffer, options: _Options, count: bool, /) -> int: ...
    def submit_fd(self, fd: int, options: _Options, count: bool, /) -> int: ...
    def submit_parts(self, parts: tuple[object, ...], options: _Options, limit: int, /) -> int: ...
    def collect(self) -> tuple[int, Ids | int | Exception] | None: ...
    def cancel(self, tag: int, /) -> int: ...
    def close(self) -> None: ...
