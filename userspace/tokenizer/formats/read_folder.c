// SPDX-License-Identifier: MIT
/* Reads a tokenizer.json, a vocab.json or a SentencePiece model with the files beside it. */
#include "folder.h"

/* Settings that change the ids in ways that are not reproduced. */
static const char *const refused_settings[] = {
	"split_special_tokens", "fast_tokenizer_files", "init_inputs", "vocab", "merges",
	"post_processor", "tokenizer_object", "gguf_file",
};

/* transformers replaces the split pattern only of a large vocabulary from before version 5. */
static bool fixes_mistral_regex(const struct folder *f)
{
	const struct json *config = f->side[MODEL_CONFIG];
	const struct json *type = tok_json_get(config, "model_type");

	return is_set(f->side[TOKENIZER_CONFIG], "fix_mistral_regex") &&
	       config->type != JSON_NULL && f->vocab->len + f->added.nr > 100000 &&
	       strtol(tok_json_get(config, "transformers_version")->str, NULL, 10) < 5 &&
	       (type->type != JSON_STRING ||
		is_listed("mistral mistral3 voxtral ministral pixtral ", type->str, type->len));
}

static int check_settings(struct folder *f)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused_settings); i++) {
		const struct json *value = folder_setting(f, refused_settings[i]);

		if (value->type == JSON_TRUE || value->len)
			return folder_unsupported(f, TOKENIZER_CONFIG, "the setting \"%s\"",
						  refused_settings[i]);
	}
	if (fixes_mistral_regex(f))
		return folder_unsupported(f, TOKENIZER_CONFIG, "the setting \"fix_mistral_regex\"");
	return 0;
}

/* Without a tokenizer.json, each class reads only the format that it was made for. */
static int check_format(struct folder *f)
{
	enum class_pipeline pipeline = f->class->pipeline;
	bool wants_pair = pipeline == PIPELINE_BYTE_LEVEL || pipeline == PIPELINE_CLIP;

	if (f->file->type != JSON_NULL ||
	    (wants_pair == !f->spm && !(f->class->flags & CLASS_NO_PAIR)))
		return 0;
	return invalid(f, "the folder's tokenizer class does not read %s; give the model's tokenizer.json",
		       f->spm ? "a SentencePiece model" : "vocab.json and merges.txt");
}

static int build_model(struct folder *f)
{
	const struct json *root;
	char *text = NULL;
	size_t len = 0;
	FILE *out = open_memstream(&text, &len);
	int ret;

	if (!out)
		return -ENOMEM;
	ret = tok_folder_write(f, out);
	if (ferror(out))
		ret = -ENOMEM;
	if (fclose(out) || !text)
		ret = -ENOMEM;
	if (!ret)
		ret = tok_folder_parse(f, text, len, &root);
	if (!ret)
		ret = tok_read_hf_parts(f->model, root, f->vocab, f->merges, f->err);
	free(text);
	return ret;
}

static int apply_side_files(struct folder *f, bool byte_level)
{
	int ret = tok_folder_read_sides(f) ?: tok_folder_choose_class(f, byte_level) ?:
		  check_format(f);

	if (!ret && f->spm)
		ret = tok_folder_convert_spm(f);
	if (!ret)
		ret = tok_folder_add_tokens(f) ?: check_settings(f) ?: tok_folder_number_tokens(f);
	if (ret)
		return ret;
	tok_folder_keep_flags(f);
	ret = build_model(f);
	if (!ret)
		tok_folder_declare(f);
	return ret;
}

static bool mentions_byte_level(const struct json *root)
{
	const struct json *key;

	json_for_each_key(key, root) {
		if (json_is(key, "model"))
			continue;
		for (const struct json *value = key + 1; value <= key + key[1].span; value++)
			if (json_is(value, "ByteLevel"))
				return true;
	}
	return false;
}

static int read_json(struct folder *f, const struct json *root, bool in_folder)
{
	const struct json *model = tok_json_get(root, "model"), *type = type_of(model);

	if (ends_with(f->path, VOCAB_JSON) && model->type != JSON_OBJECT) {
		f->vocab = root;
		return tok_folder_read_merges(f) ?: apply_side_files(f, false);
	}
	f->vocab = tok_json_get(model, "vocab");
	f->merges = tok_json_get(model, "merges");
	/* The reader of the format says best what is wrong with a model that is not BPE. */
	if (!in_folder || f->vocab->type != JSON_OBJECT || f->merges->type != JSON_ARRAY ||
	    (type->type != JSON_NULL && !json_is(type, "BPE")))
		return tok_read_hf_parts(f->model, root, f->vocab, f->merges, f->err);
	f->file = root;
	return apply_side_files(f, mentions_byte_level(root));
}

static void start(struct folder *f, struct tok_model *model, struct tok_location *at,
		  struct tok_error *err)
{
	const struct json *null = tok_json_get(&(struct json){ 0 }, "");
	const char *slash = strrchr(at->path, '/');

	*f = (struct folder){ .model = model, .err = err, .path = at->path, .name = at->name };
	f->dir_len = slash ? slash + 1 - at->path : 0;
	f->file = null;
	for (int i = 0; i < NR_SIDE_FILES; i++)
		f->side[i] = null;
}

int tok_read_folder_json(struct tok_model *model, char *text, size_t len, struct tok_location *at,
			 struct tok_error *err)
{
	const struct json *root;
	struct folder f;
	int ret;

	start(&f, model, at, err);
	ret = tok_folder_parse(&f, text, len, &root) ?: read_json(&f, root, at->in_folder);
	tok_folder_release(&f);
	return ret;
}

int tok_read_folder_spm(struct tok_model *model, const struct spm *spm, struct tok_location *at,
			struct tok_error *err)
{
	struct folder f;
	int ret;

	start(&f, model, at, err);
	f.spm = spm;
	ret = apply_side_files(&f, false);
	tok_folder_release(&f);
	return ret;
}
