/* SPDX-License-Identifier: MIT */
/* Reading ids for bpe decode, in any of its formats and in bounded memory. */
#ifndef BPE_CLI_IDS_H
#define BPE_CLI_IDS_H

#include "cli.h"

enum ids_format {
	IDS_DETECT,
	IDS_TEXT,
	IDS_BIN,
	IDS_MEGATRON,
	IDS_LLMC,
	IDS_NPY,
	IDS_RAW,
	IDS_RAW16,
	IDS_RAW32,
};

typedef int (*id_fn)(void *arg, const uint32_t *ids, size_t nr);

/* An id_fn returns this, and takes none of the ids, for the reader to report the unknown one. */
#define ID_UNKNOWN	(-1)

#define WRONG_VOCAB	"is not in the vocabulary; was it made with another one?"
/* Follows a message about bytes that could be ids with no header. */
#define MAYBE_RAW	" (a raw file, or a Megatron .bin without its .idx, needs --format raw)"

/* The caller sets the members up to @arg, and zeroes the rest. */
struct reader {
	const struct bpe_context *ctx;
	const struct input *in;
	const char *path;	/* NULL for standard input */
	id_fn take;
	void *arg;

	bool at_end;
	int status;		/* non-zero after a read error, which has been reported */
	size_t pos, len;
	unsigned char buffer[64 << 10];
};

/* ids.c */
int read_ids(struct reader *r, enum ids_format format);

/* ids_buffer.c */
bool reader_refill(struct reader *r, size_t need);

/* Whether @need more bytes are left.  If so, they are in the buffer from @r->pos on. */
static inline bool reader_has(struct reader *r, size_t need)
{
	return r->len - r->pos >= need || reader_refill(r, need);
}

/* ids_text.c: for a reader that has its first bytes in its buffer. */
bool looks_like_text(const struct reader *r);
int read_text(struct reader *r);

#endif /* BPE_CLI_IDS_H */
