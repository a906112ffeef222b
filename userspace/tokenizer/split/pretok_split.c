// SPDX-License-Identifier: MIT
/* Running the steps: each level yields pieces, which the next takes as its text. */
#include "pretok_stage.h"

/* For fewer bytes than this, tok_split() is slower than matching one piece at a time. */
#define MIN_SLICE	24

struct span {
	const uint8_t *start;
	const uint8_t *end;
};

struct level {
	const struct tok_stage *stage;
	/* The text that remains to be split */
	struct span rest;

	/* For a tuned pattern: the remaining pieces of @slice, from @bound[@next] on */
	const uint8_t *slice;
	size_t next;
	size_t nr;
	uint16_t bound[1 + SPLIT_MAX_ENDS];

	/* For any other: the next match if @found, and otherwise the remaining text is one gap */
	struct tok_search search;
	struct span match;
	bool found;
};

struct tok_splitter {
	enum tok_isa isa;
	unsigned int nr_levels;
	/* The number of levels in use.  If it is 0, splitting of @text has not begun. */
	unsigned int depth;
	struct span text;
	/* A piece that did not fit in the previous batch, or else empty */
	struct span held;
	uint16_t bound[1 + SPLIT_MAX_ENDS];
	struct level level[];
};

struct tok_splitter *tok_splitter_new(const struct tok_pretok *pretok)
{
	struct tok_splitter *sp = calloc(1, sizeof(*sp) + pretok->nr_stages * sizeof(sp->level[0]));

	if (!sp)
		return NULL;
	sp->isa = tok_best_isa();
	sp->nr_levels = pretok->nr_stages;
	for (unsigned int i = 0; i < sp->nr_levels; i++)
		sp->level[i].stage = &pretok->stage[i];
	return sp;
}

void tok_splitter_free(struct tok_splitter *sp)
{
	for (unsigned int i = 0; sp && i < sp->nr_levels; i++)
		tok_search_release(&sp->level[i].search);
	free(sp);
}

void tok_splitter_start(struct tok_splitter *sp, const uint8_t *text, const uint8_t *end)
{
	sp->depth = 0;
	sp->text = (struct span){ text, end };
	sp->held = (struct span){ 0 };
}

static int find_match(struct level *level)
{
	int ret = tok_search_next(&level->search, &level->stage->regex, &level->match.start);

	level->match.end = level->search.at;
	level->found = ret > 0;
	return ret < 0 ? ret : 0;
}

static int level_start(struct level *level, struct span text)
{
	int ret;

	level->rest = text;
	level->next = 0;
	level->nr = 0;
	if (level->stage->pattern)
		return 0;
	ret = tok_search_start(&level->search, &level->stage->regex, text.start, text.end);
	return ret ? ret : find_match(level);
}

static inline void skip_tuned(struct level *level, enum tok_isa isa)
{
	const struct tok_pattern *pattern = level->stage->pattern;
	struct span *rest = &level->rest;

	if (level->next == level->nr && rest->end - rest->start >= MIN_SLICE) {
		level->slice = rest->start;
		level->next = 0;
		level->nr = tok_split(pattern, isa, rest->start, rest->end - rest->start,
				      level->bound);
	}
	if (level->next < level->nr)
		rest->start = level->slice + level->bound[level->next++];
	else
		rest->start = pattern->match(pattern, rest->start, rest->end);
}

static bool at_match(const struct level *level)
{
	return level->found && level->match.start == level->rest.start;
}

/* Returns 1 if the piece, which may be empty, is to be kept, 0 if not, or an error. */
static inline int skip_spans(struct level *level)
{
	const struct tok_stage *stage = level->stage;
	struct span *rest = &level->rest;
	bool matched;

	do {
		int ret = 0;

		matched = at_match(level);
		if (matched) {
			rest->start = level->match.end;
			ret = find_match(level);
		} else {
			rest->start = level->found ? level->match.start : rest->end;
		}
		if (ret)
			return ret;
	} while (rest->start < rest->end && spans_join(stage, matched, at_match(level)));
	return stage->behavior != TOK_SPLIT_REMOVED || matched == stage->invert;
}

