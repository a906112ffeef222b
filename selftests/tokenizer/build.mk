# SPDX-License-Identifier: MIT

TOKENIZER_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/tokenizer/*.c))
TEST_PROGS += $(TOKENIZER_TESTS)

$(O)/obj/selftests/tokenizer/%_test.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)

$(TOKENIZER_TESTS): $(O)/%: $(O)/obj/%.o $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS)
