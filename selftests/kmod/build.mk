# SPDX-License-Identifier: MIT

KMOD_TESTS     := $(wildcard selftests/kmod/*_test.c)
KMOD_TEST_UTIL := $(call objects,$(filter-out $(KMOD_TESTS),$(wildcard selftests/kmod/*.c)))

TEST_PROGS += $(KMOD_TESTS:%.c=$(O)/%)

$(O)/obj/selftests/kmod/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
# The harness defines fixtures without declaring them.
$(O)/obj/selftests/kmod/%_test.o: BPE_CFLAGS += -Wno-missing-prototypes

$(O)/selftests/kmod/%: $(O)/obj/selftests/kmod/%.o $(KMOD_TEST_UTIL) $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS)
