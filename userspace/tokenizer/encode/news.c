// SPDX-License-Identifier: MIT
/*
 * Two threads would each merge a new word, and so miss a third more often than one.  Entering
 * another thread's result in the short cache costs a small part of a miss.
 */
#include "encode.h"
#include "tokenizer/workers.h"

/* What a thread gives must not overwrite what it takes. */
#define RING_SIZE	(2UL * MAX_NEWS)
/* A thread takes at most this many times what it gives, so many threads do not flood it. */
#define MAX_TAKEN	4
/* A thread may take this many entries more, so it gets some even if it gives none. */
#define FREE_NEWS	16

/* Entries are numbered from 0, and the last RING_SIZE before @end are kept. */
struct tok_news {
	pthread_mutex_t lock;
	uint64_t end;
	uint64_t seen[TOK_MAX_THREADS];
	struct short_entry ring[RING_SIZE];
};

struct tok_news *tok_news_new(void)
{
	struct tok_news *news = aligned_alloc(_Alignof(struct tok_news), sizeof(*news));

	if (news) {
		pthread_mutex_init(&news->lock, NULL);
		tok_news_clear(news);
	}
	return news;
}

void tok_news_free(struct tok_news *news)
{
	if (news)
		pthread_mutex_destroy(&news->lock);
	free(news);
}

void tok_news_clear(struct tok_news *news)
{
	news->end = 0;
	memset(news->seen, 0, sizeof(news->seen));
}

/* Replaces the @nr entries with the newest that the thread has not seen, and returns how many. */
static size_t swap_entries(struct tok_news *news, unsigned int thread, struct short_entry *entry,
			   size_t nr)
{
	size_t taken = min_size(MAX_TAKEN * nr + FREE_NEWS, MAX_NEWS);
	uint64_t end;

	pthread_mutex_lock(&news->lock);
	end = news->end;
	taken = min_u64(taken, end - news->seen[thread]);
	for (size_t i = 0; i < nr; i++)
		news->ring[(end + i) % RING_SIZE] = entry[i];
	for (size_t i = 0; i < taken; i++)
		entry[i] = news->ring[(end - taken + i) % RING_SIZE];
	news->end = end + nr;
	news->seen[thread] = end + nr;
	pthread_mutex_unlock(&news->lock);
	return taken;
}

void tok_news_exchange(struct tok_news *news, struct tok_encoder *enc, unsigned int thread)
{
	struct tok_memory *memory = &enc->memory;
	size_t nr = swap_entries(news, thread, memory->news, memory->nr_news);
	size_t nr_added = memory->shorts.nr_added;

	tok_short_enter_all(&memory->shorts, memory->news, nr);
	memory->nr_news = 0;
	/* Most news is never used, so it counts half towards growing the cache. */
	memory->shorts.nr_added -= (memory->shorts.nr_added - nr_added) / 2;
}
