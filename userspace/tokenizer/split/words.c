// SPDX-License-Identifier: MIT
#include "words.h"
#include "tokenizer/base/rune.h"

/* Host and device must find the same cuts, so this hash, like the fingerprint, never changes. */
static inline size_t chars_hash(uint32_t before, uint32_t after)
{
	return ((uint64_t)before << 32 | after) * 0x9e3779b97f4a7c15ULL >> (64 - WORDS_HASH_ORDER);
}

static bool is_word(const struct tok_model *model, uint32_t code)
{
	uint8_t bytes[UTF8_MAX];

	return code < RUNE_INVALID && word_id(model, bytes, rune_put(code, bytes)) != TOK_NO_ID;
}

static bool is_kept(const struct tok_model *model, uint32_t code)
{
	uint8_t bytes[UTF8_MAX] = { code - RUNE_INVALID };
	size_t len = code < RUNE_INVALID ? rune_put(code, bytes) : 1;

	return model_has_bytes(model, bytes, len) || is_word(model, code);
}

/*
 * Whether a lossy model allows a boundary here.  A dropped character lets its neighbours
 * merge, and an unknown token is held back until the next word: see merge.c.
 */
static noinline bool lossy_boundary(const struct tok_model *model, uint32_t before, uint32_t after)
{
	if (model->unk == TOK_NO_ID)
		return is_kept(model, before) && is_kept(model, after);
	/* This holds in any model, but those that 0.1.0 reads must keep their cuts. */
	if (model->real_spaces && !model->fuse_unk && !is_kept(model, after))
		return true;
	return is_word(model, before) || is_word(model, after);
}

static inline bool is_boundary(const struct tok_words *words, uint32_t before, uint32_t after)
{
	size_t bit;

	if ((before | after) < 0x80)
		return words->ascii[before][after];
	if (after == ' ' && words->at_spaces)
		return true;
	bit = chars_hash(before, after);
	if (unlikely(words->lossy) && !lossy_boundary(words->lossy, before, after))
		return false;
	return !(words->hashed[bit / 64] >> bit % 64 & 1);
}

bool tok_words_boundary(const struct tok_words *words, uint32_t before, uint32_t after)
{
	return is_boundary(words, before, after);
}

static void join(struct tok_words *words, const struct tok_model *model,
		 const struct tok_merge *merge)
{
	const struct tok_token *token = &model->token[merge->id];
	const uint8_t *start = model->pool + token->offset;
	const uint8_t *seam = start + model->token[merge->left].len;
	uint32_t before = rune_before(start, seam).code;
	uint32_t after = rune_at(seam, start + token->len).code;
	size_t bit = chars_hash(before, after);

	if ((before | after) < 0x80)
		words->ascii[before][after] = 0;
	else
		words->hashed[bit / 64] |= 1ULL << bit % 64;
}

static bool splits_at_spaces(const struct tok_step *step)
{
	return !strcmp(step->regex, " ") && step->behavior == TOK_SPLIT_MERGED_WITH_NEXT &&
	       !step->invert;
}

struct tok_words *tok_words_new(const struct tok_model *model)
{
	struct tok_words *words = calloc(1, sizeof(*words));

	if (!words)
		return NULL;
	words->at_spaces = model->nr_steps && splits_at_spaces(&model->step[model->nr_steps - 1]);
	words->lossy = model->lossy ? model : NULL;
	for (uint32_t a = 0; a < 128; a++)
		for (uint32_t b = 0; b < 128; b++)
			words->ascii[a][b] = !model->lossy || lossy_boundary(model, a, b);
	for (uint32_t rank = 0; rank < model->nr_merges; rank++)
		join(words, model, &model->merge[rank]);
	for (uint32_t i = 0; i < 128; i++)
		words->ascii[i][' '] |= words->at_spaces;
	return words;
}

/* Where the word that starts at @p ends. */
static const uint8_t *word_end(const struct tok_words *words, const uint8_t *p, const uint8_t *end)
{
	struct rune c = rune_at(p, end);

	for (p += c.len; p < end; p += c.len) {
		uint32_t before = c.code;

		c = rune_at(p, end);
		if (is_boundary(words, before, c.code))
			break;
	}
	return p;
}

struct tok_pieces tok_words_next(const struct tok_words *words, const uint8_t *p,
				 const uint8_t *end, uint16_t bound[SPLIT_SLICE + 2])
{
	size_t len = min_size(end - p, SPLIT_SLICE), nr = 0;
	struct rune c = rune_at(p, end);
	uint32_t before = c.code;

	bound[0] = 0;
	for (size_t at = c.len; at < len;) {
		if (before < 0x80 && len - at >= 8 && !(load_le64(p + at) & HIGH_BITS)) {
#pragma GCC unroll 8
			for (int i = 0; i < 8; i++) {
				bound[nr + 1] = at;
				nr += words->ascii[before][p[at]];
				before = p[at++];
			}
			continue;
		}
		c = rune_at(p + at, end);
		bound[nr + 1] = at;
		nr += is_boundary(words, before, c.code);
		before = c.code;
		at += c.len;
	}
	if (p + len == end)
		bound[++nr] = len;
	len = nr ? bound[nr] : (size_t)(word_end(words, p, end) - p);
	return (struct tok_pieces){ p, len, nr, bound, NULL };
}
