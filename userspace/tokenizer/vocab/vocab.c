// SPDX-License-Identifier: MIT
#include "reach.h"
#include "vocab.h"

/*
 * Many vocabularies list every way to join two tokens into a third, and only one can occur.  The
 * table is half the size without the others, and if ids are ranks a merge needs one look-up less.
 * But taking a control word apart skips merges, which brings the others into use.
 */
static int build_merges(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_merges *merges = &vocab->merges;
	struct tok_model *model = &vocab->model;
	bool *is_used = calloc(model->nr_merges + 1, sizeof(*is_used));
	int ret;

	if (!is_used)
		return -ENOMEM;
	ret = tok_merges_build(merges, model, tok_ids_can_rank(model), err) ?:
	      tok_find_reach(merges, model, is_used) ?:
	      tok_control_words_find(&vocab->control, merges, model);
	if (!ret && !vocab->control.span) {
		ret = tok_pairs_trim(&merges->pairs, model, is_used, err);
	} else if (!ret && merges->pairs.shape.ranks_are_ids) {
		tok_merges_release(merges);
		ret = tok_merges_build(merges, model, false, err);
	}
	free(is_used);
	return ret;
}

static int build_seams(struct tok_vocab *vocab)
{
	if (!model_has_seams(&vocab->model))
		return 0;
	vocab->seams = calloc(1, sizeof(*vocab->seams));
	if (!vocab->seams)
		return -ENOMEM;
	tok_seams_build(vocab->seams, &vocab->model);
	return 0;
}

static int compile_splitting(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model rest = vocab->model;

	if (model_has_boundaries(&rest)) {
		vocab->words = tok_words_new(&vocab->model);
		if (!vocab->words)
			return -ENOMEM;
		rest.nr_steps -= vocab->words->at_spaces;
	}
	return tok_pretok_new(&rest, &vocab->pretok, err);
}

static int find_traits(struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;
	const struct tok_decoding *decoding = &model->decoding;
	uint8_t *traits = calloc(model->nr_ids, sizeof(*traits));

	if (!traits)
		return -ENOMEM;
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++)
		traits[a->id] |= TRAIT_ADDED |
				 (a->flags & TOK_ADDED_SPECIAL ? TRAIT_SPECIAL | TRAIT_SKIPPED : 0);
	/* The reference skips tokens by name, and so misses one that the normalizer has changed. */
	for (uint32_t i = 0; i < decoding->nr_contents; i++) {
		traits[decoding->content[i].id] &= ~TRAIT_SKIPPED;
		traits[decoding->content[i].id] |= TRAIT_RENAMED;
	}
	for (uint32_t i = 0; i < decoding->nr_shown; i++)
		traits[decoding->shown[i].id] |= TRAIT_SHOWN;
	vocab->traits = traits;
	return 0;
}

/* Whether the text between added tokens gives the same ids when it is joined at a word boundary. */
static bool segments_can_join(const struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;

	return vocab->words && model_marks(model) && !model->lossy && !model->charsmap &&
	       model->nr_steps == vocab->words->at_spaces && model->prefix == TOK_PREFIX_NONE &&
	       !(model_rewrites(model) & ~REWRITE_UNMARK) &&
	       !vocab->pass[PASS_NORMALIZED].max_len &&
	       !(vocab->pass[PASS_RAW].flags & ~TOK_ADDED_SPECIAL);
}

void tok_vocab_mark_whole(struct tok_vocab *vocab)
{
	const struct tok_model *model = &vocab->model;
	const struct tok_word *end = model->word + ((size_t)1 << model->word_order);
	uint8_t *traits = vocab->traits, unused = 0;

	/* Which slots are free cannot be predicted, so this has no branch. */
	for (const struct tok_word *word = model->word; word < end; word++)
		*(word->whole ? &traits[word->id] : &unused) |= TRAIT_WHOLE;
	if (!segments_can_join(vocab))
		return;
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++) {
		const uint8_t *bytes = model->pool + a->offset;

		if ((traits[a->id] & TRAIT_WHOLE) && word_id(model, bytes, a->len) == a->id &&
		    !memchr(bytes, ' ', a->len))
			traits[a->id] |= TRAIT_OPTIONAL;
	}
}

int tok_vocab_prepare(struct tok_vocab *vocab, struct tok_error *err)
{
	const struct tok_model *model = &vocab->model;

	tok_added_build(vocab->pass, model, true);
	tok_added_build(vocab->strict_pass, model, false);
	vocab->info.nr_ids = model->nr_ids;
	vocab->info.bos = model->bos;
	vocab->info.eos = model->eos;
	return find_traits(vocab) ?: compile_splitting(vocab, err);
}

int tok_vocab_compile(struct tok_vocab *vocab, struct tok_error *err)
{
	struct tok_model *model = &vocab->model;
	int ret = tok_vocab_prepare(vocab, err) ?: build_seams(vocab) ?: build_merges(vocab, err);

	if (ret)
		return ret;
	tok_vocab_mark_whole(vocab);
	tok_model_fingerprint(model, vocab->info.fingerprint);
	if (model->origins)
		return 0;

	/* The tables have replaced the list, unless it is to be saved. */
	free(model->merge);
	model->merge = NULL;
	model->nr_merges = 0;
	return 0;
}

void tok_vocab_free(struct tok_vocab *vocab)
{
	if (!vocab)
		return;
	if (vocab->image.data) {
		vocab->model.pool = NULL;
		vocab->model.token = NULL;
		vocab->model.word = NULL;
		vocab->merges.chars = NULL;
		vocab->seams = NULL;
		tok_image_release(&vocab->image);
	}
	free(vocab->control.bits);
	free(vocab->traits);
	tok_table_free(vocab->snippets, vocab->model.nr_ids * sizeof(struct tok_snippet));
	free(vocab->words);
	free(vocab->seams);
	tok_pretok_free(vocab->pretok);
	tok_merges_release(&vocab->merges);
	tok_model_release(&vocab->model);
	free(vocab);
}

const struct tok_vocab_info *tok_vocab_info(const struct tok_vocab *vocab)
{
	return &vocab->info;
}

const struct tok_declared *tok_vocab_declared(const struct tok_vocab *vocab)
{
	return &vocab->model.declared;
}
