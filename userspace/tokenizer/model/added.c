// SPDX-License-Identifier: MIT
#include "added.h"
#include "tokenizer/base/bytes.h"
#include "tokenizer/base/normalize_table.h"
#include "tokenizer/base/rune.h"

bool tok_added_is_control(const struct tok_model *model, const struct tok_added *added)
{
	const uint8_t *p = model->pool + added->offset, *end = p + added->len;

	while (p < end) {
		struct rune c = rune_at(p, end);

		if (!rune_is_white(c.code) && c.code != SPACE_MARK_CODE)
			return true;
		p += c.len;
	}
	return false;
}

static void note_start(struct tok_added_pass *pass, const uint8_t *token, size_t len)
{
	if (!pass->second[token[0]]) {
		for (size_t i = pass->nr_leads; i < ADDED_LEADS; i++)
			pass->lead[i] = token[0];
		pass->nr_leads++;
	}
	pass->second[token[0]] |= len > 1 ? 1ULL << token[1] % 64 : UINT64_MAX;
}

/* Indexes the tokens from @i on whose TOK_ADDED_NORMALIZED is @flag; returns their end. */
static uint32_t build_pass(struct tok_added_pass *pass, const struct tok_model *model, uint32_t i,
			   unsigned int flag, bool controls)
{
	*pass = (struct tok_added_pass){ 0 };
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		for (pass->first[byte] = i; i < model->nr_added; i++) {
			const struct tok_added *added = &model->added[i];

			if ((added->flags & TOK_ADDED_NORMALIZED) != flag ||
			    model->pool[added->offset] != byte)
				break;
			if (!controls && tok_added_is_control(model, added))
				continue;
			note_start(pass, model->pool + added->offset, added->len);
			pass->max_len = max_size(pass->max_len, added->len);
			pass->flags |= added->flags;
			pass->has_plain |= !(added->flags & TOK_ADDED_SPECIAL);
		}
	}
	pass->first[UINT8_MAX + 1] = i;
	return i;
}

void tok_added_build(struct tok_added_pass pass[TOK_NR_PASSES], const struct tok_model *model,
		     bool controls)
{
	uint32_t nr_raw = build_pass(&pass[PASS_RAW], model, 0, 0, controls);

	build_pass(&pass[PASS_NORMALIZED], model, nr_raw, TOK_ADDED_NORMALIZED, controls);
}

/* The first token in [@lo, @hi) whose byte at @depth is at least @byte. */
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
				     const struct tok_model *model, uint8_t first,
				     const uint8_t *p, const uint8_t *end, size_t max_control)
{
	uint32_t lo = pass->first[first], hi = pass->first[first + 1];
	const struct tok_added *longest = NULL;

	/*
	 * The tokens in [lo, hi) match for @depth bytes.  One of exactly that length
	 * sorts first.
	 */
	for (size_t depth = 1; lo < hi; depth++, p++) {
		if (model->added[lo].len == depth) {
			if (depth <= max_control || !tok_added_is_control(model, &model->added[lo]))
				longest = &model->added[lo];
			lo++;
		}
		if (p == end)
			break;
		lo = lower_bound(model, lo, hi, depth, *p);
		hi = lower_bound(model, lo, hi, depth, *p + 1);
	}
	return longest;
}

/* Skips bytes that start no token, though maybe not all of them. */
static const uint8_t *skip_to_lead(const struct tok_added_pass *pass, const uint8_t *p,
				   const uint8_t *end)
{
	size_t skip = sizeof(u8x16);

	if (pass->nr_leads == 1)
		return memchr(p, pass->lead[0], end - p) ?: end;
	if (pass->nr_leads > ADDED_LEADS)
		return p;
	for (; skip == sizeof(u8x16) && (size_t)(end - p) >= sizeof(u8x16); p += skip) {
		u8x16 bytes = bytes_load(p), found = { 0 };

#pragma GCC unroll 6
		for (int i = 0; i < ADDED_LEADS; i++)
			found |= (u8x16)(bytes == pass->lead[i]);
		skip = bytes_first(found);
	}
	return p;
}

