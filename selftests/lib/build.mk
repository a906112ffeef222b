# SPDX-License-Identifier: MIT

LIB_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/lib/*_test.c))
TEST_PROGS += $(LIB_TESTS)

$(O)/obj/selftests/lib/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(O)/obj/selftests/lib/%.o: BPE_CFLAGS += -Wno-missing-prototypes

$(LIB_TESTS): $(O)/%: $(O)/obj/%.o $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)
