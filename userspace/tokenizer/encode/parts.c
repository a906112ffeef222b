// SPDX-License-Identifier: MIT
#include "parts.h"

/* Each query walks its piece from the start, so a longer piece is put alone. */
#define MAX_QUERIED	64

void tok_parts_init(struct tok_parts *parts, const struct tok_vocab *vocab,
		    struct tok_memory *memory, const struct tok_normalizer *norm)
{
	*parts = (struct tok_parts){ .vocab = vocab, .memory = memory, .norm = norm };
}

void tok_parts_start(struct tok_parts *parts, const uint8_t *text, size_t len,
		     struct tok_part *part, size_t nr, unsigned int flags, struct tok_ids *out)
{
	parts->guards = parts->vocab->control.span && (flags & TOK_STRICT);
	parts->active = nr || parts->guards;
	parts->offsets = NULL;
	parts->text = text;
	parts->len = len;
	parts->part = part;
	parts->nr = nr;
	parts->next = 0;
	for (int level = 0; level <= LEVEL_PIECES; level++)
		parts->cursor[level] = (struct tok_cursor){ parts, level, 0 };
	parts->out = out;
	parts->first_id = out->nr;
	parts->nr_final = out->nr;
	parts->nr_polled = out->nr;
}

void tok_parts_want_offsets(struct tok_parts *parts, struct tok_offsets *offsets)
{
	*offsets = (struct tok_offsets){
		.vocab = parts->vocab,
		.norm = parts->norm,
		.text = { parts->text, parts->text + parts->len },
	};
	parts->offsets = offsets;
	parts->active = true;
}

static size_t offset_of(const struct tok_parts *parts, size_t i)
{
	return i < parts->nr ? parts->part[i].offset : parts->len;
}

/* Where part @i begins at @level: see normalized_position(). */
static inline const uint8_t *position(const struct tok_parts *parts, size_t i, int level,
				      bool round_up)
{
	const uint8_t *p = parts->text + offset_of(parts, i);

	for (int pass = 0; pass < level; pass++)
		p = normalized_position(&parts->norm[pass], p, round_up);
	return p;
}

/* What the normalizer has made from several parts is markup only if they all are. */
size_t tok_parts_markup_len(void *arg, const uint8_t *p)
{
	struct tok_cursor *cursor = arg;
	const struct tok_parts *parts = cursor->parts;
	const uint8_t *end;
	size_t i = cursor->index;

	while (i < parts->nr &&
	       (parts->part[i].markup || offset_of(parts, i) == offset_of(parts, i + 1) ||
		position(parts, i + 1, cursor->level, true) <= p))
		i++;
	cursor->index = i;
	end = position(parts, i, cursor->level, false);
	return end > p ? end - p : 0;
}

static bool next_starts_before(const struct tok_parts *parts, int level, const uint8_t *end)
{
	return parts->next < parts->nr && position(parts, parts->next, level, false) < end;
}

/* The parts that begin before @end, and have no start yet, start at @index in the output. */
static void set_starts(struct tok_parts *parts, int level, const uint8_t *end, size_t index)
{
	while (next_starts_before(parts, level, end))
		parts->part[parts->next++].start = index;
}

/* Whether the id, which is the next of @walk, is a control word that must be taken apart. */
static bool is_forged(struct tok_parts *parts, struct tok_walk *walk, uint32_t id)
{
	const struct tok_vocab *vocab = parts->vocab;
	const uint8_t *p = walk ? walk->p : NULL;

	if (walk && !walk_id(&vocab->merges, &vocab->model, walk, id))
		return false;
	if (!is_control_word(&vocab->control, id))
		return false;
	return !walk || !parts->nr || p == walk->p ||
	       tok_parts_markup_len(&parts->cursor[LEVEL_PIECES], p) < (size_t)(walk->p - p);
}

/*
 * Takes apart the control words among the ids that are not final.  If those are the ids of
 * one piece, @walk is at its start, and the words that are markup stay.
 */
static int unmerge_forged(struct tok_parts *parts, struct tok_walk *walk)
{
	const struct tok_vocab *vocab = parts->vocab;
	struct tok_ids *out = parts->out;
	size_t nr = out->nr - parts->nr_final;
	const uint32_t *ids;

	if (!nr || tok_control_word_index(&vocab->control, out->id + parts->nr_final, nr) == nr)
		return 0;
	if (tok_buffer_reserve(&parts->spare, nr * sizeof(*ids)))
		return -ENOMEM;
	ids = memcpy(parts->spare.data, out->id + parts->nr_final, nr * sizeof(*ids));
	out->nr = parts->nr_final;
	for (size_t i = 0; i < nr; i++) {
		if (!is_forged(parts, walk, ids[i])) {
			out->id[out->nr++] = ids[i];
			continue;
		}
		if (tok_ids_reserve(out, vocab->model.token[ids[i]].len + nr - i))
			return -ENOMEM;
		out->nr += tok_unmerge(&vocab->control, &vocab->merges, &vocab->model, ids[i],
				       out->id + out->nr);
	}
	return 0;
}

