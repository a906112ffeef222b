# SPDX-License-Identifier: MIT
"""Compare libbpe with Hugging Face, tiktoken and llama.cpp's vectors."""
