// SPDX-License-Identifier: MIT
/* Telling the formats of ids apart, and reading the binary ones. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bpe/corpus.h>

#include "ids.h"

#define UNFINISHED	UINT32_MAX
#define NO_SIZE		UINT64_MAX
/* No vocabulary has an id whose upper 16 bits reach this. */
#define MAX_UPPER_HALF	32
#define BATCH		4096

static const char *const corpus_names[] = {
	[BPE_CORPUS_MEGATRON] = "Megatron",
	[BPE_CORPUS_LLMC] = "llm.c",
	[BPE_CORPUS_NPY] = "NumPy",
};

/* The bytes in a regular file from the start of the buffer on, or NO_SIZE for a stream. */
static uint64_t input_size(const struct reader *r)
{
	off_t position = lseek(r->in->fd, 0, SEEK_CUR);
	struct stat st;

	if (r->at_end)
		return r->len;
	if (fstat(r->in->fd, &st) || !S_ISREG(st.st_mode) || position < 0 || position > st.st_size)
		return NO_SIZE;
	return st.st_size - position + r->len;
}

static uint64_t load(const unsigned char *p, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, p, size);
	return le64toh(value);
}

/* The bin format has no entry in enum bpe_corpus_format, so its format is 0. */
static struct bpe_corpus_file bin_layout(const struct reader *r)
{
	return (struct bpe_corpus_file){
		.id_size = sizeof(uint32_t),
		.offset = sizeof(uint32_t),
		.nr_ids = r->len < sizeof(uint32_t) ? 0 : load(r->buffer, sizeof(uint32_t)),
	};
}

static bool has_size(const struct bpe_corpus_file *file, uint64_t size)
{
	return size == file->offset + file->nr_ids * file->id_size;
}

/* Checks that @len bytes after the header are the ids that @file should have. */
static int check_len(const struct reader *r, const struct bpe_corpus_file *file, uint64_t len)
{
	const char *name = r->in->name, *format = corpus_names[file->format];
	const char *source = file->format == BPE_CORPUS_MEGATRON ? ".idx" : "header";
	uint64_t nr = len / file->id_size;

	if (file->format == BPE_CORPUS_RAW)
		return len % file->id_size ?
		       failure("%s: ends inside an id: cut short, or not %u-bit ids", name,
			       8 * file->id_size) : 0;
	if (has_size(file, file->offset + len))
		return 0;
	if (!file->format && nr < file->nr_ids)
		return failure("%s: ends after %" PRIu64 " of %" PRIu64
			       " ids: cut short, or not in the bin format" MAYBE_RAW,
			       name, nr, file->nr_ids);
	if (!file->format)
		return failure("%s: has more data after its %" PRIu64
			       " ids: not a single result in the bin format" MAYBE_RAW,
			       name, file->nr_ids);
	if (nr < file->nr_ids)
		return failure("%s: is cut short: it ends after %" PRIu64 " of the %" PRIu64
			       " ids that its %s %s declares", name, nr, file->nr_ids, format, source);
	return failure("%s: has more data after the %" PRIu64 " ids that its %s %s declares", name,
		       file->nr_ids, format, source);
}

static int take_id(struct reader *r, const struct bpe_corpus_file *file, uint64_t index)
{
	uint64_t id = load(r->buffer + r->pos, file->id_size);
	uint64_t byte = file->offset + index * file->id_size;
	int status;

	r->pos += file->id_size;
	if (file->is_signed && id >> (8 * file->id_size - 1))
		return failure("%s: byte %" PRIu64 ": a negative number is not an id", r->in->name,
			       byte);
	status = id > UINT32_MAX ? ID_UNKNOWN : r->take(r->arg, &(uint32_t){ id }, 1);
	if (status != ID_UNKNOWN)
		return status;
	return failure("%s: byte %" PRIu64 ": id %" PRIu64 " " WRONG_VOCAB "%s", r->in->name, byte,
		       id, !file->format && input_size(r) == NO_SIZE ? MAYBE_RAW : "");
}

/* Returns all the bits that are set in any value.  With a constant @size, each is one load. */
static inline uint64_t load_ids(uint32_t *ids, const unsigned char *p, size_t nr, size_t size)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < nr; i++) {
		uint64_t id = load(p + i * size, size);

		ids[i] = id;
		bits |= id;
	}
	return bits;
}

/* Takes @nr ids from the buffer at once, or else one at a time to find the place of a bad one. */
static int take_ids(struct reader *r, const struct bpe_corpus_file *file, uint64_t index, size_t nr)
{
	const unsigned char *p = r->buffer + r->pos;
	size_t size = file->id_size;
	int status = ID_UNKNOWN;
	static uint32_t ids[BATCH];
	uint64_t bits = size == 2 ? load_ids(ids, p, nr, 2) :
			size == 4 ? load_ids(ids, p, nr, 4) : load_ids(ids, p, nr, size);

	if (!(bits >> MIN(8 * size - !!file->is_signed, 32)))
		status = r->take(r->arg, ids, nr);
	if (status != ID_UNKNOWN) {
		r->pos += nr * size;
		return status;
	}
	status = 0;
	for (size_t i = 0; i < nr && !status; i++)
		status = take_id(r, file, index + i);
	return status;
}

