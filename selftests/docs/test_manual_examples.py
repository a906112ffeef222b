# SPDX-License-Identifier: MIT
"""Run the examples of each page in order, in one scratch folder, as a reader would.

A shell command runs unless it matches NOT_RUN.  Whether it runs or not, each option that it gives
to bpe or bpe-target must exist.  Documentation/testing.rst has the rules for writing an example.
"""

import ast
import asyncio
import doctest
import functools
import gzip
import inspect
import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import manual_examples as examples
import pytest

from cli.table_kit import parquet
from deps.cache import CHECKOUT
from vm import build

BUILD = build.folder()
MANUAL = CHECKOUT / "Documentation"


def programs(names):
    return rf"(?<![\w./-])(?:{'|'.join(names.split())})(?![\w./-])"


NOT_RUN = {
    "needs root": programs(
        r"sudo sudoedit su apt apt-get dpkg dkms systemctl journalctl udevadm modprobe insmod "
        r"rmmod mount umount mkfs\S* chown usermod mokutil nft docker podman"
    ),
    "needs a device": programs("nvme") + r"|bpe (doctor|attach|detach|stats)|backend\W+device",
    "uses the network": programs("curl wget git pip3? pipx uv micromamba hf nc ssh") + r"|://",
    "starts a server": r"(?<!&)&\s*$|\bray(\b|_)|rag_server|" + programs("bpe-target sglang vllm"),
    "builds or tests the project": programs("make pytest venv") + r"|selftests/|\.ci/|-m build",
    "needs another build": r"build/(?!bin|examples|include|lib|python)[\w-]+/|llama_generate",
    "names a file of the system": r"(?<![\w.*/)}$-])/(?!dev/(null|std))[a-z]",
    "has a placeholder": r"\.\.\.|\[[-A-Z]|--vocab [A-Z]+ ",
}
# selftests/setup does not install these, so their examples run only where they are present.
OPTIONAL_PROGRAMS = ["jq"]
# A Python example that imports anything else is only parsed.
MODULES = {*sys.stdlib_module_names, "libbpe", "numpy"}

# These stand for the reader's own folders, and are moved into the scratch folder.
READERS_FOLDERS = re.compile(r"(?<![\w.*/)}$-])/(data|mnt|models|tmp)\b")
ASSIGNMENT = re.compile(r"""(export )?\w+=("[^"]*"|\$\(.*\)|\S*)\s*(#.*)?$""")
SHOWN_IDS = re.compile(r"#\s*(?:Ids\()?\[?(\d+(?:,? \d+)*)\]?\)?\s*$")

TEXT = "Hello, world\n\nGoodbye<|endoftext|>The end\n"
DOCUMENTS = [{"text": text, "body": text} for text in ["Hello, world", "Goodbye"]]
JSON_LINES = "".join(f"{json.dumps(document)}\n" for document in DOCUMENTS)
# A file that an example names gets the contents of the first ending here that its name has.
CONTENTS = {
    "utf16.jsonl": JSON_LINES.encode("utf-16"),
    "array.json": json.dumps(DOCUMENTS).encode(),
    ".jsonl": JSON_LINES.encode(),
    ".jsonl.gz": gzip.compress(JSON_LINES.encode()),
    ".jsonl.xz": lzma.compress(JSON_LINES.encode()),
    ".parquet": parquet([document["text"] for document in DOCUMENTS]),
    ".txt": TEXT.encode(),
}
VOCABULARIES = ("tokenizer.json", ".gguf", ".tiktoken")

# A C fragment becomes the body of a function, and may use these names without declaring them.
C_FRAGMENT = """
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <bpe/bpe.h>
#include <bpe/corpus.h>
#include <bpe/prompt.h>
#include <bpe/queue.h>
#include <bpe/window.h>
#include <linux/bpe.h>
#include <linux/bpe_nvme.h>

extern struct bpe_context *ctx;
extern const char *prompt;
extern int bpe, fd, text_fd, ids_fd;
extern uint32_t id;
extern uint64_t text_size, my_rank, leader;
int generate(uint32_t *id);
void serve(uint64_t tag, const uint32_t *ids, uint64_t nr_ids);
void run_model(const void *ids, uint64_t nr_ids);

int fragment(void)
{
%s
return 0;
}
"""


