/* SPDX-License-Identifier: MIT */
/* What the tests of <bpe/prompt.h> share.  Their ranges lie in a prose_file(). */
#ifndef BPE_SELFTESTS_PROMPT_KIT_H
#define BPE_SELFTESTS_PROMPT_KIT_H

#include <bpe/prompt.h>

#include "queue_kit.h"

#define MAX_PARTS	10000

/* A prompt that is being put together.  Each range also points to its text. */
static struct bpe_part parts[MAX_PARTS];
static size_t nr_parts;

struct outcome {
	int err;
	uint32_t backend;
	uint64_t nr_ids;
	uint32_t *ids;
	uint64_t *starts;
};

static inline struct bpe_part *add_part(enum bpe_part_kind kind, const char *text, size_t len)
{
	ensure(nr_parts < MAX_PARTS);
	parts[nr_parts] = (struct bpe_part){
		.size = sizeof(struct bpe_part), .kind = kind, .text = text, .len = len,
	};
	return &parts[nr_parts++];
}

static inline struct bpe_part *add_markup(const char *text)
{
	return add_part(BPE_PART_MARKUP, text, strlen(text));
}

static inline struct bpe_part *add_range(int fd, size_t offset, size_t len)
{
	struct bpe_part *part = add_part(BPE_PART_RANGE, prose + offset, len);

	part->fd = fd;
	part->offset = offset;
	return part;
}

/* Adds parts of every kind, some empty or optional, from the first @size bytes of the prose. */
static inline void add_random(unsigned int *seed, size_t nr, int fd, size_t size, size_t max_len)
{
	while (nr--) {
		size_t len = rand_r(seed) % (rand_r(seed) % 3 ? max_len : 4);
		size_t offset = rand_r(seed) % (size - len);
		struct bpe_part *part = add_range(fd, offset, len);

		part->kind = rand_r(seed) % 3;
		part->flags = rand_r(seed) % 2 ? BPE_PART_OPTIONAL : 0;
	}
}

static inline struct bpe_prompt prompt_of(const struct bpe_part *array, uint64_t max_tokens)
{
	uint64_t *starts = calloc(nr_parts + 1, sizeof(*starts));

	ensure(starts);
	return (struct bpe_prompt){ sizeof(struct bpe_prompt), array, nr_parts, max_tokens, starts };
}

static inline struct outcome encode_with(struct bpe_context *context, const struct bpe_part *array,
					 enum bpe_backend backend, uint64_t max_tokens)
{
	struct bpe_encode_options options = { .size = sizeof(options), .backend = backend };
	struct bpe_result result = { .size = sizeof(result) };
	struct bpe_prompt prompt = prompt_of(array, max_tokens);
	struct outcome got = { .starts = prompt.starts };

	got.err = bpe_encode_parts(context, &prompt, &options, &got.ids, &result);
	got.nr_ids = result.nr_tokens;
	got.backend = result.backend;
	return got;
}

static inline struct outcome encode_prompt(enum bpe_backend backend, uint64_t max_tokens)
{
	return encode_with(ctx, parts, backend, max_tokens);
}

static inline void outcome_free(struct outcome outcome)
{
	bpe_free(outcome.ids);
	free(outcome.starts);
}

static inline int error_of(enum bpe_backend backend)
{
	struct outcome got = encode_prompt(backend, 0);

	outcome_free(got);
	return got.err;
}

static inline bool message_has(const char *words)
{
	if (!strstr(bpe_error_message(), words))
		fprintf(stderr, "# the message is: %s\n", bpe_error_message());
	return strstr(bpe_error_message(), words);
}

/* The reference: on the host, from memory, with no limit, emptying one part after another. */
static inline struct outcome encode_naively(uint64_t max_tokens)
{
	static struct bpe_part left[MAX_PARTS];
	size_t from = nr_parts;
	struct outcome want;

	for (size_t i = 0; i < nr_parts; i++) {
		left[i] = parts[i];
		left[i].kind = parts[i].kind == BPE_PART_MARKUP ? BPE_PART_MARKUP : BPE_PART_TEXT;
	}
	for (;;) {
		want = encode_with(ctx, left, BPE_BACKEND_HOST, 0);
		ensure(!want.err);
		if (!max_tokens || want.nr_ids <= max_tokens)
			break;
		while (from && !left[from - 1].flags)
			from--;
		if (!from) {
			want.err = -EMSGSIZE;
			break;
		}
		left[--from].len = 0;
		outcome_free(want);
	}
	for (size_t i = from; i < nr_parts; i++)
		want.starts[i] = left[i].flags ? BPE_DROPPED : want.starts[i];
	return want;
}

/* Whether @got is what the reference gives, and came from @backend.  Frees @got. */
static inline bool is_as_naive(struct outcome got, enum bpe_backend backend, uint64_t max_tokens)
{
	struct outcome want;
	bool same;

	if (got.err && got.err != -EMSGSIZE)
		fprintf(stderr, "# %s\n", bpe_error_message());
	want = encode_naively(max_tokens);
	same = got.err == want.err && got.nr_ids == want.nr_ids && got.backend == backend;
	if (same && !got.err)
		same = !memcmp(got.starts, want.starts, nr_parts * sizeof(*got.starts)) &&
		       (!got.nr_ids || !memcmp(got.ids, want.ids, got.nr_ids * sizeof(*got.ids)));
	if (!same)
		fprintf(stderr, "# back end %u gave %d and %ju ids, for %d and %ju\n", got.backend,
			got.err, (uintmax_t)got.nr_ids, want.err, (uintmax_t)want.nr_ids);
	outcome_free(want);
	outcome_free(got);
	return same;
}

static inline bool encodes_right(enum bpe_backend backend, uint64_t max_tokens)
{
	return is_as_naive(encode_prompt(backend, max_tokens), backend, max_tokens);
}

/* Posts the prompt, and returns the array that will get its starts. */
static inline uint64_t *post_prompt(struct bpe_queue *queue, uint64_t tag, enum bpe_backend backend,
				    uint64_t max_tokens)
{
	struct bpe_prompt prompt = prompt_of(parts, max_tokens);
	struct bpe_request req = {
		.size = sizeof(req), .tag = tag, .backend = backend, .input = BPE_FROM_PARTS,
		.prompt = &prompt,
	};

	ensure(bpe_queue_submit(queue, &req, 1) == 1);
	return prompt.starts;
}

static inline struct outcome outcome_of(struct bpe_completion done, uint64_t *starts)
{
	return (struct outcome){ done.error, done.backend, done.nr_tokens, done.ids, starts };
}

static inline bool queues_right(struct bpe_queue *queue, enum bpe_backend backend,
				uint64_t max_tokens)
{
	uint64_t *starts = post_prompt(queue, 0, backend, max_tokens);

	return is_as_naive(outcome_of(next_completion(queue), starts), backend, max_tokens);
}

#endif /* BPE_SELFTESTS_PROMPT_KIT_H */
