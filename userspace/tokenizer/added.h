/* SPDX-License-Identifier: MIT */
/*
 * Added tokens are found before the text is split, in two passes: those that
 * are not "normalized", and then the others in what lies between.  A pass takes
 * the leftmost, longest match.  Without TOK_SPECIAL a special token is still
 * matched, which hides any that overlap it, but then stays text.
 */
#ifndef BPE_TOK_ADDED_H
#define BPE_TOK_ADDED_H

#include "model.h"

#define TOK_NR_PASSES	2

/**
 * struct tok_added_pass - an index of the model's sorted added tokens
 * @first: those that start with byte b are from @first[b] up to @first[b + 1]
 * @max_len: of the longest, or 0 if there is none
 * @only_byte: the byte that all start with, or -1
 * @has_plain: not all are special
 */
struct tok_added_pass {
	uint32_t first[257];
	uint32_t max_len;
	int only_byte;
	bool has_plain;
};

void tok_added_build(struct tok_added_pass pass[TOK_NR_PASSES], const struct tok_model *model);

/* The longest token that starts at @p, or NULL. */
const struct tok_added *tok_added_at(const struct tok_added_pass *pass,
				     const struct tok_model *model, const uint8_t *p,
				     const uint8_t *end);

/* The first token from *@pos on that yields an id, with *@pos moved to it; or NULL. */
const struct tok_added *tok_added_next(const struct tok_added_pass *pass,
				       const struct tok_model *model, const uint8_t **pos,
				       const uint8_t *end, unsigned int flags);

static inline bool added_pass_active(const struct tok_added_pass *pass, unsigned int flags)
{
	return pass->has_plain || (pass->max_len && (flags & TOK_SPECIAL));
}

static inline bool added_yields_id(const struct tok_added *added, unsigned int flags)
{
	return (flags & TOK_SPECIAL) || !(added->flags & TOK_ADDED_SPECIAL);
}

#endif /* BPE_TOK_ADDED_H */
