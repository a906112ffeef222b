// SPDX-License-Identifier: MIT
/* One part's ids, made on one of the host's threads as a device would make them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "run.h"

/* Positions that are examined for a cut at a time. */
#define CUT_WINDOW	(4 * KiB)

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

/* A part in which no record starts looks no further, so a huge record takes linear time. */
static int encode_records(struct part *part, const struct run *run, struct tok_encoder *enc)
{
	struct tok_records records = run_records(run, part->step.mode);
	uint64_t start = 0, end = part->len;

	records.len = part->len;
	records.read = part_read;
	records.write = part_write;
	records.record = part_record;
	records.uncut = part_uncut;
	records.arg = part;
	if (part->input) {
		int err = tok_find_record(&records, part->step.from, part->step.to, &start);

		if (err || start == part->step.to)
			return err;
		err = tok_find_record(&records, part->step.to, part->len, &end);
		if (err)
			return err;
	}
	return tok_encode_records(enc, &records, start, end);
}

/* As tok_find_record(), inside one document. */
static int find_cut(struct part *part, const struct run *run, uint64_t from, uint64_t limit,
		    uint64_t *cut)
{
	uint8_t window[CUT_WINDOW + 2UL * TOK_CUT_CONTEXT];

	*cut = from ? limit : 0;
	for (; from && from < limit; from += CUT_WINDOW) {
		uint64_t start = from - min_u64(from, TOK_CUT_CONTEXT);
		uint64_t end = min_u64(from + CUT_WINDOW + TOK_CUT_CONTEXT, part->len);
		int err = part_read(part, start, window, end - start);
		size_t found;

		if (err)
			return err;
		found = tok_find_cut(run->vocab, window, end - start, from - start,
				     (start ? TOK_FROM_CUT : 0) |
				     (end < part->len ? TOK_TO_CUT : 0));
		if (found != TOK_NO_CUT) {
			*cut = min_u64(start + found, limit);
			break;
		}
	}
	return 0;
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

static int encode_range(struct part *part, const struct run *run, struct tok_encoder *enc)
{
	uint64_t too_far = part->step.to + run->options.max_uncut + TOK_CUT_CONTEXT;
	uint64_t start, end;
	void *text;
	int err = find_cut(part, run, part->step.from, part->step.to, &start);

	if (err || start == part->step.to)
		return err;
	err = find_cut(part, run, part->step.to, min_u64(part->len, too_far), &end);
	if (err)
		return err;
	part->cut_short = end == too_far;
	text = malloc(end - start);
	if (!text)
		return -ENOMEM;
	err = part_read(part, start, text, end - start) ?:
	      encode_text(part, run, enc, text, start, end - start,
			  (start ? TOK_FROM_CUT : 0) | (end < part->len ? TOK_TO_CUT : 0));
	free(text);
	return err;
}

void part_encode(struct part *part, const struct run *run, struct tok_encoder *enc)
{
	const struct step *step = &part->step;

	if (step->from == step->to)
		return;
	tok_encoder_set_poll(enc, part->poll);
	if (step->mode != BPE_NVME_RECORD_NONE)
		part->err = encode_records(part, run, enc);
	else if (part->input)
		part->err = encode_range(part, run, enc);
	else
		part->err = encode_text(part, run, enc, part->data, 0, part->len,
					(step->from ? TOK_FROM_CUT : 0) |
					(step->last ? 0 : TOK_TO_CUT));
}
