# SPDX-License-Identifier: MIT

$(O)/selftests/target/stall.so: $(call objects,selftests/target/stall.c)
	$(LINK) -shared $^

$(O)/selftests/target/sandboxed: $(call objects,selftests/target/sandboxed.c \
				   userspace/target/decoder/sandbox.c)
	$(LINK) $^ -lseccomp

TEST_PROGS += $(O)/selftests/target/stall.so $(O)/selftests/target/sandboxed
