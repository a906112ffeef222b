/* SPDX-License-Identifier: MIT */
/* The readers that load.c chooses from, beside tok_read_hf(), and what they share. */
#ifndef BPE_TOK_READERS_H
#define BPE_TOK_READERS_H

#include <limits.h>
#include <math.h>

#include "tokenizer/base/json.h"
#include "tokenizer/base/source.h"
#include "tokenizer/model/model.h"

#define TRUNCATED	"the file is truncated"

/* Split patterns that several formats name, spelled as in the models' tokenizer.json. */
#define RE_SUFFIX	"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define RE_LEAD		"[^\\r\\n\\p{L}\\p{N}]?"
#define RE_UPPER	"[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define RE_LOWER	"[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define RE_OTHER	" ?[^\\s\\p{L}\\p{N}]+"
#define RE_SPACES	"\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define RE_UNCASED(digits) \
	RE_SUFFIX "|" RE_LEAD "\\p{L}+|" digits "|" RE_OTHER "[\\r\\n]*|" RE_SPACES
#define RE_CASED(suffix, digits) \
	RE_LEAD RE_UPPER "*" RE_LOWER "+" suffix "|" RE_LEAD RE_UPPER "+" RE_LOWER "*" suffix \
	"|" digits "|" RE_OTHER "[\\r\\n/]*|" RE_SPACES

#define RE_LLAMA3	RE_UNCASED("\\p{N}{1,3}")
#define RE_QWEN2	RE_UNCASED("\\p{N}")
#define RE_O200K	RE_CASED(RE_SUFFIX "?", "\\p{N}{1,3}")
#define RE_TEKKEN	RE_CASED("", "\\p{N}")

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

/* The first part of the split GGUF that @path is a later part of, by name.  False if none. */
bool tok_gguf_first_part(const char *path, char first[PATH_MAX]);

/* Fails with -ENODATA on a later part of a split GGUF. */
int tok_read_gguf(struct tok_model *model, struct tok_source *src, struct tok_error *err);

/* Whether @text, which ends in a NUL, starts as a rank file does. */
bool tok_is_rank_file(const char *text);
int tok_read_tiktoken(struct tok_model *model, struct tok_source *src, struct tok_error *err);

/* The JSON at @path that names a rank file, and gives what that lacks. */
int tok_read_tiktoken_json(struct tok_model *model, const struct json *root, const char *path,
			   struct tok_error *err);
int tok_read_tekken(struct tok_model *model, const struct json *root, struct tok_error *err);

/* The score of a word that merging must not yield. */
#define NO_SCORE	(-INFINITY)

/*
 * Fills in the merges of a model that has none, but joins the two neighbours
 * that make the word of the highest @score, and the leftmost of equals.  @score
 * is indexed by id.  The model needs room for one merge a word.
 */
int tok_derive_merges(struct tok_model *model, const float *score, struct tok_error *err);

/* Its last step: the merges are sorted by @score, and then the longest word first. */
int tok_check_ties(const struct tok_model *model, const float *score, struct tok_error *err);

#endif /* BPE_TOK_READERS_H */
