// SPDX-License-Identifier: MIT
/* The normalizer of a tokenizer.json. */
#include "read_hf.h"
#include "tokenizer/base/normalize_table.h"
#include "tokenizer/base/rune.h"

static int read_prepend(struct pipeline *pl, const struct json *step)
{
	const struct json *text = tok_json_get(step, "prepend");

	if (pl->model->prefix != TOK_PREFIX_NONE)
		return unsupported(pl, "a second normalizer \"Prepend\"");
	if (!json_is(text, SPACE_MARK) && (!json_is(text, " ") || pl->model->marks_early))
		return unsupported(pl, "the normalizer \"Prepend\" with \"%.64s\"", text->str);
	pl->model->prefix = TOK_PREFIX_ALWAYS;
	return 0;
}

static int read_replace(struct pipeline *pl, const struct json *step)
{
	const struct json *content = tok_json_get(step, "content");

	if (json_is(pattern_of(step, "Regex"), "\\s+") && json_is(content, " ")) {
		pl->squeezes = true;
		return 0;
	}
	if (!(json_is(pattern_of(step, "String"), " ") ||
	      json_is(pattern_of(step, "Regex"), " ")) || !json_is(content, SPACE_MARK))
		return unsupported(pl, "the normalizer \"Replace\", except of spaces by U+2581,");
	pl->model->chars = true;
	pl->model->marks_early = true;
	pl->late_spaces = false;
	return 0;
}

static bool is_compat(enum tok_form form)
{
	return COMPAT_FORMS >> form & 1;
}

/* Appends @form.  Two Unicode forms in a row do what one does, and so does Lowercase twice. */
static int add_form(struct pipeline *pl, enum tok_form form)
{
	uint32_t *forms = &pl->model->forms;
	unsigned int shift = 0;
	enum tok_form last;

	/* One place is kept for FORM_MARK. */
	if (pl->nr_forms == MAX_FORMS - 1)
		return unsupported(pl, "a Sequence with \"Lowercase\" and Unicode forms %u times",
				   MAX_FORMS);
	pl->model->written_forms |= form << pl->nr_forms++ * FORM_BITS;

	/* The first NFKC or NFKD makes spaces of other characters, and later ones find none. */
	if (is_compat(form) && !(forms_used(*forms) & COMPAT_FORMS))
		pl->late_spaces = pl->model->marks_early;
	while (*forms >> shift > FORM_MASK)
		shift += FORM_BITS;
	last = *forms >> shift;
	if (last && (last == FORM_LOWERCASE) != (form == FORM_LOWERCASE))
		shift += FORM_BITS;
	else if (is_compat(last) && !is_compat(form))
		form = form == FORM_NFC ? FORM_NFKC : FORM_NFKD;
	*forms = (*forms & ((1U << shift) - 1)) | form << shift;
	return 0;
}

static int read_normalizer(struct pipeline *pl, const struct json *step)
{
	static const char *const names[] = {
		[FORM_NFC] = "NFC", [FORM_NFD] = "NFD", [FORM_NFKC] = "NFKC", [FORM_NFKD] = "NFKD",
		[FORM_LOWERCASE] = "Lowercase",
	};
	const struct json *type = type_of(step);

	if (json_is(type, "Prepend"))
		return read_prepend(pl, step);
	if (json_is(type, "Replace"))
		return read_replace(pl, step);
	for (enum tok_form form = FORM_NFC; form < ARRAY_SIZE(names); form++)
		if (json_is(type, names[form]))
			return add_form(pl, form);
	return unsupported(pl, "the normalizer \"%.64s\"", type->str);
}

/*
 * Where Prepend and Replace stand makes no difference, with one exception.  The spaces that NFKC
 * or NFKD makes after Replace stay spaces, so the model must tell a space from U+2581.
 */
int tok_read_hf_normalizer(struct pipeline *pl, const struct json *root)
{
	struct tok_model *model = pl->model;
	int ret = tok_hf_steps(pl, tok_json_get(root, "normalizer"), "normalizers",
			       read_normalizer);

	if (ret)
		return ret;
	if (model->prefix != TOK_PREFIX_NONE && !model->marks_early)
		return unsupported(pl, "the normalizer \"Prepend\" without \"Replace\"");
	if (pl->late_spaces) {
		model->forms = model->forms << FORM_BITS | FORM_MARK;
		model->written_forms = model->written_forms << FORM_BITS | FORM_MARK;
		model->marks_early = false;
		model->real_spaces = true;
	}
	if (model->written_forms == model->forms)
		model->written_forms = 0;
	if (model->forms == FORM_NFC) {
		model->forms = 0;
		model->nfc = true;
	}
	return 0;
}

static bool has_white_space(const uint8_t *p, const uint8_t *end)
{
	for (; p < end; p += rune_at(p, end).len)
		if (rune_is_white(rune_at(p, end).code))
			return true;
	return false;
}

/* Appends to @all what each character becomes, less its last byte and with a NUL instead. */
static int list_expansions(struct pipeline *pl, struct tok_buffer *all, size_t *len)
{
	const struct tok_model *model = pl->model;
	struct tok_normalizer norm = { 0 };
	int ret = 0;

	for (uint32_t code = 0x80; code < NFC_LIMIT && !ret; code++) {
		uint8_t bytes[UTF8_MAX];
		struct tok_text text = { bytes, bytes };

		if (!tok_forms_change(model->forms, code))
			continue;
		text.end += rune_put(code, bytes);
		ret = tok_normalize(&norm, &text, model_rewrites(model)) ?:
		      tok_buffer_reserve(all, *len + (text.end - text.p));
		if (ret)
			break;
		*(char *)mempcpy(all->data + *len, text.p, text.end - text.p - 1) = '\0';
		*len += text.end - text.p;
	}
	tok_normalizer_trim(&norm, 0);
	return ret;
}

static int check_added(struct pipeline *pl, const struct tok_added *added, const void *expansions,
		       size_t len)
{
	const struct tok_model *model = pl->model;
	const uint8_t *token = model->pool + added->offset;

	if (pl->squeezes && has_white_space(token, token + added->len))
		return unsupported(pl, "a \"Replace\" of white space in added token %u", added->id);
	if (model->real_spaces && model->prefix != TOK_PREFIX_NONE)
		return unsupported(pl,
				   "normalized added token %u with \"Prepend\", and NFKC or NFKD after \"Replace\",",
				   added->id);
	/* The reference would take the rest of the first character for the start of the text. */
	if (len && memmem(expansions, len, token, added->len))
		return unsupported(pl,
				   "the prepend_scheme \"first\" with added token %u, which can end inside a normalized character,",
				   added->id);
	return 0;
}

int tok_hf_check_added(struct pipeline *pl)
{
	const struct tok_model *model = pl->model;
	struct tok_buffer expansions = { 0 };
	size_t len = 0;
	int ret = 0;

	if (model->forms && model->prefix == TOK_PREFIX_FIRST)
		ret = list_expansions(pl, &expansions, &len);
	for (uint32_t i = 0; i < model->nr_added && !ret; i++)
		if (model->added[i].flags & TOK_ADDED_NORMALIZED)
			ret = check_added(pl, &model->added[i], expansions.data, len);
	free(expansions.data);
	return ret;
}
