# SPDX-License-Identifier: MIT

$(O)/selftests/target/stall.so: $(call objects,selftests/target/stall.c)
	$(LINK) -shared $^

$(O)/selftests/target/sandboxed: $(call objects,selftests/target/sandboxed.c \
				   userspace/target/decoder/sandbox.c)
	$(LINK) $^ -lseccomp

$(O)/obj/selftests/target/%_test.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)

$(O)/selftests/target/bits_test: $(call objects,selftests/target/bits_test.c \
				   userspace/target/tokenize/bits.c)
	$(LINK) $^

TEST_PROGS += $(O)/selftests/target/bits_test
TEST_PROGS += $(O)/selftests/target/stall.so $(O)/selftests/target/sandboxed
