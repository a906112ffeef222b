// SPDX-License-Identifier: MIT
#include "seams.h"

/* The bytes that are read from a position on. */
#define SEAM_AHEAD	(sizeof(uint64_t) - SEAM_CHAR_LEN)

/* With fewer words that join two short characters, nearly every such letter is a token alone. */
#define FEW_SHORT_WORDS	256

/* An @ignored value has the bytes left out before the position, and from this bit those after. */
#define AFTER_SHIFT	2
#define SIDE_MASK	3

#define KEEP(before, after) \
	(((1ULL << 8 * (2 * SEAM_CHAR_LEN - (after))) - 1) & ~0ULL << 8 * (before))
#define KEEP_ROW(after)	KEEP(0, after), KEEP(1, after), KEEP(2, after), KEEP(3, after)

static const uint64_t kept_bytes[] = { KEEP_ROW(0), KEEP_ROW(1), KEEP_ROW(2), KEEP_ROW(3) };

static inline size_t seam_hash(const struct tok_seams *seams, const uint8_t *p)
{
	uint8_t ignored = seams->ignored[*p - SEAM_SHORT_LEAD][p[-1]];

	return (load_le64(p - SEAM_CHAR_LEN) & kept_bytes[ignored]) * HASH_MUL_2 >>
	       (64 - SEAMS_HASH_ORDER);
}

static inline uint64_t is_joined(const struct tok_seams *seams, const uint8_t *p)
{
	size_t bit = seam_hash(seams, p);

	return seams->joined[bit / 64] >> bit % 64 & 1;
}

bool tok_is_seam(const struct tok_seams *seams, const uint8_t *p)
{
	return *p >= SEAM_LEAD && p[-SEAM_CHAR_LEN] >= SEAM_LEAD && !is_joined(seams, p);
}

/* Takes note of a token that can form around the position @p, from @before and @after bytes. */
typedef void join_fn(struct tok_seams *seams, const uint8_t *p, size_t before, size_t after);

static void narrow_hash(struct tok_seams *seams, const uint8_t *p, size_t before, size_t after)
{
	uint8_t *ignored = &seams->ignored[*p - SEAM_SHORT_LEAD][p[-1]];

	*ignored = max_size(*ignored & SIDE_MASK, SEAM_CHAR_LEN - before) |
		   max_size(*ignored >> AFTER_SHIFT, SEAM_CHAR_LEN - after) << AFTER_SHIFT;
}

static void set_joined(struct tok_seams *seams, const uint8_t *p, size_t before, size_t after)
{
	uint8_t window[sizeof(uint64_t)] = { 0 };
	size_t bit;

	memcpy(window + SEAM_CHAR_LEN - before, p - before, before + after);
	bit = seam_hash(seams, window + SEAM_CHAR_LEN);
	seams->joined[bit / 64] |= 1ULL << bit % 64;
}

/* Whether seams may be looked for before byte @at of a word, whatever precedes the word. */
static bool is_candidate(const struct tok_seams *seams, const uint8_t *bytes, size_t at)
{
	if (seams->short_chars)
		return bytes[at] >= SEAM_SHORT_LEAD;
	return bytes[at] >= SEAM_LEAD &&
	       (at < SEAM_CHAR_LEN || bytes[at - SEAM_CHAR_LEN] >= SEAM_LEAD);
}

/*
 * Every merge happens inside the word that it makes, so it is enough that no word can lie across
 * a seam.  That holds the words which ignore_merges looks up together, too.
 */
static void join_words(struct tok_seams *seams, const struct tok_model *model, join_fn *join)
{
	for (const struct tok_token *t = model->token; t < model->token + model->nr_ids; t++) {
		const uint8_t *bytes = model->pool + t->offset;

		for (size_t at = 1; t->kind == TOK_TOKEN_WORD && at < t->len; at++)
			if (is_candidate(seams, bytes, at))
				join(seams, bytes + at, min_size(at, SEAM_CHAR_LEN),
				     min_size(t->len - at, SEAM_CHAR_LEN));
	}
}

static bool is_short_lead(uint8_t byte)
{
	return byte >= SEAM_SHORT_LEAD && byte < SEAM_LEAD;
}

/* Counts the words that end with two characters of two bytes. */
static size_t count_short_words(const struct tok_model *model)
{
	size_t nr = 0;

	for (const struct tok_token *t = model->token; t < model->token + model->nr_ids; t++) {
		const uint8_t *end = model->pool + t->offset + t->len;

		nr += t->len >= 4 && is_short_lead(end[-4]) && is_short_lead(end[-2]);
	}
	return nr;
}

void tok_seams_build(struct tok_seams *seams, const struct tok_model *model)
{
	seams->short_chars = !model->ignore_merges && count_short_words(model) < FEW_SHORT_WORDS;
	join_words(seams, model, narrow_hash);
	join_words(seams, model, set_joined);
}

