# SPDX-License-Identifier: MIT
#
# See Documentation/engines.rst.

.PHONY: test-engines bench-engines
test-engines bench-engines:
	@selftests/setup build-packages test-packages
	@$(MAKE) -s wheel PYTHON=/usr/bin/python3
	@BPE_BUILD=$(abspath $(O)) PYTHONPATH=$(CURDIR)/selftests \
		"$$(selftests/setup --print python)" -P -m engines $(@:-engines=) \
		$(addprefix --only ,$(ONLY)) $(if $(MODEL),--model "$(MODEL)")
