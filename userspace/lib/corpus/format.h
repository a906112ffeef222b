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

/* An output's files have numbers: those with ids from 0, and then these. */
enum {
	FILE_INDEX = MAX_ID_FILES,	/* Megatron's */
	FILE_MASK,
	FILE_TABLE,
	/* The rest never leave PREFIX.partial. */
	FILE_COUNTS,
	FILE_ENTRIES,
	FILE_END,
};

/* FILE_COUNTS has one of these for each document that has not exactly one sequence. */
struct count {
	uint64_t document;
	uint64_t sequences;
};

/* FILE_ENTRIES has one of these for each sequence, or end of a document, before the shuffle. */
struct entry {
	uint64_t nr_ids;
	uint64_t row;
	uint32_t input;
	uint32_t last;
};

/**
 * struct layout - an output's shape, and what its files hold
 * @format: as in struct output_config
 * @id_size: in bytes
 * @file_tokens: UINT64_MAX, except for llm.c
 * @seed: with @shuffles, and otherwise 0
 * @old_rules: as in struct output_config
 * @has_mask: it has a loss mask
 * @has_table: it has a table of documents
 * @shuffles: its documents are to be shuffled
 * @unshuffled: they have not been yet.  The files are then the ids alone in one
 *	file, the mask, and FILE_ENTRIES.
 * @joined: a short last file of ids has joined the one before it
 * @documents: that have ended
 * @tokens: ids
 * @sequences: in FILE_INDEX
 * @table_bytes: the size of FILE_TABLE
 * @counts_bytes: of FILE_COUNTS
 * @entries_bytes: of FILE_ENTRIES
 */
struct layout {
	enum bpe_corpus_format format;
	uint32_t id_size;
	uint64_t file_tokens;
	uint64_t seed;
	bool old_rules;
	bool has_mask;
	bool has_table;
	bool shuffles;
	bool unshuffled;
	bool joined;
	uint64_t documents;
	uint64_t tokens;
	uint64_t sequences;
	uint64_t table_bytes;
	uint64_t counts_bytes;
	uint64_t entries_bytes;
};

uint32_t format_id_size(enum bpe_corpus_format format, uint32_t nr_ids);
int format_choose(struct layout *layout, const struct output_config *config);
/* The layout, still empty, into which an unshuffled one is shuffled. */
struct layout format_after_shuffle(const struct layout *layout);

/* These four speak of the finished output, which has no files at all if it has no ids. */
uint32_t format_nr_files(const struct layout *layout);
bool format_has_file(const struct layout *layout, uint32_t file);
/* The first of its files from number @file on, or FILE_END. */
uint32_t format_next_file(const struct layout *layout, uint32_t file);
/* The file that readers open first. */
uint32_t format_lead_file(const struct layout *layout);

#define for_each_final_file(layout, file) \
	for (uint32_t file = format_next_file(layout, 0); (file) != FILE_END; \
	     (file) = format_next_file(layout, (file) + 1))

/* Whether a file from FILE_INDEX on is among those that grow. */
bool format_uses(const struct layout *layout, uint32_t file);
/* The ids that fill a file, or UINT64_MAX. */
uint64_t format_capacity(const struct layout *layout);
uint64_t format_file_ids(const struct layout *layout, uint32_t file);
/* Where id number @nr of a file lies. */
uint64_t format_offset(const struct layout *layout, uint64_t nr);
uint64_t format_index_size(uint64_t sequences, uint64_t starts);
/* These differ only for the index, which grows by its lengths alone. */
uint64_t format_growing_size(const struct layout *layout, uint32_t file);
uint64_t format_final_size(const struct layout *layout, uint32_t file);

/* What follows the prefix in a file's name, and the reverse, which gives -1 for no file. */
void format_ending(const struct layout *layout, uint32_t file, char ending[ENDING_SIZE]);
int format_parse_ending(enum bpe_corpus_format format, const char *ending);

/* Returns a plain negative errno, which the caller describes. */
int format_write_header(const struct layout *layout, uint32_t file, int fd);

#endif /* BPE_CORPUS_FORMAT_H */
