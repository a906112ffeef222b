// SPDX-License-Identifier: MIT
/* Checking and copying the caller's prompt, and reading its ranges. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "parts.h"

/* What fstat() said of recent descriptors, since most ranges share theirs with another. */
#define NR_SEEN		64

struct seen_file {
	bool valid;
	int fd;
	uint64_t size;
	dev_t dev;
	ino_t ino;
};

int fail_in_part(int err, size_t i)
{
	char name[32];

	snprintf(name, sizeof(name), "part %zu", i);
	return fail_in(err, name);
}

static int look_at(int fd, struct seen_file *file)
{
	struct stat st;

	if (fstat(fd, &st))
		return fail_reason(-EBADF, BPE_REASON_IN_FD, 0);
	if (!S_ISREG(st.st_mode))
		return fail_because(S_ISDIR(st.st_mode) ? -EISDIR : -EINVAL, BPE_REASON_NOT_REGULAR,
				    "a range must lie in a regular file; pass other input as text");
	*file = (struct seen_file){ true, fd, st.st_size, st.st_dev, st.st_ino };
	return 0;
}

static int check_range(const struct part *part, uint64_t size)
{
	if (part->offset <= size && part->len <= size - part->offset)
		return 0;
	return fail_because(-EINVAL, BPE_REASON_PAST_EOF,
			    "the range of %" PRIu64 " bytes at offset %" PRIu64
			    " goes past the end of its file, which has %" PRIu64 " bytes",
			    part->len, part->offset, size);
}

static int import_range(struct part *part, const struct bpe_part *theirs, struct seen_file *seen)
{
	struct seen_file *file = &seen[(unsigned int)theirs->fd % NR_SEEN];
	int err = file->valid && file->fd == theirs->fd ? 0 : look_at(theirs->fd, file);
	char byte;

	if (err)
		return err;
	part->fd = theirs->fd;
	part->offset = theirs->offset;
	part->dev = file->dev;
	part->ino = file->ino;
	/* Files such as those in /proc claim to be empty, and would silently give no ids. */
	if (part->len == BPE_TO_END && !file->size && read_some(part->fd, &byte, 1, 0) > 0)
		return fail_because(-EINVAL, BPE_REASON_NOT_REGULAR,
				    "its file does not report a size; read it, and pass it as text");
	if (part->len == BPE_TO_END)
		part->len = file->size - min_u64(part->offset, file->size);
	return check_range(part, file->size);
}

static int import_part(struct part *part, const struct bpe_part *from, size_t size,
		       struct seen_file *seen)
{
	struct bpe_part theirs;
	int err;

	if (from->size != size)
		return fail(-EINVAL, "its size field is %zu; set each to sizeof the struct",
			    from->size);
	err = struct_import(&theirs, sizeof(theirs), from);
	if (err)
		return err;
	if (theirs.reserved)
		return fail(-E2BIG, "the reserved field is not zero");
	if (theirs.flags & ~BPE_PART_OPTIONAL)
		return fail(-EINVAL, "unknown flags %#x", theirs.flags);
	if (theirs.kind > BPE_PART_RANGE)
		return fail(-EINVAL, "unknown kind %u", theirs.kind);

	*part = (struct part){
		.len = theirs.len,
		.markup = theirs.kind == BPE_PART_MARKUP,
		.optional = theirs.flags & BPE_PART_OPTIONAL,
	};
	if (theirs.kind == BPE_PART_RANGE)
		return import_range(part, &theirs, seen);
	part->text = theirs.text ?: "";
	return !theirs.text && theirs.len ? fail(-EINVAL, "its text is null") : 0;
}

static int import_parts(struct prompt *prompt, const struct bpe_part *theirs)
{
	struct seen_file seen[NR_SEEN] = {};

	for (size_t i = 0; i < prompt->nr_parts; i++) {
		const void *from = (const char *)theirs + i * theirs->size;
		int err = import_part(&prompt->parts[i], from, theirs->size, seen);

		if (!err && prompt->parts[i].len > BPE_PROMPT_MAX_LEN - prompt->len)
			err = fail(-E2BIG, "it makes the prompt longer than 1 GiB; shorten the prompt");
		if (err)
			return fail_in_part(err, i);
		prompt->len += prompt->parts[i].len;
		prompt->stored_len += prompt->parts[i].text ? 0 : prompt->parts[i].len;
	}
	return 0;
}

/* Makes a copy of @theirs the source of @job.  The caller frees job->source.prompt. */
int source_from_prompt(struct job *job, const struct bpe_prompt *theirs)
{
	struct bpe_prompt asked;
	struct prompt *prompt;
	int err = struct_import(&asked, sizeof(asked), theirs);

	if (err)
		return err;
	if (!theirs || (!asked.parts && asked.nr_parts))
		return fail(-EINVAL, "the prompt, or its array of parts, is null");
	if (job->options.flags & BPE_SPECIAL)
		return fail(-EINVAL, "BPE_SPECIAL does not apply to a prompt; put control tokens in markup");
	if (asked.nr_parts > PTRDIFF_MAX / 2 / sizeof(struct part))
		return fail(-E2BIG, "the prompt has too many parts");
	if (asked.nr_parts && asked.parts->size % _Alignof(struct bpe_part))
		return fail(-EINVAL, "part 0: its size field is %zu; set each to sizeof the struct",
			    asked.parts->size);
	job->options.flags &= ~BPE_STRICT;

	prompt = malloc(sizeof(*prompt) + asked.nr_parts * sizeof(struct part));
	if (!prompt)
		return fail_no_memory();
	*prompt = (struct prompt){
		.max_tokens = asked.max_tokens ?: UINT64_MAX,
		.starts = asked.starts,
		.drop_from = asked.nr_parts,
		.nr_parts = asked.nr_parts,
	};
	err = import_parts(prompt, asked.parts);
	if (err) {
		free(prompt);
		return err;
	}
	job->source = (struct source){ .kind = SOURCE_PROMPT, .prompt = prompt, .len = prompt->len };
	return 0;
}

/* Finds the range that made a request fail: its file is not readable, or has shrunk. */
int parts_check_ranges(const struct prompt *prompt)
{
	for (size_t i = 0; i < prompt->nr_parts; i++) {
		const struct part *part = &prompt->parts[i];
		struct seen_file file = {};
		int err;

		if (part->text || !part->len)
			continue;
		err = check_readable(part->fd) ?: look_at(part->fd, &file) ?:
		      check_range(part, file.size);
		if (err)
			return fail_in_part(err, i);
	}
	return 0;
}

/* Reads @len bytes at @pos of part @i, which is a range. */
int part_read(const struct prompt *prompt, size_t i, void *buf, uint64_t pos, size_t len)
{
	const struct part *part = &prompt->parts[i];
	int err = read_all(part->fd, buf, len, (off_t)(part->offset + pos));

	if (!err)
		return 0;
	if (err != -ENODATA && err != -EBADF)
		return fail_in_part(fail_errno(err, "cannot read its file"), i);
	return parts_check_ranges(prompt) ?:
	       fail_in_part(fail_reason(-EINVAL, BPE_REASON_PAST_EOF, 0), i);
}

uint64_t parts_kept_len(const struct prompt *prompt)
{
	uint64_t len = 0;

	for (size_t i = 0; i < prompt->nr_parts; i++)
		len += kept_len(prompt, i);
	return len;
}
