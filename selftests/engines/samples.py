# SPDX-License-Identifier: MIT
"""What the engines are asked, and how their answers are kept."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from conformance import texts

from .server import Server

CONTROL = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]
TEXTS = ["Hello, world", " 語🦙 e\u0301 12345\r\n<|im_end|> ", *texts.mixed(CONTROL, 30, 300)]


def chat(size: int) -> list[dict[str, str]]:
    """Twenty-one turns of English, with `size` bytes in all."""
    data, step = texts.corpus("English").encode(), size // 21
    turns = [data[step * i : step * (i + 1)].decode(errors="ignore") for i in range(21)]
    return [{"role": ("user", "assistant")[i % 2], "content": turns[i]} for i in range(21)]


class Transcript:
    """A server's answers, and the calls to libbpe behind them, by the name of each case."""

    def __init__(self, server: Server, calls: Path) -> None:
        self._server, self._calls = server, calls
        self.answers: dict[str, list[tuple[int, Any]]] = defaultdict(list)
        self.calls: dict[str, list[str]] = defaultdict(list)
        calls.write_text("")

    def ask(self, case: str, path: str, **body: object) -> Any:
        status, answer = self._server.post(path, body)
        answer.pop("request_id", None)
        self.keep(case, status, answer)
        return answer

    def keep(self, case: str, status: int, answer: object) -> None:
        self.answers[case].append((status, answer))
        self.calls[case] += self._calls.read_text().splitlines()
        self._calls.write_text("")
