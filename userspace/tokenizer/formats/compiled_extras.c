// SPDX-License-Identifier: MIT
/* PART_EXTRAS of a compiled vocabulary.  Reading validates every field. */
#include "compiled.h"

_Static_assert(sizeof(struct tok_shown) == 5 * sizeof(uint32_t) &&
	       sizeof(struct tok_content) == 3 * sizeof(uint32_t),
	       "these are stored as arrays of 32-bit words");

/* Copies 32-bit words to or from little-endian order, and returns the end of the copy. */
static void *copy_words(void *to, const void *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
		uint32_t word = load_le32((const uint8_t *)from + at);

		to = mempcpy(to, &word, sizeof(word));
	}
	return to;
}

size_t tok_extras_store(const struct tok_model *model, struct compiled_extras *out)
{
	const struct tok_decoding *decoding = &model->decoding;
	size_t shown_size = decoding->nr_shown * sizeof(*decoding->shown);
	size_t content_size = decoding->nr_contents * sizeof(*decoding->content);

	if (out) {
		*out = (struct compiled_extras){
			.padded_ids = htole32(model->declared.nr_ids),
			.declared_eos = htole32(model->declared.eos),
			.nr_stop = htole32(model->declared.nr_stop),
			.decoder_stated = htole32(decoding->stated),
			.bare_first = htole32(decoding->bare_first),
			.strip = htole32(decoding->strip),
			.nr_shown = htole32(decoding->nr_shown),
			.nr_contents = htole32(decoding->nr_contents),
			.real_spaces = htole32(model->real_spaces),
			.forms = htole32(model->forms),
			.suffix_len = htole32(model->suffix_len),
			.written_forms = htole32(model->written_forms),
		};
		copy_words(out->stop, model->declared.stop,
			   model->declared.nr_stop * sizeof(uint32_t));
		memcpy(out->suffix, model->suffix, model->suffix_len);
		copy_words(copy_words(out + 1, decoding->shown, shown_size), decoding->content,
			   content_size);
	}
	return sizeof(*out) + shown_size + content_size;
}

static bool get_declared(struct tok_declared *declared, const struct compiled_extras *in)
{
	declared->nr_ids = le32toh(in->padded_ids);
	declared->eos = le32toh(in->declared_eos);
	declared->nr_stop = le32toh(in->nr_stop);
	copy_words(declared->stop, in->stop, sizeof(in->stop));
	return declared->nr_stop <= TOK_MAX_STOP_IDS;
}

static bool get_format_2(struct tok_model *model, const struct compiled_extras *in)
{
	model->real_spaces = in->real_spaces;
	model->forms = le32toh(in->forms);
	model->written_forms = le32toh(in->written_forms);
	model->suffix_len = le32toh(in->suffix_len);
	memcpy(model->suffix, in->suffix, sizeof(model->suffix));
	if (model->real_spaces &&
	    (!model->chars || model->marks_early || model->prefix > TOK_PREFIX_ALWAYS))
		return false;
	if ((forms_used(model->forms) & 1U << FORM_MARK) && !model->real_spaces)
		return false;
	return tok_forms_valid(model->forms) && !(model->forms && model->nfc) &&
	       tok_forms_valid(model->written_forms) && model->suffix_len <= MAX_SUFFIX;
}

static bool lists_ok(const struct tok_model *model)
{
	const struct tok_shown *shown = model->decoding.shown;
	const struct tok_content *content = model->decoding.content;

	for (uint32_t i = 0; i < model->decoding.nr_shown; i++)
		if (!model_has_id(model, shown[i].id) || (i && shown[i].id <= shown[i - 1].id) ||
		    shown[i].flags > SHOWN_SPACE_AFTER ||
		    1ULL + shown[i].offset + shown[i].len + shown[i].first_len > model->pool_len)
			return false;
	for (uint32_t i = 0; i < model->decoding.nr_contents; i++)
		if (!model_has_id(model, content[i].id) ||
		    (uint64_t)content[i].offset + content[i].len > model->pool_len)
			return false;
	return true;
}

/* The two lists are the @size bytes after @in. */
static int get_decoding(struct tok_model *model, const struct compiled_extras *in, size_t size,
			struct tok_error *err)
{
	uint64_t shown_size = (uint64_t)le32toh(in->nr_shown) * sizeof(struct tok_shown);
	uint64_t content_size = (uint64_t)le32toh(in->nr_contents) * sizeof(struct tok_content);
	struct tok_decoding *decoding = &model->decoding;

	if (shown_size + content_size != size)
		return compiled_damaged(err, "its decoder");
	*decoding = (struct tok_decoding){
		.stated = in->decoder_stated,
		.bare_first = in->bare_first,
		.strip = le32toh(in->strip),
		.shown = malloc(shown_size + 1),
		.nr_shown = le32toh(in->nr_shown),
		.content = malloc(content_size + 1),
		.nr_contents = le32toh(in->nr_contents),
	};
	if (!decoding->shown || !decoding->content)
		return -ENOMEM;
	copy_words(decoding->shown, in + 1, shown_size);
	copy_words(decoding->content, (const uint8_t *)(in + 1) + shown_size, content_size);
	return lists_ok(model) ? 0 : compiled_damaged(err, "its decoder");
}

int tok_extras_read(struct tok_model *model, struct compiled_span extras, struct tok_error *err)
{
	const struct compiled_extras *in = extras.data;

	model->declared.eos = TOK_NO_ID;
	if (!extras.size)
		return 0;
	if (extras.size < sizeof(*in) || !get_declared(&model->declared, in) ||
	    !get_format_2(model, in))
		return compiled_damaged(err, "its settings");
	return get_decoding(model, in, extras.size - sizeof(*in), err);
}
