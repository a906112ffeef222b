// SPDX-License-Identifier: MIT
/* The bytes, sizes and names of each format's files. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../internal.h"
#include "format.h"

#define LLMC_FILE_TOKENS	100000000
#define NPY_HEADER_SIZE		128
#define MEGATRON_WIDE_VOCAB	65500
#define INDEX_BATCH		2048

uint32_t format_id_size(enum bpe_corpus_format format, uint32_t nr_ids)
{
	return nr_ids <= (format == BPE_CORPUS_MEGATRON ? MEGATRON_WIDE_VOCAB - 1 : 65536) ? 2 : 4;
}

int format_choose(struct layout *layout, const struct output_config *config)
{
	if (config->format < BPE_CORPUS_MEGATRON || config->format > BPE_CORPUS_NPY)
		return fail(-EINVAL, "there is no output format %u", config->format);
	*layout = (struct layout){
		.format = config->format,
		.id_size = format_id_size(config->format, config->nr_ids),
		.file_tokens = UINT64_MAX,
	};
	if (config->format != BPE_CORPUS_LLMC)
		return 0;
	if (config->file_tokens > INT32_MAX)
		return fail(-EINVAL, "an llm.c file holds at most %d ids, not %" PRIu64, INT32_MAX,
			    config->file_tokens);
	layout->file_tokens = config->file_tokens ?: LLMC_FILE_TOKENS;
	return 0;
}

uint32_t format_nr_files(const struct layout *layout)
{
	if (layout->format == BPE_CORPUS_MEGATRON)
		return 2;
	return layout->tokens ? (layout->tokens - 1) / layout->file_tokens + 1 : 1;
}

bool format_is_index(const struct layout *layout, uint32_t file)
{
	return layout->format == BPE_CORPUS_MEGATRON && file == 1;
}

uint32_t format_lead_file(const struct layout *layout)
{
	return layout->format == BPE_CORPUS_MEGATRON;
}

uint64_t format_file_ids(const struct layout *layout, uint32_t file)
{
	uint64_t before = min_u64(file * layout->file_tokens, layout->tokens);

	return min_u64(layout->tokens - before, layout->file_tokens);
}

uint64_t format_offset(const struct layout *layout, uint64_t nr)
{
	uint64_t bytes = nr * layout->id_size;

	if (layout->format == BPE_CORPUS_LLMC)
		return LLMC_HEADER_SIZE + bytes;
	return layout->format == BPE_CORPUS_NPY ? NPY_HEADER_SIZE + bytes : bytes;
}

uint64_t format_index_size(uint64_t sequences, uint64_t starts)
{
	return INDEX_HEADER_SIZE + sequences * (sizeof(int32_t) + sizeof(int64_t)) +
	       starts * sizeof(int64_t);
}

uint64_t format_final_size(const struct layout *layout, uint32_t file)
{
	if (!format_is_index(layout, file))
		return format_offset(layout, format_file_ids(layout, file));
	return format_index_size(layout->documents, layout->documents + 1);
}

void format_ending(const struct layout *layout, uint32_t file, char ending[ENDING_SIZE])
{
	if (layout->format == BPE_CORPUS_LLMC)
		snprintf(ending, ENDING_SIZE, "_%06u.bin", file);
	else if (layout->format == BPE_CORPUS_NPY)
		snprintf(ending, ENDING_SIZE, ".npy");
	else
		snprintf(ending, ENDING_SIZE, file ? ".idx" : ".bin");
}

int format_parse_ending(enum bpe_corpus_format format, const char *ending)
{
	if (format == BPE_CORPUS_LLMC) {
		if (ending[0] != '_' || strspn(ending + 1, "0123456789") != 6 ||
		    strcmp(ending + 7, ".bin") != 0)
			return -1;
		return (int)strtol(ending + 1, NULL, 10);
	}
	if (format == BPE_CORPUS_MEGATRON && !strcmp(ending, ".idx"))
		return 1;
	return strcmp(ending, format == BPE_CORPUS_NPY ? ".npy" : ".bin") ? -1 : 0;
}

static int write_llmc_header(const struct layout *layout, uint64_t nr, int fd)
{
	bool narrow = layout->id_size == 2;
	uint32_t header[LLMC_HEADER_SIZE / sizeof(uint32_t)] = {
		narrow ? LLMC_MAGIC_16 : LLMC_MAGIC_32,
		narrow ? LLMC_VERSION_16 : LLMC_VERSION_32,
		nr,
	};

	return write_all(fd, header, sizeof(header), 0);
}

static int write_npy_header(const struct layout *layout, int fd)
{
	char header[NPY_HEADER_SIZE] = NPY_MAGIC "\x01";
	size_t len = NPY_PREAMBLE_SIZE;

	header[NPY_LEN_OFFSET] = NPY_HEADER_SIZE - NPY_PREAMBLE_SIZE;
	len += snprintf(header + len, sizeof(header) - len,
			"{'descr': '<u%u', 'fortran_order': False, 'shape': (%" PRIu64 ",), }",
			layout->id_size, layout->tokens);
	memset(header + len, ' ', sizeof(header) - len);
	header[NPY_HEADER_SIZE - 1] = '\n';
	return write_all(fd, header, sizeof(header), 0);
}

static int write_index_header(const struct layout *layout, int fd)
{
	const struct index_header header = {
		.magic = INDEX_MAGIC,
		.version = INDEX_VERSION,
		.type = layout->id_size == 2 ? MEGATRON_U16 : MEGATRON_I32,
		.sequences = layout->documents,
		.starts = layout->documents + 1,
	};

	return write_all(fd, &header, sizeof(header), 0);
}

int format_write_header(const struct layout *layout, uint32_t file, int fd)
{
	if (format_is_index(layout, file))
		return write_index_header(layout, fd);
	if (layout->format == BPE_CORPUS_LLMC)
		return write_llmc_header(layout, format_file_ids(layout, file), fd);
	return layout->format == BPE_CORPUS_NPY ? write_npy_header(layout, fd) : 0;
}

static int write_offsets(const struct layout *layout, int fd, uint64_t pos)
{
	uint32_t lengths[INDEX_BATCH];
	uint64_t offsets[INDEX_BATCH];
	uint64_t tokens = 0;

	for (uint64_t done = 0; done < layout->documents; done += INDEX_BATCH) {
		size_t nr = min_u64(layout->documents - done, INDEX_BATCH);
		int err;

		err = read_all(fd, lengths, nr * sizeof(*lengths),
			       (off_t)(INDEX_HEADER_SIZE + done * sizeof(*lengths)));
		if (err)
			return err;
		for (size_t i = 0; i < nr; i++) {
			offsets[i] = tokens * layout->id_size;
			tokens += lengths[i];
		}
		err = write_all(fd, offsets, nr * sizeof(*offsets),
				(off_t)(pos + done * sizeof(*offsets)));
		if (err)
			return err;
	}
	return tokens == layout->tokens ? 0 : -EUCLEAN;
}

static int write_starts(const struct layout *layout, int fd, uint64_t pos)
{
	uint64_t starts[INDEX_BATCH];
	int err = 0;

	for (uint64_t done = 0; !err && done <= layout->documents; done += INDEX_BATCH) {
		size_t nr = min_u64(layout->documents + 1 - done, INDEX_BATCH);

		for (size_t i = 0; i < nr; i++)
			starts[i] = done + i;
		err = write_all(fd, starts, nr * sizeof(*starts),
				(off_t)(pos + done * sizeof(*starts)));
	}
	return err;
}

/*
 * Adds the two arrays that follow from the lengths, which stay as they are, so
 * this may be repeated.  -EUCLEAN if the lengths do not add up to the ids.
 */
int format_complete_index(const struct layout *layout, int fd)
{
	uint64_t pos = INDEX_HEADER_SIZE + layout->documents * sizeof(int32_t);

	return write_offsets(layout, fd, pos) ?:
	       write_starts(layout, fd, pos + layout->documents * sizeof(int64_t));
}
