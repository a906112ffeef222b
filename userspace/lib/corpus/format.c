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
#define MASK_ENDING		".loss_mask"
#define TABLE_ENDING		".documents.csv"

uint32_t format_id_size(enum bpe_corpus_format format, uint32_t nr_ids)
{
	return nr_ids <= (format == BPE_CORPUS_MEGATRON ? MEGATRON_WIDE_VOCAB - 1 : 65536) ? 2 : 4;
}

static int choose_llmc(struct layout *layout, const struct output_config *config)
{
	uint64_t min = config->min_file_tokens;

	layout->file_tokens = config->file_tokens ?: LLMC_FILE_TOKENS;
	if (layout->file_tokens > INT32_MAX)
		return fail(-EINVAL, "an llm.c file holds at most %d ids, not %" PRIu64, INT32_MAX,
			    layout->file_tokens);
	if (min > layout->file_tokens)
		return fail(-EINVAL,
			    "--min-file-tokens is %" PRIu64 ", but a full file has only %" PRIu64 " ids; raise --file-tokens",
			    min, layout->file_tokens);
	if (layout->file_tokens + min > INT32_MAX + UINT64_C(1))
		return fail(-EINVAL,
			    "an llm.c file holds at most %d ids, which leaves no room for a short last file to join; lower --file-tokens",
			    INT32_MAX);
	return 0;
}

int format_choose(struct layout *layout, const struct output_config *config)
{
	if (config->format < BPE_CORPUS_MEGATRON || config->format > BPE_CORPUS_NPY)
		return fail(-EINVAL, "there is no output format %u", config->format);
	*layout = (struct layout){
		.format = config->format,
		.id_size = format_id_size(config->format, config->nr_ids),
		.file_tokens = UINT64_MAX,
		.seed = config->shuffle ? config->seed : 0,
		.old_rules = config->old_rules,
		.has_mask = config->mask,
		.has_table = config->table,
		.shuffles = config->shuffle,
		.unshuffled = config->shuffle,
	};
	if (config->format == BPE_CORPUS_LLMC)
		return choose_llmc(layout, config);
	if (config->min_file_tokens)
		return fail(-EINVAL, "--min-file-tokens is only for the llm.c format");
	return 0;
}

struct layout format_after_shuffle(const struct layout *layout)
{
	struct layout after = *layout;

	after.unshuffled = false;
	after.documents = 0;
	after.tokens = 0;
	after.entries_bytes = 0;
	return after;
}

static uint32_t nr_id_files(const struct layout *layout)
{
	if (!layout->tokens)
		return layout->old_rules;
	return (layout->tokens - 1) / layout->file_tokens + 1 - layout->joined;
}

static bool has_side(const struct layout *layout, uint32_t file)
{
	return (file == FILE_INDEX && layout->format == BPE_CORPUS_MEGATRON) ||
	       (file == FILE_MASK && layout->has_mask) || (file == FILE_TABLE && layout->has_table);
}

uint32_t format_nr_files(const struct layout *layout)
{
	uint32_t nr = nr_id_files(layout);

	return nr ? nr + has_side(layout, FILE_INDEX) + layout->has_mask + layout->has_table : 0;
}

bool format_has_file(const struct layout *layout, uint32_t file)
{
	uint32_t nr = nr_id_files(layout);

	return file < nr || (nr && has_side(layout, file));
}

uint32_t format_next_file(const struct layout *layout, uint32_t file)
{
	while (file < FILE_END && !format_has_file(layout, file))
		file = file < FILE_INDEX ? FILE_INDEX : file + 1;
	return file;
}

uint32_t format_lead_file(const struct layout *layout)
{
	return layout->format == BPE_CORPUS_MEGATRON ? FILE_INDEX : 0;
}

bool format_uses(const struct layout *layout, uint32_t file)
{
	if (layout->unshuffled)
		return file == FILE_ENTRIES || (file == FILE_MASK && layout->has_mask);
	if (file == FILE_COUNTS)
		return has_side(layout, FILE_INDEX) && !layout->old_rules;
	return has_side(layout, file);
}

