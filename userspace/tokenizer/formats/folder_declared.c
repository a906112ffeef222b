// SPDX-License-Identifier: MIT
/* What a folder declares beside its ids: the padded number of ids, the EOS and the stop ids. */
#include "folder.h"

/* A model that takes more than text keeps its language model's settings apart. */
static const struct json *model_setting(const struct folder *f, const char *key)
{
	const struct json *config = f->side[MODEL_CONFIG];
	const struct json *inner = tok_json_get(tok_json_get(config, "text_config"), key);

	return inner->type != JSON_NULL ? inner : tok_json_get(config, key);
}

/* @value is an id or a list of ids.  Configurations keep defaults such as -1, which are no ids. */
static void add_stop_ids(struct folder *f, const struct json *value)
{
	uint32_t limit = max_size(f->model->nr_ids, f->model->declared.nr_ids), id;

	for (const struct json *item = value; item < value + value->span; item++)
		if (tok_json_index(item, limit, &id))
			declare_stop_id(f->model, id);
}

void tok_folder_declare(struct folder *f)
{
	static const char key[] = "eos_token_id";
	struct tok_declared *declared = &f->model->declared;
	uint32_t eos = tok_folder_id(f, f->named[EOS_TOKEN].str);

	tok_json_index(model_setting(f, "vocab_size"), TOK_NO_ID, &declared->nr_ids);
	if (eos != TOK_NO_ID)
		declare_stop_id(f->model, eos);
	add_stop_ids(f, tok_json_get(f->side[GENERATION_CONFIG], key));
	add_stop_ids(f, tok_json_get(f->side[MODEL_CONFIG], key));
	add_stop_ids(f, model_setting(f, key));
	for (uint32_t i = 0; i < declared->nr_stop && declared->eos == TOK_NO_ID; i++)
		if (model_has_id(f->model, declared->stop[i]))
			declared->eos = declared->stop[i];
}