/* The header is in the buffer.  If the size is known, a wrong one fails before any id is read. */
static int read_packed(struct reader *r, const struct bpe_corpus_file *file)
{
	uint64_t size = input_size(r), nr = 0;

	if (size != NO_SIZE && check_len(r, file, size - file->offset))
		return EXIT_FAILURE;
	r->pos = file->offset;
	while (nr < file->nr_ids && reader_has(r, file->id_size)) {
		size_t more = MIN(MIN(file->nr_ids - nr, BATCH), (r->len - r->pos) / file->id_size);
		int status = take_ids(r, file, nr, more);

		if (status)
			return status;
		nr += more;
	}
	reader_has(r, 1);
	return r->status ?: check_len(r, file, nr * file->id_size + (r->len - r->pos));
}

static int read_bin(struct reader *r)
{
	const struct bpe_corpus_file file = bin_layout(r);

	if (r->len < file.offset)
		return failure("%s: too short for the bin format's count" MAYBE_RAW, r->in->name);
	if (file.nr_ids == UNFINISHED)
		return failure("%s: this result was never finished; encode the text again",
			       r->in->name);
	return read_packed(r, &file);
}

/* Read as 16-bit ids, 32-bit ones would seem valid, with a low id after each. */
static bool seems_wide(const struct reader *r)
{
	for (size_t i = 2; i + 2 <= r->len; i += 4)
		if (load(r->buffer + i, 2) >= MAX_UPPER_HALF)
			return false;
	return r->len && !(r->at_end && r->len % 4);
}

static int read_raw(struct reader *r, uint32_t id_size)
{
	return read_packed(r, &(struct bpe_corpus_file){
		.format = BPE_CORPUS_RAW, .id_size = id_size, .nr_ids = BPE_TO_END,
	});
}

static int identify(const struct reader *r, const char *path, struct bpe_corpus_file *file)
{
	*file = (struct bpe_corpus_file){ .size = sizeof(*file) };
	if (bpe_corpus_identify(r->ctx, path, r->buffer, r->len, file))
		return failure("%s: %s", r->in->name, bpe_error_message());
	return 0;
}

static int read_as_raw(struct reader *r)
{
	struct bpe_corpus_file file;

	if (identify(r, NULL, &file))
		return EXIT_FAILURE;
	if (file.format != BPE_CORPUS_RAW)
		return failure("%s: has a header, in the %s format; leave out --format", r->in->name,
			       corpus_names[file.format]);
	if (file.id_size == 2 && seems_wide(r))
		return failure("%s: seems to hold 32-bit ids, though 16 bits suit this vocabulary; choose --format raw16 or raw32",
			       r->in->name);
	return read_raw(r, file.id_size);
}

static int read_as_corpus(struct reader *r, enum bpe_corpus_format format)
{
	struct bpe_corpus_file file;

	if (identify(r, format == BPE_CORPUS_MEGATRON ? r->path : NULL, &file))
		return EXIT_FAILURE;
	if (file.format == format)
		return read_packed(r, &file);
	if (format == BPE_CORPUS_MEGATRON)
		return failure("%s: is not a .bin file with a Megatron .idx beside it; without one, use --format raw",
			       r->in->name);
	return failure("%s: has no %s header", r->in->name, corpus_names[format]);
}

/* Whether the buffer has nothing but what numbers and lists of them are written with. */
static bool is_plain_text(const struct reader *r)
{
	for (size_t i = 0; i < r->len; i++)
		if (!r->buffer[i] || !strchr("0123456789[], \t\r\n", r->buffer[i]))
			return false;
	return r->len;
}

/* An .idx may be left over from an earlier file of the same name. */
static int read_detected(struct reader *r)
{
	const struct bpe_corpus_file bin = bin_layout(r);
	struct bpe_corpus_file file = { .size = sizeof(file) };
	int err = bpe_corpus_identify(r->ctx, r->path, r->buffer, r->len, &file);
	uint64_t size = input_size(r);
	bool is_text = looks_like_text(r);
	bool is_whole = is_text ? is_plain_text(r) : has_size(&bin, size);

	if (err && !is_whole)
		return failure("%s: %s", r->in->name, bpe_error_message());
	if (!err && file.format != BPE_CORPUS_RAW) {
		if (!is_whole)
			return read_packed(r, &file);
		if (has_size(&file, size))
			return failure("%s: could be in the %s or the %s format; choose one with --format",
				       r->in->name, is_text ? "text" : "bin",
				       corpus_names[file.format]);
	}
	return is_text ? read_text(r) : read_bin(r);
}

int read_ids(struct reader *r, enum ids_format format)
{
	reader_refill(r, BPE_CORPUS_HEAD_SIZE);
	if (r->status)
		return r->status;
	switch (format) {
	case IDS_TEXT:
		return read_text(r);
	case IDS_BIN:
		return read_bin(r);
	case IDS_MEGATRON:
		return read_as_corpus(r, BPE_CORPUS_MEGATRON);
	case IDS_LLMC:
		return read_as_corpus(r, BPE_CORPUS_LLMC);
	case IDS_NPY:
		return read_as_corpus(r, BPE_CORPUS_NPY);
	case IDS_RAW:
		return read_as_raw(r);
	case IDS_RAW16:
		return read_raw(r, 2);
	case IDS_RAW32:
		return read_raw(r, 4);
	default:
		return read_detected(r);
	}
}