static const uint8_t *next_candidate(const struct tok_added_pass *pass, const uint8_t *p,
				     const uint8_t *end)
{
	for (; (p = skip_to_lead(pass, p, end)) < end; p++)
		if (p + 1 < end ? pass->second[*p] >> p[1] % 64 & 1 : !!pass->second[*p])
			return p;
	return NULL;
}

static bool is_word_char(uint32_t code)
{
	size_t lo = 0, hi = tok_nr_word_edges;

	while (lo < hi) {
		size_t mid = lo + (hi - lo) / 2;

		if (tok_word_edges[mid] <= code)
			lo = mid + 1;
		else
			hi = mid;
	}
	return lo % 2;
}

static bool stands_alone(struct tok_text text, struct tok_text match)
{
	return (match.p == text.p || !is_word_char(rune_before(text.p, match.p).code)) &&
	       (match.end == text.end || !is_word_char(rune_at(match.end, text.end).code));
}

/* If the reference has already replaced a space by U+2581, it does not strip it. */
static bool is_stripped(const struct tok_model *model, const struct tok_added *added,
			struct rune c)
{
	if (c.code == ' ' && model->marks_early && (added->flags & TOK_ADDED_NORMALIZED))
		return false;
	return rune_is_white(c.code);
}

/* Widens @match by the white space that @added takes, looking at each character only once. */
static void strip(const struct tok_model *model, const struct tok_added *added,
		  struct tok_added_scan *scan, struct tok_text *match)
{
	const uint8_t *end = scan->text.end;

	if (added->flags & TOK_ADDED_LSTRIP) {
		while (match->p > scan->taken &&
		       is_stripped(model, added, rune_before(scan->taken, match->p)))
			match->p -= rune_before(scan->taken, match->p).len;
		if (match->p < scan->taken)
			match->p = scan->taken;
	}
	if (added->flags & TOK_ADDED_RSTRIP) {
		if (match->end < scan->white_end)
			match->end = scan->white_end;
		while (match->end < end && is_stripped(model, added, rune_at(match->end, end)))
			match->end += rune_at(match->end, end).len;
		scan->white_end = match->end;
	}
}

/* The longest token that @flags allow at @p, or NULL. */
static const struct tok_added *allowed_at(const struct tok_added_pass *pass,
					  const struct tok_model *model,
					  const struct tok_added_scan *scan, unsigned int flags,
					  const uint8_t *p)
{
	const uint8_t *end = scan->text.end;
	const struct tok_added *added = tok_added_at(pass, model, *p, p + 1, end,
						     flags & TOK_STRICT ? 0 : SIZE_MAX);
	size_t prefix, room;

	if (!(flags & TOK_PARTS) || !added || !tok_added_is_control(model, added))
		return added;
	/* The space that the normalizer has put before the token need not be markup. */
	prefix = model->prefix == TOK_PREFIX_ALWAYS && (added->flags & TOK_ADDED_NORMALIZED) &&
		 *p == ' ';
	room = prefix + scan->markup_len(scan->arg, p + prefix);
	return added->len <= room ? added : tok_added_at(pass, model, *p, p + 1, end, room);
}

const struct tok_added *tok_added_next(const struct tok_added_pass *pass,
				       const struct tok_model *model, struct tok_added_scan *scan,
				       unsigned int flags, struct tok_text *before)
{
	const uint8_t *p = scan->pos, *end = scan->text.end;

	while (added_pass_active(pass, flags) && (p = next_candidate(pass, p, end))) {
		const struct tok_added *added = allowed_at(pass, model, scan, flags, p);
		struct tok_text match = { p, p + (added ? added->len : 1) };

		p = match.end;
		if (!added || !added_yields_id(added, flags) ||
		    ((added->flags & TOK_ADDED_SINGLE_WORD) && !stands_alone(scan->text, match)))
			continue;
		strip(model, added, scan, &match);
		/* The previous token has stripped all of this one as white space. */
		if (match.p >= match.end)
			continue;
		before->p = match.p < scan->taken ? match.p : scan->taken;
		before->end = match.p;
		scan->pos = p;
		scan->taken = match.end;
		return added;
	}
	*before = (struct tok_text){ scan->taken, end };
	return NULL;
}
