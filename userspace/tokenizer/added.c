// SPDX-License-Identifier: MIT
#include "added.h"

/* Indexes the tokens from @i on whose TOK_ADDED_NORMALIZED is @flag; returns their end. */
static uint32_t build_pass(struct tok_added_pass *pass, const struct tok_model *model, uint32_t i,
			   unsigned int flag)
{
	*pass = (struct tok_added_pass){ .only_byte = -1 };
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		for (pass->first[byte] = i; i < model->nr_added; i++) {
			const struct tok_added *added = &model->added[i];

			if ((added->flags & TOK_ADDED_NORMALIZED) != flag ||
			    model->pool[added->offset] != byte)
				break;
			pass->only_byte = pass->first[byte] == pass->first[0] ? byte : -1;
			pass->max_len = max_size(pass->max_len, added->len);
			pass->has_plain |= !(added->flags & TOK_ADDED_SPECIAL);
		}
	}
	pass->first[UINT8_MAX + 1] = i;
	return i;
}

void tok_added_build(struct tok_added_pass pass[TOK_NR_PASSES], const struct tok_model *model)
{
	build_pass(&pass[1], model, build_pass(&pass[0], model, 0, 0), TOK_ADDED_NORMALIZED);
}

/* The first of [@lo, @hi) whose byte at @depth is at least @byte. */
static uint32_t lower_bound(const struct tok_model *model, uint32_t lo, uint32_t hi, size_t depth,
			    int byte)
{
	while (lo < hi) {
		uint32_t mid = lo + (hi - lo) / 2;

		if (model->pool[model->added[mid].offset + depth] < byte)
			lo = mid + 1;
		else
			hi = mid;
	}
	return lo;
}

const struct tok_added *tok_added_at(const struct tok_added_pass *pass,
				     const struct tok_model *model, const uint8_t *p,
				     const uint8_t *end)
{
	uint32_t lo = pass->first[*p], hi = pass->first[*p + 1];
	const struct tok_added *longest = NULL;

	/* [lo, hi) match for @depth bytes; one that has no more sorts first. */
	for (size_t depth = 1; lo < hi; depth++) {
		if (model->added[lo].len == depth)
			longest = &model->added[lo++];
		if (p + depth == end)
			break;
		lo = lower_bound(model, lo, hi, depth, p[depth]);
		hi = lower_bound(model, lo, hi, depth, p[depth] + 1);
	}
	return longest;
}

static const uint8_t *next_candidate(const struct tok_added_pass *pass, const uint8_t *p,
				     const uint8_t *end)
{
	if (pass->only_byte >= 0)
		return memchr(p, pass->only_byte, end - p);
	for (; p < end; p++)
		if (pass->first[*p] != pass->first[*p + 1])
			return p;
	return NULL;
}

const struct tok_added *tok_added_next(const struct tok_added_pass *pass,
				       const struct tok_model *model, const uint8_t **pos,
				       const uint8_t *end, unsigned int flags)
{
	const uint8_t *p = *pos;

	if (!added_pass_active(pass, flags))
		return NULL;
	while ((p = next_candidate(pass, p, end))) {
		const struct tok_added *added = tok_added_at(pass, model, p, end);

		if (added && added_yields_id(added, flags)) {
			*pos = p;
			return added;
		}
		p += added ? added->len : 1;
	}
	return NULL;
}
