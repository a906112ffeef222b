/* SPDX-License-Identifier: MIT */
/*
 * Regular expressions in Oniguruma's syntax, which is that of tokenizer.json.
 *
 * PCRE2 never sees Unicode.  The regex and the text are both rewritten with one
 * byte for each character, its symbol in the regex's alphabet.  So the classes are
 * those of our tables, each is a bit test, and invalid UTF-8 is nothing special.
 */
#ifndef BPE_TOK_REGEX_H
#define BPE_TOK_REGEX_H

#include "charset.h"

#define REPEAT_ANY	UINT32_MAX

/**
 * struct tok_shape - static properties of a regex, or of a part of one
 * @first: includes every symbol that it can tell from the end of the text at its start
 * @last: includes every symbol that it can consume last
 * @sure: it is certain to match wherever one of these symbols comes next
 * @nullable: it may consume nothing
 * @always: it matches everywhere
 * @optional: it can always backtrack to an empty match
 * @min: if not 0, it is simply a greedy repeat of @first, from @min to @max times
 * @max: see @min
 */
struct tok_shape {
	struct tok_symbols first;
	struct tok_symbols last;
	struct tok_symbols sure;
	bool nullable;
	bool always;
	bool optional;
	uint32_t min;
	uint32_t max;
};

/**
 * struct tok_regex - a parsed regex
 * @abc: its alphabet
 * @shape: the shape of the whole regex
 * @used: includes every symbol that a match can contain
 * @sees: for each symbol, includes every symbol that the regex can tell from the end of the
 *	text just after consuming it
 * @looks_behind: a match may depend on the text before it, or on there being none
 * @stops: if it is a run of one class, the bytes that may start a member
 * @source: the regex in PCRE2's syntax
 * @code: PCRE2's compiled form
 * @jit: @code is machine code
 */
struct tok_regex {
	struct tok_alphabet abc;
	struct tok_shape shape;
	struct tok_symbols used;
	struct tok_symbols sees[MAX_SYMBOLS];
	bool looks_behind;
	uint8_t stops[256];
	char *source;
	void *code;
	bool jit;
};

/* One thread's search through a text.  It starts zeroed. */
struct tok_search {
	const uint8_t *end;
	/* Where the last match ended, in the text and in @symbol */
	const uint8_t *at;
	size_t index;
	bool matched;
	bool bytewise;

	uint8_t *symbol;
	size_t nr_symbols;
	size_t room;
	void *match_data;
	void *context;
	void *stack;
	size_t stack_size;
};

/*
 * @re starts zeroed, and must be released even after a failure.  For @spelled, see
 * tok_alphabet_finish().
 */
int tok_regex_parse(struct tok_regex *re, const char *regex, bool spelled, struct tok_error *err);
/* Prepares a parsed regex for searches.  @regex is for the message. */
int tok_regex_compile(struct tok_regex *re, const char *regex, struct tok_error *err);
void tok_regex_release(struct tok_regex *re);

int tok_search_start(struct tok_search *search, const struct tok_regex *re, const uint8_t *text,
		     const uint8_t *end);
/*
 * Returns 1 and a match from *@start to @search->at, 0 if there is no more, or an
 * error.  A match may be empty, but not where the one before it ended.
 */
int tok_search_next(struct tok_search *search, const struct tok_regex *re, const uint8_t **start);
void tok_search_release(struct tok_search *search);

#endif /* BPE_TOK_REGEX_H */
