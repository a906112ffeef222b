// SPDX-License-Identifier: MIT
/*
 * The text is divided into runs, each of which starts at a character that no normalizer of the
 * sequence combines with what precedes it.  A run goes through the whole sequence at once, so
 * one list of edits leads from the text to the result.
 */
#include "model.h"
#include "tokenizer/base/bytes.h"
#include "tokenizer/base/forms_table.h"
#include "tokenizer/base/rune.h"

/* A sequence, and the bits of tok_form_info[] that matter to it. */
struct sequence {
	uint32_t forms;
	unsigned int changes;
	unsigned int joins;
};

static struct sequence sequence_of(uint32_t forms)
{
	struct sequence seq = { forms, forms_used(forms), 0 };

	if (seq.changes & COMPAT_FORMS)
		seq.joins = FORM_JOINS_COMPAT;
	else if (seq.changes & (1U << FORM_NFC | 1U << FORM_NFD))
		seq.joins = FORM_JOINS;
	return seq;
}

static inline unsigned int info_of(uint32_t code)
{
	if (code >= NFC_LIMIT)
		return 0;
	return tok_form_info[tok_form_index[code / NFC_BLOCK] * NFC_BLOCK + code % NFC_BLOCK];
}

bool tok_forms_valid(uint32_t forms)
{
	unsigned int used = 0;

	if (forms >> MAX_FORMS * FORM_BITS)
		return false;
	for (; forms; forms >>= FORM_BITS) {
		unsigned int form = forms & FORM_MASK;

		if (!form || form > FORM_MARK || (form == FORM_MARK && (used & COMPAT_FORMS)))
			return false;
		used |= 1U << form;
	}
	return true;
}

bool tok_forms_change(uint32_t forms, uint32_t code)
{
	return info_of(code) & forms_used(forms);
}

bool tok_forms_boundary(uint32_t forms, const uint8_t *p, const uint8_t *end)
{
	return !utf8_is_tail(*p) && !(info_of(rune_at(p, end).code) & sequence_of(forms).joins);
}

bool tok_forms_charwise(uint32_t forms, struct tok_text text)
{
	unsigned int joins = sequence_of(forms).joins;

	for (; text.p < text.end; text.p += rune_at(text.p, text.end).len)
		if (info_of(rune_at(text.p, text.end).code) & joins)
			return false;
	return true;
}

static int compare_entry(const void *code, const void *entry)
{
	return (int)*(const uint32_t *)code - (int)((const struct form_entry *)entry)->code;
}

/* Replaces each character by its lowercase for FORM_LOWERCASE, and by its NFKD for FORM_NFKD. */
static size_t map_chars(enum tok_form form, const uint32_t *in, size_t nr, uint32_t *out,
			bool marks)
{
	bool lower = form == FORM_LOWERCASE;
	const struct form_entry *entries = lower ? tok_lower_entries : tok_compat_entries;
	size_t nr_entries = lower ? tok_nr_lower_entries : tok_nr_compat_entries;
	const uint32_t *codes = lower ? tok_lower_codes : tok_compat_codes;
	uint32_t *to = out;

	for (const uint32_t *end = in + nr; in < end; in++) {
		const struct form_entry *entry = NULL;

		if (info_of(*in) & 1U << form)
			entry = bsearch(in, entries, nr_entries, sizeof(*entry), compare_entry);
		if (!entry) {
			*to++ = *in;
			continue;
		}
		to = mempcpy(to, codes + entry->start, entry->len * sizeof(*to));
		if (marks)
			mark_inserted(to - entry->len, to);
	}
	return to - out;
}

size_t tok_apply_form(enum tok_form form, uint32_t *c, size_t nr, uint32_t *spare, int *change)
{
	switch (form) {
	case FORM_NFC:
	case FORM_NFD:
		memcpy(spare, c, nr * sizeof(*c));
		return tok_canonical_form(spare, nr, c, form == FORM_NFC, change);
	case FORM_NFKC:
	case FORM_NFKD:
		nr = map_chars(FORM_NFKD, c, nr, spare, change);
		return tok_canonical_form(spare, nr, c, form == FORM_NFKC, change);
	case FORM_LOWERCASE:
		memcpy(spare, c, nr * sizeof(*c));
		nr = map_chars(form, spare, nr, c, change);
		break;
	default:
		for (size_t i = 0; i < nr; i++)
			c[i] = c[i] == ' ' ? SPACE_MARK_CODE : c[i];
	}
	if (change)
		take_changes(c, nr, change);
	return nr;
}

