// SPDX-License-Identifier: MIT
/*
 * A pass over a prompt that is too much for one request.  Each request gets a text window
 * of the joined text, as long as the limits allow, and tokenizes the middle of it.  The
 * device moves both ends of that to cuts, so the requests together give the ids of one pass.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"

/* One segment is kept for add_anchor(). */
#define MAX_SEGMENTS	(BPE_MAX_SEGMENTS - 1)
/* A window that runs out of files before it is this long goes on with literals. */
#define MIN_WINDOW_LEN	(16 * KiB)
/* The most text after the part in which the device is at first to look for a cut. */
#define MAX_CUT_SEARCH	(64 * KiB)

struct split {
	struct job *job;
	struct prompt *prompt;
	int module;
	const struct part *anchor;	/* a range that the device can read */
	uint64_t context;		/* the device's cut_context */
	uint64_t max_len;		/* of a window */
	uint64_t len;			/* of the joined text */

	uint64_t pos;			/* how much of that is done */
	uint64_t nr_ids;		/* that it gave */
	size_t first;			/* the part in which the next window begins */
	uint64_t first_pos;		/* where that part begins */

	/* The window, which is the joined text from @from up to @to. */
	uint64_t from, to;
	struct segments *segments;
	const struct part *files[BPE_MAX_FILES];
	unsigned int nr_files;
	uint64_t literal_len;
	char *copies;			/* the ranges that it has as literals */
};

static int query_range(const struct split *s, const struct part *part, struct bpe_query *query)
{
	int err = module_query(s->module, part->fd, query);

	if (!err && !(query->features & BPE_QUERY_SEGMENTS))
		return fail_too_old(query, "prompts from parts");
	if (!err && s->anchor && !same_disk(part->dev, s->anchor->dev))
		return fail_reason(-EXDEV, BPE_REASON_CROSS_DEVICE, 0);
	return err;
}

/* The first range that a device can read decides which device is used. */
static int find_device(struct split *s)
{
	const struct part *last = NULL;
	struct failure failure;
	int first_err = 0;

	for (size_t i = 0; i < s->prompt->nr_parts; i++) {
		struct part *part = &s->prompt->parts[i];
		struct bpe_query query;
		int err;

		if (part->text || !part->len)
			continue;
		if (last && last->fd == part->fd) {
			part->foreign = last->foreign;
			continue;
		}
		last = part;
		err = query_range(s, part, &query);
		part->foreign = err;
		if (err && !first_err) {
			first_err = fail_in_part(err, i);
			failure_save(&failure);
		} else if (!err && !s->anchor) {
			s->anchor = part;
			s->context = query.cut_context;
			s->max_len = min_u64(query.max_to_memory ?: 1, MAX_FETCHED_LEN);
		}
	}
	return s->anchor ? 0 : failure_restore(first_err, &failure);
}

/* Whether the window has the file of @part, or has room for it. */
static bool add_file(struct split *s, const struct part *part)
{
	for (unsigned int i = 0; i < s->nr_files; i++)
		if (s->files[i]->dev == part->dev && s->files[i]->ino == part->ino)
			return true;
	if (s->nr_files == BPE_MAX_FILES)
		return false;
	s->files[s->nr_files++] = part;
	return true;
}

/* Adds as much of part @i, from @pos on, as the window has room for. */
static int add_part(struct split *s, size_t i, uint64_t pos)
{
	struct part part = s->prompt->parts[i];
	/* One byte is kept for add_anchor(). */
	uint64_t len = min_u64(part.len - pos, s->max_len - 1 - (s->to - s->from));
	size_t begins = pos ? NO_PART : i;

	if (!len || s->segments->nr == MAX_SEGMENTS)
		return 0;
	if (part.text || part.foreign || !add_file(s, &s->prompt->parts[i])) {
		if (!part.text && !part.foreign && s->to - s->from >= MIN_WINDOW_LEN + 2 * s->context)
			return 0;
		len = min_u64(len, BPE_MAX_LITERAL - s->literal_len);
		if (!part.text) {
			int err = part_read(s->prompt, i, s->copies + s->literal_len, pos, len);

			if (err)
				return err;
			part.text = s->copies + s->literal_len;
			pos = 0;
		}
		s->literal_len += len;
	}
	if (len)
		segments_add(s->segments, segment_of(&part, pos, len), begins);
	s->to += len;
	return 0;
}