bool tok_seams_ok(const struct tok_seams *seams)
{
	uint8_t bits = 0;

	for (size_t i = 0; i < ARRAY_SIZE(seams->ignored); i++)
		for (size_t j = 0; j < ARRAY_SIZE(seams->ignored[i]); j++)
			bits |= seams->ignored[i][j];
	return bits < ARRAY_SIZE(kept_bytes);
}

static inline void set_bit(uint64_t *mask, size_t at)
{
	mask[at / 64] |= 1ULL << at % 64;
}

/*
 * Sets a bit for each position at which to look for a seam, apart from those near the ends.
 * Returns false if there is none.
 */
static bool find_candidates(const struct tok_seams *seams, enum tok_isa isa, const uint8_t *text,
			    size_t len, uint64_t *mask)
{
	uint64_t shorts = seams->short_chars ? UINT64_MAX : 0, last = 0, any = 0;

	if (len < sizeof(uint64_t))
		return false;
	len -= SEAM_AHEAD - 1;
	tok_mask_from(isa, text, len, shorts ? SEAM_SHORT_LEAD : SEAM_LEAD, mask);
	for (size_t i = 0; 64 * i < len; i++)
		any |= mask[i];
	if (!any)
		return false;
	any = 0;
	for (size_t i = 0; i <= SPLIT_BLOCKS; i++) {
		uint64_t leads = 64 * i < len ? mask[i] : 0;
		uint64_t after_short = i ? leads << 2 | last >> 62 : leads << 2 & ~7ULL;

		mask[i] = leads & (leads << 3 | last >> 61 | (after_short & shorts));
		any |= mask[i];
		last = leads;
	}
	return any;
}

/*
 * Keeps the candidates that are seams and not yet in @starts, and adds them to it.  They are listed
 * first, because one long loop is mispredicted less often than one for each word of the mask.
 */
static void keep_seams(const struct tok_seams *seams, enum tok_isa isa, const uint8_t *text,
		       size_t len, uint64_t *starts, struct tok_fragments *room)
{
	size_t nr = tok_list_ends(room->seams, len, room->bound) - 1;
	uint8_t is_seam[SPLIT_SLICE];

	memset(is_seam, 0, len);
	for (size_t i = 0; i < nr; i++)
		is_seam[room->bound[i]] = !is_joined(seams, text + room->bound[i]);
	room->seams[len / 64] = 0;
	tok_mask_from(isa, is_seam, len, 1, room->seams);
	for (size_t i = 0; i <= len / 64; i++) {
		room->seams[i] &= ~starts[i];
		starts[i] |= room->seams[i];
	}
}

static void use_fragments(uint64_t *starts, struct tok_pieces *pieces, struct tok_fragments *room)
{
	room->bound[0] = 0;
	pieces->nr = tok_list_ends(starts, pieces->len, room->bound + 1);
	pieces->bound = room->bound;
	pieces->seams = room->seams;
}

/* Returns the length of the first fragment of a piece that has no seam before @from. */
static size_t first_seam(const struct tok_seams *seams, const struct tok_pieces *piece, size_t from)
{
	for (; piece->len - from >= SEAM_AHEAD; from++)
		if (tok_is_seam(seams, piece->text + from))
			return from;
	return piece->len;
}

/* Shortens a piece that is longer than a slice to the fragments in its first slice, or to one. */
static void divide_long(const struct tok_seams *seams, enum tok_isa isa, struct tok_pieces *piece,
			struct tok_fragments *room)
{
	uint64_t starts[SPLIT_BLOCKS + 1] = { 0 };
	size_t len;

	if (find_candidates(seams, isa, piece->text, SPLIT_SLICE, room->seams))
		keep_seams(seams, isa, piece->text, SPLIT_SLICE, starts, room);
	for (size_t i = SPLIT_BLOCKS; i--;) {
		if (!starts[i])
			continue;
		piece->len = 64 * i + 63 - __builtin_clzll(starts[i]);
		use_fragments(starts, piece, room);
		return;
	}
	len = first_seam(seams, piece, SPLIT_SLICE - SEAM_AHEAD);
	if (len < piece->len)
		*piece = (struct tok_pieces){ piece->text, len, 0, room->bound, room->seams };
}

void tok_divide(const struct tok_seams *seams, enum tok_isa isa, struct tok_pieces *pieces,
		struct tok_fragments *room)
{
	bool after_seam = pieces->seams;

	if (pieces->len > SPLIT_SLICE) {
		divide_long(seams, isa, pieces, room);
	} else if (find_candidates(seams, isa, pieces->text, pieces->len, room->seams)) {
		uint64_t starts[SPLIT_BLOCKS + 1] = { 0 };

		for (size_t i = 0; i < pieces->nr; i++)
			set_bit(starts, pieces->bound[i]);
		keep_seams(seams, isa, pieces->text, pieces->len, starts, room);
		use_fragments(starts, pieces, room);
	}
	room->seams[0] |= after_seam;
}
