// SPDX-License-Identifier: MIT
/*
 * Finds the character of the source that each character of a normalized run belongs to, by
 * Hugging Face's rule.  That goes by position, even where marks have been reordered: each
 * character that a normalizer gives takes the place of the next one that it was given, unless
 * it is an insertion, which shares the place before it.
 */
#include "forms.h"
#include "tokenizer/base/rune.h"

/* The characters of a run between two normalizers, with the offset of each in the source. */
struct aligned {
	size_t *origin;
	size_t *old_origin;
	uint32_t *code;
	uint32_t *spare;
	int *change;
	size_t nr;
};

/* Lays out arrays of @cap elements in @scratch. */
static int lay_out(struct aligned *run, struct tok_buffer *scratch, size_t cap)
{
	if (tok_buffer_reserve(scratch,
			       cap * (2 * sizeof(size_t) + 2 * sizeof(uint32_t) + sizeof(int))))
		return -ENOMEM;
	run->origin = scratch->data;
	run->old_origin = run->origin + cap;
	run->code = (uint32_t *)(run->old_origin + cap);
	run->spare = run->code + cap;
	run->change = (int *)(run->spare + cap);
	run->nr = 0;
	return 0;
}

static void apply(struct aligned *run, enum tok_form form)
{
	size_t taken = 0;

	memcpy(run->old_origin, run->origin, run->nr * sizeof(*run->origin));
	run->nr = tok_apply_form(form, run->code, run->nr, run->spare, run->change);
	for (size_t i = 0; i < run->nr; i++) {
		run->origin[i] = run->old_origin[run->change[i] > 0 ? taken - 1 : taken];
		taken += 1 - run->change[i];
	}
}

int tok_align_run(struct tok_normalizer *norm, uint32_t forms, struct tok_text text, size_t at)
{
	const size_t end = text.end - norm->source.p;
	struct aligned run;

	if (lay_out(&run, &norm->scratch, FORMS_CODES * (text.end - text.p)))
		return -ENOMEM;
	for (; text.p < text.end; text.p += rune_at(text.p, text.end).len) {
		run.origin[run.nr] = text.p - norm->source.p;
		run.code[run.nr++] = rune_at(text.p, text.end).code;
	}
	for (; forms; forms >>= FORM_BITS)
		apply(&run, forms & FORM_MASK);

	for (size_t i = 0; i < run.nr; i++) {
		uint8_t bytes[UTF8_MAX];
		size_t len = rune_put(run.code[i], bytes);

		if (tok_add_edit(&norm->nfc, (struct tok_edit){ run.origin[i], end, at, at + len }))
			return -ENOMEM;
		at += len;
	}
	return 0;
}
