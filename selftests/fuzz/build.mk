# SPDX-License-Identifier: MIT
#
# See Documentation/fuzzing.rst.

FUZZ_SECONDS ?= 60

FUZZ_SHARED := $(filter-out %_fuzz.c,$(wildcard selftests/fuzz/programs/*.c))
FUZZ_TESTED := $(wildcard userspace/target/tokenize/*.c) userspace/target/nvme/auth_message.c \
	       userspace/target/tcp/pdu.c

# An archive, so that a program holds, and reports the coverage of, only what it uses.
$(O)/libfuzzed.a: $(call objects,$(FUZZ_SHARED) $(FUZZ_TESTED)) $(TOKENIZER_OBJS)
	rm -f $@ && $(AR) rcs $@ $^

# Only clang links these; `make fuzz` asks for them in a build folder of its own.
$(O)/%_fuzz: $(O)/obj/selftests/fuzz/programs/%_fuzz.o $(O)/libfuzzed.a
	$(LINK) -fsanitize=fuzzer $^ $(TOKENIZER_LIBS)

.PHONY: fuzz
fuzz:
	@selftests/setup build-packages
	@PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m fuzz.run \
		--folder $(O)/fuzz --seconds $(FUZZ_SECONDS) $(FUZZER)
