# SPDX-License-Identifier: MIT

TOKENIZER_OBJS := $(call objects,$(wildcard userspace/tokenizer/*/*.c))
# xxHash is used as a header.
TOKENIZER_LIBS := -lpcre2-8 -lz -lzstd
