# SPDX-License-Identifier: MIT
"""Tokenizer, the package's entry point."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar

from . import _corpus, _hub, _source, _vocabulary
from ._corpus import CorpusStatus
from ._native import Decoder, Ids, TokenizerBase
from ._options import BACKENDS, AnyText, Backend, Buffer, Defaults, PathName, choice, opened
from ._parts import Part, snapshot, token_limit
from ._queue import Queue

if TYPE_CHECKING:
    import asyncio

_T = TypeVar("_T", bound="Tokenizer")


def _absolute(path: PathName) -> str:
    """Do not resolve links: in Hugging Face's cache they lead to files named only by a hash."""
    if not os.fspath(path):
        raise ValueError("the path is empty")
    return str(Path(os.fsdecode(path)).absolute())


def _conversations(
    tokenizer: "Tokenizer", chat: Any, arguments: Mapping[str, Any], special: bool
) -> _source.Encode:
    # That package imports this module.
    from .transformers._support import require_conversations

    chat = require_conversations(tokenizer.vocab_path, chat)
    from .transformers._conversations import Conversations

    return Conversations(tokenizer, chat, arguments, special).encode


class Tokenizer(TokenizerBase):
    """A vocabulary: a file such as a tokenizer.json or a GGUF, or a model's folder.

    Any number of threads may share one, it survives fork, and it pickles as its path, or as
    its bytes if it was made from them.

    `backend` is the default of every call.  `scratch_dir` is a folder on the device for scratch
    files, which only text in memory and a device without staged results need.  The default is
    $BPE_SCRATCH_DIR, and then the input's own folder and its parents.
    """

    def __init__(
        self,
        vocab_path: PathName,
        *,
        backend: Backend = "auto",
        scratch_dir: PathName | None = None,
    ) -> None:
        self._load(_absolute(vocab_path), backend, scratch_dir)

    @classmethod
    def from_bytes(
        cls: type[_T],
        data: Buffer,
        *,
        backend: Backend = "auto",
        scratch_dir: PathName | None = None,
    ) -> _T:
        """Load the contents of a vocabulary that is a single file, such as a tokenizer.json."""
        if isinstance(data, str):
            raise TypeError("from_bytes() takes bytes, not a str; a path goes to Tokenizer()")
        self = cls.__new__(cls)
        self._load(data if type(data) is bytes else bytes(memoryview(data)), backend, scratch_dir)
        return self

    @classmethod
    def from_pretrained(
        cls: type[_T],
        name: PathName,
        *,
        revision: str | None = None,
        subfolder: str | None = None,
        backend: Backend = "auto",
        scratch_dir: PathName | None = None,
        **hub_arguments: Any,
    ) -> _T:
        """Load a model from the Hugging Face Hub, such as "Qwen/Qwen3-8B", or a local folder.

        Only tokenizer and config files are downloaded, which needs huggingface_hub.  Its
        snapshot_download() gets the other arguments, such as token, cache_dir, force_download
        and local_files_only.
        """
        folder = _hub.locate(name, subfolder, revision=revision, **hub_arguments)
        return cls(folder, backend=backend, scratch_dir=scratch_dir)

    def _load(self, source: str | bytes, backend: Backend, scratch_dir: PathName | None) -> None:
        self._backend = backend
        self._scratch_dir = None if scratch_dir is None else _absolute(scratch_dir)
        self._use(_vocabulary.Vocabulary(source, self._scratch_dir))

    def _use(self, vocabulary: _vocabulary.Vocabulary) -> None:
        # Pickles have this name for it, whether it is a path or the bytes of a file.
        self._path = vocabulary.source
        self._vocabulary = vocabulary
        self._context = vocabulary.context
        self._defaults = Defaults(self._backend, vocabulary.bos is not None)
        self._bind(vocabulary.context, BACKENDS[self._backend], vocabulary.bos is not None)
        self._queues: dict[asyncio.AbstractEventLoop, Queue] = {}

    def __getstate__(self) -> tuple[dict[str, Any], str]:
        """The state is the same in every process and after any use, so `datasets` can hash it."""
        local = ("_vocabulary", "_context", "_defaults", "_queues")
        return {k: v for k, v in vars(self).items() if k not in local}, self.fingerprint

    def __setstate__(self, state: tuple[dict[str, Any], str]) -> None:
        attributes, fingerprint = state
        for name, value in attributes.items():
            setattr(self, name, value)
        self._use(_vocabulary.restore(self._path, self._scratch_dir, fingerprint))

    def __repr__(self) -> str:
        if isinstance(self._path, bytes):
            arguments = f".from_bytes(<{len(self._path)} bytes>"
        else:
            arguments = f"({self._path!r}"
        return f"{type(self).__name__}{arguments}, backend={self._backend!r})"

    @property
    def vocab_path(self) -> str | None:
        """The vocabulary's absolute path, or None if it was loaded from bytes."""
        return self._path if isinstance(self._path, str) else None

    @property
    def backend(self) -> Backend:
        """The back end for calls that do not name one."""
        return self._backend

    @property
    def vocab_size(self) -> int:
        """One more than the largest id."""
        return self._vocabulary.size

    @property
    def bos_id(self) -> int | None:
        """The id that the model puts before a text."""
        return self._vocabulary.bos

    @property
    def eos_id(self) -> int | None:
        """The id that the model puts after a text.  Most add none, even if they have an EOS."""
        return self._vocabulary.eos

    @property
    def declared_eos_id(self) -> int | None:
        """The id that the model's files name as its EOS, whether or not it is put after a text."""
        return self._vocabulary.declared_eos

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """The ids that end generation, as far as the model's files name them."""
        return self._vocabulary.stop_ids

    @property
    def fingerprint(self) -> str:
        """The hash by which devices know the vocabulary, in hexadecimal."""
        return self._vocabulary.fingerprint

    def encode_batch(
        self,
        texts: Iterable[AnyText],
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
        threads: int | None = None,
    ) -> list[Ids]:
        """Tokenize each text, by default with a thread for each CPU."""
        if isinstance(texts, str | bytes | bytearray | memoryview):
            raise TypeError("encode_batch() takes many texts; encode() takes one")
        options = self._defaults.options(bos, special, strict, backend, threads)
        return self._context.encode_batch(tuple(texts), options)

    def encode_file(
        self,
        file: PathName | int,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
        threads: int | None = 1,
    ) -> Ids:
        """Tokenize a file, or an fd from its position on.  A regular file's position is kept."""
        options = self._defaults.options(bos, special, strict, backend, threads)
        with opened(file) as fd:
            return self._context.encode_fd(fd, options, False)

    def encode_parts(
        self,
        parts: Iterable[Part],
        *,
        bos: bool | None = None,
        max_tokens: int | None = None,
        backend: Backend | None = None,
        threads: int | None = 1,
    ) -> Ids:
        """Tokenize a prompt: Markup, Text, Range, str and bytes parts, joined, in one pass.

        Only Markup is trusted: a control token matches only where it lies wholly inside markup.
        Optional parts are dropped, last first, until there are at most `max_tokens` ids, and
        PromptTooLongError is raised if that is not enough.  The result's `starts` and `dropped`
        say what became of each part.
        """
        options = self._defaults.options(bos, False, False, backend, threads)
        return self._context.encode_parts(snapshot(parts), options, token_limit(max_tokens))

    def count_file(
        self,
        file: PathName | int,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
        threads: int | None = 1,
    ) -> int:
        """The number of ids that encode_file() would give, in bounded memory."""
        options = self._defaults.options(bos, special, strict, backend, threads)
        with opened(file) as fd:
            return self._context.encode_fd(fd, options, True)

    def decoder(self, skip_special: bool = False) -> Decoder:
        """Make a decoder for ids that come one at a time.  Its steps add up to decode()."""
        return self._context.decoder(skip_special)

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as tokenizer.json spells it, or None."""
        return self._context.token_to_id(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        """The token as tokenizer.json spells it, or None if the vocabulary lacks the id."""
        return self._context.id_to_token(id)

    def corpus(
        self,
        inputs: _source.Inputs,
        output: PathName,
        *,
        format: _corpus.Format,
        field: str | None = None,
        separator: str | bytes | None = None,
        input: _corpus.Input = "auto",
        chat: Any = False,
        chat_arguments: Mapping[str, Any] | None = None,
        special: bool = False,
        strict: bool = False,
        skip_bad: bool = False,
        max_uncut: int | None = None,
        shard: tuple[int, int] | None = None,
        bos: bool | None = None,
        append_eod: bool = False,
        eod: str | int | None = None,
        eos_as_eod: bool = False,
        file_tokens: int | None = None,
        min_file_tokens: int | None = None,
        documents: bool = False,
        shuffle: int | None = None,
        resume: bool = False,
        overwrite: bool = False,
        backend: Backend | None = None,
        threads: int | None = None,
        progress: Callable[[CorpusStatus], object] | None = None,
        on_skip: Callable[[str], object] | None = None,
    ) -> CorpusStatus:
        """Turn documents into training files, as `bpe corpus` does.

        `inputs` is a file or a folder, or several; a table of pyarrow, Polars, DuckDB, pandas or
        `datasets`; or an iterable of texts or dicts.  Strings that could be paths are taken for
        paths, unless they are passed as Texts(strings).

        `output` is the files' path without the extension, `shard` is (K, N), and `shuffle` is a
        seed.  `progress` is called several times a second, and `on_skip` with "file:line: cause"
        for all that `skip_bad` skips.  After Ctrl-C or an exception from either, resume=True
        finishes the run.

        With `chat`, the documents are conversations, in the column "messages", and a loss mask is
        written too.  It is a tokenizer of transformers, or True to load one from the model's
        folder.  `chat_arguments` go to its template, and may hold another `chat_template`.

        A document is bad if it runs for over `max_uncut` bytes, by default 64 MiB, with no place
        to cut it.
        """
        _corpus.refuse_unused(
            format,
            append_eod,
            eod=eod is not None,
            eos_as_eod=eos_as_eod,
            file_tokens=file_tokens is not None,
            min_file_tokens=min_file_tokens is not None,
        )
        flags, where, threads = self._defaults.options(bos, special, strict, backend, threads)
        flags |= _corpus.flags(
            append_eod=append_eod,
            skip_bad=skip_bad,
            resume=resume,
            overwrite=overwrite,
            eos_as_eod=eos_as_eod,
            documents=documents,
            shuffle=shuffle is not None,
            ids=chat not in (False, None),
        )
        files: list[str] = []
        # These are checked before the source is read, since an iterator can be read only once.
        checked: dict[str, Any] = {
            "prefix": os.fsencode(output),
            "separator": separator,
            "eod": None if eod is None else str(eod),
            "file_tokens": _corpus.file_tokens("file_tokens", file_tokens),
            "min_file_tokens": _corpus.file_tokens("min_file_tokens", min_file_tokens),
            "format": choice("format", format, _corpus.FORMATS),
            "shard": _corpus.shard(shard),
            "max_uncut": _corpus.max_uncut(max_uncut),
            "seed": _corpus.seed(shuffle),
        }
        choice("input", input, _corpus.INPUTS)

        source = _source.Source(inputs, field, input, skip_bad, on_skip)
        if chat not in (False, None):
            if bos is not None:
                raise ValueError("chat takes no bos: the chat template decides on that")
            encode = _conversations(self, chat, chat_arguments or {}, special)
            source.read_conversations(encode, self._context, checked["prefix"])
        elif chat_arguments is not None:
            raise ValueError("chat_arguments needs chat")
        else:
            source.read_texts()
        with source.explaining():
            fields = self._context.corpus(
                options=(flags, where, threads),
                progress=lambda now: None if progress is None else progress(_corpus.status(now)),
                finished=files.append,
                **source.arguments(),
                **checked,
            )
        return _corpus.status(fields, files)

    def queue(self, *, depth: int = 64, threads: int | None = None) -> Queue:
        """Make a queue for the running event loop, to use with `async with`.

        `depth` requests may be in flight, of which the host tokenizes `threads` at once.
        """
        return Queue(self._context, self._defaults, depth, threads)

    async def encode_async(
        self,
        text: AnyText,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> Ids:
        """Queue.encode(), on a queue that the tokenizer keeps for each event loop."""
        queue = self._own_queue()
        return await queue.encode(text, bos=bos, special=special, strict=strict, backend=backend)

    async def encode_file_async(
        self,
        file: PathName | int,
        *,
        bos: bool | None = None,
        special: bool = False,
        strict: bool = False,
        backend: Backend | None = None,
    ) -> Ids:
        """Queue.encode_file(), on the same queue as encode_async()."""
        return await self._own_queue().encode_file(
            file, bos=bos, special=special, strict=strict, backend=backend
        )

    async def encode_parts_async(
        self,
        parts: Iterable[Part],
        *,
        bos: bool | None = None,
        max_tokens: int | None = None,
        backend: Backend | None = None,
    ) -> Ids:
        """Queue.encode_parts(), on the same queue as encode_async()."""
        queue = self._own_queue()
        return await queue.encode_parts(parts, bos=bos, max_tokens=max_tokens, backend=backend)

    def _own_queue(self) -> Queue:
        import asyncio

        loop = asyncio.get_running_loop()
        if loop not in self._queues:
            for old in list(self._queues):
                if old.is_closed() and (queue := self._queues.pop(old, None)):
                    queue.close()
            self._queues[loop] = self.queue()
        return self._queues[loop]
