/* SPDX-License-Identifier: MIT */
/* The readers that load.c chooses from, beside tok_read_hf(), and what they share. */
#ifndef BPE_TOK_READERS_H
#define BPE_TOK_READERS_H

#include <limits.h>
#include <math.h>

#include "tokenizer/base/json.h"
#include "tokenizer/base/rune.h"
#include "tokenizer/base/source.h"
#include "tokenizer/model/model.h"
#include "tokenizer/split/patterns.h"

#define TRUNCATED	"the file is truncated"
#define NEEDS_PATH	"this vocabulary also needs %s, so it must be loaded by its path"
#define VOCAB_JSON	"vocab.json"
#define MERGES_TXT	"merges.txt"

/* @rd points to a reader's own state, which must have a member @err. */
#define invalid(rd, ...)	tok_fail((rd)->err, -EINVAL, __VA_ARGS__)

enum tok_format {
	TOK_FORMAT_JSON,
	TOK_FORMAT_GGUF,
	TOK_FORMAT_RANKS,
	TOK_FORMAT_COMPILED,
	TOK_FORMAT_SENTENCEPIECE,
};

/* Reads the start of @src.  Returns an enum tok_format, or fails and says what else it is. */
int tok_source_format(struct tok_source *src, struct tok_error *err);

/* Says what a file beside the vocabulary is, if it is not text or, with @json, an object. */
int tok_check_side_file(const struct tok_source *src, bool json, struct tok_error *err);

/**
 * struct tok_location - where a vocabulary is
 * @path: its main file, or after a failure the file or folder that is at fault
 * @name: the model's name on the Hugging Face Hub, or else the path that was given
 * @in_folder: a folder was given, and transformers would read this file with those beside it
 * @has_config: a folder was given, and it has a tokenizer_config.json
 * @no_side_files: set by the caller, to choose and read a folder's file as if it were alone
 * @no_mapping: set by the caller, to copy a compiled file
 */
struct tok_location {
	char path[PATH_MAX];
	char name[NAME_MAX + 1];
	bool in_folder;
	bool has_config;
	bool no_side_files;
	bool no_mapping;
};

/* Finds the main file for @given, which is a file, a folder or the name of a cached model. */
int tok_locate(const char *given, struct tok_location *at, struct tok_error *err);

/* Finds a model in Hugging Face's cache, or fails with -ENOENT and says how to fetch it. */
int tok_hub_find(const char *name, char folder[PATH_MAX], struct tok_error *err);
/* Says that @what is missing from that cache, and how to fetch it.  Returns -ENOENT. */
int tok_hub_missing(const char *name, const char *what, struct tok_error *err);
/* The name of the model if @path is in that cache, or else @path. */
void tok_hub_name(const char *path, char name[NAME_MAX + 1]);

/* Whether @path ends in @own, and @partner, which ends in @other instead, exists. */
bool tok_pair_partner(const char *path, const char *own, const char *other, char partner[PATH_MAX]);

/* Reads a tokenizer.json or a vocab.json with the files beside it.  @text is overwritten. */
int tok_read_folder_json(struct tok_model *model, char *text, size_t len, struct tok_location *at,
			 struct tok_error *err);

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

static inline bool ends_with(const char *str, const char *end)
{
	return strlen(str) >= strlen(end) && !strcmp(str + strlen(str) - strlen(end), end);
}

/* Whether the @len bytes at @word are in @list, whose words are each followed by a space. */
static inline bool is_listed(const char *list, const char *word, size_t len)
{
	for (; *list; list += strcspn(list, " ") + 1)
		if (strcspn(list, " ") == len && !memcmp(list, word, len))
			return true;
	return false;
}

static inline bool is_utf8(const char *text, size_t len)
{
	const uint8_t *p = (const uint8_t *)text, *end = p + len;

	for (; p < end; p += rune_at(p, end).len)
		if (rune_at(p, end).code >= RUNE_INVALID)
			return false;
	return true;
}

/* Adds @id to the stop ids, unless it is one already or there is no room. */
static inline void declare_stop_id(struct tok_model *model, uint32_t id)
{
	struct tok_declared *declared = &model->declared;

	for (uint32_t i = 0; i < declared->nr_stop; i++)
		if (declared->stop[i] == id)
			return;
	if (declared->nr_stop < TOK_MAX_STOP_IDS)
		declared->stop[declared->nr_stop++] = id;
}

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
