# SPDX-License-Identifier: MIT
"""Answer questions from stored passages, with a llama.cpp server.

Once the passages are indexed, this program never reads them.  It names them by offset, libbpe
turns the whole chat into ids, and the server generates from those ids.  If the passages lie on a
device, their text does not cross the link.
"""

import argparse
import json
import math
import re
import sys
import urllib.error
import urllib.request
from collections import defaultdict
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import libbpe

INSTRUCTION = "Answer the question in one sentence, using the passages."
MAX_QUESTION_BYTES = 1 << 16


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def index_path(store: Path) -> Path:
    return store.with_name(f"{store.name}.index")


def build_index(store: Path, files: list[Path]) -> None:
    """Copy each paragraph into a new store, and record its range and its words."""
    texts = [file.read_text(encoding="utf-8") for file in files]
    paragraphs = [found.strip() for text in texts for found in re.split(r"\n\s*\n", text)]
    ranges: list[tuple[int, int]] = []
    postings = defaultdict(list)
    with store.open("xb") as out:
        for number, paragraph in enumerate(filter(None, paragraphs)):
            # The blank line is part of the range, so it is dropped with its passage.
            ranges.append((out.tell(), out.write(f"{paragraph}\n\n".encode())))
            for word in words(paragraph):
                postings[word].append(number)
    index_path(store).write_text(json.dumps({"ranges": ranges, "postings": postings}))
    print(f"{store}: {len(ranges)} passages")


class Prompter:
    """Turns a question into the ids of a chat that quotes the best passages."""

    def __init__(self, args: argparse.Namespace) -> None:
        from libbpe.transformers import accelerate, encode_chat
        from transformers import AutoTokenizer

        index = json.loads(index_path(args.store).read_bytes())
        self.ranges, self.postings = index["ranges"], index["postings"]
        self.store = args.store.open("rb")
        self.nr_passages = args.passages
        self.encode_chat = partial(
            encode_chat,
            accelerate(AutoTokenizer.from_pretrained(args.model)),
            add_generation_prompt=True,
            max_tokens=args.max_tokens,
            backend=args.backend,
        )

    def search(self, question: str) -> list[int]:
        """The best passages first.  A word counts for more if few passages have it."""
        scores: dict[int, float] = defaultdict(float)
        for word in sorted(words(question)):
            numbers = self.postings.get(word, [])
            for number in numbers:
                scores[number] += math.log(1 + len(self.ranges) / len(numbers))
        return sorted(scores, key=lambda number: -scores[number])[: self.nr_passages]

    def prompt(self, question: str) -> dict[str, Any]:
        found = self.search(question)
        ranges = (self.ranges[number] for number in found)
        passages = [libbpe.Range(self.store, at, length, optional=True) for at, length in ranges]
        messages = [
            {"role": "system", "content": INSTRUCTION},
            {"role": "user", "content": [*passages, "Question: ", question]},
        ]
        ids = self.encode_chat(messages)
        # Optional parts are dropped last first.
        return {"ids": ids.tolist(), "passages": found[: len(found) - len(ids.dropped)]}


def generate(llama: str, ids: list[int], nr_tokens: int) -> str:
    body = json.dumps({"prompt": ids, "n_predict": nr_tokens, "temperature": 0}).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{llama}/completion", body, headers)
    try:
        with urllib.request.urlopen(request, timeout=600) as response:
            return str(json.load(response)["content"])
    except urllib.error.HTTPError as error:
        raise OSError(error.read().decode(errors="replace")) from error


def answer(prompter: Prompter, args: argparse.Namespace, body: bytes) -> tuple[int, object]:
    try:
        prompt = prompter.prompt(body.decode())
    except ValueError as error:
        return HTTPStatus.BAD_REQUEST, {"error": str(error)}
    except OSError as error:
        return HTTPStatus.INTERNAL_SERVER_ERROR, {"error": str(error)}
    try:
        text = generate(args.llama, prompt["ids"], args.answer_tokens)
    except OSError as error:
        return HTTPStatus.BAD_GATEWAY, {"error": f"llama.cpp at {args.llama} failed: {error}"}
    tokens = len(prompt["ids"])
    return HTTPStatus.OK, {"answer": text, "passages": prompt["passages"], "prompt_tokens": tokens}


def serve(prompter: Prompter, args: argparse.Namespace) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if length.isdecimal() and 0 < int(length) <= MAX_QUESTION_BYTES:
                self.reply(*answer(prompter, args, self.rfile.read(int(length))))
            else:
                error = f"The body must be a question of 1 to {MAX_QUESTION_BYTES} bytes."
                self.reply(HTTPStatus.BAD_REQUEST, {"error": error})

        def reply(self, status: int, body: object) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(f"{json.dumps(body)}\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", args.port), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    store = argparse.ArgumentParser(add_help=False)
    store.add_argument("store", type=Path, help="the file of passages; its index lies beside it")
    chat = argparse.ArgumentParser(add_help=False, parents=[store])
    chat.add_argument("--model", required=True, help="a name or folder for AutoTokenizer")
    chat.add_argument("--passages", type=positive, default=4, help="the most that a prompt quotes")
    chat.add_argument("--max-tokens", type=positive, default=1024, help="the longest prompt")
    chat.add_argument("--backend", default="auto", choices=["auto", "device", "host"])

    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    index = commands.add_parser("index", parents=[store], help="store the paragraphs of texts")
    index.add_argument("files", nargs="+", type=Path, metavar="file")
    prompt = commands.add_parser("prompt", parents=[chat], help="print the ids for a question")
    prompt.add_argument("question")
    server = commands.add_parser("serve", parents=[chat], help="answer questions sent by POST")
    server.add_argument("--llama", default="http://127.0.0.1:8080", help="llama-server's address")
    server.add_argument("--answer-tokens", type=positive, default=64, help="the longest answer")
    server.add_argument("--port", type=int, default=8000, help="on 127.0.0.1; 0 for any")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    try:
        if args.command == "index":
            build_index(args.store, args.files)
        elif args.command == "prompt":
            print(json.dumps(Prompter(args).prompt(args.question)))
        else:
            serve(Prompter(args), args)
    except (OSError, ValueError) as error:
        sys.exit(f"rag_server: {error}")


if __name__ == "__main__":
    main()
