/* SPDX-License-Identifier: MIT */
/*
 * Follows the parts of a text while it is encoded: says what is markup, finds the id at which
 * each part starts, and takes apart the control words that are not in markup.  A text that
 * is encoded with TOK_STRICT has no parts and no markup.
 *
 * A position is at one of three levels: 0 is the caller's text, and the others are what the
 * normalizer of each pass has last made.  Ids are deferred and cached as always, and a query
 * finds each start.  Where that will not do, the piece is flushed alone, and its ids are
 * matched to its bytes.  If every id's offsets are wanted, each batch of pieces is flushed
 * and passed to offsets.c.
 */
#ifndef BPE_TOK_PARTS_H
#define BPE_TOK_PARTS_H

#include "offsets.h"

/* At @level, the search for text that is not markup has come as far as part @index. */
struct tok_cursor {
	const struct tok_parts *parts;
	int level;
	size_t index;
};

/**
 * struct tok_parts - the state of one call
 * @vocab: the encoder's vocabulary
 * @memory: the encoder's caches
 * @norm: the encoder's normalizers
 * @spare: a copy of the ids that are being rewritten
 * @active: there are parts, @offsets or @guards.  Otherwise pieces need not come through here.
 * @offsets: gets the span of each id, or is NULL.  A text that has parts has no @offsets.
 * @guards: control words are looked for part by part, and only markup may give them
 * @text: the caller's text
 * @len: its length
 * @part: the caller's parts
 * @nr: their number
 * @next: the first part whose start is not known yet
 * @cursor: one for each level
 * @out: where the ids go
 * @first_id: the index in @out of the call's first id
 * @nr_final: the ids in @out from this index on are all from the part before @next, and may
 *	still include control words
 * @nr_matched: how many control words were put as added tokens, and not made by merging
 * @nr_polled: how many ids @out had when the poll was last asked from here
 */
struct tok_parts {
	const struct tok_vocab *vocab;
	struct tok_memory *memory;
	const struct tok_normalizer *norm;
	struct tok_buffer spare;

	bool active;
	struct tok_offsets *offsets;
	bool guards;
	const uint8_t *text;
	size_t len;
	struct tok_part *part;
	size_t nr;
	size_t next;
	struct tok_cursor cursor[LEVEL_PIECES + 1];
	struct tok_ids *out;
	size_t first_id;
	size_t nr_final;
	size_t nr_matched;
	size_t nr_polled;
};

void tok_parts_init(struct tok_parts *parts, const struct tok_vocab *vocab,
		    struct tok_memory *memory, const struct tok_normalizer *norm);
void tok_parts_start(struct tok_parts *parts, const uint8_t *text, size_t len,
		     struct tok_part *part, size_t nr, unsigned int flags, struct tok_ids *out);
/* May follow tok_parts_start(). */
void tok_parts_want_offsets(struct tok_parts *parts, struct tok_offsets *offsets);

/* Whether all that comes of the caller's text before @end can be put without coming here. */
static inline bool parts_idle(const struct tok_parts *parts, const uint8_t *end)
{
	return !parts->active ||
	       (!parts->guards && !parts->offsets &&
		(parts->next == parts->nr || parts->text + parts->part[parts->next].offset >= end));
}

/* For struct tok_added_scan.  @arg is the struct tok_cursor of the level that @p is at. */
size_t tok_parts_markup_len(void *arg, const uint8_t *p);

/* As tok_put_pieces().  @pieces may be a copy of those at @text. */
int tok_parts_put_pieces(struct tok_parts *parts, const struct tok_pieces *pieces,
			 const uint8_t *text);
/* As tok_put_id(), for a BOS or an EOS, which stays even if it is a control word. */
int tok_parts_put_affix(struct tok_parts *parts, uint32_t id);
/* Likewise for an added token that has taken @match, which includes any stripped white space. */
int tok_parts_put_added(struct tok_parts *parts, uint32_t id, int level, struct tok_text match);
/*
 * Has @encode put the next chunk of the text, and flushes it.  Guarding slows parts down and is
 * rarely needed, so it begins only once merging has made a control word: @encode is then called
 * again for the same chunk.
 */
int tok_parts_run(struct tok_parts *parts, int (*encode)(void *arg), void *arg);
/* Ends the text.  The parts that have no id start after the last. */
int tok_parts_finish(struct tok_parts *parts);

#endif /* BPE_TOK_PARTS_H */
