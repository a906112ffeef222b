# SPDX-License-Identifier: MIT
"""``.. header-reference:: PATH``: all that a C header declares.

kernel-doc skips what has only a plain comment, such as constants and opaque
structs, so that is quoted first, as it stands.
"""

import re
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

DOCUMENTED = re.compile(r"^/\*\*\n.*?\*/\n[^;{]*(?:\{.*?^\}[^;]*)?;\n", re.M | re.S)
BOILERPLATE = re.compile(
    r'^(?:/\* SPDX.*|#(?:if|endif|include|pragma).*|#define \w+|extern "C" \{|\})\n', re.M
)


def undocumented(header: str) -> str:
    rest = BOILERPLATE.sub("", DOCUMENTED.sub("", header))
    return re.sub(r"\n{3,}", "\n\n", rest).strip().expandtabs()


class HeaderReference(SphinxDirective):  # type: ignore[misc]
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        name = self.arguments[0]
        rest = undocumented(Path(self.config.kernel_doc_srctree, name).read_text())
        return [
            nodes.literal_block(rest, rest, language="c"),
            *self.parse_text_to_nodes(f".. kernel-doc:: /{name}", allow_section_headings=True),
        ]


def setup(app: Sphinx) -> None:
    app.setup_extension("linuxdoc.rstKernelDoc")
    app.add_directive("header-reference", HeaderReference)
