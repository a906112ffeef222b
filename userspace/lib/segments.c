// SPDX-License-Identifier: MIT
/* A prompt's parts as the segments of a request, and the segments' starts as those of the parts. */
#include <stdlib.h>

#include "parts.h"

/* Returns NULL when out of memory. */
struct segments *segments_new(size_t room)
{
	struct segments *new = calloc(1, sizeof(*new) + room * (sizeof(*new->array) +
					 sizeof(*new->parts) + sizeof(*new->starts)));

	if (new) {
		new->parts = (size_t *)(new->array + room);
		new->starts = (uint32_t *)(new->parts + room);
	}
	return new;
}

void segments_add(struct segments *segments, struct bpe_segment segment, size_t part)
{
	segments->array[segments->nr] = segment;
	segments->starts[segments->nr] = BPE_NO_START;
	segments->parts[segments->nr++] = part;
}

/* The @len bytes at @pos of @part. */
struct bpe_segment segment_of(const struct part *part, uint64_t pos, uint64_t len)
{
	if (!part->text)
		return (struct bpe_segment){ .offset = part->offset + pos, .len = len, .fd = part->fd };
	return (struct bpe_segment){
		.offset = (uintptr_t)(part->text + pos),
		.len = len,
		.flags = BPE_SEG_LITERAL | (part->markup ? BPE_SEG_MARKUP : 0),
		.fd = -1,
	};
}

/* A whole pass, or NULL if it plainly is not one request.  The module knows the other limits. */
struct segments *segments_of_prompt(const struct prompt *prompt)
{
	uint64_t nr = 0, literal = 0, stored = 0;
	struct segments *segments;

	for (size_t i = 0; i < prompt->nr_parts; i++) {
		uint64_t len = kept_len(prompt, i);

		if (len && prompt->parts[i].foreign)
			return NULL;
		nr += len > 0;
		*(prompt->parts[i].text ? &literal : &stored) += len;
	}
	if (!stored || nr > BPE_MAX_SEGMENTS || literal > BPE_MAX_LITERAL ||
	    literal + stored > MAX_FETCHED_LEN)
		return NULL;

	segments = segments_new(nr);
	for (size_t i = 0; segments && i < prompt->nr_parts; i++)
		if (kept_len(prompt, i))
			segments_add(segments, segment_of(&prompt->parts[i], 0, prompt->parts[i].len),
				     i);
	return segments;
}

/* A request that counts the ids of @segments, and gets their starts. */
struct bpe_tokenize segments_request(const struct job *job, const struct segments *segments)
{
	struct bpe_tokenize req = ioctl_request(job->ctx->vocab, &(struct source){ .fd = -1 },
						job->options.flags);

	req.segments = (uintptr_t)segments->array;
	req.starts = (uintptr_t)segments->starts;
	req.nr_segments = segments->nr;
	for (uint32_t i = 0; i < segments->nr; i++)
		req.in_len += segments->array[i].len;
	return req;
}

void starts_forget(struct prompt *prompt)
{
	for (size_t i = 0; i < prompt->nr_parts; i++)
		prompt->parts[i].start = START_UNKNOWN;
}

/* Enters the starts from a request that gave @nr_ids, after @base ids from earlier ones. */
int starts_enter(struct prompt *prompt, const struct segments *segments, uint64_t base,
		 uint64_t nr_ids)
{
	for (uint32_t i = 0; i < segments->nr; i++) {
		struct part *part;

		if (segments->parts[i] == NO_PART || segments->starts[i] == BPE_NO_START)
			continue;
		part = &prompt->parts[segments->parts[i]];
		if (segments->starts[i] > nr_ids || part->start != START_UNKNOWN)
			return fail_bad_result();
		part->start = base + segments->starts[i];
	}
	return 0;
}

/* Checks that a pass has given every part a start, in order, and gives the empty parts theirs. */
int starts_finish(const struct job *job, uint64_t nr_ids)
{
	const struct tok_vocab *vocab = job->ctx->vocab;
	struct prompt *prompt = job->source.prompt;
	uint64_t next = nr_ids;

	if (next && vocab && tok_vocab_info(vocab)->eos != TOK_NO_ID &&
	    !(job->options.flags & BPE_NO_BOS))
		next--;
	for (size_t i = prompt->nr_parts; i--;) {
		struct part *part = &prompt->parts[i];

		if (!kept_len(prompt, i))
			part->start = next;
		if (part->start > next)
			return fail_bad_result();
		next = part->start;
	}
	return 0;
}