@functools.cache
def help_of(*command):
    argv = [BUILD / "bin" / command[0], *command[1:], "--help"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def help_without_examples(*command):
    return examples.HELP_BLOCK.sub("", help_of(*command))


SUBCOMMANDS = re.findall(r"^  ([a-z]+) ", help_without_examples("bpe"), re.M)
PAGES = {
    "README.md": examples.in_markdown((CHECKOUT / "README.md").read_text()),
    **{page.name: examples.in_rst(page.read_text()) for page in sorted(MANUAL.glob("*.rst"))},
    **{page.name: examples.in_man(page.read_text()) for page in sorted(MANUAL.glob("man/*"))},
    **{
        " ".join([*command, "--help"]): examples.in_help(help_of(*command))
        for command in [["bpe"], ["bpe-target"], *(["bpe", name] for name in SUBCOMMANDS)]
    },
}


def localize(text):
    text = re.sub(r"\$\(selftests/setup --print gpt2\)", "tokenizer.json", text)
    return READERS_FOLDERS.sub(r"./\1", text)


def can_run(command):
    code = re.sub(r"\s#.*", "", localize(command.text))
    missing = [programs(name) for name in OPTIONAL_PROGRAMS if not shutil.which(name)]
    return not any(re.search(pattern, code) for pattern in [*NOT_RUN.values(), *missing])


def commands_to_run(example):
    """Of a block that cannot run whole, take only the assignments and the uses of libbpe."""
    commands = examples.commands(example)
    runnable = list(filter(can_run, commands))
    if runnable == commands:
        return commands
    uses_bpe = re.compile(rf"\bbpe ({'|'.join(SUBCOMMANDS)})\b|import libbpe")
    return [c for c in runnable if uses_bpe.search(c.text) or ASSIGNMENT.match(c.text)]


def simple_commands(text):
    """The words of each command in a pipeline or list.  The brackets of a synopsis are dropped."""
    text = re.sub(r'^BPE_TARGET_OPTIONS="([^"]*)"', r"bpe-target \1", text)
    text = re.sub(r"\\\n|[][]|(?<=\w)\|(?=\w)|\s#.*", " ", text)
    lexer = shlex.shlex(text.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in [*lexer, ";"]:
        if set(word) <= set("|&;()"):
            yield words
            words = []
        else:
            words.append(word)


def unknown_options(words):
    """What one command asks of bpe or bpe-target that their help does not list."""
    for at, (word, following) in enumerate(zip(words, words[1:], strict=False)):
        name = Path(word).name
        if name == "bpe" and following in SUBCOMMANDS:
            command = [name, following]
        elif name == "bpe-target" and following.startswith("--") and "systemctl" not in words:
            command = [name]
        elif name == "bpe" and words[:at] in ([], ["sudo"]):
            return {following} - {"help", "--help", "--version"}
        else:
            continue
        used = {word.split("=")[0] for word in words[at:] if re.match(r"--?[a-z]", word)}
        listed = re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", help_without_examples(*command))
        return used - {"--help", *listed}
    return set()


def numbers(text):
    return re.findall(r"\d+", text)


@functools.cache
def import_libbpe():
    build.make(BUILD, "python", f"PYTHON={sys.executable}")
    sys.path.insert(0, str(BUILD / "python"))
    return __import__("libbpe")


def can_run_python(source):
    """This also checks the syntax."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    imported += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    available = all(name.split(".")[0] in MODULES for name in imported)
    return available and not re.search(r"backend\W+device", source)


class Reader:
    """Follows one page in the current folder, and counts the examples that ran."""

    def __init__(self):
        self.nr_run = 0
        self.assignments = ""
        self.c_program = ""
        self.env = {
            "PATH": f"{BUILD}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": os.getcwd(),
            "LD_LIBRARY_PATH": f"{BUILD}/lib",
            "PKG_CONFIG_PATH": f"{BUILD}/lib/pkgconfig",
            "PYTHONPATH": f"{BUILD}/python",
            "SLURM_ARRAY_TASK_ID": "0",
            "SLURM_ARRAY_TASK_COUNT": "64",
        }
        for folder in ["build", "out", "data/out", "mnt/out", "tmp"]:
            Path(folder).mkdir(parents=True)
        for name in ["bin", "examples", "include", "lib", "python"]:
            Path("build", name).symlink_to(BUILD / name)
        shutil.copytree(MANUAL, MANUAL.name)
        shutil.copy(CHECKOUT / "README.md", ".")
        self.make_files("tokenizer.json models/llama3/tokenizer.json")
        self.make_files("web/a.jsonl data/web/a.jsonl mnt/web/a.jsonl")

    def make_files(self, text):
        """Create the inputs that TEXT names, all of them below the current folder."""
        for word in re.findall(r"[\w./*-]+", text):
            path = Path(word.replace("*", "a"))
            if path.is_absolute() or ".." in path.parts or path.exists():
                continue
            if word.endswith(VOCABULARIES):
                variable = "BPE_VOCAB_LLAMA3" if "llama3" in word else "BPE_VOCAB"
                data = Path(os.environ[variable]).read_bytes()
            elif word.endswith(".c"):
                data = self.c_program.encode()
            else:
                data = next((CONTENTS[end] for end in CONTENTS if word.endswith(end)), b"")
            if data:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-eu", "-o", "pipefail", "-c", script],
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
        # In `yes | head`, SIGPIPE ends the writer, which gives the status 141.
        allowed = (0, 141) if "| head" in script else (0,)
        assert done.returncode in allowed, f"{script}\n{done.stderr}"
        return done

    def run_sh(self, example):
        for command in commands_to_run(example):
            text = localize(command.text)
            self.make_files(text)
            if "libbpe" in text and "python" in text:
                import_libbpe()
            done = self.shell(self.assignments + text)
            self.nr_run += 1
            if ASSIGNMENT.match(text):
                self.assignments += text
            if shown := SHOWN_IDS.search(text):
                assert numbers(done.stdout) == numbers(shown[1]), text
            elif command.output is not None:
                printed = done.stdout + done.stderr
                assert printed.rstrip("\n") == command.output.rstrip("\n"), text

    def run_c(self, example):
        cc = "cc -Wall -Wextra -Werror example.c $(pkg-config --cflags --libs libbpe)"
        if "main(" not in example.text:
            Path("example.c").write_text(C_FRAGMENT % example.text)
            self.shell(f"{cc} -fsyntax-only")
            return
        self.c_program = localize(example.text)
        self.make_files(self.c_program)
        Path("example.c").write_text(self.c_program)
        self.shell(f"{cc} -o example && ./example")
        self.nr_run += 1

    @functools.cached_property
    def names(self):
        """What a Python example may use without defining it.  A page's examples share these."""
        libbpe = import_libbpe()
        self.make_files("a.txt b.txt")
        return {
            "__name__": "__main__",
            "asyncio": asyncio,
            "libbpe": libbpe,
            "tokenizer": libbpe.Tokenizer("tokenizer.json"),
            "prompt": "Hello, world",
            "paths": ["a.txt", "b.txt"],
            "dataset": SimpleNamespace(map=lambda function, **_: function({"text": [TEXT]})),
        }

    async def run_statements(self, source):
        lines = source.splitlines()
        for node in ast.parse(source).body:
            shown = SHOWN_IDS.search(lines[node.end_lineno - 1])
            if shown and isinstance(node, ast.Assign | ast.Expr):
                value = re.sub(r"^print(?=\()", "", ast.unparse(node.value))
                assert numbers(repr(await self.evaluate(value, "eval"))) == numbers(shown[1]), value
            await self.evaluate(ast.unparse(node), "exec")

    async def evaluate(self, source, mode):
        code = compile(source, source, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        result = eval(code, self.names)
        return await result if code.co_flags & inspect.CO_COROUTINE else result

    def run_python(self, example):
        source = localize(example.text)
        if not can_run_python(source):
            return
        self.make_files(source)
        if "asyncio.run(" in source:
            exec(source, self.names)
        else:
            asyncio.run(self.run_statements(source))
        self.nr_run += 1

    def run_pycon(self, example):
        source = localize(example.text)
        steps = doctest.DocTestParser().get_doctest(source, self.names, "example", None, 0)
        if not can_run_python("".join(step.source for step in steps.examples)):
            return
        self.make_files(source)
        assert not doctest.DocTestRunner(verbose=False).run(steps, clear_globs=False).failed
        self.names.update(steps.globs)
        self.nr_run += 1

    def follow(self, page):
        for example in page:
            if run := getattr(self, f"run_{example.language}", None):
                run(example)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader()


# If nothing runs on one of these pages, the rules above have gone wrong.
MUST_RUN = {"README.md", "quickstart.rst", "command.rst", "corpus.rst", "library.rst", "python.rst"}
MUST_RUN |= {"prompts.rst", "bpe.1", "bpe encode --help", "bpe prompt --help", "bpe corpus --help"}
WITH_EXAMPLES = sorted(MUST_RUN | {name for name in PAGES if PAGES[name]})


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, reader):
    reader.follow(PAGES[name])
    assert reader.nr_run or name not in MUST_RUN


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_use_only_options_that_exist(name):
    for example in PAGES[name]:
        for command in examples.commands(example) if example.language == "sh" else []:
            for words in simple_commands(command.text):
                assert not unknown_options(words), command.text


@pytest.mark.parametrize(
    "language, text",
    [
        ("sh", "sudo true\nbpe corpus --vocab gpt2 --format raw -o /data/out/web /data/web\n"),
        ("sh", "printf Hello | bpe encode --vocab tokenizer.json  # 15497\n"),
        ("sh", "$ printf Hello | bpe encode --vocab tokenizer.json\n15497\n"),
        ("c", "bpe_close(ctx, 0);\n"),
        ("c", "int main(void) { return 1; }\n"),
        ("python", 'ids = tokenizer.encode("Hello")  # Ids([15497])\n'),
        ("pycon", '>>> tokenizer.count("Hello")\n2\n'),
    ],
)
def test_a_wrong_example_fails(language, text, reader):
    with pytest.raises(AssertionError):
        reader.follow([examples.Example(language, text)])


@pytest.mark.parametrize(
    "text",
    [
        "sudo bpe encode --backend device \\\n  --wrong x | wc -l\n",
        "bpe-target --vocab v --wrong &\n",
        'BPE_TARGET_OPTIONS="--vocab v --wrong"\n',
        "bpe encode [--vocab V] [--format text|bin] [--wrong]\n",
    ],
)
def test_a_wrong_option_is_found(text):
    assert set().union(*map(unknown_options, simple_commands(text))) == {"--wrong"}
