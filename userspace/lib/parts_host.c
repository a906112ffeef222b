// SPDX-License-Identifier: MIT
/* The host back end for prompts: read each range once, and tokenize the joined text. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "parts.h"
#include "team.h"

/* The kernel cuts longer advice short, at the disk's read-ahead size. */
#define ADVICE_LEN	(128 * KiB)
/* The caller's check runs between two reads. */
#define READ_LEN	(4 * MiB)

struct joined {
	struct job *job;
	struct tok_part *parts;	/* one for each of the prompt's; a dropped one is empty */
	char *all;		/* the text of the first pass */
	const char *text;	/* that of this pass */
	struct tok_ids counted;	/* the ids, if the caller wants only their number */
};

/* Starts to read exactly the pages of the ranges from part @first on, and waits for none. */
static int start_reads(struct job *job, size_t first)
{
	const struct prompt *prompt = job->source.prompt;
	int err = 0;

	for (size_t i = first; i < prompt->nr_parts; i++) {
		const struct part *part = &prompt->parts[i];
		uint64_t len = part->text ? 0 : kept_len(prompt, i);

		for (uint64_t pos = 0; !err && pos < len; pos += ADVICE_LEN) {
			posix_fadvise(part->fd, (off_t)(part->offset + pos),
				      (off_t)min_u64(len - pos, ADVICE_LEN), POSIX_FADV_WILLNEED);
			err = job_check(job);
		}
	}
	return err;
}

static bool read_cached(const struct part *part, char *to)
{
	return part->len <= READ_LEN &&
	       preadv2(part->fd, &(struct iovec){ to, part->len }, 1, (off_t)part->offset,
		       RWF_NOWAIT) == (ssize_t)part->len;
}

static int read_range(struct job *job, size_t i, char *to)
{
	const struct prompt *prompt = job->source.prompt;
	uint64_t len = prompt->parts[i].len;
	int err = 0;

	for (uint64_t pos = 0; !err && pos < len; pos += READ_LEN)
		err = job_check(job) ?:
		      part_read(prompt, i, to + pos, pos, min_u64(len - pos, READ_LEN));
	return err;
}

/* A cached range takes one system call.  The first that is not starts all the others. */
static int join_all(struct job *job, char *to)
{
	const struct prompt *prompt = job->source.prompt;
	bool started = false;
	int err = 0;

	for (size_t i = 0; !err && i < prompt->nr_parts; to += kept_len(prompt, i++)) {
		const struct part *part = &prompt->parts[i];

		if (!kept_len(prompt, i))
			continue;
		if (part->text) {
			memcpy(to, part->text, part->len);
		} else if (started) {
			err = read_range(job, i, to);
		} else if (!read_cached(part, to)) {
			started = true;
			err = start_reads(job, i) ?: read_range(job, i, to);
		}
	}
	return err;
}

/* Copies the parts that are left from @from, which has every part. */
static void join_kept(const struct prompt *prompt, const char *from, char *to)
{
	for (size_t i = 0; i < prompt->nr_parts; from += prompt->parts[i++].len)
		to = mempcpy(to, from, kept_len(prompt, i));
}

static int encode_joined(struct joined *j, size_t len, struct tok_ids *ids)
{
	struct job *job = j->job;
	struct spread_text text = {
		.text = j->text, .len = len, .out = ids,
		.parts = j->parts, .nr_parts = job->source.prompt->nr_parts,
	};
	struct tok_encoder *enc;
	int err;

	if (team_size(job, len) > 1)
		return spread_encode(job, &text);
	enc = encoder_get(job->ctx);
	if (!enc)
		return fail_no_memory();
	tok_encoder_set_poll(enc, job_poll(job));
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): joined_close() frees the text. */
	err = tok_encode_parts(enc, text.text, len, text.parts, text.nr_parts,
			       tok_flags_of(job->options.flags), ids);
	tok_encoder_set_poll(enc, (struct tok_poll){ 0 });
	encoder_put(job->ctx, enc);
	return err && !job->stopped ? fail_tokenizer(err) : err;
}

static int pass(struct joined *j, uint64_t *nr_ids)
{
	struct job *job = j->job;
	struct prompt *prompt = job->source.prompt;
	struct tok_ids *ids = job->sink.array ?: &j->counted;
	size_t len = 0;
	int err;

	for (size_t i = 0; i < prompt->nr_parts; len += kept_len(prompt, i++))
		j->parts[i] = (struct tok_part){ .offset = len, .markup = prompt->parts[i].markup };
	ids->nr = 0;
	err = encode_joined(j, len, ids);
	if (err)
		return err;
	for (size_t i = 0; i < prompt->nr_parts; i++)
		prompt->parts[i].start = j->parts[i].start;
	density_learn(job->ctx, len, ids->nr);
	*nr_ids = ids->nr;
	return 0;
}

static int joined_open(struct joined *j, struct job *job)
{
	const struct prompt *prompt = job->source.prompt;

	*j = (struct joined){
		.job = job,
		.parts = calloc(prompt->nr_parts + 1, sizeof(*j->parts)),
		.all = malloc(prompt->len + 1),
	};
	if (!j->parts || !j->all)
		return fail_no_memory();
	j->text = j->all;
	return join_all(job, j->all);
}

static void joined_close(struct joined *j)
{
	free(j->counted.id);
	free(j->all);
	free(j->parts);
}

/* One pass for the device back end, when no part that is left lies on the device. */
int parts_host_pass(struct job *job, uint64_t *nr_ids)
{
	struct joined j;
	int err = joined_open(&j, job);

	if (!err)
		err = pass(&j, nr_ids);
	joined_close(&j);
	return err;
}

static int pass_until_it_fits(struct joined *j)
{
	const struct prompt *prompt = j->job->source.prompt;
	char *kept = malloc(prompt->len);
	uint64_t nr_ids = 0;
	int ret;

	if (!kept)
		return fail_no_memory();
	j->text = kept;
	do {
		join_kept(prompt, j->all, kept);
		ret = pass(j, &nr_ids) ?: fit_prompt(j->job, nr_ids);
	} while (ret == FIT_AGAIN);
	free(kept);
	return ret;
}

int parts_host_encode(struct job *job)
{
	uint64_t nr_ids = 0;
	struct joined j;
	int ret;

	/* A device that failed may have dropped parts. */
	fit_restart(job->source.prompt);
	ret = joined_open(&j, job);
	if (!ret)
		ret = pass(&j, &nr_ids) ?: fit_prompt(job, nr_ids);
	if (ret == FIT_AGAIN)
		ret = pass_until_it_fits(&j);
	joined_close(&j);
	return ret;
}
