# SPDX-License-Identifier: MIT

LIB_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/lib/*_test.c))
TEST_PROGS += $(LIB_TESTS)

$(O)/obj/selftests/lib/%.o: BPE_CPPFLAGS += $(KSELFTEST_CFLAGS)
$(O)/obj/selftests/lib/%.o: BPE_CFLAGS += -Wno-missing-prototypes
$(O)/selftests/lib/query_test: BPE_LDFLAGS += -Wl,--wrap=open64,--wrap=ioctl
$(O)/selftests/lib/team_threads_test: BPE_LDFLAGS += -Wl,--wrap=pthread_create

OUTPUT_TEST := $(O)/selftests/lib/corpus_output_test

$(filter-out $(OUTPUT_TEST),$(LIB_TESTS)): $(O)/%: $(O)/obj/%.o $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)

# It calls what the library hides, and stands between that and the system.
OUTPUT_PARTS := disk error io module reason thread $(addprefix corpus/,buffered checkpoint documents \
		format output output_owns partial publish shuffle sort writeback writer)
OUTPUT_WRAPS := pwrite64 ftruncate64 fsync fdatasync renameat renameat2 unlinkat

$(OUTPUT_TEST): $(O)/%: $(O)/obj/%.o $(call objects,$(OUTPUT_PARTS:%=userspace/lib/%.c) \
		userspace/tokenizer/base/workers.c)
	$(LINK) $^ $(OUTPUT_WRAPS:%=-Wl,--wrap=%)