static int fill_window(struct split *s)
{
	uint64_t part_pos;
	int err = 0;

	/* One byte more than the context tells the module that the text does not start here. */
	s->from = s->pos - min_u64(s->pos, s->context + 1);
	s->to = s->from;
	s->segments->nr = 0;
	s->nr_files = 0;
	s->literal_len = 0;
	while (s->first_pos + kept_len(s->prompt, s->first) <= s->from)
		s->first_pos += kept_len(s->prompt, s->first++);

	part_pos = s->first_pos;
	for (size_t i = s->first; !err && i < s->prompt->nr_parts && s->to >= part_pos; i++) {
		if (kept_len(s->prompt, i))
			err = add_part(s, i, s->to - part_pos);
		part_pos += kept_len(s->prompt, i);
	}
	return err;
}

/*
 * A request needs a segment in a file, so a window of literals gets one stored byte that
 * no cut depends on: after the text that follows the part, or else before the context.
 * Returns the number of bytes that it has put before the window.
 */
static unsigned int add_anchor(struct split *s)
{
	struct segments *segments = s->segments;
	uint32_t nr = segments->nr;

	segments_add(segments, segment_of(s->anchor, 0, 1), NO_PART);
	if (s->to < s->len)
		return 0;
	memmove(segments->array + 1, segments->array, nr * sizeof(*segments->array));
	memmove(segments->parts + 1, segments->parts, nr * sizeof(*segments->parts));
	segments->array[0] = segment_of(s->anchor, 0, 1);
	segments->parts[0] = NO_PART;
	return 1;
}

/* How much of the window to tokenize, leaving the device text in which to find a cut. */
static uint64_t part_len(const struct split *s)
{
	uint64_t len = s->to - min_u64(s->pos, s->to);

	if (s->to == s->len)
		return len;
	len -= min_u64(len, s->context);
	return len - min_u64(len / 4, MAX_CUT_SEARCH);
}

/* Tokenizes the @len bytes that come next, which lie @offset bytes into the window. */
static int send_part(struct split *s, uint64_t offset, uint64_t len)
{
	struct bpe_tokenize req = segments_request(s->job, s->segments);
	uint64_t max_tokens = s->prompt->max_tokens;
	int err;

	ioctl_set_part(&req, offset, len);
	if (s->to < s->len)
		req.flags |= BPE_F_TEXT_AFTER;
	err = staged_request(s->job, s->module, &req, s->job->sink.array,
			     max_tokens - min_u64(s->nr_ids, max_tokens)) ?:
	      starts_enter(s->prompt, s->segments, s->nr_ids, req.nr_tokens);
	if (err)
		return err;
	s->pos += len;
	s->nr_ids += req.nr_tokens;
	return 0;
}

static int send_window(struct split *s)
{
	uint64_t len = part_len(s), offset = s->pos - s->from;
	int err;

	if (!len)
		return fail_reason(-E2BIG, BPE_REASON_SEGMENT_LIMIT, 0);
	if (!s->nr_files)
		offset += add_anchor(s);
	/* A shorter part may end before the stretch that has no cut, which a later window holds. */
	do {
		err = send_part(s, offset, len);
		len /= 2;
	} while (err && len && bpe_error_reason() == BPE_REASON_NO_CUT && s->to < s->len);
	return err;
}

static int pass_on_host(struct split *s)
{
	if (!s->job->ctx->vocab)
		return fail(-EINVAL,
			    "the parts that are left have no range on the device; pass a vocabulary to bpe_open(), so that the host can tokenize them");
	return parts_host_pass(s->job, &s->nr_ids);
}

static int send_all(struct split *s)
{
	if (!s->len)
		return pass_on_host(s);
	starts_forget(s->prompt);
	while (s->pos < s->len) {
		int err = fill_window(s);

		if (err)
			return err;
		/* The whole text leaves no place for a byte that does not count. */
		if (!s->nr_files && !s->pos && s->to == s->len)
			return pass_on_host(s);
		err = send_window(s);
		if (err && (!reason_has(bpe_error_reason(), REASON_WANTS_LESS) ||
			    s->to - s->from < 8 * s->context + KiB))
			return err;
		if (err)
			s->max_len = (s->to - s->from) / 2;
	}
	return starts_finish(s->job, s->nr_ids);
}

int parts_split_pass(struct job *job, int module, uint64_t *nr_ids)
{
	struct split s = {
		.job = job,
		.prompt = job->source.prompt,
		.module = module,
		.len = parts_kept_len(job->source.prompt),
		.segments = segments_new(BPE_MAX_SEGMENTS),
		.copies = malloc(BPE_MAX_LITERAL),
	};
	int err = s.segments && s.copies ? find_device(&s) ?: send_all(&s) : fail_no_memory();

	*nr_ids = s.nr_ids;
	free(s.copies);
	free(s.segments);
	return err;
}
