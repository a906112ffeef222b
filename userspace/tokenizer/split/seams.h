/* SPDX-License-Identifier: MIT */
/*
 * Chinese and Japanese have no spaces, so a piece is a whole clause, which no cache has seen
 * before.  But a merge happens at a position only if the bytes before it end with the merge's left
 * token and the bytes after it begin with the right one.  A position where that holds for no merge
 * is a seam.  Its two sides never affect each other, so they can be merged, and cached, apart.
 * The parts of a piece between its seams are called fragments.
 *
 * Seams are looked for between a character of three bytes and one of three or more.  Scripts with
 * two bytes a character, such as Cyrillic, have spaces, so seams are looked for in them only if
 * the model has hardly any token of several such letters.
 *
 * All this is for byte-level models.  The others have words.h, whose boundaries are cuts of the
 * wire protocol and cannot change.
 */
#ifndef BPE_TOK_SEAMS_H
#define BPE_TOK_SEAMS_H

#include "pretok.h"

#define SEAMS_HASH_ORDER	20
/* The length of the characters beside a seam, and the lowest byte that starts one. */
#define SEAM_CHAR_LEN		3
#define SEAM_LEAD		0xe0
#define SEAM_SHORT_LEAD		0xc0

/**
 * struct tok_seams - where seams are.  It may miss some, but never invents one.
 * @ignored: for the byte after a position and the byte before it, how much of the two characters
 *	the hash leaves out, because the token of some merge is only a part of its character
 * @joined: a bit is set for the hash of each merge
 * @short_chars: whether characters of two bytes count too.  They never do with ignore_merges.
 */
struct tok_seams {
	uint8_t ignored[256 - SEAM_SHORT_LEAD][256];
	uint64_t joined[(1 << SEAMS_HASH_ORDER) / 64];
	uint64_t short_chars;
};

/* Room for the result of tok_divide(). */
struct tok_fragments {
	uint64_t seams[SPLIT_BLOCKS + 1];
	uint16_t bound[1 + SPLIT_MAX_ENDS];
};

/* Seams need tokens that spell the text exactly.  A suffix or a dropped byte breaks that. */
static inline bool model_has_seams(const struct tok_model *model)
{
	return !model->chars && !model->lossy && !model->suffix_len;
}

/* False if, with ignore_merges, no fragment can consist of these bytes. */
static inline bool may_be_fragment(const uint8_t *bytes, size_t len)
{
	return len < SEAM_CHAR_LEN || bytes[0] >= SEAM_LEAD ||
	       bytes[len - SEAM_CHAR_LEN] >= SEAM_LEAD;
}

/* Fills in a zeroed @seams.  With ignore_merges, no word has a seam inside it. */
void tok_seams_build(struct tok_seams *seams, const struct tok_model *model);

/* Whether a stored table is safe to use. */
bool tok_seams_ok(const struct tok_seams *seams);

/* Reads SEAM_CHAR_LEN bytes before @p, and eight in all. */
bool tok_is_seam(const struct tok_seams *seams, const uint8_t *p);

/*
 * Divides @pieces at their seams.  A single piece may become shorter, and the rest of it must then
 * be divided next, with the same @pieces->seams.
 */
void tok_divide(const struct tok_seams *seams, enum tok_isa isa, struct tok_pieces *pieces,
		struct tok_fragments *room);

#endif /* BPE_TOK_SEAMS_H */
