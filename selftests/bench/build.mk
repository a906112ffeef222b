# SPDX-License-Identifier: MIT

BENCH_ENCODE := $(O)/selftests/bench/encode_once

$(BENCH_ENCODE): $(call objects,selftests/bench/encode_once.c) $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS)

.PHONY: bench
bench:
	@selftests/setup build-packages venv
	@$(MAKE) -s all $(BENCH_ENCODE)
	@BPE_BUILD=$(O) PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m bench \
		$(addprefix --only ,$(ONLY)) $(BENCH_ARGS)
