# SPDX-License-Identifier: MIT
#
# See Documentation/testing.rst.

BPE_CACHE ?= $(HOME)/.cache/bpe

KSELFTEST_DIR    := $(BPE_CACHE)/linux-tools/tools/testing/selftests
KSELFTEST_CFLAGS := -isystem $(KSELFTEST_DIR)

$(KSELFTEST_DIR)/kselftest_harness.h:
	BPE_CACHE=$(BPE_CACHE) selftests/setup kselftest

$(call objects,$(filter-out selftests/bench/%,$(wildcard selftests/*/*.c))): \
	| $(KSELFTEST_DIR)/kselftest_harness.h

include $(wildcard selftests/*/build.mk)

GUEST_PROGS = $(filter $(foreach part,kmod device storage faults nvmet, \
				 $(O)/selftests/$(part)/%),$(TEST_PROGS))

.PHONY: guest-progs host-progs
guest-progs: $(GUEST_PROGS)
host-progs: $(filter-out $(GUEST_PROGS),$(TEST_PROGS))

# The system's Python runs these; selftests/setup installs it if need be.
SUITE = BPE_BUILD=$(abspath $(O)) PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m suite

.PHONY: test soak test-debug test-compat lint demo
test soak test-debug:
	@selftests/setup
	@$(SUITE).test $@ $(addprefix --kernel ,$(KERNEL)) $(if $(ONLY),--only="$(ONLY)")

test-compat:
	@selftests/setup
	@$(SUITE).compat

lint:
	@selftests/setup build-packages test-packages lint-packages checkpatch venv kdir-6.1 \
		kdir-6.12
	@$(SUITE).lint $(FILES)

demo:
	@selftests/setup build-packages vm-packages
	@$(SUITE).demo $(if $(VOCAB),--vocab "$(VOCAB)") $(if $(FILE),"$(FILE)")
