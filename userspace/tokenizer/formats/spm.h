/* SPDX-License-Identifier: MIT */
/* A SentencePiece model, which is a protobuf, as far as it concerns the ids. */
#ifndef BPE_TOK_SPM_H
#define BPE_TOK_SPM_H

#include "readers.h"

enum spm_type {
	SPM_NORMAL = 1,
	SPM_UNKNOWN,
	SPM_CONTROL,
	SPM_USER_DEFINED,
	SPM_UNUSED,
	SPM_BYTE,
};

struct spm_text {
	const char *str;
	size_t len;
};

/* @text is UTF-8, is not empty, and is followed by a NUL. */
struct spm_piece {
	struct spm_text text;
	float score;
	enum spm_type type;
};

/**
 * struct spm - a model of type BPE.  Members without a comment are named as in the protobuf.
 * @piece: indexed by id
 * @nr: how many pieces there are
 * @pool: the bytes of the pieces and of the names below
 * @named: the BOS, the EOS and the unknown piece; empty for one that the model does not use
 * @unk_piece: the name of the unknown piece
 * @charsmap: the normalizer's precompiled character map, which points into the source
 */
struct spm {
	struct spm_piece *piece;
	uint32_t nr;
	char *pool;
	struct spm_text named[3];
	struct spm_text unk_piece;
	struct spm_text charsmap;
	bool byte_fallback;
	bool treat_whitespace_as_suffix;
	bool add_dummy_prefix;
	bool remove_extra_whitespaces;
	bool escape_whitespaces;
};

/* @src must outlive @spm.  Call tok_spm_release() even after a failure. */
int tok_spm_parse(struct spm *spm, struct tok_source *src, struct tok_error *err);
void tok_spm_release(struct spm *spm);

/* Reads the model as sentencepiece does. */
int tok_read_spm(struct tok_model *model, const struct spm *spm, struct tok_error *err);
/* Reads it with the files beside it, as transformers does. */
int tok_read_folder_spm(struct tok_model *model, const struct spm *spm, struct tok_location *at,
			struct tok_error *err);

#endif /* BPE_TOK_SPM_H */
