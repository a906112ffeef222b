# SPDX-License-Identifier: MIT
"""`make bench`: the tokenizer beside its peers."""
