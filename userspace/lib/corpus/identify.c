// SPDX-License-Identifier: MIT
/* Recognizing a training file, and finding its ids. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../internal.h"
#include "format.h"

#define LENGTHS_BATCH	4096

struct head {
	const char *data;
	size_t len;
};

static bool begins_with(struct head head, const char *magic, size_t len)
{
	return head.len >= len && !memcmp(head.data, magic, len);
}

static int fail_short_header(const char *format)
{
	return fail(-EBADMSG, "this %s file is cut short inside its header", format);
}

/* Returns where the value of @key begins, or an empty string. */
static const char *npy_value(const char *header, const char *key)
{
	const char *p = strstr(header, key);

	return p ? p + strlen(key) + strspn(p + strlen(key), ": ") : "";
}

static int parse_npy_type(const char *p, struct bpe_corpus_file *file)
{
	if (strlen(p) < 5 || p[0] != '\'' || !strchr("<|", p[1]) || !strchr("ui", p[2]) ||
	    !strchr("1248", p[3]) || p[4] != '\'')
		return fail(-EBADMSG,
			    "this NumPy array has the type %.*s, but ids are little-endian integers; convert it with astype('<u4')",
			    (int)min_u64(strcspn(p, ","), 16), p);
	file->id_size = p[3] - '0';
	file->is_signed = p[2] == 'i';
	return 0;
}

static int parse_npy_shape(const char *p, bool by_columns, struct bpe_corpus_file *file)
{
	unsigned int nr_long = 0;
	char *end;

	file->nr_ids = 1;
	for (p += *p == '('; *p >= '0' && *p <= '9'; p = end + strspn(end, ", ")) {
		uint64_t len = strtoull(p, &end, 10);

		nr_long += len > 1;
		if (__builtin_mul_overflow(file->nr_ids, len, &file->nr_ids))
			break;
	}
	if (*p != ')' || file->nr_ids > INT64_MAX / sizeof(uint64_t))
		return fail(-EBADMSG, "this NumPy file's header has no valid shape");
	if (by_columns && nr_long > 1)
		return fail(-EBADMSG,
			    "this NumPy array is in Fortran order; convert it with numpy.ascontiguousarray()");
	return 0;
}

static int identify_npy(struct head head, struct bpe_corpus_file *file)
{
	char header[BPE_CORPUS_HEAD_SIZE] = "";
	uint32_t len = 0;
	size_t start;

	if (head.len < NPY_PREAMBLE_SIZE + sizeof(uint16_t))
		return fail_short_header("NumPy");
	/* From version 2 on, the header's length has 32 bits. */
	start = NPY_PREAMBLE_SIZE + (head.data[strlen(NPY_MAGIC)] > 1 ? sizeof(uint16_t) : 0);
	memcpy(&len, head.data + NPY_LEN_OFFSET, start - NPY_LEN_OFFSET);
	if (len > sizeof(header) - start)
		return fail(-EBADMSG, "this NumPy file's header is too long for an array of ids");
	if (len > head.len - start)
		return fail_short_header("NumPy");
	memcpy(header, head.data + start, len);

	file->format = BPE_CORPUS_NPY;
	file->offset = start + len;
	return parse_npy_type(npy_value(header, "'descr'"), file) ?:
	       parse_npy_shape(npy_value(header, "'shape'"),
			       *npy_value(header, "'fortran_order'") == 'T', file);
}

/* The magic number and version could also be a count and an id, so the padding is checked too. */
static int identify_llmc(struct head head, struct bpe_corpus_file *file)
{
	uint32_t word[LLMC_HEADER_SIZE / sizeof(uint32_t)] = {};

	memcpy(word, head.data, min_u64(head.len, sizeof(word)));
	if (!(word[0] == LLMC_MAGIC_16 && word[1] == LLMC_VERSION_16) &&
	    !(word[0] == LLMC_MAGIC_32 && word[1] == LLMC_VERSION_32))
		return 0;
	for (size_t i = 3; i < ARRAY_SIZE(word); i++)
		if (word[i])
			return 0;
	if (head.len < sizeof(word))
		return fail_short_header("llm.c");
	file->format = BPE_CORPUS_LLMC;
	file->id_size = word[0] == LLMC_MAGIC_16 ? 2 : 4;
	file->offset = sizeof(word);
	file->nr_ids = word[2];
	return 0;
}

