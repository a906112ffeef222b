/* SPDX-License-Identifier: MIT */
/*
 * What a model's tokens are called, and what they decode to.  None of this changes an id.
 *
 * Hugging Face's decoders work on the names of tokens.  For most tokens the result is just their
 * bytes, so the decoder is run once, when the model is finished, and only the exceptions are kept.
 */
#ifndef BPE_TOK_DECODING_H
#define BPE_TOK_DECODING_H

#include "tokenizer/base/util.h"

#define MAX_DECODER_STEPS	8
#define MAX_DECODER_TEXT	32

struct tok_model;
struct tok_added;

/* What a step does to the name of each token. */
enum tok_decoder_kind {
	DECODE_BYTE_LEVEL,	/* undoes the spelling, if every character spells a byte */
	DECODE_BYTE_FALLBACK,	/* turns <0x41> into that byte */
	DECODE_REPLACE,		/* puts @to for each @from */
	DECODE_METASPACE,	/* likewise, but removes each @from from the first token */
	DECODE_SUFFIX,		/* likewise, but a @from at the end waits for another token */
	DECODE_STRIP,		/* removes @from up to @start times in front and @stop behind */
	DECODE_JOIN,		/* puts a space between tokens */
};

/* @to is no longer than @from. */
struct tok_decoder_step {
	enum tok_decoder_kind kind;
	char from[MAX_DECODER_TEXT + 1];
	char to[MAX_DECODER_TEXT + 1];
	uint32_t start;
	uint32_t stop;
};

/* These values are stored in compiled vocabularies. */
enum tok_shown_flags {
	SHOWN_SPACE_AFTER	= 1 << 0,	/* a space comes between it and any next token */
};

/*
 * A token that does not decode to its bytes.  At @offset the pool has a space, the @len bytes that
 * it decodes to, and the @first_len bytes that it decodes to as the first token of a text.
 */
struct tok_shown {
	uint32_t id;
	uint32_t offset;
	uint32_t len;
	uint32_t first_len;
	uint32_t flags;
};

/* The content of an added token that is named otherwise, because the normalizer has changed it. */
struct tok_content {
	uint32_t id;
	uint32_t offset;
	uint32_t len;
};

/**
 * struct tok_decoding - a model's decoder
 * @stated: the file has a say in it.  Otherwise tokens decode to their bytes, and a text loses one
 *	leading space if the model merges characters and puts a space there.
 * @bare_first: the first token loses all its leading spaces, unless it is among @shown
 * @strip: a text loses up to this many leading spaces
 * @pending: tok_model_finish() has yet to make @shown from @step
 * @step: the steps that a reader has found
 * @nr_steps: their number
 * @shown: sorted by id.  If any has SHOWN_SPACE_AFTER, every token is among them.
 * @nr_shown: their number
 * @content: in no order
 * @nr_contents: their number
 */
struct tok_decoding {
	bool stated;
	bool bare_first;
	uint32_t strip;
	bool pending;
	struct tok_decoder_step step[MAX_DECODER_STEPS];
	unsigned int nr_steps;
	struct tok_shown *shown;
	uint32_t nr_shown;
	struct tok_content *content;
	uint32_t nr_contents;
};

/* As tok_token_name(), for an @id that the model has.  @added is its added token, or NULL. */
size_t tok_model_name(const struct tok_model *model, uint32_t id, const struct tok_added *added,
		      char *name, size_t size);

/* Runs the decoder's steps on every token that they may change, and fills in @shown. */
int tok_model_run_decoder(struct tok_model *model, struct tok_error *err);

static inline size_t leading_spaces(const uint8_t *p, size_t len)
{
	size_t nr = 0;

	while (nr < len && p[nr] == ' ')
		nr++;
	return nr;
}

#endif /* BPE_TOK_DECODING_H */
