# SPDX-License-Identifier: MIT

STORAGE_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/storage/*_test.c))
TEST_PROGS += $(STORAGE_TESTS)

$(O)/obj/selftests/storage/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(O)/obj/selftests/storage/%_test.o: BPE_CFLAGS += -Wno-missing-prototypes

$(STORAGE_TESTS): $(O)/%: $(O)/obj/%.o \
		$(call objects,$(addprefix selftests/storage/,scratch.c stack.c verdict.c)) \
		$(KMOD_TEST_UTIL) $(LIBBPE_A) $(TOKENIZER_OBJS)
	$(LINK) $^ $(LIBBPE_LIBS)

$(O)/selftests/storage/crash_test $(O)/selftests/storage/state_test: \
		$(call objects,selftests/faults/control.c selftests/faults/task.c)

ifeq ($(shell $(CC) -dumpmachine),x86_64-linux-gnu)
$(STORAGE_TESTS): | $(O)/selftests/storage/caller32

# Freestanding, so that it needs no 32-bit C library.
$(O)/selftests/storage/caller32: selftests/storage/caller32.c uapi/linux/bpe.h
	@mkdir -p $(@D)
	$(CC) -m32 -O2 -Wall -Wextra -Werror -ffreestanding -fno-stack-protector -fno-pie -no-pie \
		-nostdlib -static -e start -Iuapi -idirafter /usr/include/x86_64-linux-gnu -o $@ $<
endif
