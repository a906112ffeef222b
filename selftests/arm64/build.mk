# SPDX-License-Identifier: MIT
#
# See Documentation/testing.rst.

ifneq ($(EMULATED),)
$(O)/obj/selftests/%_test.o: BPE_CFLAGS += -include selftests/arm64/slow.h
endif

.PHONY: test-arm64
test-arm64:
	@selftests/setup build-packages
	@BPE_BUILD=$(abspath $(O)) PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m arm64.run \
		$(if $(ONLY),--only="$(ONLY)")