/* As tok_flush(), and makes all ids final. */
static int flush_final(struct tok_parts *parts)
{
	int ret = tok_flush(parts->memory, parts->vocab, parts->out);

	if (!ret && parts->guards && !(parts->next && parts->part[parts->next - 1].markup))
		ret = unmerge_forged(parts, NULL);
	parts->nr_final = parts->out->nr;
	return ret;
}

/* Flushing early keeps the deferred work from ever being enough to ask the poll. */
static int flush_early(struct tok_parts *parts)
{
	int ret = flush_final(parts);

	if (ret || parts->out->nr - parts->nr_polled < ENOUGH_HITS)
		return ret;
	parts->nr_polled = parts->out->nr;
	return tok_poll(&parts->memory->poll);
}

/* Puts pieces @from to @to.  tok_put_pieces() does not mind where their bounds begin. */
static int put_some(struct tok_parts *parts, const struct tok_pieces *pieces, size_t from,
		    size_t to)
{
	const struct tok_pieces some = {
		pieces->text, pieces->len, pieces->nr ? to - from : 0, pieces->bound + from,
		pieces->seams,
	};

	return from < to ? tok_put_pieces(parts->memory, parts->vocab, &some, parts->out) : 0;
}

/*
 * Puts pieces @from to @to, which are @text or a copy of it.  Afterwards the ids that are not
 * final are theirs, and will not change.
 */
static int put_flushed(struct tok_parts *parts, const struct tok_pieces *pieces, size_t from,
		       size_t to, struct tok_text text)
{
	struct tok_walk walk = walk_start(text);
	int ret = flush_early(parts) ?: put_some(parts, pieces, from, to) ?:
		  tok_flush(parts->memory, parts->vocab, parts->out);

	return !ret && parts->guards ? unmerge_forged(parts, &walk) : ret;
}

/* As put_flushed(), and finds the span of each id. */
static int put_located(struct tok_parts *parts, const struct tok_pieces *pieces, size_t from,
		       size_t to, struct tok_text text)
{
	const struct tok_ids *out = parts->out;
	int ret = put_flushed(parts, pieces, from, to, text);

	if (!ret)
		ret = tok_offsets_put_pieces(parts->offsets, text, out->id + parts->nr_final,
					     out->nr - parts->nr_final);
	parts->nr_final = out->nr;
	return ret;
}

static int put_all_located(struct tok_parts *parts, const struct tok_pieces *pieces,
			   const struct tok_pieces *in_place)
{
	const struct tok_text all = { in_place->text, in_place->text + in_place->len };
	size_t nr = max_size(pieces->nr, 1);
	int ret = 0;

	if (tok_offsets_add_up(&parts->vocab->model, all))
		return put_located(parts, pieces, 0, nr, all);
	for (size_t i = 0; i < nr && !ret; i++)
		ret = put_located(parts, pieces, i, i + 1, piece_of(in_place, i));
	return ret;
}

/* Puts piece @index, which is @piece or a copy of it, and matches its ids to its bytes. */
static int put_alone(struct tok_parts *parts, const struct tok_pieces *pieces, size_t index,
		     struct tok_text piece)
{
	const struct tok_vocab *vocab = parts->vocab;
	struct tok_walk walk = walk_start(piece);
	struct tok_ids *out = parts->out;
	int ret = put_flushed(parts, pieces, index, index + 1, piece);

	if (ret)
		return ret;
	for (size_t i = parts->nr_final;
	     i < out->nr && next_starts_before(parts, LEVEL_PIECES, piece.end); i++) {
		walk_id(&vocab->merges, &vocab->model, &walk, out->id[i]);
		set_starts(parts, LEVEL_PIECES, walk.p, i);
	}
	set_starts(parts, LEVEL_PIECES, piece.end, out->nr);
	parts->nr_final = out->nr;
	return 0;
}

/*
 * Leaves it to the next flush to set the starts of the parts that begin before the end of @text,
 * which is at @level.  If that takes too many queries, does nothing and returns false.
 */
static bool query_starts(struct tok_parts *parts, int level, struct tok_text text)
{
	struct tok_memory *memory = parts->memory;
	size_t i, nr_queries = memory->nr_queries;

	for (i = parts->next; i < parts->nr; i++) {
		const uint8_t *p = position(parts, i, level, false);

		if (p >= text.end)
			break;
		if (memory->nr_queries == MAX_QUERIES) {
			memory->nr_queries = nr_queries;
			return false;
		}
		put_query(memory, p > text.p ? p - text.p : 0, &parts->part[i].start);
	}
	parts->next = i;
	return true;
}

static bool query_piece(struct tok_parts *parts, struct tok_text piece)
{
	const struct tok_model *model = &parts->vocab->model;
	size_t len = piece.end - piece.p;

	return !parts->guards && len <= MAX_QUERIED &&
	       (!model->lossy || (!model->suffix_len && model_has_bytes(model, piece.p, len))) &&
	       query_starts(parts, LEVEL_PIECES, piece);
}

