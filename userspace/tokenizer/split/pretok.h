/* SPDX-License-Identifier: MIT */
/*
 * The pre-tokenizer: a model's steps, compiled.  Each step splits the pieces of
 * the one before, as Hugging Face's Split does.  With no step, a text is one piece.
 */
#ifndef BPE_TOK_PRETOK_H
#define BPE_TOK_PRETOK_H

#include "split.h"
#include "tokenizer/model/model.h"

/* tok_pretok_cuts() reads no further than this to either side. */
#define PRETOK_CUT_CONTEXT	(2 * UTF8_MAX)

/* Immutable once built, so threads may share it. */
struct tok_pretok;
/* One thread's position in a text. */
struct tok_splitter;

/**
 * struct tok_pieces - adjacent pieces, none of them empty
 * @text: where the first starts.  That is the end of the previous batch, unless a step removes
 *	text.
 * @len: their total length
 * @nr: their number, or 0 for a single piece, which may be of any length.
 *	Otherwise @len is at most SPLIT_SLICE.
 * @bound: piece i is from @bound[i] to @bound[i + 1], and @bound[0] is 0
 * @seams: NULL, or a bit for each bound that tok_divide() made.  A single piece has it if it is
 *	a fragment.
 */
struct tok_pieces {
	const uint8_t *text;
	size_t len;
	size_t nr;
	const uint16_t *bound;
	const uint64_t *seams;
};

/*
 * Returns the canonical spelling of @regex, for the fingerprint.  That is the same for
 * all spellings that are known to split alike in an isolating step that is not inverted.
 * An unknown @regex is returned as it is.
 */
const char *tok_canonical_regex(const char *regex);

/* Fails with -EOPNOTSUPP, naming the construct, if a step cannot be matched exactly. */
int tok_pretok_new(const struct tok_model *model, struct tok_pretok **pretok,
		   struct tok_error *err);
void tok_pretok_free(struct tok_pretok *pretok);

enum tok_verdict {
	NO_CUT,
	CUT,
	CUT_OR_GAP,	/* the only change is that one piece may be divided at the position */
};

/* What becomes of the pieces if the text is cut at @p: see tok_pretok_cuts(). */
enum tok_verdict tok_pretok_judge(const struct tok_pretok *pretok, const uint8_t *start,
				  const uint8_t *p, const uint8_t *end);

/*
 * Whether the text before @p and the text from @p on, each split alone, are certain to
 * give the pieces of the whole.  @start < @p < @end.  False inside a character.  A true
 * result holds wherever else between characters the text really starts or ends.
 */
static inline bool tok_pretok_cuts(const struct tok_pretok *pretok, const uint8_t *start,
				   const uint8_t *p, const uint8_t *end)
{
	return tok_pretok_judge(pretok, start, p, end) == CUT;
}

/*
 * Whether cutting a run of letters that are not ASCII only divides one piece in two, wherever in
 * the run that is.
 */
bool tok_pretok_divides_letters(const struct tok_pretok *pretok);

/* NULL when out of memory.  @pretok must outlive it. */
struct tok_splitter *tok_splitter_new(const struct tok_pretok *pretok);
void tok_splitter_free(struct tok_splitter *splitter);

/* Begins a text, which may be empty, and forgets the one before. */
void tok_splitter_start(struct tok_splitter *splitter, const uint8_t *text, const uint8_t *end);

/*
 * Returns 1 and the next @pieces, which last until the next call; 0 at the end;
 * -ENOMEM; or -E2BIG if a pattern that has no tuned splitter backtracks too much.
 */
int tok_splitter_next(struct tok_splitter *splitter, struct tok_pieces *pieces);

#endif /* BPE_TOK_PRETOK_H */
