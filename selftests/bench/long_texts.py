# SPDX-License-Identifier: MIT
"""The texts of the tokenizer's benchmark: 12 to 17 MB each, from Debian packages.

No paragraph or file comes twice, since that would make every cache look better than it is.  The
documents are in the order of their hashes, so every stretch of a text has the same mix of sources.
"""

import contextlib
import hashlib
import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import corpora
from deps import cache

# Raise this with any change to what the texts hold.
VERSION = "1"
DOCUMENT_SIZE = 4096

HTML = r"\.html$"
BLOCK_TAG = r"(?i)</?(?:p|div|h\d|li|td|tr|dd|dt|br|blockquote)\b[^>]*>"
LEADING_COMMENTS = r"(?s)\A(?:\s*(?://[^\n]*\n|/\*.*?\*/|#(?: [^\n]*)?\n))+"


def _html(page: str) -> Iterator[str]:
    for block in re.split(BLOCK_TAG, re.sub(r"(?is)<(script|style|pre|head)\b.*?</\1>", "", page)):
        yield re.sub(r"[ \t\r\n]+", " ", html.unescape(re.sub(r"<[^>]*>", "", block)))


def _plain(text: str) -> Iterator[str]:
    """Fortunes have colour codes, and a line of "%" between them."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\r", "")
    for block in re.split(r"\n(?:%|[ \t]*)\n", text):
        yield re.sub(r"[ \t\n]+", " ", block)


def _pod(page: str) -> Iterator[str]:
    for block in page.split("\n\n"):
        if block[:1].isalpha():
            yield re.sub(r"[ \t\n]+", " ", re.sub(r"[A-Z]<([^<>]*)>", r"\1", block))


def _man(page: str) -> Iterator[str]:
    for block in re.split(r"(?m)(?:^[.'].*\n|^\n)+", page):
        unstyled = re.sub(r"\\(f(\(..|\[\w*\]|.)|[&,/%|^])", "", block)
        yield unstyled.replace("\\-", "-").replace("\n", "")


def _english(paragraph: str) -> bool:
    return len(paragraph) >= 80 and len(re.findall("[A-Za-z ]", paragraph)) > 0.88 * len(paragraph)


def _written_in(letters: str) -> Callable[[str], bool]:
    """Translated manuals leave many paragraphs in English."""
    return lambda text: len(text) >= 10 and len(re.findall(f"[{letters}]", text)) >= 0.3 * len(text)


@dataclass(frozen=True)
class Source:
    package: str
    # A regular expression for the names of its files.
    names: str
    # The most that is taken.
    megabytes: float

    def files(self) -> Iterator[str]:
        for _, data in corpora.files(self.package, re.compile(self.names).search):
            with contextlib.suppress(UnicodeDecodeError):
                yield data.decode()

    def documents(self, seen: set[str]) -> Iterable[str]:
        raise NotImplementedError


@dataclass(frozen=True)
class Prose(Source):
    paragraphs: Callable[[str], Iterator[str]]
    wanted: Callable[[str], bool]

    def documents(self, seen: set[str]) -> Iterator[str]:
        document = ""
        for file in self.files():
            for paragraph in map(str.strip, self.paragraphs(file)):
                if paragraph not in seen and self.wanted(paragraph):
                    seen.add(paragraph)
                    document += paragraph + "\n\n"
                    if len(document.encode()) >= DOCUMENT_SIZE:
                        yield document
                        document = ""


class Code(Source):
    def documents(self, seen: set[str]) -> list[str]:
        """Whole files that were not generated, without the licence at their top."""
        found = []
        for file in self.files():
            generated = re.search("(?i)DO NOT EDIT|generated (by|from)", file[:1500])
            if 1000 < len(file) < 60000 and not generated:
                code = re.sub(LEADING_COMMENTS, "", file).lstrip("\n")
                if code not in seen:
                    seen.add(code)
                    found.append(code + "\n")
        return sorted(found, key=lambda code: hashlib.md5(code.encode()).digest())


CHINESE = _written_in("\u4e00-\u9fff")
JAPANESE = _written_in("\u3040-\u30ff\u4e00-\u9fff")
KOREAN = _written_in("\uac00-\ud7a3")
RUSSIAN = _written_in("\u0400-\u04ff")

SOURCES: dict[str, list[Source]] = {
    "English": [
        Prose("anarchism", HTML, 8, _html, _english),
        Prose("fortunes", r"games/fortunes/[a-z-]+$", 3, _plain, _english),
        Prose("jargon-text", r"jargon\.txt", 2, _plain, _english),
        Prose("debian-handbook", r"/en-US/.*\.html$", 2, _html, _english),
        Prose(
            "perl-doc", r"/pod/perl(?!.*delta|toc|api|uniprops|intern)\w*\.pod$", 3, _pod, _english
        ),
    ],
    "Code": [
        Code("gnulib", r"/gnulib/lib/.*\.c$", 4),
        Code("libstdc++-12-dev", r"/include/c\+\+/12/", 2),
        Code("libpython3.11-stdlib", r"\.py$", 4),
        Code("golang-1.19-src", r"^(?!.*(testdata|_test\.go|/test/|fuzz)).*\.go$", 4),
        Code("npm", r"\.js$", 2),
        Code("libruby3.1", r"\.rb$", 2),
    ],
    "CJKR": [
        Prose("libreoffice-help-zh-cn", HTML, 1.5, _html, CHINESE),
        Prose("debian-handbook", r"/zh-CN/.*\.html$", 1.5, _html, CHINESE),
        Prose("libreoffice-help-ja", HTML, 1.5, _html, JAPANESE),
        Prose("debian-handbook", r"/ja-JP/.*\.html$", 1.5, _html, JAPANESE),
        Prose("libreoffice-help-ko", HTML, 3, _html, KOREAN),
        Prose("debian-handbook", r"/ko-KR/.*\.html$", 1.5, _html, KOREAN),
        Prose("libreoffice-help-ru", HTML, 1.5, _html, RUSSIAN),
        Prose("debian-handbook", r"/ru-RU/.*\.html$", 1.5, _html, RUSSIAN),
        Prose("fortunes-zh", r"fortunes/(chinese|tang300|song100)$", 1.5, _plain, CHINESE),
        Prose("manpages-ja", r"/man/ja/.*\.gz$", 1, _man, JAPANESE),
        Prose("debian-faq-ko", HTML, 1, _html, KOREAN),
        Prose("fortunes-ru", r"fortunes/ru/(?!.*\.(dat|u8)$)", 1.5, _plain, RUSSIAN),
    ],
}


def _build(sources: list[Source]) -> bytes:
    documents: list[bytes] = []
    seen: set[str] = set()
    for source in sources:
        size = 0
        for document in source.documents(seen):
            documents.append(document.encode())
            size += len(documents[-1])
            if size >= source.megabytes * 1e6:
                break
    return b"".join(sorted(documents, key=lambda document: hashlib.sha256(document).digest()))


def get(name: str) -> Path:
    def fill(folder: Path) -> None:
        (folder / "text").write_bytes(_build(SOURCES[name]))

    return cache.entry(f"text-{name.lower()}", VERSION, fill) / "text"
