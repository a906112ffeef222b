/* SPDX-License-Identifier: MIT */
/* Helpers for the token window tests.  A rank is a thread or a child, so it checks with must(). */
#ifndef BPE_SELFTESTS_WINDOW_KIT_H
#define BPE_SELFTESTS_WINDOW_KIT_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <bpe/window.h>

#define must(condition)	must_hold(condition, #condition, __FILE__, __LINE__)
#define OPTIONS(...) \
	(&(struct bpe_window_options){ .size = sizeof(struct bpe_window_options), __VA_ARGS__ })

static char name[BPE_WINDOW_MAX_NAME];

static inline void must_hold(bool holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "# %s:%d: %s (%s)\n", file, line, condition, bpe_error_message());
	abort();
}

static inline void new_name(void)
{
	static unsigned int nr;

	snprintf(name, sizeof(name), "test-%d-%u", getpid(), nr++);
}

static inline struct bpe_window *join(const struct bpe_window_options *options)
{
	struct bpe_window *win;

	must(!bpe_window_join(name, options, &win));
	return win;
}

static inline struct bpe_view view_of(struct bpe_window *win, uint64_t rank, unsigned int segment)
{
	struct bpe_view view = { .size = sizeof(view) };

	must(!bpe_window_view(win, rank, segment, &view));
	return view;
}

/*
 * The mixed load: each rank appends records to everyone's segments, and adds to
 * everyone's counters.  A record's words are all writer << 28 | length << 24 | serial.
 */
#define NR_RANKS	8
#define NR_LOGS		10
#define COUNTERS	NR_LOGS

struct counters {
	uint64_t words;		/* in this rank's logs */
	uint64_t tickets;
	uint64_t ticket_sum;
	uint32_t records;
	uint32_t steps;
};

static inline uint64_t sparse_rank(unsigned int index)
{
	return UINT64_MAX - index * UINT64_C(0x100000000);
}

static inline unsigned int record_len(uint32_t word)
{
	return word >> 24 & 15;
}

/* Returns the number of records, each of which must be whole and in its writer's order. */
static inline uint64_t check_log(const struct bpe_view *view)
{
	const uint32_t *word = view->data;
	uint32_t next[16] = {};
	uint64_t nr = 0;

	for (uint64_t i = 0; i < view->nr_elements; i += record_len(word[i]), nr++) {
		must(record_len(word[i]) && i + record_len(word[i]) <= view->nr_elements);
		for (unsigned int j = 1; j < record_len(word[i]); j++)
			must(word[i + j] == word[i]);
		must((word[i] & 0xffffff) >= next[word[i] >> 28]);
		next[word[i] >> 28] = (word[i] & 0xffffff) + 1;
	}
	return nr;
}

#define COUNTER(field)	COUNTERS, offsetof(struct counters, field)

/* One append and five adds. */
static inline void mixed_step(struct bpe_window *win, uint32_t writer, uint32_t serial,
			      unsigned int *seed)
{
	unsigned int log = rand_r(seed) % NR_LOGS, len = 1 + rand_r(seed) % 15;
	uint64_t to = sparse_rank(rand_r(seed) % NR_RANKS), position, ticket;
	uint32_t record[15] = {};
	struct bpe_view view;

	for (unsigned int i = 0; i < len; i++)
		record[i] = writer << 28 | len << 24 | serial;
	must(!bpe_window_append(win, to, log, record, len, &position));
	must(!bpe_window_add64(win, to, COUNTER(words), len));
	must(!bpe_window_add32(win, to, COUNTER(records), 1));
	must(!bpe_window_add32(win, sparse_rank(0), COUNTER(steps), 1));
	must(!bpe_window_fetch_add64(win, to, COUNTER(tickets), 1, &ticket));
	must(!bpe_window_add64(win, to, COUNTER(ticket_sum), ticket));
	if (serial % 512)
		return;
	must(!bpe_window_shrink(win, to, log));
	view = view_of(win, to, log);
	must(((uint32_t *)view.data)[position] == record[0]);
	check_log(&view);
}

static inline struct bpe_window *mixed_join(unsigned int index)
{
	struct bpe_window *win = join(OPTIONS(.rank = sparse_rank(index), .nr_ranks = NR_RANKS,
					      .nr_segments = NR_LOGS + 1));

	must(!bpe_window_resize(win, sparse_rank(index), COUNTERS, sizeof(struct counters) / 4));
	return win;
}

static inline void mixed_check(struct bpe_window *win, unsigned int index, uint32_t nr_steps)
{
	const struct counters *counters = view_of(win, sparse_rank(index), COUNTERS).data;
	uint64_t words = 0, records = 0;

	for (unsigned int log = 0; log < NR_LOGS; log++) {
		struct bpe_view view = view_of(win, sparse_rank(index), log);

		records += check_log(&view);
		words += view.nr_elements;
	}
	must(records && records == counters->records && words == counters->words);
	must(counters->tickets == records && counters->ticket_sum == records * (records - 1) / 2);
	must(index || counters->steps == nr_steps);
}

static inline void mixed_rank(unsigned int index, uint32_t nr_steps)
{
	struct bpe_window *win = mixed_join(index);
	unsigned int seed = index;

	must(!bpe_window_barrier(win, -1));
	for (uint32_t serial = 0; serial < nr_steps; serial++)
		mixed_step(win, index, serial, &seed);
	must(!bpe_window_barrier(win, -1));
	mixed_check(win, index, NR_RANKS * nr_steps);
	bpe_window_leave(win);
}

#endif /* BPE_SELFTESTS_WINDOW_KIT_H */
