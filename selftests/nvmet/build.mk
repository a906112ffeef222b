# SPDX-License-Identifier: MIT

FENCE_TEST := $(O)/selftests/nvmet/fence_test
TEST_PROGS += $(FENCE_TEST)

$(O)/obj/selftests/nvmet/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(O)/obj/selftests/nvmet/%.o: BPE_CFLAGS += -Wno-missing-prototypes

$(FENCE_TEST): $(call objects,selftests/nvmet/fence_test.c \
			$(addprefix selftests/faults/,control.c racers.c space.c task.c) \
			$(filter-out %_test.c,$(wildcard selftests/kmod/*.c))) \
		$(TOKENIZER_OBJS) | $(O)/selftests/target/stall.so
	$(LINK) $^ $(TOKENIZER_LIBS)
