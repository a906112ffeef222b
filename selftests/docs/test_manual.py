# SPDX-License-Identifier: MIT
"""The manual against the product: its tables and its reference are complete."""

import re
from pathlib import Path

from deps.cache import CHECKOUT

MANUAL = CHECKOUT / "Documentation"
IOCTL_HEADER = CHECKOUT / "uapi/linux/bpe.h"
C_HEADERS = sorted((CHECKOUT / "userspace/lib/include/bpe").glob("*.h"))


def test_each_reason_is_explained_with_its_errno():
    header = IOCTL_HEADER.read_text()
    declared = dict(re.findall(r"^\tBPE_REASON_(\w+)\s*=.*/\* (E[A-Z0-9]+|the)", header, re.M))
    assert len(declared) == len(re.findall(r"^\tBPE_REASON_", header, re.M))
    page = (MANUAL / "troubleshooting.rst").read_text()
    rows = re.findall(r"^``([A-Z_]+)`` +(E[A-Z0-9]+|any),? +\S", page, re.M)
    assert sorted(rows) == sorted({**declared, "NONE": "any"}.items())


def test_reference_has_each_public_header():
    listed = re.findall(r"header-reference:: (\S+)", (MANUAL / "api.rst").read_text())
    headers = [*C_HEADERS, *IOCTL_HEADER.parent.glob("*.h")]
    assert sorted(CHECKOUT / name for name in listed) == sorted(headers)


def test_each_exported_function_and_struct_has_kernel_doc():
    text = "".join(map(Path.read_text, [*C_HEADERS, IOCTL_HEADER]))
    exported = re.findall(r"^\t\t(\w+);", (CHECKOUT / "userspace/lib/libbpe.map").read_text(), re.M)
    assert set(re.findall(r"^/\*\*\n \* (\w+)\(\) -", text, re.M)) == set(exported)
    structs = re.findall(r"^(struct \w+) \{", text, re.M)
    assert re.findall(r"^/\*\*\n \* (struct \w+) -", text, re.M) == structs


def test_readme_links_to_each_page_and_to_no_missing_file():
    links = re.findall(r"\]\((?!https?:)([^)#]+)", (CHECKOUT / "README.md").read_text())
    linked = {CHECKOUT / link for link in links}
    assert not [path for path in linked if not path.exists()]
    assert not set(MANUAL.glob("*.rst")) - linked