/* Whether only its bytes can tell if a control word in the piece at @p may stay. */
static bool needs_walk(const struct tok_parts *parts, const uint8_t *p)
{
	const struct tok_vocab *vocab = parts->vocab;

	return is_control_word(&vocab->control, vocab->model.unk) ||
	       (parts->next && position(parts, parts->next - 1, LEVEL_PIECES, true) > p);
}

/* The first of @pieces, from @lo on, in which a part starts or that needs a walk. */
static size_t find_stop(const struct tok_parts *parts, const struct tok_pieces *pieces, size_t lo)
{
	size_t nr = max_size(pieces->nr, 1);
	const uint8_t *stop;

	if (parts->guards && needs_walk(parts, piece_of(pieces, lo).p))
		return lo;
	if (parts->next == parts->nr)
		return nr;
	stop = position(parts, parts->next, LEVEL_PIECES, false);
	if (stop >= pieces->text + pieces->len)
		return nr;
	/* A binary search without a branch to mispredict. */
	for (nr -= lo; nr > 1; nr -= nr / 2)
		lo += pieces->text + pieces->bound[lo + nr / 2] <= stop ? nr / 2 : 0;
	return lo;
}

int tok_parts_put_pieces(struct tok_parts *parts, const struct tok_pieces *pieces,
			 const uint8_t *text)
{
	const struct tok_pieces in_place = { text, pieces->len, pieces->nr, pieces->bound, NULL };
	size_t nr = max_size(pieces->nr, 1), done = 0;
	int ret = 0;

	if (parts->offsets)
		return put_all_located(parts, pieces, &in_place);
	for (size_t from = 0; from < nr && !ret;) {
		size_t stop = find_stop(parts, &in_place, from);

		ret = put_some(parts, pieces, done, stop);
		done = stop;
		from = stop + 1;
		if (ret || stop == nr)
			break;
		if (!pieces->nr || !query_piece(parts, piece_of(&in_place, stop)))
			ret = put_alone(parts, pieces, done++, piece_of(&in_place, stop));
	}
	return ret ?: put_some(parts, pieces, done, nr);
}

/* As tok_put_id(), for an id that stays even if it is a control word. */
static int put_id(struct tok_parts *parts, uint32_t id)
{
	bool is_word = is_control_word(&parts->vocab->control, id);
	int ret;

	parts->nr_matched += is_word;
	if (!parts->guards || !is_word)
		return tok_put_id(parts->memory, parts->vocab, id, parts->out);
	ret = flush_early(parts) ?: tok_ids_reserve(parts->out, 1);
	if (ret)
		return ret;
	parts->out->id[parts->out->nr++] = id;
	parts->nr_final++;
	return 0;
}

int tok_parts_put_affix(struct tok_parts *parts, uint32_t id)
{
	return (parts->offsets ? tok_offsets_put_empty(parts->offsets) : 0) ?: put_id(parts, id);
}

int tok_parts_put_added(struct tok_parts *parts, uint32_t id, int level, struct tok_text match)
{
	const uint8_t *end = match.end;

	if (parts->offsets)
		return tok_offsets_put_added(parts->offsets, level, match) ?: put_id(parts, id);
	if (next_starts_before(parts, level, end) &&
	    (parts->guards || !query_starts(parts, level, (struct tok_text){ end, end }))) {
		int ret = flush_early(parts);

		if (ret)
			return ret;
		set_starts(parts, level, end, parts->out->nr);
	}
	return put_id(parts, id);
}

static size_t count_control_words(const struct tok_control_words *control, const uint32_t *ids,
				  size_t nr)
{
	size_t count = 0;

	for (size_t at = 0; (at += tok_control_word_index(control, ids + at, nr - at)) < nr; at++)
		count++;
	return count;
}

int tok_parts_run(struct tok_parts *parts, int (*encode)(void *arg), void *arg)
{
	const struct tok_control_words *control = &parts->vocab->control;
	struct tok_ids *out = parts->out;
	int ret = flush_final(parts);
	const struct tok_parts before = *parts;

	if (!ret)
		ret = encode(arg) ?: flush_final(parts);
	if (ret || parts->guards || !parts->nr || !control->span || out->nr == before.nr_final ||
	    count_control_words(control, out->id + before.nr_final, out->nr - before.nr_final) ==
	    parts->nr_matched - before.nr_matched)
		return ret;

	*parts = before;
	parts->guards = true;
	out->nr = parts->nr_final;
	return encode(arg) ?: flush_final(parts);
}

int tok_parts_finish(struct tok_parts *parts)
{
	int ret = flush_final(parts);

	while (parts->next < parts->nr)
		parts->part[parts->next++].start = parts->out->nr;
	for (size_t i = 0; i < parts->nr; i++)
		parts->part[i].start -= parts->first_id;
	return ret;
}