/* Returns the length of the result.  @c is FORMS_SCRATCH bytes for each byte of @run. */
static size_t normalize_run(uint32_t forms, struct tok_text run, uint32_t *c, uint8_t *out)
{
	uint32_t *spare = c + FORMS_CODES * (run.end - run.p);
	size_t nr = 0, len = 0;

	while (run.p < run.end) {
		struct rune next = rune_at(run.p, run.end);

		c[nr++] = next.code;
		run.p += next.len;
	}
	for (; forms; forms >>= FORM_BITS)
		nr = tok_apply_form(forms & FORM_MASK, c, nr, spare, NULL);
	for (size_t i = 0; i < nr; i++)
		len += rune_put(c[i], out + len);
	return len;
}

/* Gives the first characters of @run an edit each, as long as their neighbours changed nothing. */
static int track_chars(struct tok_normalizer *norm, uint32_t forms, struct tok_text run, size_t at,
		       size_t len)
{
	if (norm->aligns)
		return tok_align_run(norm, forms, run, at);
	for (;;) {
		struct tok_text first = { run.p, run.p + rune_at(run.p, run.end).len };
		uint8_t alone[FORMS_GROWTH * UTF8_MAX];
		size_t made;

		if (first.end == run.end)
			break;
		made = normalize_run(forms, first, norm->scratch.data, alone);
		if (made >= len || memcmp(alone, (uint8_t *)norm->out.data + at, made) != 0)
			break;
		if (tok_track_run(norm, first, at, made))
			return -ENOMEM;
		run.p = first.end;
		at += made;
		len -= made;
	}
	return tok_track_run(norm, run, at, len);
}

/* The first run of @text that may change, or an empty one at its end.  ASCII's case is left out. */
static struct tok_text next_run(const struct sequence *seq, struct tok_text text)
{
	const bool marks = seq->changes & 1U << FORM_MARK;
	const uint8_t *p = text.p;
	struct tok_text run;
	struct rune c = { 0 };

	for (; p < text.end; p += c.len) {
		if (!marks && text.end - p >= 8 && !(load_le64(p) & HIGH_BITS)) {
			c.len = 8;
			continue;
		}
		c = rune_at(p, text.end);
		if (c.code - 'A' >= 26 && (info_of(c.code) & (seq->changes | seq->joins)))
			break;
	}
	if (p == text.end)
		return (struct tok_text){ p, p };

	run = (struct tok_text){ p, p + c.len };
	if (p > text.p && (info_of(c.code) & seq->joins) &&
	    rune_before(text.p, p).code < RUNE_INVALID)
		run.p -= rune_before(text.p, p).len;
	while (run.end < text.end && (info_of(rune_at(run.end, text.end).code) & seq->joins))
		run.end += rune_at(run.end, text.end).len;
	return run;
}

/* Every byte keeps its place, so this needs no edit. */
static void lower_ascii(uint8_t *out, const uint8_t *in, size_t len)
{
	size_t i = 0;

	for (; len - i >= sizeof(u8x16); i += sizeof(u8x16)) {
		u8x16 bytes = bytes_load(in + i);

		bytes |= bytes_between(bytes, 'A', 'Z') & ('a' - 'A');
		memcpy(out + i, &bytes, sizeof(bytes));
	}
	for (; i < len; i++)
		out[i] = in[i] >= 'A' && in[i] <= 'Z' ? in[i] + ('a' - 'A') : in[i];
}

ssize_t tok_forms_copy(struct tok_normalizer *norm, size_t len, struct tok_text text,
		       uint32_t forms)
{
	const struct sequence seq = sequence_of(forms);

	for (;;) {
		struct tok_text run = next_run(&seq, text);
		size_t run_len = run.end - run.p, made;

		if (tok_buffer_reserve(&norm->out,
				       len + (text.end - text.p) + (FORMS_GROWTH - 1) * run_len) ||
		    tok_buffer_reserve(&norm->scratch, FORMS_SCRATCH * run_len))
			return -ENOMEM;
		if (seq.changes & 1U << FORM_LOWERCASE)
			lower_ascii((uint8_t *)norm->out.data + len, text.p, run.p - text.p);
		else
			memcpy((uint8_t *)norm->out.data + len, text.p, run.p - text.p);
		len += run.p - text.p;
		if (!run_len)
			return (ssize_t)len;
		made = normalize_run(forms, run, norm->scratch.data,
				     (uint8_t *)norm->out.data + len);
		if (norm->tracks && track_chars(norm, forms, run, len, made))
			return -ENOMEM;
		len += made;
		text.p = run.end;
	}
}
