// SPDX-License-Identifier: MIT
/* A text that is read from start to end: a pipe, or a gzip or zstd file. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "run.h"

#define RAW_SIZE	(128 * KiB)

struct unpacker {
	struct run *run;
	const struct input *input;
	int fd;
	enum packing packing;
	z_stream gzip;
	ZSTD_DCtx *zstd;
	bool in_frame;		/* the data may not end here */
	bool eof;
	uint64_t nr_read;
	size_t pos;
	size_t len;
	uint8_t raw[RAW_SIZE];
};

/* Appends to @u->raw.  The progress callback can stop a run whose pipe is silent. */
static int read_raw(struct unpacker *u)
{
	struct pollfd pfd = { .fd = u->fd, .events = POLLIN };
	ssize_t n;

	do {
		int err = progress_tick(u->run);

		if (err)
			return err;
		n = poll(&pfd, 1, TOK_POLL_MS);
	} while (!n || (n < 0 && errno == EINTR));

	n = read_some(u->fd, u->raw + u->len, RAW_SIZE - u->len,
		      u->input->is_pipe ? -1 : (off_t)u->nr_read);
	if (n < 0)
		return fail_errno((int)n, "%s", input_name(u->input));
	u->len += n;
	u->nr_read += n;
	u->eof = !n;
	return input_has_changed(u->input, u->fd) ? fail_changed(u->input) : 0;
}

static int fail_damaged(const struct unpacker *u, const char *how)
{
	return fail(-EBADMSG, "%s: the %s data is %s; get the file again, as even --skip-bad stops here",
		    input_name(u->input), u->packing == PACKING_GZIP ? "gzip" : "zstd", how);
}

static ssize_t step_copy(struct unpacker *u, void *buf, size_t len)
{
	len = min_u64(len, u->len - u->pos);
	memcpy(buf, u->raw + u->pos, len);
	u->pos += len;
	return (ssize_t)len;
}

static ssize_t step_gzip(struct unpacker *u, void *buf, size_t len)
{
	z_stream *z = &u->gzip;
	int ret;

	if (!u->in_frame) {
		/* gzip(1) allows zeros after a member. */
		while (u->pos < u->len && !u->raw[u->pos])
			u->pos++;
		if (u->pos == u->len)
			return 0;
		inflateReset(z);
	}
	z->next_in = u->raw + u->pos;
	z->avail_in = u->len - u->pos;
	z->next_out = buf;
	z->avail_out = min_u64(len, UINT_MAX);
	ret = inflate(z, Z_NO_FLUSH);
	if (ret == Z_MEM_ERROR)
		return fail_no_memory();
	if (ret != Z_OK && ret != Z_STREAM_END && ret != Z_BUF_ERROR)
		return fail_damaged(u, "corrupt");
	u->in_frame = ret != Z_STREAM_END;
	u->pos = z->next_in - u->raw;
	return z->next_out - (uint8_t *)buf;
}

static ssize_t step_zstd(struct unpacker *u, void *buf, size_t len)
{
	ZSTD_inBuffer in = { u->raw, u->len, u->pos };
	ZSTD_outBuffer out = { buf, len, 0 };
	size_t ret;

	if (!u->in_frame && u->pos == u->len)
		return 0;
	ret = ZSTD_decompressStream(u->zstd, &out, &in);
	if (ZSTD_getErrorCode(ret) == ZSTD_error_memory_allocation)
		return fail_no_memory();
	if (ZSTD_isError(ret))
		return fail_damaged(u, "corrupt");
	u->in_frame = ret;
	u->pos = in.pos;
	return (ssize_t)out.pos;
}

ssize_t unpacker_read(struct unpacker *u, void *buf, size_t len)
{
	static ssize_t (*const steps[])(struct unpacker *u, void *buf, size_t len) = {
		[PACKING_NONE] = step_copy,
		[PACKING_GZIP] = step_gzip,
		[PACKING_ZSTD] = step_zstd,
	};
	size_t done = 0;

	while (done < len) {
		/* A little compressed data can give text for a long time. */
		ssize_t n = progress_tick(u->run) ?:
			    steps[u->packing](u, (char *)buf + done, len - done);

		if (!n && u->pos == u->len) {
			if (u->eof)
				return u->in_frame ? fail_damaged(u, "truncated") : (ssize_t)done;
			u->pos = 0;
			u->len = 0;
			n = read_raw(u);
		}
		if (n < 0)
			return n;
		done += n;
	}
	return (ssize_t)done;
}

static int start(struct unpacker *u)
{
	while (u->len < sizeof(uint32_t) && !u->eof) {
		int err = read_raw(u);

		if (err)
			return err;
	}
	u->packing = sniff_packing(u->raw, u->len);
	if (u->packing == PACKING_GZIP && inflateInit2(&u->gzip, 16 + MAX_WBITS) != Z_OK)
		return fail_no_memory();
	if (u->packing == PACKING_ZSTD) {
		u->zstd = ZSTD_createDCtx();
		if (!u->zstd)
			return fail_no_memory();
		/* Some well-known corpora are made with --long=31. */
		ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax,
				       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	}
	return 0;
}

int unpacker_open(struct run *run, const struct reader *reader, struct unpacker **unpacker)
{
	struct unpacker *u = calloc(1, sizeof(*u));

	if (!u)
		return fail_no_memory();
	u->run = run;
	u->input = reader->input;
	u->fd = reader->fd;
	u->len = reader->head_len;
	u->nr_read = reader->head_len;
	memcpy(u->raw, reader->head, reader->head_len);
	*unpacker = u;
	return start(u);
}

uint64_t unpacker_consumed(const struct unpacker *u)
{
	return u->nr_read - (u->len - u->pos);
}

void unpacker_close(struct unpacker *u)
{
	if (!u)
		return;
	if (u->packing == PACKING_GZIP)
		inflateEnd(&u->gzip);
	ZSTD_freeDCtx(u->zstd);
	free(u);
}
