/* SPDX-License-Identifier: MIT */
/* The readers that load.c chooses from, beside tok_read_hf(), and what they share. */
#ifndef BPE_TOK_READERS_H
#define BPE_TOK_READERS_H

#include <limits.h>
#include <math.h>

#include "tokenizer/base/json.h"
#include "tokenizer/base/source.h"
#include "tokenizer/model/model.h"
#include "tokenizer/split/patterns.h"

#define TRUNCATED	"the file is truncated"
#define NEEDS_PATH	"this vocabulary also needs %s, so it must be loaded by its path"

/* @rd points to a reader's own state, which must have a member @err. */
#define invalid(rd, ...)	tok_fail((rd)->err, -EINVAL, __VA_ARGS__)

enum tok_format {
	TOK_FORMAT_JSON,
	TOK_FORMAT_GGUF,
	TOK_FORMAT_RANKS,
	TOK_FORMAT_COMPILED,
};

/* Reads the start of @src.  Returns an enum tok_format, or fails and says what else it is. */
int tok_source_format(struct tok_source *src, struct tok_error *err);

/* Chooses the file in @folder that holds its vocabulary. */
int tok_folder_pick(const char *folder, char path[PATH_MAX], struct tok_error *err);

/* If @path names a later part of a split GGUF, stores the first part's name and returns true. */
bool tok_gguf_first_part(const char *path, char first[PATH_MAX]);

/* Fails with -ENODATA on a later part of a split GGUF. */
int tok_read_gguf(struct tok_model *model, struct tok_source *src, struct tok_error *err);

/* Whether @text, which ends in a NUL, starts as a rank file does. */
bool tok_is_rank_file(const char *text);
int tok_read_tiktoken(struct tok_model *model, struct tok_source *src, struct tok_error *err);

/* Reads the JSON file at @path, which names a rank file and adds the settings that it lacks. */
int tok_read_tiktoken_json(struct tok_model *model, const struct json *root, const char *path,
			   struct tok_error *err);
int tok_read_tekken(struct tok_model *model, const struct json *root, struct tok_error *err);

/* The byte that a token such as <0x0A> stands for, or -1.  @str need not end in a NUL. */
static inline int parse_byte_token(const char *str, size_t len)
{
	char hex[3] = "";

	if (len != strlen("<0x0A>") || memcmp(str, "<0x", 3) != 0 || str[5] != '>')
		return -1;
	memcpy(hex, str + 3, 2);
	return strspn(hex, "0123456789ABCDEF") == 2 ? (int)strtol(hex, NULL, 16) : -1;
}

/* Decodes a token as its file spells it.  Returns its size, or 0 if merging cannot produce it. */
static inline size_t decode_word(const struct tok_model *model, const char *str, size_t len,
				 uint8_t *out)
{
	if (!model->chars)
		return tok_unspell(str, len, out);
	if (model->real_spaces && len <= MAX_TOKEN_LEN)
		return (uint8_t *)mempcpy(out, str, len) - out;
	/* Every space becomes U+2581 before merging, so no merge produces a real space. */
	if (len > MAX_TOKEN_LEN || memchr(str, ' ', len))
		return 0;
	return tok_unmark(str, len, out);
}

/* The score of a word that merging must not yield. */
#define NO_SCORE	(-INFINITY)

/*
 * Derives the merges of a model that has scores instead.  Such a model joins the two
 * neighbours that make the word with the highest @score, and the leftmost pair on a tie.
 * @score is indexed by id.  The model needs room for one merge for each word.
 */
int tok_derive_merges(struct tok_model *model, const float *score, struct tok_error *err);

/* The last step of tok_derive_merges().  The merges are sorted by @score, then longest first. */
int tok_check_ties(const struct tok_model *model, const float *score, struct tok_error *err);

#endif /* BPE_TOK_READERS_H */
