# SPDX-License-Identifier: MIT

TOKENIZER_OBJS := $(call objects,$(wildcard userspace/tokenizer/*.c))
# xxHash is used as a header, so there is nothing to link but libc.
TOKENIZER_LIBS :=
