// SPDX-License-Identifier: MIT
#include "tokenizer/base/json.h"
#include "tokenizer/datasets.h"

static bool has_member(const struct json *object, const char *name)
{
	const struct json *key;

	if (object->type != JSON_OBJECT)
		return false;
	json_for_each_key(key, object)
		if (json_is(key, name))
			return true;
	return false;
}

enum tok_json_file tok_json_file_kind(char *text, size_t len, const char *field)
{
	struct tok_error err;
	struct json *root;
	bool documents;

	if (tok_json_parse(text, len, &root, &err))
		return TOK_JSON_LINES;
	if (root->type == JSON_ARRAY && root->len)
		documents = root[1].type == JSON_STRING || has_member(root + 1, field);
	else
		documents = has_member(root, field);
	free(root);
	return documents ? TOK_JSON_DOCUMENTS : TOK_JSON_METADATA;
}

static int list_files(const struct json *state, int (*file)(void *arg, const char *name), void *arg)
{
	const struct json *files = tok_json_get(state, "_data_files"), *item;

	if (files->type != JSON_ARRAY)
		return -ENOMSG;
	if (tok_json_get(state, "_indices_data_files")->len ||
	    tok_json_get(state, "_indices_files")->len)
		return -EOPNOTSUPP;
	json_for_each(item, files) {
		int ret = file(arg, tok_json_get(item, "filename")->str);

		if (ret)
			return ret;
	}
	return 0;
}

int tok_saved_files(char *text, size_t len, int (*file)(void *arg, const char *name), void *arg)
{
	struct tok_error err;
	struct json *root;
	int ret = tok_json_parse(text, len, &root, &err);

	if (ret)
		return ret == -ENOMEM ? ret : -ENOMSG;
	ret = list_files(root, file, arg);
	free(root);
	return ret;
}
