// SPDX-License-Identifier: MIT
/* A long range is encoded in chunks that end at cuts, so that it takes bounded memory. */
#include <errno.h>

#include "prompt.h"

/* A fuzzer's inputs are short, and must cross the ends of chunks. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define CHUNK_SIZE	512
#else
#define CHUNK_SIZE	(256 * KiB)
#endif

struct prompt {
	struct window *window;
	const struct segment_list *segments;
	struct tok_encoder *encoder;
	struct packed *packed;
	struct tok_part *parts;		/* one for each segment */
	struct tok_ids ids;		/* of one chunk */
	uint64_t nr_ids;		/* of the chunks before it */
	size_t nr_entries;
};

/* Gives an entry to the segments that begin before @position and have none yet. */
static void skip_segments(struct prompt *p, uint64_t position)
{
	const struct segment_list *segments = p->segments;

	while (p->nr_entries < segments->nr && segments->at[p->nr_entries].position < position) {
		packed_add_entry(p->packed, BPE_NVME_NO_START);
		p->nr_entries++;
	}
}

static int find_chunk_end(struct window *window, uint64_t start, size_t max_span, uint64_t *end)
{
	const struct tok_records text = window_records(window);
	uint64_t from = start + CHUNK_SIZE, limit = MIN(window->end, from + max_span);
	int err;

	*end = window->end;
	if (from >= window->end)
		return 0;
	err = tok_find_boundary(window->vocab, &text, from, limit, end);
	return !err && *end == limit && limit < window->end ? -E2BIG : err;
}

static int encode_chunk(struct prompt *p, const uint8_t *text, uint64_t start, uint64_t end)
{
	size_t first = segments_find(p->segments, start);
	size_t last = segments_find(p->segments, end - 1);
	unsigned int flags = window_tok_flags(p->window, start, end) & ~TOK_PARTS;
	int err;

	for (size_t i = first; i <= last; i++)
		p->parts[i] = (struct tok_part){
			.offset = MAX(p->segments->at[i].position, start) - start,
			.markup = p->segments->at[i].markup,
		};
	p->ids.nr = 0;
	err = tok_encode_parts(p->encoder, text, end - start, p->parts + first, last - first + 1,
			       flags, &p->ids);
	if (err)
		return err;

	/* A segment that began before this chunk has its entry already. */
	for (; p->nr_entries <= last; p->nr_entries++)
		packed_add_entry(p->packed, p->nr_ids + p->parts[p->nr_entries].start);
	packed_add_ids(p->packed, p->ids.id, p->ids.nr);
	p->nr_ids += p->ids.nr;
	return 0;
}

static int read_and_encode(struct prompt *p, uint64_t start, uint64_t end)
{
	uint8_t *text = malloc(end - start);
	int err = text ? window_read(p->window, start, text, end - start) : -ENOMEM;

	if (!err)
		err = encode_chunk(p, text, start, end);
	free(text);
	return err;
}

int prompt_encode(struct window *window, struct tok_encoder *encoder, size_t max_span,
		  struct packed *packed, uint64_t *nr_ids)
{
	struct prompt p = {
		.window = window,
		.segments = &window->job->segments,
		.encoder = encoder,
		.packed = packed,
		.parts = calloc(window->job->segments.nr, sizeof(*p.parts)),
	};
	int err = p.parts ? 0 : -ENOMEM;

	skip_segments(&p, window->start);
	for (uint64_t start = window->start, end; !err && start < window->end; start = end)
		err = find_chunk_end(window, start, max_span, &end) ?:
		      read_and_encode(&p, start, end);
	skip_segments(&p, UINT64_MAX);

	*nr_ids = p.nr_ids;
	free(p.ids.id);
	free(p.parts);
	return err;
}
