# SPDX-License-Identifier: MIT

$(O)/selftests/target/stall.so: $(call objects,selftests/target/stall.c)
	$(LINK) -shared $^

TEST_PROGS += $(O)/selftests/target/stall.so
