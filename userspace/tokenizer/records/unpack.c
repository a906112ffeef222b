// SPDX-License-Identifier: MIT
/* gzip and zstd, through zlib and libzstd. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "macros.h"
#include "tokenizer/unpack.h"

#define RAW_SIZE	(128 * KiB)

/* The stored bytes from @pos to @len of @raw have yet to be decoded. */
struct tok_unpacker {
	struct tok_packed packed;
	z_stream gzip;
	ZSTD_DCtx *zstd;
	bool in_frame;		/* the data may not end here */
	bool eof;
	uint64_t nr_read;
	size_t pos;
	size_t len;
	uint8_t raw[RAW_SIZE];
};

enum tok_packing tok_packing_of(const void *head, size_t len)
{
	const uint8_t *bytes = head;

	if (len >= 2 && !memcmp(bytes, "\x1f\x8b", 2))
		return TOK_PACKING_GZIP;
	if (len >= 4 && !memcmp(bytes, "\x28\xb5\x2f\xfd", 4))
		return TOK_PACKING_ZSTD;
	/* A skippable frame, which pzstd puts first. */
	if (len >= 4 && (bytes[0] & 0xf0) == 0x50 && !memcmp(bytes + 1, "\x2a\x4d\x18", 3))
		return TOK_PACKING_ZSTD;
	return TOK_PACKING_NONE;
}

static ssize_t step_copy(struct tok_unpacker *u, void *buf, size_t len)
{
	len = min_u64(len, u->len - u->pos);
	memcpy(buf, u->raw + u->pos, len);
	u->pos += len;
	return (ssize_t)len;
}

static ssize_t step_gzip(struct tok_unpacker *u, void *buf, size_t len)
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
		return -ENOMEM;
	if (ret != Z_OK && ret != Z_STREAM_END && ret != Z_BUF_ERROR)
		return -EBADMSG;
	u->in_frame = ret != Z_STREAM_END;
	u->pos = z->next_in - u->raw;
	return z->next_out - (uint8_t *)buf;
}

static ssize_t step_zstd(struct tok_unpacker *u, void *buf, size_t len)
{
	ZSTD_inBuffer in = { u->raw, u->len, u->pos };
	ZSTD_outBuffer out = { buf, len, 0 };
	size_t ret;

	if (!u->in_frame && u->pos == u->len)
		return 0;
	ret = ZSTD_decompressStream(u->zstd, &out, &in);
	if (ZSTD_getErrorCode(ret) == ZSTD_error_memory_allocation)
		return -ENOMEM;
	if (ZSTD_getErrorCode(ret) == ZSTD_error_frameParameter_windowTooLarge &&
	    u->packed.max_window_log)
		return -EFBIG;
	if (ZSTD_isError(ret))
		return -EBADMSG;
	u->in_frame = ret;
	u->pos = in.pos;
	return (ssize_t)out.pos;
}

static const struct {
	const char *name;
	ssize_t (*step)(struct tok_unpacker *u, void *buf, size_t len);
} packings[] = {
	[TOK_PACKING_NONE] = { "plain", step_copy },
	[TOK_PACKING_GZIP] = { "gzip", step_gzip },
	[TOK_PACKING_ZSTD] = { "zstd", step_zstd },
};

const char *tok_packing_name(enum tok_packing packing)
{
	return packings[packing].name;
}

ssize_t tok_unpack(struct tok_unpacker *u, void *buf, size_t len)
{
	for (;;) {
		ssize_t n = packings[u->packed.packing].step(u, buf, len);

		if (n)
			return n;
		if (u->pos < u->len)
			continue;
		if (u->eof)
			return u->in_frame ? -ENODATA : 0;
		n = u->packed.read(u->packed.arg, u->raw, RAW_SIZE);
		if (n < 0)
			return n;
		u->pos = 0;
		u->len = n;
		u->nr_read += n;
		u->eof = !n;
	}
}

uint64_t tok_unpacker_consumed(const struct tok_unpacker *u)
{
	return u->nr_read - (u->len - u->pos);
}

static bool start_zstd(struct tok_unpacker *u)
{
	/* Some well-known corpora are made with --long=31. */
	int log = (int)u->packed.max_window_log ?:
		  ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound;

	u->zstd = ZSTD_createDCtx();
	return u->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax, log));
}

struct tok_unpacker *tok_unpacker_new(const struct tok_packed *packed)
{
	struct tok_unpacker *u = calloc(1, sizeof(*u));

	if (!u)
		return NULL;
	u->packed = *packed;
	if ((packed->packing == TOK_PACKING_GZIP && inflateInit2(&u->gzip, 16 + MAX_WBITS)) ||
	    (packed->packing == TOK_PACKING_ZSTD && !start_zstd(u))) {
		tok_unpacker_free(u);
		return NULL;
	}
	return u;
}

void tok_unpacker_free(struct tok_unpacker *u)
{
	if (!u)
		return;
	if (u->packed.packing == TOK_PACKING_GZIP)
		inflateEnd(&u->gzip);
	ZSTD_freeDCtx(u->zstd);
	free(u);
}
