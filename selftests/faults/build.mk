# SPDX-License-Identifier: MIT

FAULT_TESTS := $(wildcard selftests/faults/*_test.c) selftests/faults/soak.c

TEST_PROGS += $(FAULT_TESTS:%.c=$(O)/%)

$(O)/obj/selftests/faults/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(call objects,$(FAULT_TESTS)): BPE_CFLAGS += -Wno-missing-prototypes

$(O)/selftests/faults/%: $(O)/obj/selftests/faults/%.o $(TOKENIZER_OBJS) \
		$(call objects,$(filter-out $(FAULT_TESTS),$(wildcard selftests/faults/*.c))) \
		$(call objects,$(filter-out %_test.c,$(wildcard selftests/kmod/*.c)))
	$(LINK) $^ $(TOKENIZER_LIBS)

$(O)/selftests/faults/corpus_fault_test: $(LIBBPE_A)
$(O)/selftests/faults/corpus_fault_test: private TOKENIZER_LIBS := $(LIBBPE_LIBS)
