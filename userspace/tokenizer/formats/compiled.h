/* SPDX-License-Identifier: MIT */
/*
 * A compiled vocabulary: a header, a model, and the tables derived from it.
 *
 * The header and the model are little-endian, and every later release must read them: a
 * feature that they cannot express needs a new COMPILED_FORMAT.  The tables are a memory
 * image, and a build with another table layout rebuilds them from the model.
 */
#ifndef BPE_TOK_COMPILED_H
#define BPE_TOK_COMPILED_H

#include <sys/param.h>

#include "tokenizer/base/source.h"
#include "tokenizer/vocab/vocab.h"

#define COMPILED_MAGIC	"\211BPEVOC\n"
/*
 * The newest format.  Format 2 has the layout of format 1, but its ids depend on PART_EXTRAS,
 * which 0.1.0 would ignore.  A file gets the lowest format that can hold its model.
 */
#define COMPILED_FORMAT	2
/* Raise it with any change to the layout, the hashes or the meaning of a table. */
#define COMPILED_TABLES	2
/* The size of a pointer.  Big-endian builds have 0, and use no stored tables. */
#define COMPILED_ABI	(__BYTE_ORDER == __LITTLE_ENDIAN ? sizeof(void *) : 0)
#define COMPILED_ALIGN	64

enum compiled_part {
	PART_ORIGINS,	/* struct compiled_origin, each followed by its path and a NUL */
	PART_SETTINGS,	/* struct compiled_settings */
	PART_PATTERNS,	/* each step's regex and a NUL */
	PART_POOL,
	PART_TOKENS,	/* struct compiled_token, by id */
	PART_MERGES,	/* struct compiled_merge, by rank */
	PART_ADDED,	/* struct compiled_added */
	PART_TABLES,
	PART_EXTRAS,	/* struct compiled_extras; empty in files of 0.1.0, which ignores it */
	PART_CHARSMAP,	/* empty, or in format 2 a struct charsmap_header and what follows it */
	NR_PARTS,
};

/**
 * struct compiled_header - the start of the file
 * @magic: COMPILED_MAGIC
 * @checksum: the 64-bit XXH3 of everything after this field
 * @format: at most COMPILED_FORMAT; it is at this offset in every format
 * @tables: the writer's COMPILED_TABLES
 * @abi: the writer's COMPILED_ABI
 * @size: of the file
 * @part: each starts at a multiple of COMPILED_ALIGN, and zeros fill the gaps
 */
struct compiled_header {
	uint8_t magic[8];
	uint64_t checksum;
	uint32_t format;
	uint16_t tables;
	uint16_t abi;
	uint64_t size;
	struct {
		uint64_t offset;
		uint64_t size;
	} part[NR_PARTS];
};

/* A file that the model was read from.  @hash is XXH3's of its first @hashed bytes. */
struct compiled_origin {
	uint64_t size;
	uint64_t mtime_sec;
	uint64_t mtime_nsec;
	uint64_t hashed;
	uint64_t hash;
};

/* The @hashed of a file beside the vocabulary, which is hashed whole and must not go missing. */
#define ORIGIN_SIDE_FILE	UINT64_MAX
/* The @size of a file that did not exist, and would change the vocabulary if it did. */
#define ORIGIN_ABSENT		UINT64_MAX

enum compiled_flags {
	COMPILED_CHARS		= 1 << 0,
	COMPILED_NFC		= 1 << 1,
	COMPILED_MARKS_EARLY	= 1 << 2,
	COMPILED_IGNORE_MERGES	= 1 << 3,
	COMPILED_FUSE_UNK	= 1 << 4,
	COMPILED_ALL_FLAGS	= (1 << 5) - 1,
};

struct compiled_affix {
	uint32_t nr;
	uint32_t id[8];
};

/* These four structs mirror those in model.h, and use the values of its enums. */
struct compiled_settings {
	uint32_t flags;
	uint32_t prefix;
	uint32_t unk;
	uint32_t bos;
	uint32_t eos;
	struct compiled_affix after_bos;
	struct compiled_affix after_eos;
	uint32_t nr_steps;
	uint32_t nr_spelled;
	struct {
		uint8_t behavior;
		uint8_t invert;
	} step[16];
};