/* Returns 1 and a piece that is not empty, 0 at the end, or an error. */
static inline int level_next(struct level *level, enum tok_isa isa, struct span *piece)
{
	while (level->rest.start < level->rest.end) {
		int ret = 1;

		piece->start = level->rest.start;
		if (level->stage->pattern)
			skip_tuned(level, isa);
		else
			ret = skip_spans(level);
		piece->end = level->rest.start;
		if (ret < 0 || (ret && piece->start < piece->end))
			return ret;
	}
	return 0;
}

/* As level_next(), for the pieces of the last level. */
static inline int next_piece(struct tok_splitter *sp, struct span *piece)
{
	for (;;) {
		int ret;

		if (sp->depth) {
			ret = level_next(&sp->level[sp->depth - 1], sp->isa, piece);
		} else {
			*piece = sp->text;
			sp->text.start = sp->text.end;
			if (piece->start == piece->end)
				return 0;
			ret = 1;
		}
		if (ret < 0 || (ret && sp->depth == sp->nr_levels))
			return ret;
		if (ret)
			ret = level_start(&sp->level[sp->depth++], *piece);
		else
			sp->depth--;
		if (ret < 0)
			return ret;
	}
}

/* A model with a single tuned step needs no levels: each slice is one batch. */
static int next_slice(struct tok_splitter *sp, const struct tok_pattern *pattern,
		      struct tok_pieces *pieces)
{
	const uint8_t *p = sp->text.start, *end = sp->text.end;
	size_t nr;

	if (p == end)
		return 0;
	nr = tok_split(pattern, sp->isa, p, end - p, sp->bound + 1);
	sp->text.start = nr ? p + sp->bound[nr] : pattern->match(pattern, p, end);
	*pieces = (struct tok_pieces){ p, sp->text.start - p, nr, sp->bound, NULL };
	return 1;
}

/* Appends to a batch of @nr pieces as many as fit from the last level's current slice. */
static size_t take_slice(struct tok_splitter *sp, const uint8_t *text, size_t nr)
{
	struct level *level = &sp->level[sp->nr_levels - 1];
	size_t next = level->next;
	ptrdiff_t shift;

	if (next == level->nr)
		return nr;
	shift = level->slice - text;
	for (; next < level->nr && shift + level->bound[next] <= SPLIT_SLICE; next++)
		sp->bound[++nr] = shift + level->bound[next];
	level->next = next;
	level->rest.start = text + sp->bound[nr];
	return nr;
}

/* Extends a batch of one piece with the following pieces, while they are adjacent and fit. */
static int fill_batch(struct tok_splitter *sp, struct tok_pieces *pieces)
{
	const uint8_t *text = pieces->text, *end = text + pieces->len;
	struct span piece;
	size_t nr = 0;
	int ret;

	for (;; end = piece.end) {
		sp->bound[++nr] = end - text;
		if (sp->nr_levels)
			nr = take_slice(sp, text, nr);
		end = text + sp->bound[nr];
		ret = next_piece(sp, &piece);
		if (ret <= 0)
			break;
		if (piece.start != end || piece.end - text > SPLIT_SLICE) {
			sp->held = piece;
			break;
		}
	}
	pieces->len = end - text;
	pieces->nr = nr;
	return ret < 0 ? ret : 1;
}

int tok_splitter_next(struct tok_splitter *sp, struct tok_pieces *pieces)
{
	struct span first = sp->held;

	if (sp->nr_levels == 1 && sp->level[0].stage->pattern)
		return next_slice(sp, sp->level[0].stage->pattern, pieces);
	sp->held = (struct span){ 0 };
	if (first.start == first.end) {
		int ret = next_piece(sp, &first);

		if (ret <= 0)
			return ret;
	}
	*pieces = (struct tok_pieces){ first.start, first.end - first.start, 0, sp->bound, NULL };
	return pieces->len > SPLIT_SLICE ? 1 : fill_batch(sp, pieces);
}
