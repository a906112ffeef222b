// SPDX-License-Identifier: MIT
/* One part's ids, made on one of the host's threads as a device would make them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "run.h"

static int part_read(void *arg, uint64_t pos, void *buf, size_t len)
{
	struct part *part = arg;
	int err = part->poll.fn(part->poll.arg);

	if (err)
		return err;
	if (part->data)
		memcpy(buf, part->data + pos, len);
	else
		err = read_all(part->fd, buf, len, (off_t)(part->offset + pos));
	if (err)
		part->read_failed = true;
	return err;
}

static int make_room(struct part *part)
{
	return part->ids.nr + part->entries.nr > part->limit ? part->hand_over(part) : 0;
}

static int part_write(void *arg, const uint32_t *ids, size_t nr)
{
	struct part *part = arg;

	return make_room(part) ?: append_ids(&part->ids, ids, nr);
}

static int part_sequence(void *arg, uint64_t nr_ids)
{
	uint32_t entry = BPE_NVME_ENTRY_MORE + nr_ids;
	struct part *part = arg;

	if (nr_ids >= BPE_NVME_ENTRY_BLANK - BPE_NVME_ENTRY_MORE)
		return -EOVERFLOW;
	return make_room(part) ?: append_ids(&part->entries, &entry, 1);
}

static int part_record(void *arg, uint64_t pos __attribute__((unused)), enum tok_record_kind kind,
		       uint64_t nr_ids)
{
	uint32_t entry = kind ? BPE_NVME_ENTRY_BLANK + (kind - TOK_RECORD_BLANK) : nr_ids;
	struct part *part = arg;

	if (nr_ids >= BPE_NVME_ENTRY_BLANK)
		return -EOVERFLOW;
	return make_room(part) ?: append_ids(&part->entries, &entry, 1);
}

/* Hands over at once, so that the bad document's ids are the last in the output. */
static int part_uncut(void *arg, uint64_t pos)
{
	struct part *part = arg;

	part->uncut = true;
	part->uncut_pos = pos;
	return part->hand_over(part);
}

/* Where the first stretch of over max_uncut bytes without a cut starts, or TOK_NO_CUT. */
static size_t find_uncut(const struct run *run, const uint8_t *text, size_t len)
{
	size_t max = run->options.max_uncut, cut;

	for (size_t at = 0; len - at > max; at += cut) {
		cut = tok_find_last_cut(run->vocab, text + at, len - at, 0, max, 0);
		if (cut == TOK_NO_CUT)
			return at;
	}
	return TOK_NO_CUT;
}

/* Encodes the @len bytes of one document that start at a cut, at @pos of the part's text. */
static int encode_text(struct part *part, const struct run *run, struct tok_encoder *enc,
		       const uint8_t *text, uint64_t pos, size_t len, unsigned int flags)
{
	size_t uncut = find_uncut(run, text, len);

	if (uncut == TOK_NO_CUT && !part->cut_short)
		return tok_encode(enc, text, len, run->tok_flags | flags, &part->ids);
	part->uncut = true;
	/* A little way in, since the stretch may begin with the end of the line before. */
	part->uncut_pos = pos + (uncut == TOK_NO_CUT ? 0 : uncut + TOK_CUT_CONTEXT);
	return 0;
}

/* One document's text from @start to @end, which are cuts. */
static int encode_range(struct part *part, const struct run *run, struct tok_encoder *enc,
			uint64_t start, uint64_t end)
{
	void *text = malloc(end - start);
	int err;

	if (!text)
		return -ENOMEM;
	err = part_read(part, start, text, end - start) ?:
	      encode_text(part, run, enc, text, start, end - start,
			  (start ? TOK_FROM_CUT : 0) | (end < part->len ? TOK_TO_CUT : 0));
	free(text);
	return err;
}

/* The ends of a part of a file have yet to be moved to cuts. */
static int encode_in_file(struct part *part, const struct run *run, struct tok_encoder *enc,
			  const struct tok_records *text)
{
	uint64_t start = part->step.from, end = part->step.to;
	uint64_t too_far = text->mode ? UINT64_MAX : end + text->max_span + TOK_CUT_CONTEXT;
	int err = tok_find_part(run->vocab, text, &start, &end, min_u64(part->len, too_far));

	if (err || start == end)
		return err;
	part->cut_short = end == too_far;
	return text->mode ? tok_encode_records(enc, text, start, end) :
			    encode_range(part, run, enc, start, end);
}

void part_encode(struct part *part, const struct run *run, struct tok_encoder *enc)
{
	const struct step *step = &part->step;
	struct tok_records text = run_records(run, step->mode);

	if (step->from == step->to)
		return;
	text.len = part->len;
	text.read = part_read;
	text.write = part_write;
	text.sequence = part_sequence;
	text.record = part_record;
	text.uncut = part_uncut;
	text.arg = part;
	tok_encoder_set_poll(enc, part->poll);

	if (part->input)
		part->err = encode_in_file(part, run, enc, &text);
	else if (text.mode)
		part->err = tok_encode_records(enc, &text, 0, part->len);
	else
		part->err = encode_text(part, run, enc, part->data, 0, part->len,
					(step->from ? TOK_FROM_CUT : 0) |
					(step->last ? 0 : TOK_TO_CUT));
}