/* It is followed by @nr_shown of struct tok_shown and @nr_contents of struct tok_content. */
struct compiled_extras {
	uint32_t padded_ids;
	uint32_t declared_eos;
	uint32_t nr_stop;
	uint32_t stop[32];
	uint32_t decoder_stated;
	uint32_t bare_first;
	uint32_t strip;
	uint32_t nr_shown;
	uint32_t nr_contents;
	/* These are zero in format 1. */
	uint32_t real_spaces;
	uint32_t forms;
	uint32_t suffix_len;
	uint8_t suffix[32];
	/* This may be set in either format. */
	uint32_t written_forms;
};

struct compiled_token {
	uint32_t offset;
	uint16_t len;
	uint8_t kind;
	uint8_t before_prefix;
};

struct compiled_merge {
	uint32_t left;
	uint32_t right;
	uint32_t id;
};

struct compiled_added {
	uint32_t offset;
	uint32_t len;
	uint32_t id;
	uint32_t flags;
};

_Static_assert(MAX_AFFIX == 8 && MAX_STEPS == 16 && TOK_MAX_STOP_IDS == 32,
	       "other limits need another COMPILED_FORMAT");
_Static_assert(MAX_SUFFIX == 32, "another limit needs another COMPILED_FORMAT");
_Static_assert(sizeof(struct compiled_header) <= 3 * COMPILED_ALIGN,
	       "the header of 0.1.0 is followed by zeros only up to here");

/* A part of a file in memory. */
struct compiled_span {
	void *data;
	size_t size;
};

/* A PART_ORIGINS that is being built. */
struct tok_origins {
	struct tok_buffer buf;
	size_t size;
};

static inline size_t compiled_align(size_t size)
{
	return roundup(size, COMPILED_ALIGN);
}

#define compiled_damaged(err, what) \
	tok_fail(err, -EINVAL, "the compiled vocabulary is damaged (%s); run `bpe compile` again", \
		 what)

/*
 * compiled_read.c: if this build can use the file's tables, completes @vocab and sets
 * its image.  Otherwise fills in only the model, as the other readers do.
 */
int tok_read_compiled(struct tok_vocab *vocab, struct tok_source *src, struct tok_error *err);

/*
 * compiled_model.c: with @borrow, the model points into @part for its pool and tokens,
 * and gets no word table or list of merges.
 */
int tok_compiled_model(struct tok_model *model, const struct compiled_span *part, bool borrow,
		       struct tok_error *err);

/* compiled_extras.c: returns the size of PART_EXTRAS, and writes it to @out if not NULL. */
size_t tok_extras_store(const struct tok_model *model, struct compiled_extras *out);
/* The rest of the model must have been read. */
int tok_extras_read(struct tok_model *model, struct compiled_span extras, struct tok_error *err);

/* load.c: also records the source files in @origins, and keeps the list of merges. */
int tok_vocab_load_to_compile(const char *path, struct tok_origins *origins,
			      struct tok_vocab **vocab, struct tok_error *err);

/* compiled_write.c: @vocab must still have its list of merges.  free() @file->data. */
int tok_write_compiled(const struct tok_vocab *vocab, struct compiled_span *file);

/* compiled_tables.c: returns the tables' size, and writes them to a zeroed @out if not NULL. */
size_t tok_tables_store(const struct tok_vocab *vocab, uint8_t *out);
/* Checks @tables, and completes a vocabulary whose model is borrowed. */
int tok_tables_adopt(struct tok_vocab *vocab, struct compiled_span tables, size_t nr_merges,
		     struct tok_error *err);

/* compiled_origin.c */
uint64_t tok_compiled_checksum(struct compiled_span file);
/* Records @src, which a reader has finished with, unless @origins is NULL. */
int tok_origins_add(struct tok_origins *origins, const struct tok_source *src, const char *path,
		    struct tok_error *err);
int tok_origins_add_side(struct tok_origins *origins, const struct tok_source *src,
			 const char *path, struct tok_error *err);
int tok_origins_add_absent(struct tok_origins *origins, const char *path);
int tok_origins_append(struct tok_origins *origins, const void *data, size_t size);
/* Fails with -ESTALE if a source file has changed.  A source that is @self is ignored. */
int tok_origins_check(struct compiled_span origins, const struct stat *self, struct tok_error *err);
bool tok_origins_include(const struct tok_origins *origins, const struct stat *file);

#endif /* BPE_TOK_COMPILED_H */
