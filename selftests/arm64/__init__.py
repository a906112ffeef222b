# SPDX-License-Identifier: MIT
"""The tokenizer and libbpe on arm64, under qemu-user."""
