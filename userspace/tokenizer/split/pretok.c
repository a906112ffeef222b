// SPDX-License-Identifier: MIT
/* Compiling a model's steps, and finding where they let a text be cut. */
#include "pretok_stage.h"

const char *tok_canonical_regex(const char *regex)
{
	const struct tok_pattern *pattern = tok_find_pattern(regex, true);

	return pattern ? pattern->regex : regex;
}

static const struct tok_pattern *pattern_for(const struct tok_step *step)
{
	if (step->behavior == TOK_SPLIT_ISOLATED)
		return tok_find_pattern(step->regex, true);
	/* Files converted from tiktoken drop the text between matches, but there is none. */
	if (step->behavior == TOK_SPLIT_REMOVED && step->invert)
		return tok_find_pattern(step->regex, false);
	return NULL;
}

static int compile(struct tok_stage *stage, const struct tok_step *step, bool spelled,
		   struct tok_error *err)
{
	int ret;

	stage->pattern = spelled ? NULL : pattern_for(step);
	if (stage->pattern) {
		stage->behavior = TOK_SPLIT_ISOLATED;
		return tok_regex_parse(&stage->regex, stage->pattern->regex, false, err);
	}
	stage->behavior = step->behavior;
	stage->invert = step->invert;
	ret = tok_regex_parse(&stage->regex, step->regex, spelled, err);
	return ret ? ret : tok_regex_compile(&stage->regex, step->regex, err);
}

int tok_pretok_new(const struct tok_model *model, struct tok_pretok **pretok, struct tok_error *err)
{
	unsigned int nr = model->nr_steps;
	struct tok_pretok *pt = calloc(1, sizeof(*pt) + nr * sizeof(pt->stage[0]));

	if (!pt)
		return tok_fail(err, -ENOMEM, "out of memory");
	pt->nr_stages = nr;
	for (unsigned int i = 0; i < nr; i++) {
		int ret = compile(&pt->stage[i], &model->step[i], nr - i <= model->nr_spelled, err);

		if (ret) {
			tok_pretok_free(pt);
			return ret;
		}
	}
	*pretok = pt;
	return 0;
}

void tok_pretok_free(struct tok_pretok *pretok)
{
	for (unsigned int i = 0; pretok && i < pretok->nr_stages; i++)
		tok_regex_release(&pretok->stage[i].regex);
	free(pretok);
}

/*
 * Take a position between the characters a and b, and a regex that never looks behind
 * and never matches the empty string.  Suppose that, having consumed a, it cannot tell b
 * from the end of the text.  Then every match attempt that starts before the position
 * runs as it would on the left part alone, and every other attempt as on the right part
 * alone.  So the two parts have the same matches as the whole, and the position is
 * either the end of a span or inside a gap between matches.  It is the end of a span if
 * a or b is certain to be in a match.
 *
 * Later steps see each piece alone.  So the position is a cut if some step is certain to
 * end a piece there, and each earlier step at worst has it inside a gap.
 */
static enum tok_verdict judge(const struct tok_stage *stage, uint8_t a, uint8_t b)
{
	const struct tok_regex *re = &stage->regex;
	bool a_matches = has_symbol(&re->shape.sure, a), b_matches = has_symbol(&re->shape.sure, b);

	if (re->looks_behind || re->shape.nullable || has_symbol(&re->sees[a], b))
		return NO_CUT;
	/* If the step joins spans, we must know for both a and b whether they are in a match. */
	if (stage->behavior != TOK_SPLIT_ISOLATED && stage->behavior != TOK_SPLIT_REMOVED &&
	    (a_matches != has_symbol(&re->used, a) || b_matches != has_symbol(&re->used, b)))
		return NO_CUT;
	if (!a_matches && !b_matches)
		return CUT_OR_GAP;
	return spans_join(stage, a_matches, b_matches) ? NO_CUT : CUT;
}

/*
 * judge() does not know that \s+(?!\S) is never tried on a run that ends in a newline,
 * because \s*[\r\n]+ comes first.  In o200k, slashes after a newline can belong to the
 * same piece.
 */
static bool starts_line(const struct tok_stage *stage, struct tok_char a, struct tok_char b)
{
	return stage->pattern && stage->pattern->lines && a.class == TOK_NEWLINE &&
	       !is_space(b.class) && !(stage->pattern->cased && b.code == '/');
}

/* The character that ends at @p.  Its length is 0 if @p is inside one. */
static struct tok_char char_before(const uint8_t *start, const uint8_t *p, const uint8_t *end)
{
	const uint8_t *lead = p - 1;
	struct tok_char c;

	while (lead > start && p - lead < UTF8_MAX && utf8_is_tail(*lead))
		lead--;
	c = char_at(lead, end);
	return c.len == p - lead ? c : char_of(UNICODE_INVALID, c.len < p - lead);
}

enum tok_verdict tok_pretok_judge(const struct tok_pretok *pretok, const uint8_t *start,
				  const uint8_t *p, const uint8_t *end)
{
	struct tok_char a = char_before(start, p, end), b = char_at(p, end);
	enum tok_verdict verdict = a.len ? CUT_OR_GAP : NO_CUT;

	for (unsigned int i = 0; i < pretok->nr_stages && verdict == CUT_OR_GAP; i++) {
		const struct tok_stage *stage = &pretok->stage[i];
		const struct tok_alphabet *abc = &stage->regex.abc;

		if (starts_line(stage, a, b))
			return CUT;
		verdict = judge(stage, p[-1] < abc->nr_bytes ? abc->byte[p[-1]] : symbol_of(abc, a),
				*p < abc->nr_bytes ? abc->byte[*p] : symbol_of(abc, b));
	}
	return verdict;
}

/* Where words end at a change of case, a letter any distance back decides where the next ends. */
bool tok_pretok_divides_letters(const struct tok_pretok *pretok)
{
	const struct tok_stage *stage = pretok->stage;

	return pretok->nr_stages == 1 && stage->pattern && !stage->pattern->cased;
}
