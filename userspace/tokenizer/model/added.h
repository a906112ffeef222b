/* SPDX-License-Identifier: MIT */
/*
 * Added tokens are found before the text is split, in two passes.  The first finds those
 * that are not "normalized".  The text between them is then normalized, and the second
 * pass finds the others in it.  A pass takes the leftmost, longest match.
 *
 * Without TOK_SPECIAL a special token is still matched, and so hides any token that
 * overlaps it, but it is then encoded as plain text.  The same goes for a single-word
 * token that is part of a longer word.
 *
 * A control token is an added token that is more than white space.  With TOK_STRICT, and
 * outside markup, a pass works as if the model had none, so there they hide nothing.
 */
#ifndef BPE_TOK_ADDED_H
#define BPE_TOK_ADDED_H

#include "model.h"

#define ADDED_LEADS	6
/* The flags that choose which added tokens match.  Each lets some special tokens yield ids. */
#define ADDED_MODES	(TOK_SPECIAL | TOK_STRICT | TOK_PARTS)

enum {
	PASS_RAW,
	PASS_NORMALIZED,
	TOK_NR_PASSES,
};

/**
 * struct tok_added_pass - an index of the model's sorted added tokens
 * @first: the tokens that start with byte b are from @first[b] up to @first[b + 1]
 * @max_len: the length of the longest token, or 0 if there is none
 * @lead: the first ADDED_LEADS of the bytes that they start with; unused ones repeat the last
 * @nr_leads: how many such bytes there are
 * @second: for each first byte, a mask with bit (b % 64) set for each possible second byte b
 * @flags: the union of the tokens' flags
 * @has_plain: at least one token is not special
 */
struct tok_added_pass {
	uint32_t first[257];
	uint32_t max_len;
	uint8_t lead[ADDED_LEADS];
	unsigned int nr_leads;
	uint64_t second[256];
	unsigned int flags;
	bool has_plain;
};

bool tok_added_is_control(const struct tok_model *model, const struct tok_added *added);

/* Without @controls, only @first of each pass takes the control tokens into account. */
void tok_added_build(struct tok_added_pass pass[TOK_NR_PASSES], const struct tok_model *model,
		     bool controls);

/*
 * The longest token that is @first and then the bytes at @p, or NULL.  Control tokens of
 * more than @max_control bytes are passed over.
 */
const struct tok_added *tok_added_at(const struct tok_added_pass *pass,
				     const struct tok_model *model, uint8_t first,
				     const uint8_t *p, const uint8_t *end, size_t max_control);

/**
 * struct tok_added_scan - the state of a pass over a text
 * @text: the whole text
 * @pos: where the search continues
 * @taken: the end of the last token, with any white space that it took.  That may
 *	be past @pos, and tokens in that white space still match.
 * @white_end: the end of the last white space that was taken
 * @markup_len: with TOK_PARTS, says how many bytes from @p on are markup.  @p is inside
 *	@text, and never moves back.
 * @arg: passed to @markup_len
 */
struct tok_added_scan {
	struct tok_text text;
	const uint8_t *pos;
	const uint8_t *taken;
	const uint8_t *white_end;
	size_t (*markup_len)(void *arg, const uint8_t *p);
	void *arg;
};

static inline struct tok_added_scan added_scan(struct tok_text text)
{
	return (struct tok_added_scan){ text, text.p, text.p, text.p, NULL, NULL };
}

/*
 * Returns the next token that yields an id, or NULL.  @before gets the text up to that
 * token, or up to the end, and may be empty.
 */
const struct tok_added *tok_added_next(const struct tok_added_pass *pass,
				       const struct tok_model *model, struct tok_added_scan *scan,
				       unsigned int flags, struct tok_text *before);

static inline bool added_pass_active(const struct tok_added_pass *pass, unsigned int flags)
{
	return pass->has_plain || (pass->max_len && (flags & ADDED_MODES));
}

static inline bool added_yields_id(const struct tok_added *added, unsigned int flags)
{
	return (flags & ADDED_MODES) || !(added->flags & TOK_ADDED_SPECIAL);
}

#endif /* BPE_TOK_ADDED_H */
