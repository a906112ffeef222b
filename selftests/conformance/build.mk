# SPDX-License-Identifier: MIT

CONFORMANCE_SERVE := $(O)/selftests/conformance/serve
TEST_PROGS += $(CONFORMANCE_SERVE)

$(CONFORMANCE_SERVE): $(call objects,selftests/conformance/serve.c) $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)

.PHONY: conformance
conformance:
	@selftests/setup build-packages venv
	@$(MAKE) -s $(CONFORMANCE_SERVE) $(O)/selftests/tokenizer/tokenize_filter
	@BPE_BUILD=$(abspath $(O)) selftests/conformance/run $(if $(VOCABS),"$(VOCABS)") \
		$(if $(CASES),--cases "$(CASES)") $(if $(ONLY),--only="$(ONLY)")
