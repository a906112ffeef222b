# SPDX-License-Identifier: MIT

BENCH_QUEUE := $(O)/selftests/bench/queue_rate

$(BENCH_QUEUE): $(call objects,selftests/bench/queue_rate.c) $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)

BENCH_OFFLOAD := $(patsubst %.c,$(O)/%,$(wildcard selftests/bench/offload_*.c \
						  selftests/bench/prompt_*.c))

$(BENCH_OFFLOAD): $(O)/%: $(O)/obj/%.o $(LIBBPE_A) $(TOKENIZER_OBJS)
	$(LINK) $^ $(LIBBPE_LIBS) -lnvme

TIMED_STAGES := tok_put_pieces tok_resolve_misses tok_flush

$(O)/selftests/bench/stages: $(O)/obj/selftests/bench/stages.o $(LIBBPE_A) $(TOKENIZER_OBJS)
	$(LINK) $^ $(LIBBPE_LIBS) $(addprefix -Xlinker --wrap=,$(TIMED_STAGES))

BENCH_FAIRNESS := $(O)/selftests/bench/fairness

$(BENCH_FAIRNESS): $(call objects,selftests/bench/fairness.c selftests/faults/task.c \
		selftests/faults/control.c $(filter-out %_test.c,$(wildcard selftests/kmod/*.c))) \
		$(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS)

.PHONY: bench
bench:
	@selftests/setup build-packages venv
	@$(MAKE) -s all $(BENCH_QUEUE) $(BENCH_OFFLOAD) $(BENCH_FAIRNESS)
	@BPE_BUILD=$(O) PYTHONPATH=$(CURDIR)/selftests /usr/bin/python3 -P -m bench \
		$(addprefix --only ,$(ONLY)) $(if $(VOCABS),--vocabs "$(VOCABS)") $(BENCH_ARGS)
