// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "model.h"

#define BYTE_TOKEN_LEN	(sizeof("<0x00>") - 1)

/* A token on its way through the steps.  No step makes it longer. */
struct decoded {
	char text[MAX_NAME_LEN];
	size_t len;
	unsigned int flags;
};

struct run {
	struct tok_model *model;
	struct tok_error *err;
	struct tok_buffer list;
	bool keeps_all;
	struct decoded later;
	struct decoded first;
	uint8_t spare[MAX_TOKEN_LEN];
};

static bool has_at(const struct decoded *d, size_t at, const char *str)
{
	return d->len - at >= strlen(str) && !memcmp(d->text + at, str, strlen(str));
}

/* With @holds, a @from at the very end is removed, and becomes SHOWN_SPACE_AFTER. */
static void replace(struct decoded *d, const char *from, const char *to, bool holds)
{
	char *out = d->text;

	for (size_t at = 0; at < d->len;) {
		if (d->text[at] != *from || !has_at(d, at, from)) {
			*out++ = d->text[at++];
			continue;
		}
		at += strlen(from);
		if (holds && at == d->len)
			d->flags |= SHOWN_SPACE_AFTER;
		else
			out = mempcpy(out, to, strlen(to));
	}
	d->len = out - d->text;
}

static void strip(struct decoded *d, const struct tok_decoder_step *step)
{
	size_t len = strlen(step->from), at = 0;

	for (uint32_t i = 0; i < step->start && has_at(d, at, step->from); i++)
		at += len;
	for (uint32_t i = 0; i < step->stop && d->len - at >= len &&
			     has_at(d, d->len - len, step->from); i++)
		d->len -= len;
	d->len -= at;
	memmove(d->text, d->text + at, d->len);
}

/* The decoder is more lenient than the model: it takes lowercase digits, and a plus sign. */
static void take_byte(struct decoded *d)
{
	const uint8_t *p = (const uint8_t *)d->text;

	if (d->len != BYTE_TOKEN_LEN || !has_at(d, 0, "<0x") || p[5] != '>' ||
	    !(isxdigit(p[3]) || p[3] == '+') || !isxdigit(p[4]))
		return;
	d->text[0] = (char)strtol(d->text + 3, NULL, 16);
	d->len = 1;
}

static void run_step(struct run *run, const struct tok_decoder_step *step, struct decoded *d)
{
	size_t len;

	switch (step->kind) {
	case DECODE_BYTE_LEVEL:
		len = tok_unspell(d->text, d->len, run->spare);
		memcpy(d->text, run->spare, len);
		d->len = len ?: d->len;
		break;
	case DECODE_BYTE_FALLBACK:
		take_byte(d);
		break;
	case DECODE_METASPACE:
		replace(d, step->from, d == &run->first ? "" : step->to, false);
		break;
	case DECODE_REPLACE:
	case DECODE_SUFFIX:
		replace(d, step->from, step->to, step->kind == DECODE_SUFFIX);
		break;
	case DECODE_STRIP:
		strip(d, step);
		break;
	case DECODE_JOIN:
		d->flags |= SHOWN_SPACE_AFTER;
		break;
	}
}

static bool decodes_to(const struct decoded *d, const uint8_t *bytes, size_t len)
{
	return d->len == len && !memcmp(d->text, bytes, len);
}

static int keep_shown(struct run *run, uint32_t id)
{
	struct tok_shown shown = { id, 0, run->later.len, run->first.len, run->later.flags };
	struct tok_model *model = run->model;
	uint32_t at;
	int ret = tok_buffer_reserve(&run->list, (model->decoding.nr_shown + 1) * sizeof(shown)) ?:
		  tok_model_pool_add(model, " ", 1, &shown.offset, run->err) ?:
		  tok_model_pool_add(model, run->later.text, shown.len, &at, run->err) ?:
		  tok_model_pool_add(model, run->first.text, shown.first_len, &at, run->err);

	model->decoding.shown = run->list.data;
	if (!ret)
		model->decoding.shown[model->decoding.nr_shown++] = shown;
	return ret;
}

static int run_token(struct run *run, uint32_t id, const struct tok_added *added)
{
	const struct tok_model *model = run->model;
	const struct tok_decoding *decoding = &model->decoding;
	const uint8_t *bytes = model->pool + model->token[id].offset;
	size_t len = model->token[id].len;
	size_t bare = decoding->bare_first ? leading_spaces(bytes, len) : 0;

	run->later.len = tok_model_name(model, id, added, run->later.text, MAX_NAME_LEN);
	run->later.flags = 0;
	run->first.len = run->later.len;
	run->first.flags = 0;
	memcpy(run->first.text, run->later.text, run->later.len);
	for (unsigned int i = 0; i < decoding->nr_steps; i++) {
		run_step(run, &decoding->step[i], &run->later);
		run_step(run, &decoding->step[i], &run->first);
	}
	if (!run->keeps_all && decodes_to(&run->later, bytes, len) &&
	    decodes_to(&run->first, bytes + bare, len - bare))
		return 0;
	return keep_shown(run, id);
}

/* Whether the steps do no more than undo the way in which this model's words are spelled. */
static bool is_usual(const struct tok_model *model)
{
	const struct tok_decoding *decoding = &model->decoding;
	const struct tok_decoder_step *step = decoding->step;

	if (!model->chars)
		return decoding->nr_steps == 1 && step->kind == DECODE_BYTE_LEVEL;
	if (decoding->nr_steps != 1 &&
	    (decoding->nr_steps != 2 || step[1].kind != DECODE_BYTE_FALLBACK))
		return false;
	return model_marks(model) && !strcmp(step->from, SPACE_MARK) && !strcmp(step->to, " ") &&
	       (step->kind == DECODE_REPLACE || step->kind == DECODE_METASPACE);
}

/* Whether a usual decoder is certain to give the bytes of this token, which is not added. */
static bool is_plain_word(const struct tok_model *model, const struct tok_token *token)
{
	const uint8_t *bytes = model->pool + token->offset;
	size_t bare;

	if (token->kind != TOK_TOKEN_WORD || !model->chars)
		return token->kind == TOK_TOKEN_WORD;
	if (token->len == BYTE_TOKEN_LEN && *bytes == '<')
		return false;
	if (!model->decoding.bare_first)
		return true;
	bare = leading_spaces(bytes, token->len);
	return !memchr(bytes + bare, ' ', token->len - bare);
}

int tok_model_run_decoder(struct tok_model *model, struct tok_error *err)
{
	/* For each id, one more than the index of its added token, or 0. */
	uint32_t *place = calloc(model->nr_ids, sizeof(*place));
	struct run *run = calloc(1, sizeof(*run));
	int ret = place && run ? 0 : -ENOMEM;
	bool usual = is_usual(model);

	if (ret)
		goto out;
	run->model = model;
	run->err = err;
	for (unsigned int i = 0; i < model->decoding.nr_steps; i++)
		run->keeps_all |= model->decoding.step[i].kind == DECODE_SUFFIX ||
				  model->decoding.step[i].kind == DECODE_JOIN;
	for (uint32_t i = 0; i < model->nr_added; i++)
		place[model->added[i].id] = i + 1;
	for (uint32_t id = 0; id < model->nr_ids && !ret; id++) {
		if (place[id])
			ret = run_token(run, id, &model->added[place[id] - 1]);
		else if (model_has_id(model, id) &&
			 !(usual && is_plain_word(model, &model->token[id])))
			ret = run_token(run, id, NULL);
	}
	model->decoding.pending = false;
out:
	free(run);
	free(place);
	return ret;
}
