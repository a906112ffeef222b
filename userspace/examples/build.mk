# SPDX-License-Identifier: MIT
#
# Each file is a program, and sees only the headers that libbpe installs.

EXAMPLES   := $(patsubst userspace/%.c,$(O)/%,$(wildcard userspace/examples/*.c))
ALL        += $(EXAMPLES)
TEST_PROGS += $(EXAMPLES)

$(O)/obj/userspace/examples/%.o: BPE_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
						 -Iuapi -Iuserspace/lib/include

$(EXAMPLES): $(O)/%: $(O)/obj/userspace/%.o $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)
