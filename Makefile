# SPDX-License-Identifier: MIT
#
# Each directory has its rules in a build.mk, which adds to these variables:
#   ALL        what a plain `make` builds
#   TEST_PROGS what `make test-progs` builds
#   INSTALL    phony targets that `make install` runs

VERSION := 0.2.0

O        ?= build
PREFIX   ?= /usr/local
CFLAGS   ?= -O2 -g
# For example `make O=build/asan SANITIZE=address,undefined`.
SANITIZE ?=

# For example `make O=build/arm64 CROSS_COMPILE=aarch64-linux-gnu-`.
ifneq ($(CROSS_COMPILE),)
CC      := $(CROSS_COMPILE)gcc
AR      := $(CROSS_COMPILE)ar
OBJCOPY := $(CROSS_COMPILE)objcopy
endif

BPE_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DBPE_VERSION='"$(VERSION)"' \
		-Iuapi -Iuserspace -Iuserspace/lib/include
BPE_CFLAGS   := -std=gnu11 -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -fPIC -pthread
BPE_LDFLAGS  := -pthread
ifneq ($(SANITIZE),)
BPE_CFLAGS   += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
BPE_LDFLAGS  += -fsanitize=$(SANITIZE)
endif

objects = $(patsubst %.c,$(O)/obj/%.o,$(1))
LINK    = mkdir -p $(@D) && $(CC) $(CFLAGS) $(BPE_LDFLAGS) $(LDFLAGS) -o $@

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

-include userspace/packaging/build.mk
-include userspace/tokenizer/build.mk
-include userspace/arrow/build.mk
-include userspace/target/build.mk
-include userspace/lib/build.mk
-include userspace/cli/build.mk
-include userspace/examples/build.mk
-include userspace/python/build.mk
-include kmod/build.mk
-include selftests/build.mk
-include Documentation/build.mk

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BPE_CPPFLAGS) $(CPPFLAGS) $(BPE_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The compiler's lists of dependencies do not cover a definition on its command line.
$(call objects,$(shell grep -rlw --include='*.c' BPE_VERSION userspace)): Makefile

-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)

.PHONY: all test-progs clean $(INSTALL)
all: $(ALL)
test-progs: $(TEST_PROGS)
clean:
	rm -rf $(O)
