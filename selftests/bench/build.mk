# SPDX-License-Identifier: MIT

BENCH_ENCODE := $(O)/selftests/bench/encode_once

$(BENCH_ENCODE): $(call objects,selftests/bench/encode_once.c) $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS)

.PHONY: bench
bench:
	@selftests/setup build-packages venv
	@$(MAKE) -s $(BENCH_ENCODE)
	@PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m bench $(BENCH_ENCODE) $(BENCH_ARGS)
