# SPDX-License-Identifier: MIT
#
# See Documentation/llama.rst.

.PHONY: test-llama
test-llama:
	@selftests/setup build-packages test-packages vm-packages libllama smollm2
	@$(MAKE) -s python $(LLAMA_EXAMPLE) PYTHON=/usr/bin/python3 \
		LLAMA_PREFIX="$$(selftests/setup --print libllama)"
	@BPE_BUILD=$(abspath $(O)) PYTHONPATH=$(CURDIR)/selftests \
		"$$(selftests/setup --print python)" -m pytest -q -p no:cacheprovider selftests/llama/slow
