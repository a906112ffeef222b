/* SPDX-License-Identifier: MIT */
/* Prompts as a retrieval service makes them: chat markup, stored passages and a question. */
#ifndef BPE_SELFTESTS_PASSAGES_H
#define BPE_SELFTESTS_PASSAGES_H

#include <bpe/prompt.h>

#include "macros.h"
#include "offload_kit.h"

#define STORE_LEN	(32 * MiB)
#define PAGE		(4 * KiB)
#define PASSAGE_LEN	(2 * KiB)
#define NR_PASSAGES	32
#define MAX_FILES	16
#define MAX_PARTS	(2 * NR_PASSAGES + 3)

/* prompt_python.py has the same. */
#define OPENING		"<|start_header_id|>system<|end_header_id|>\n\nAnswer from these passages." \
			"<|eot_id|><|start_header_id|>user<|end_header_id|>\n\n"
#define BETWEEN		"\n\n"
#define QUESTION	"Which of these functions can fail, and what does it return then?"
#define CLOSING		"<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"

/* The first STORE_LEN bytes of the prose, divided among files of one length. */
struct store {
	int nr_files;
	int fds[MAX_FILES];
};

struct shape {
	int nr_passages;
	size_t passage_len;
	const struct store *store;
};

/**
 * struct sample - one prompt
 * @stored: with its passages as ranges of the store
 * @in_memory: with its passages as text
 * @stored_parts: the parts of @stored
 * @memory_parts: the parts of @in_memory
 * @ids: those that the host gives for @in_memory
 * @nr_ids: their number
 */
struct sample {
	struct bpe_prompt stored;
	struct bpe_prompt in_memory;
	struct bpe_part stored_parts[MAX_PARTS];
	struct bpe_part memory_parts[MAX_PARTS];
	uint32_t *ids;
	size_t nr_ids;
};

/* Read-ahead is off, so that the host reads only the pages that hold its passages. */
static inline void store_create(struct store *store, int nr_files)
{
	size_t len = STORE_LEN / nr_files;

	store->nr_files = nr_files;
	for (int i = 0; i < nr_files; i++) {
		int fd = prose_file(".", 0);

		ensure(write(fd, prose + i * len, len) == (ssize_t)len && !fsync(fd));
		ensure(!posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
		store->fds[i] = fd;
	}
}

static inline void store_evict(const struct store *store)
{
	for (int i = 0; i < store->nr_files; i++)
		ensure(!posix_fadvise(store->fds[i], 0, 0, POSIX_FADV_DONTNEED));
}

static inline void add_part(struct sample *sample, uint32_t kind, const char *text, size_t len)
{
	struct bpe_part part = { .size = sizeof(part), .kind = kind, .text = text, .len = len };

	sample->stored_parts[sample->stored.nr_parts++] = part;
	sample->memory_parts[sample->in_memory.nr_parts++] = part;
}

static inline void add_passage(struct sample *sample, const struct shape *shape, size_t at)
{
	struct bpe_part *part = &sample->stored_parts[sample->stored.nr_parts];
	size_t file_len = STORE_LEN / shape->store->nr_files;

	add_part(sample, BPE_PART_TEXT, prose + at, shape->passage_len);
	part->kind = BPE_PART_RANGE;
	part->text = NULL;
	part->fd = shape->store->fds[at / file_len];
	part->offset = at % file_len;
	add_part(sample, BPE_PART_MARKUP, BETWEEN, strlen(BETWEEN));
}

/* Any byte of a page may be the first, and no page is in two passages or two files. */
static inline size_t take_place(const struct shape *shape, int passage, bool *taken)
{
	size_t file_len = STORE_LEN / shape->store->nr_files, at;
	size_t slot_len = (shape->passage_len + 2 * PAGE - 1) / PAGE * PAGE;
	static unsigned int seed = 1;

	do {
		at = passage % shape->store->nr_files * file_len +
		     rand_r(&seed) % (file_len / slot_len) * slot_len;
	} while (taken[at / PAGE]);
	taken[at / PAGE] = true;
	return at + rand_r(&seed) % PAGE;
}

static inline uint32_t *encode_prompt(const struct bpe_prompt *prompt, uint32_t backend,
				      struct bpe_result *result)
{
	const struct bpe_encode_options options = { .size = sizeof(options), .backend = backend };
	uint32_t *ids;

	*result = (struct bpe_result){ .size = sizeof(*result) };
	ensure(!bpe_encode_parts(ctx, prompt, &options, &ids, result) && !result->reason);
	return ids;
}

/* Reading one of the @nr prompts caches nothing of another.  Each call gives new ones. */
static inline struct sample *samples_create(const struct shape *shape, int nr)
{
	struct sample *samples = calloc(nr, sizeof(*samples));
	bool taken[STORE_LEN / PAGE] = {};
	struct bpe_result result;

	ensure(samples && shape->nr_passages <= NR_PASSAGES);
	ensure((shape->passage_len + 2 * PAGE) * shape->nr_passages * nr < STORE_LEN);
	for (struct sample *s = samples; s < samples + nr; s++) {
		s->stored = (struct bpe_prompt){ .size = sizeof(s->stored), .parts = s->stored_parts };
		s->in_memory = s->stored;
		s->in_memory.parts = s->memory_parts;
		add_part(s, BPE_PART_MARKUP, OPENING, strlen(OPENING));
		for (int i = 0; i < shape->nr_passages; i++)
			add_passage(s, shape, take_place(shape, i, taken));
		add_part(s, BPE_PART_TEXT, QUESTION, strlen(QUESTION));
		add_part(s, BPE_PART_MARKUP, CLOSING, strlen(CLOSING));
		s->ids = encode_prompt(&s->in_memory, BPE_BACKEND_HOST, &result);
		s->nr_ids = result.nr_tokens;
	}
	return samples;
}

static inline void samples_free(struct sample *samples, int nr)
{
	for (int i = 0; i < nr; i++)
		bpe_free(samples[i].ids);
	free(samples);
}

/* Ends the program unless @ids are the sample's.  Frees them. */
static inline void check_ids_of(const struct sample *sample, uint32_t *ids, size_t nr)
{
	if (nr != sample->nr_ids || memcmp(ids, sample->ids, nr * sizeof(*ids)) != 0) {
		fprintf(stderr, "a prompt's ids differ from those of its text in memory\n");
		exit(1);
	}
	bpe_free(ids);
}

#endif /* BPE_SELFTESTS_PASSAGES_H */
