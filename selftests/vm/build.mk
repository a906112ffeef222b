# SPDX-License-Identifier: MIT

$(O)/selftests/vm/record.so: $(call objects,selftests/vm/record.c)
	$(LINK) -shared $^
