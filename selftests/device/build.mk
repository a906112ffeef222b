# SPDX-License-Identifier: MIT

DEVICE_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/device/*_test.c))
TEST_PROGS += $(DEVICE_TESTS)

$(O)/obj/selftests/device/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(O)/obj/selftests/device/%.o: BPE_CFLAGS += -Wno-missing-prototypes

$(DEVICE_TESTS): $(O)/%: $(O)/obj/%.o $(LIBBPE_A) $(TOKENIZER_OBJS)
	$(LINK) $^ $(LIBBPE_LIBS) -lnvme

$(addprefix $(O)/selftests/device/,prompt_test queue_device_test): \
		$(call objects,selftests/faults/control.c)
$(addprefix $(O)/selftests/device/,corpus_test corpus_decode_test prompt_test \
		queue_device_test): \
		$(call objects,$(filter-out %_test.c,$(wildcard selftests/kmod/*.c)))

$(O)/selftests/device/corpus_decode_test: | $(O)/selftests/device/tables/lists.jsonl

$(O)/selftests/device/tables/lists.jsonl: selftests/device/write_tables.py
	"$$(selftests/setup --print python)" $< $(@D)
