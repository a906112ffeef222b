// SPDX-License-Identifier: MIT
/* A text that is read from start to end: a pipe, or a gzip or zstd file. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "run.h"

/* The bytes from @pos to @len of @first were read to find the packing, and come before the rest. */
struct unpacker {
	struct run *run;
	const struct input *input;
	int fd;
	enum tok_packing packing;
	struct tok_unpacker *text;
	bool read_failed;	/* The failure has been described. */
	bool has_text;
	bool eof;
	uint64_t nr_read;
	size_t pos;
	size_t len;
	uint8_t first[HEAD_SIZE];
};

/* The progress callback can stop a run whose pipe is silent. */
static ssize_t read_input(struct unpacker *u, void *buf, size_t len)
{
	struct pollfd pfd = { .fd = u->fd, .events = POLLIN };
	ssize_t n;

	if (u->eof)
		return 0;
	do {
		int err = progress_tick(u->run);

		if (err)
			return err;
		n = poll(&pfd, 1, TOK_POLL_MS);
	} while (!n || (n < 0 && errno == EINTR));

	n = read_some(u->fd, buf, len, u->input->is_pipe ? -1 : (off_t)u->nr_read);
	if (n < 0)
		return fail_errno((int)n, "%s", input_name(u->input));
	u->nr_read += n;
	u->eof = !n;
	return input_has_changed(u->input, u->fd) ? fail_changed(u->input) : n;
}

static ssize_t read_stored(void *arg, void *buf, size_t len)
{
	struct unpacker *u = arg;
	ssize_t n;

	if (u->pos < u->len) {
		len = min_u64(len, u->len - u->pos);
		memcpy(buf, u->first + u->pos, len);
		u->pos += len;
		return (ssize_t)len;
	}
	/* Read little for the first block of text, since the device may do the rest. */
	n = read_input(u, buf, u->has_text ? len : min_u64(len, 2UL * HEAD_SIZE));
	u->read_failed = n < 0;
	return n;
}

static int fail_unpack(const struct unpacker *u, int err)
{
	if (u->read_failed)
		return err;
	if (err == -ENOMEM)
		return fail_no_memory();
	return fail(-EBADMSG, "%s: the %s data is %s; get the file again, as even --skip-bad stops here",
		    input_name(u->input), tok_packing_name(u->packing),
		    err == -ENODATA ? "truncated" : "corrupt");
}

ssize_t unpacker_read(struct unpacker *u, void *buf, size_t len)
{
	size_t done = 0;

	while (done < len) {
		/* A little compressed data can give text for a long time. */
		ssize_t n = progress_tick(u->run);

		if (n)
			return n;
		n = tok_unpack(u->text, (char *)buf + done, len - done);
		if (n < 0)
			return fail_unpack(u, (int)n);
		if (!n)
			break;
		done += n;
	}
	u->has_text = true;
	return (ssize_t)done;
}

static int start(struct unpacker *u)
{
	struct tok_packed packed = { .read = read_stored, .arg = u };

	while (u->len < TOK_PACKING_HEAD && !u->eof) {
		ssize_t n = read_input(u, u->first + u->len, HEAD_SIZE - u->len);

		if (n < 0)
			return (int)n;
		u->len += n;
	}
	u->packing = tok_packing_of(u->first, u->len);
	packed.packing = u->packing;
	u->text = tok_unpacker_new(&packed);
	return u->text ? 0 : fail_no_memory();
}

int unpacker_open(struct run *run, struct reader *reader)
{
	struct unpacker *u = calloc(1, sizeof(*u));
	int err;

	if (!u)
		return fail_no_memory();
	u->run = run;
	u->input = reader->input;
	u->fd = reader->fd;
	u->len = reader->head_len;
	u->nr_read = reader->head_len;
	memcpy(u->first, reader->head, reader->head_len);
	reader->unpacker = u;
	err = start(u);
	reader->packing = u->packing;
	return err;
}

uint64_t unpacker_consumed(const struct unpacker *u)
{
	return tok_unpacker_consumed(u->text);
}

void unpacker_close(struct unpacker *u)
{
	if (!u)
		return;
	tok_unpacker_free(u->text);
	free(u);
}