static int set_megatron_type(uint8_t type, const char *path, struct bpe_corpus_file *file)
{
	static const uint8_t sizes[] = {
		[MEGATRON_I32] = 4, [MEGATRON_I64] = 8, [MEGATRON_U16] = 2,
	};

	if (type >= ARRAY_SIZE(sizes) || !sizes[type])
		return fail(-EBADMSG, "%s has the type code %u, which is not one for ids", path, type);
	file->id_size = sizes[type];
	file->is_signed = type != MEGATRON_U16;
	return 0;
}

static int add_up_lengths(int fd, uint64_t nr, uint64_t *sum)
{
	uint32_t lengths[LENGTHS_BATCH];

	for (uint64_t done = 0; done < nr; done += LENGTHS_BATCH) {
		size_t batch = min_u64(nr - done, LENGTHS_BATCH);
		int err = read_all(fd, lengths, batch * sizeof(*lengths),
				   (off_t)(INDEX_HEADER_SIZE + done * sizeof(*lengths)));

		if (err)
			return err;
		for (size_t i = 0; i < batch; i++)
			*sum += lengths[i];
	}
	return 0;
}

/* An index of some other program's leaves @file as it is. */
static int read_index(int fd, const char *path, struct bpe_corpus_file *file)
{
	struct index_header header = {};
	struct stat st;
	uint64_t size;
	ssize_t got;
	int err;

	if (fstat(fd, &st) || !S_ISREG(st.st_mode))
		return 0;
	size = st.st_size;
	got = read_some(fd, &header, sizeof(header), 0);
	if (got < 0)
		return fail_errno((int)got, "cannot read %s", path);
	if (memcmp(header.magic, INDEX_MAGIC, min_u64(got, sizeof(header.magic))))
		return 0;
	if (header.sequences > size || header.starts > size ||
	    format_index_size(header.sequences, header.starts) > size)
		return fail(-EBADMSG, "its Megatron index, %s, is cut short", path);
	if (header.version != INDEX_VERSION)
		return fail(-EBADMSG, "its Megatron index, %s, has the unknown version %" PRIu64,
			    path, header.version);
	err = add_up_lengths(fd, header.sequences, &file->nr_ids);
	if (err)
		return fail_errno(err, "cannot read %s", path);
	file->format = BPE_CORPUS_MEGATRON;
	return set_megatron_type(header.type, path, file);
}

static int identify_megatron(const char *path, struct bpe_corpus_file *file)
{
	const char *ending = path ? strrchr(path, '.') : NULL;
	char *index;
	int fd, err;

	if (!ending || format_parse_ending(BPE_CORPUS_MEGATRON, ending))
		return 0;
	if (asprintf(&index, "%.*s.idx", (int)(ending - path), path) < 0)
		return fail_no_memory();
	fd = open(index, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0) {
		err = errno == ENOENT ? 0 : fail_errno(-errno, "cannot open %s", index);
	} else {
		err = read_index(fd, index, file);
		close(fd);
	}
	free(index);
	return err;
}

static int identify(struct head head, const char *path, struct bpe_corpus_file *file)
{
	int err;

	if (begins_with(head, INDEX_MAGIC, strlen(INDEX_MAGIC)))
		return fail(-EBADMSG, "this is a Megatron index; the ids are in the .bin file beside it");
	if (begins_with(head, NPY_MAGIC, strlen(NPY_MAGIC)))
		return identify_npy(head, file);
	err = identify_llmc(head, file);
	return err || file->format ? err : identify_megatron(path, file);
}

int bpe_corpus_identify(const struct bpe_context *ctx, const char *path, const void *head,
			size_t len, struct bpe_corpus_file *file)
{
	struct bpe_corpus_file ours = {};
	int err;

	if (!head || !file)
		return fail(-EINVAL, "bpe_corpus_identify() was passed a null pointer");
	err = need_vocab(ctx) ?: struct_check(file) ?:
	      identify((struct head){ head, len }, path, &ours);
	if (err)
		return err;
	if (!ours.format) {
		ours.format = BPE_CORPUS_RAW;
		ours.id_size = format_id_size(BPE_CORPUS_RAW, tok_vocab_info(ctx->vocab)->nr_ids);
		ours.nr_ids = BPE_TO_END;
	}
	struct_export(file, &ours, sizeof(ours));
	return 0;
}
