/* SPDX-License-Identifier: MIT */
/* Code shared by the formats that list tokens by rank, as tiktoken does. */
#ifndef BPE_TOK_RANKS_H
#define BPE_TOK_RANKS_H

#include "readers.h"

/* Limits that the special tokens of every known rank file stay within. */
#define KNOWN_MAX_SPECIALS	2048
#define KNOWN_MAX_NAME		64

/*
 * A run of special tokens from @id on.  If @nr is 0 there is one token, @name.
 * Otherwise there are @nr, each made of @name, a number that counts up from @first, and
 * "|>".  A NULL @name ends a list.
 */
struct known_special {
	uint32_t id;
	const char *name;
	uint32_t first;
	uint32_t nr;
};

/**
 * struct known_ranks - a published rank file, and what its publisher's code adds
 * @name: for messages
 * @nr: its number of tokens
 * @bos: the id before a text, or TOK_NO_ID
 * @hash: of all its tokens
 * @head_hash: of the first few, which is all that a truncated copy may have
 * @regex: its split pattern, spelled as in tokenizer.json
 * @special: its special tokens
 */
struct known_ranks {
	const char *name;
	uint32_t nr;
	uint32_t bos;
	uint64_t hash;
	uint64_t head_hash;
	const char *regex;
	const struct known_special *special;
};

/*
 * Returns the known file that has exactly the @nr tokens of @model.  Failing that,
 * returns the shortest one that starts with the same tokens and has more than @nr, or
 * NULL.
 */
const struct known_ranks *tok_known_ranks(const struct tok_model *model, uint32_t nr);

/* Adds the word that @len characters of base64 stand for. */
int tok_ranks_add_word(struct tok_model *model, uint32_t id, const char *base64, size_t len,
		       struct tok_error *err);
int tok_ranks_add_special(struct tok_model *model, uint32_t id, const char *name, size_t len,
			  struct tok_error *err);

/* Adds the step for a @pattern that is written for tiktoken. */
int tok_ranks_add_pattern(struct tok_model *model, const struct json *pattern,
			  struct tok_error *err);

/* Makes the words merge in the order of their ids. */
int tok_ranks_finish(struct tok_model *model, struct tok_error *err);

#endif /* BPE_TOK_RANKS_H */
