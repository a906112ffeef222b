/* SPDX-License-Identifier: MIT */
/* The bytes, sizes and names of each format's files. */
#ifndef BPE_CORPUS_FORMAT_H
#define BPE_CORPUS_FORMAT_H

#include "output.h"

#define LLMC_HEADER_SIZE	1024
#define LLMC_MAGIC_16		20240520
#define LLMC_VERSION_16		1
#define LLMC_MAGIC_32		20240801
#define LLMC_VERSION_32		7

#define NPY_MAGIC		"\x93NUMPY"
#define NPY_LEN_OFFSET		8		/* where the header's length is */
#define NPY_PREAMBLE_SIZE	10

#define INDEX_MAGIC		"MMIDIDX\0"
#define INDEX_VERSION		1
#define INDEX_HEADER_SIZE	34
#define MEGATRON_I32		4
#define MEGATRON_I64		5
#define MEGATRON_U16		8

#define MAX_ID_FILES		1000000		/* their numbers have six digits */
#define ENDING_SIZE		16

/* The start of Megatron's index. */
struct index_header {
	char magic[9];
	uint64_t version;
	uint8_t type;
	uint64_t sequences;
	uint64_t starts;
} __attribute__((packed));

_Static_assert(sizeof(struct index_header) == INDEX_HEADER_SIZE, "Megatron's layout");

/*
 * An output's shape.  Its files are numbered from 0: those with ids, then
 * Megatron's index.  Only llm.c has a @file_tokens other than UINT64_MAX.
 */
struct layout {
	enum bpe_corpus_format format;
	uint32_t id_size;
	uint64_t file_tokens;
	uint64_t documents;
	uint64_t tokens;
};

uint32_t format_id_size(enum bpe_corpus_format format, uint32_t nr_ids);
int format_choose(struct layout *layout, const struct output_config *config);

uint32_t format_nr_files(const struct layout *layout);
bool format_is_index(const struct layout *layout, uint32_t file);
/* The file that readers open first. */
uint32_t format_lead_file(const struct layout *layout);
uint64_t format_file_ids(const struct layout *layout, uint32_t file);
/* Where id number @nr of a file lies. */
uint64_t format_offset(const struct layout *layout, uint64_t nr);
uint64_t format_index_size(uint64_t sequences, uint64_t starts);
uint64_t format_final_size(const struct layout *layout, uint32_t file);

/* What follows the prefix in a file's name, and the reverse, which gives -1 for no file. */
void format_ending(const struct layout *layout, uint32_t file, char ending[ENDING_SIZE]);
int format_parse_ending(enum bpe_corpus_format format, const char *ending);

/* These return plain negative errnos, which the caller describes. */
int format_write_header(const struct layout *layout, uint32_t file, int fd);
int format_complete_index(const struct layout *layout, int fd);

#endif /* BPE_CORPUS_FORMAT_H */
