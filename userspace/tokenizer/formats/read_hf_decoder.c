// SPDX-License-Identifier: MIT
/*
 * The decoder of a tokenizer.json.  It changes no id, so one that cannot be followed is no reason
 * to refuse the file.  Tokens then decode to their bytes, as in a format that has no decoder.
 */
#include "read_hf.h"

#define CANNOT_FOLLOW	1

/* Copies a string that is not too long and holds no NUL. */
static bool get_text(const struct json *value, char out[MAX_DECODER_TEXT + 1])
{
	if (value->type != JSON_STRING || value->len > MAX_DECODER_TEXT ||
	    strlen(value->str) != value->len)
		return false;
	memcpy(out, value->str, value->len + 1);
	return true;
}

static int add_step(struct pipeline *pl, const struct tok_decoder_step *step)
{
	struct tok_decoding *decoding = &pl->model->decoding;

	if (decoding->nr_steps == MAX_DECODER_STEPS || decoding->strip ||
	    strlen(step->to) > strlen(step->from))
		return CANNOT_FOLLOW;
	decoding->step[decoding->nr_steps++] = *step;
	return 0;
}

static int read_replace(struct pipeline *pl, const struct json *item)
{
	struct tok_decoder_step step = { .kind = DECODE_REPLACE };

	if (!get_text(pattern_of(item, "String"), step.from) &&
	    !(get_text(pattern_of(item, "Regex"), step.from) && !strpbrk(step.from, REGEX_SYNTAX)))
		return CANNOT_FOLLOW;
	if (!*step.from || !get_text(tok_json_get(item, "content"), step.to))
		return CANNOT_FOLLOW;
	return add_step(pl, &step);
}

/* Once the tokens are fused, the whole text is both the first token and the last. */
static int read_metaspace(struct pipeline *pl, const struct json *item)
{
	struct tok_decoder_step step = { .kind = DECODE_REPLACE, .to = " " };

	if (!get_text(tok_json_get(item, "replacement"), step.from))
		return CANNOT_FOLLOW;
	if (!metaspace_prepends(item))
		return add_step(pl, &step);
	if (pl->fused) {
		*step.to = '\0';
	} else {
		step.kind = DECODE_METASPACE;
		pl->model->decoding.bare_first = true;
	}
	return *step.from ? add_step(pl, &step) : CANNOT_FOLLOW;
}

static int read_suffix(struct pipeline *pl, const struct json *item)
{
	struct tok_decoder_step step = { .kind = DECODE_SUFFIX, .to = " " };

	if (pl->fused)
		step = (struct tok_decoder_step){ .kind = DECODE_REPLACE };
	if (!get_text(tok_json_get(item, "suffix"), step.from) || !*step.from)
		return CANNOT_FOLLOW;
	return add_step(pl, &step);
}

static int read_strip(struct pipeline *pl, const struct json *item)
{
	struct tok_decoder_step step = { .kind = DECODE_STRIP };

	if (!get_text(tok_json_get(item, "content"), step.from) || !*step.from ||
	    !tok_json_index(tok_json_get(item, "start"), MAX_TOKEN_LEN, &step.start) ||
	    !tok_json_index(tok_json_get(item, "stop"), MAX_TOKEN_LEN, &step.stop))
		return CANNOT_FOLLOW;
	if (!pl->fused)
		return add_step(pl, &step);
	if (step.stop || strcmp(step.from, " ") != 0)
		return CANNOT_FOLLOW;
	pl->model->decoding.strip += step.start;
	return 0;
}

static int read_step(struct pipeline *pl, const struct json *item)
{
	const struct json *type = type_of(item);

	if (json_is(type, "Replace"))
		return read_replace(pl, item);
	if (json_is(type, "Metaspace"))
		return read_metaspace(pl, item);
	if (json_is(type, "BPEDecoder"))
		return read_suffix(pl, item);
	if (json_is(type, "Strip"))
		return read_strip(pl, item);
	if (json_is(type, "ByteFallback") && !pl->fused)
		return add_step(pl, &(struct tok_decoder_step){ .kind = DECODE_BYTE_FALLBACK });
	if (json_is(type, "ByteLevel") && !pl->fused) {
		pl->fused = true;
		return add_step(pl, &(struct tok_decoder_step){ .kind = DECODE_BYTE_LEVEL });
	}
	pl->fused = true;
	return json_is(type, "Fuse") ? 0 : CANNOT_FOLLOW;
}

void tok_read_hf_decoder(struct pipeline *pl, const struct json *root)
{
	const struct json *decoder = tok_json_get(root, "decoder");
	struct tok_decoding *decoding = &pl->model->decoding;
	int ret = decoder->type == JSON_NULL ?
		  add_step(pl, &(struct tok_decoder_step){ .kind = DECODE_JOIN }) :
		  tok_hf_steps(pl, decoder, "decoders", read_step);

	decoding->stated = !ret;
	decoding->pending = !ret;
	decoding->bare_first &= !ret;
}
