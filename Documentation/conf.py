# SPDX-License-Identifier: MIT
"""Sphinx's settings; `make docs` runs it."""

import sys
from pathlib import Path

project = "bpe"
html_title = "The bpe manual"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}

# Most literal blocks are shell commands or tables, which Python's lexer would garble.
highlight_language = "none"
primary_domain = "c"
# It would turn the "--" of an option into a dash.
smartquotes = False

sys.path.append(str(Path(__file__).parent))
extensions = ["header_reference"]
kernel_doc_srctree = str(Path(__file__).resolve().parents[1])
kernel_doc_raise_error = True
