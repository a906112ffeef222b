// SPDX-License-Identifier: MIT
/* Mistral's tekken.json: the special tokens come first, and the ranks follow them. */
#include <stdio.h>

#include "ranks.h"

#define BOS	"<s>"

/* The special tokens that mistral-common assumes if a file lists none. */
static const char *const default_specials[] = {
	"<unk>", BOS, "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
	"[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]",
	"[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]",
	"[TOOL_CONTENT]",
};

struct reader {
	struct tok_model *model;
	struct tok_error *err;
	const struct json *vocab;
	const struct json *specials;
	uint32_t nr_ids;
	uint32_t nr_specials;
};

/* Checks that each item of @list has the string @key and that its rank equals its index. */
static int size_list(struct reader *rd, const struct json *list, const char *key, size_t *bytes)
{
	const struct json *item;
	uint32_t nr = 0, rank;

	json_for_each(item, list) {
		const struct json *text = tok_json_get(item, key);

		if (text->type != JSON_STRING ||
		    !tok_json_index(tok_json_get(item, "rank"), MAX_IDS, &rank) || rank != nr)
			return invalid(rd, "the token of rank %u is out of order or lacks \"%s\"",
				       nr, key);
		*bytes += text->len;
		nr++;
	}
	return 0;
}

static int alloc_model(struct reader *rd, const struct json *config)
{
	struct tok_model_size size;
	int ret;

	if (!tok_json_index(tok_json_get(config, "default_vocab_size"), MAX_IDS, &rd->nr_ids) ||
	    !tok_json_index(tok_json_get(config, "default_num_special_tokens"), rd->nr_ids,
			    &rd->nr_specials))
		return invalid(rd, "\"config\" lacks a valid \"default_vocab_size\" or \"default_num_special_tokens\"");
	if (rd->vocab->type != JSON_ARRAY || rd->vocab->len < rd->nr_ids - rd->nr_specials)
		return invalid(rd, "\"vocab\" has fewer tokens than \"config\" says");
	if (rd->specials->type != JSON_NULL &&
	    (rd->specials->type != JSON_ARRAY || rd->specials->len > rd->nr_specials))
		return invalid(rd, "\"special_tokens\" is not a list of at most %u tokens",
			       rd->nr_specials);

	size = (struct tok_model_size){
		.ids = rd->nr_ids,
		.bytes = (size_t)rd->nr_specials * KNOWN_MAX_NAME,
		.merges = rd->nr_ids,
		.added = rd->nr_specials,
	};
	ret = size_list(rd, rd->vocab, "token_bytes", &size.bytes);
	if (!ret)
		ret = size_list(rd, rd->specials, "token_str", &size.bytes);
	return ret ? ret : tok_model_alloc(rd->model, &size, rd->err);
}

static int add_special(struct reader *rd, uint32_t id, const char *name, size_t len)
{
	if (!strcmp(name, BOS))
		rd->model->bos = id;
	return tok_ranks_add_special(rd->model, id, name, len, rd->err);
}

static int read_specials(struct reader *rd)
{
	const struct json *item;
	uint32_t id = 0;
	int ret = 0;

	json_for_each(item, rd->specials) {
		const struct json *name = tok_json_get(item, "token_str");

		ret = add_special(rd, id++, name->str, name->len);
		if (ret)
			return ret;
	}
	for (; id < rd->nr_specials && !ret; id++) {
		char numbered[KNOWN_MAX_NAME];
		const char *name = numbered;

		snprintf(numbered, sizeof(numbered), "<SPECIAL_%u>", id);
		if (rd->specials->type == JSON_NULL && id < ARRAY_SIZE(default_specials))
			name = default_specials[id];
		ret = add_special(rd, id, name, strlen(name));
	}
	return ret;
}

/* The file has more ranks than the model uses. */
static int read_ranks(struct reader *rd)
{
	const struct json *item = rd->vocab + 1;
	int ret = 0;

	for (uint32_t id = rd->nr_specials; id < rd->nr_ids && !ret; id++, item += item->span) {
		const struct json *text = tok_json_get(item, "token_bytes");

		ret = tok_ranks_add_word(rd->model, id, text->str, text->len, rd->err);
	}
	return ret;
}

int tok_read_tekken(struct tok_model *model, const struct json *root, struct tok_error *err)
{
	const struct json *config = tok_json_get(root, "config");
	struct reader rd = {
		.model = model,
		.err = err,
		.vocab = tok_json_get(root, "vocab"),
		.specials = tok_json_get(root, "special_tokens"),
	};
	int ret = alloc_model(&rd, config);

	if (!ret)
		ret = tok_ranks_add_pattern(model, tok_json_get(config, "pattern"), err);
	if (!ret)
		ret = read_specials(&rd);
	if (!ret)
		ret = read_ranks(&rd);
	return ret ? ret : tok_ranks_finish(model, err);
}
