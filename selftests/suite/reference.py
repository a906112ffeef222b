# SPDX-License-Identifier: MIT
"""Print Hugging Face's ids for a file: reference.py VOCAB FILE.  Runs in the venv."""

import sys
from pathlib import Path

from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(sys.argv[1])
tokenizer.encode_special_tokens = True
print(*tokenizer.encode(Path(sys.argv[2]).read_bytes().decode()).ids)
