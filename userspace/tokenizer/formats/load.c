// SPDX-License-Identifier: MIT
/* Finds the vocabulary file, and picks the reader by its content. */
#include <sys/stat.h>
#include <unistd.h>

#include "compiled.h"
#include "spm.h"

#define OTHER_FORMAT	1

static bool mentions(const char *text, size_t len, const char *key)
{
	return memmem(text, len, key, strlen(key));
}

/*
 * Parses a copy of @text, because parsing rewrites it.  The file may turn out to be a
 * tokenizer.json that merely has the key we searched for as a token.
 */
static int read_other_json(struct tok_model *model, const char *text, size_t len, const char *path,
			   struct tok_error *err)
{
	char *copy = malloc(len + 1);
	struct json *root;
	int ret = copy ? tok_json_parse(memcpy(copy, text, len + 1), len, &root, err) : -ENOMEM;

	if (!ret) {
		if (tok_json_get(root, "rank_file")->type != JSON_NULL)
			ret = path ? tok_read_tiktoken_json(model, root, path, err) :
				     tok_fail(err, -EINVAL, NEEDS_PATH, "its \"rank_file\"");
		else if (tok_json_get(root, "config")->type == JSON_OBJECT)
			ret = tok_read_tekken(model, root, err);
		else
			ret = OTHER_FORMAT;
		free(root);
	}
	free(copy);
	return ret;
}

static int read_json(struct tok_model *model, struct tok_source *src, struct tok_location *at,
		     struct tok_error *err)
{
	int ret = tok_source_fill_all(src, err);
	char *text;
	size_t len;

	if (ret)
		return ret;
	text = src->text + tok_source_bom(src);
	len = src->len - tok_source_bom(src);
	if (mentions(text, len, "\"default_num_special_tokens\"") ||
	    mentions(text, len, "\"rank_file\"")) {
		ret = read_other_json(model, text, len, at ? at->path : NULL, err);
		if (ret != OTHER_FORMAT)
			return ret;
	}
	if (at && (at->in_folder || ends_with(at->path, VOCAB_JSON)))
		return tok_read_folder_json(model, text, len, at, err);
	return tok_read_hf(model, text, len, err);
}

static int read_sentencepiece(struct tok_model *model, struct tok_source *src,
			      struct tok_location *at, struct tok_error *err)
{
	struct spm spm;
	int ret = tok_spm_parse(&spm, src, err);

	if (!ret)
		ret = at && at->in_folder ? tok_read_folder_spm(model, &spm, at, err) :
					    tok_read_spm(model, &spm, err);
	tok_spm_release(&spm);
	return ret;
}

/* @at is NULL for a vocabulary that is given as bytes. */
static int read_source(struct tok_vocab *vocab, struct tok_source *src, struct tok_location *at,
		       struct tok_error *err)
{
	struct tok_model *model = &vocab->model;
	int ret = tok_source_format(src, err);

	if (ret == TOK_FORMAT_COMPILED)
		return tok_read_compiled(vocab, src, err);
	if (ret == TOK_FORMAT_JSON)
		ret = read_json(model, src, at, err);
	else if (ret == TOK_FORMAT_SENTENCEPIECE)
		ret = read_sentencepiece(model, src, at, err);
	else if (ret == TOK_FORMAT_GGUF)
		ret = tok_read_gguf(model, src, err);
	else if (ret == TOK_FORMAT_RANKS && at && at->has_config)
		ret = tok_fail(err, -EOPNOTSUPP,
			       "a rank file with a tokenizer_config.json is not supported; to ignore the side files, name this file itself");
	else if (ret == TOK_FORMAT_RANKS)
		ret = tok_read_tiktoken(model, src, err);
	return ret || !at ? ret : tok_origins_add(model->origins, src, at->path, err);
}

static int read_file(struct tok_vocab *vocab, struct tok_location *at, struct tok_error *err)
{
	struct tok_source src;
	int ret = tok_source_open(&src, at->path, err);

	src.no_mapping = at->no_mapping;
	if (!ret)
		ret = read_source(vocab, &src, at, err);
	tok_source_close(&src);
	return ret;
}

static int read_vocab(struct tok_vocab *vocab, const char *given, struct tok_location *at,
		      struct tok_error *err)
{
	int ret = tok_locate(given, at, err) ?: read_file(vocab, at, err);
	char first[PATH_MAX];

	if (ret != -ENODATA || !tok_gguf_first_part(at->path, first) || access(first, F_OK))
		return ret;
	memcpy(at->path, first, strlen(first) + 1);
	return read_file(vocab, at, err);
}

static int finish(struct tok_vocab *vocab, struct tok_error *err)
{
	int ret;

	if (vocab->image.data)
		return 0;
	ret = tok_model_finish(&vocab->model, err);
	return ret ? ret : tok_vocab_compile(vocab, err);
}

#define LOAD_ALONE	(1U << 0)
#define LOAD_UNMAPPED	(1U << 1)

/* Reads @bytes if there is no @path. */
static int load(const char *path, struct tok_source *bytes, struct tok_origins *origins,
		unsigned int flags, struct tok_vocab **vocab, struct tok_error *err)
{
	/* A failed allocation is the one error that sets no message. */
	struct tok_error why = { "out of memory" };
	struct tok_vocab *new = calloc(1, sizeof(*new));
	struct tok_location at = {
		.path = "",
		.no_side_files = flags & LOAD_ALONE,
		.no_mapping = flags & LOAD_UNMAPPED,
	};
	int ret = -ENOMEM;

	if (new) {
		new->model.origins = origins;
		ret = bytes ? read_source(new, bytes, NULL, &why) : read_vocab(new, path, &at, &why);
	}
	if (!ret)
		ret = finish(new, &why);
	if (!ret) {
		*vocab = new;
		return 0;
	}
	tok_vocab_free(new);
	if (err) {
		*err = why;
		if (path)
			tok_error_prefix(err, *at.path ? at.path : path);
	}
	return ret == -ENODATA ? -EINVAL : ret;
}

int tok_vocab_load(const char *path, struct tok_vocab **vocab, struct tok_error *err)
{
	return load(path, NULL, NULL, 0, vocab, err);
}

int tok_vocab_load_alone(const char *path, struct tok_vocab **vocab, struct tok_error *err)
{
	return load(path, NULL, NULL, LOAD_ALONE, vocab, err);
}

int tok_vocab_load_unmapped(const char *path, struct tok_vocab **vocab, struct tok_error *err)
{
	return load(path, NULL, NULL, LOAD_UNMAPPED, vocab, err);
}

int tok_vocab_load_bytes(const void *data, size_t size, struct tok_vocab **vocab,
			 struct tok_error *err)
{
	struct tok_source src;
	int ret;

	tok_source_open_bytes(&src, data, size);
	ret = load(NULL, &src, NULL, 0, vocab, err);
	tok_source_close(&src);
	return ret;
}

int tok_vocab_load_to_compile(const char *path, struct tok_origins *origins,
			      struct tok_vocab **vocab, struct tok_error *err)
{
	return load(path, NULL, origins, 0, vocab, err);
}