uint64_t format_capacity(const struct layout *layout)
{
	return layout->unshuffled ? UINT64_MAX : layout->file_tokens;
}

uint64_t format_file_ids(const struct layout *layout, uint32_t file)
{
	uint64_t capacity = format_capacity(layout);
	uint64_t rest = layout->tokens - min_u64(file * capacity, layout->tokens);

	return layout->joined && file + 1 == nr_id_files(layout) ? rest : min_u64(rest, capacity);
}

uint64_t format_offset(const struct layout *layout, uint64_t nr)
{
	uint64_t bytes = nr * layout->id_size;

	if (layout->unshuffled)
		return bytes;
	if (layout->format == BPE_CORPUS_LLMC)
		return LLMC_HEADER_SIZE + bytes;
	return layout->format == BPE_CORPUS_NPY ? NPY_HEADER_SIZE + bytes : bytes;
}

uint64_t format_index_size(uint64_t sequences, uint64_t starts)
{
	return INDEX_HEADER_SIZE + sequences * (sizeof(int32_t) + sizeof(int64_t)) +
	       starts * sizeof(int64_t);
}

uint64_t format_growing_size(const struct layout *layout, uint32_t file)
{
	switch (file) {
	case FILE_INDEX:
		return INDEX_HEADER_SIZE + layout->sequences * sizeof(int32_t);
	case FILE_MASK:
		return layout->tokens;
	case FILE_TABLE:
		return layout->table_bytes;
	case FILE_COUNTS:
		return layout->counts_bytes;
	case FILE_ENTRIES:
		return layout->entries_bytes;
	default:
		return format_offset(layout, format_file_ids(layout, file));
	}
}

uint64_t format_final_size(const struct layout *layout, uint32_t file)
{
	if (file == FILE_INDEX)
		return format_index_size(layout->sequences, layout->documents + 1);
	return format_growing_size(layout, file);
}

void format_ending(const struct layout *layout, uint32_t file, char ending[ENDING_SIZE])
{
	if (file == FILE_MASK || file == FILE_TABLE)
		snprintf(ending, ENDING_SIZE, file == FILE_MASK ? MASK_ENDING : TABLE_ENDING);
	else if (layout->format == BPE_CORPUS_LLMC)
		snprintf(ending, ENDING_SIZE, "_%06u.bin", file);
	else if (layout->format == BPE_CORPUS_NPY)
		snprintf(ending, ENDING_SIZE, ".npy");
	else
		snprintf(ending, ENDING_SIZE, file == FILE_INDEX ? ".idx" : ".bin");
}

int format_parse_ending(enum bpe_corpus_format format, const char *ending)
{
	if (!strcmp(ending, MASK_ENDING))
		return FILE_MASK;
	if (!strcmp(ending, TABLE_ENDING))
		return FILE_TABLE;
	if (format == BPE_CORPUS_LLMC) {
		if (ending[0] != '_' || strspn(ending + 1, "0123456789") != 6 ||
		    strcmp(ending + 7, ".bin") != 0)
			return -1;
		return (int)strtol(ending + 1, NULL, 10);
	}
	if (format == BPE_CORPUS_MEGATRON && !strcmp(ending, ".idx"))
		return FILE_INDEX;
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
		.sequences = layout->sequences,
		.starts = layout->documents + 1,
	};

	return write_all(fd, &header, sizeof(header), 0);
}

int format_write_header(const struct layout *layout, uint32_t file, int fd)
{
	if (file == FILE_INDEX)
		return write_index_header(layout, fd);
	if (file > FILE_INDEX || layout->unshuffled)
		return 0;
	if (layout->format == BPE_CORPUS_LLMC)
		return write_llmc_header(layout, format_file_ids(layout, file), fd);
	return layout->format == BPE_CORPUS_NPY ? write_npy_header(layout, fd) : 0;
}
