# SPDX-License-Identifier: MIT

.PHONY: check-readers
check-readers:
	@selftests/setup build-packages readers gpt2 llama3
	@$(MAKE) -s $(O)/bin/bpe
	@BPE_BUILD=$(O) BPE_VOCAB="$$(selftests/setup --print gpt2)" PYTHONPATH=selftests \
		BPE_VOCAB_LLAMA3="$$(selftests/setup --print llama3)" \
		"$$(selftests/setup --print readers)" -m pytest -q -p no:cacheprovider \
		--disable-warnings selftests/cli/megatron_check.py
