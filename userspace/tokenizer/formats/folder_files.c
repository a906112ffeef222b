// SPDX-License-Identifier: MIT
/* Reads the files beside a folder's vocabulary, and owns the memory that is made from them. */
#include "compiled.h"
#include "folder.h"

static const char *const side_names[NR_SIDE_FILES] = {
	[TOKENIZER_CONFIG]	= "tokenizer_config.json",
	[MODEL_CONFIG]		= "config.json",
	[GENERATION_CONFIG]	= "generation_config.json",
	[SPECIAL_TOKENS_MAP]	= "special_tokens_map.json",
	[ADDED_TOKENS]		= "added_tokens.json",
};

/* Returns @data, or frees it and returns NULL. */
static void *own(struct folder *f, void *data)
{
	if (tok_buffer_reserve(&f->owned, (f->nr_owned + 1) * sizeof(data))) {
		free(data);
		return NULL;
	}
	((void **)f->owned.data)[f->nr_owned++] = data;
	return data;
}

void *tok_folder_alloc(struct folder *f, size_t nr, size_t size)
{
	return own(f, calloc(nr + 1, size));
}

int tok_folder_parse(struct folder *f, char *text, size_t len, const struct json **root)
{
	struct json *parsed;
	int ret = tok_json_parse(text, len, &parsed, f->err);

	if (ret)
		return ret;
	*root = own(f, parsed);
	return *root ? 0 : -ENOMEM;
}

void tok_folder_release(struct folder *f)
{
	while (f->nr_owned)
		free(((void **)f->owned.data)[--f->nr_owned]);
	free(f->owned.data);
}

static int sibling(const struct folder *f, const char *name, char path[PATH_MAX])
{
	if (snprintf(path, PATH_MAX, "%.*s%s", (int)f->dir_len, f->path, name) >= PATH_MAX)
		return tok_fail_errno(f->err, ENAMETOOLONG);
	return 0;
}

int tok_folder_blame(struct folder *f, enum side_file file, int ret)
{
	snprintf(f->path + f->dir_len, PATH_MAX - f->dir_len, "%s", side_names[file]);
	return ret;
}

int tok_folder_refuse(struct folder *f, enum side_file file)
{
	struct tok_error what = *f->err;
	bool alone = f->file->type != JSON_NULL || f->spm;

	tok_error_set(f->err, "%s is not supported; %s%s%s", what.msg,
		      alone ? "to ignore the side files, name " : "give the model's tokenizer.json",
		      alone ? f->path + f->dir_len : "", alone ? " itself" : "");
	return tok_folder_blame(f, file, -EOPNOTSUPP);
}

/* Sets @text to the whole file after any byte order mark, and records the file as a source. */
static int read_text(struct folder *f, const char *path, bool json, char **text, size_t *len)
{
	struct tok_source src;
	struct stat st;
	int ret;

	/* Opening a pipe would wait for a writer. */
	if (!stat(path, &st) && !S_ISREG(st.st_mode))
		return invalid(f, "this is not a regular file");
	ret = tok_source_open(&src, path, f->err);
	if (!ret)
		ret = tok_source_fill_all(&src, f->err);
	if (!ret)
		ret = tok_check_side_file(&src, json, f->err);
	if (!ret)
		ret = tok_origins_add_side(f->model->origins, &src, path, f->err);
	if (!ret) {
		*text = src.text + tok_source_bom(&src);
		*len = src.len - tok_source_bom(&src);
		ret = own(f, src.text) ? 0 : -ENOMEM;
		src.text = NULL;
	}
	tok_source_close(&src);
	return ret;
}

/* Python writes Infinity and NaN, which are not JSON.  No setting that we read can have them. */
static void blank_non_numbers(char *p)
{
	for (bool quoted = false; *p; p++) {
		if (*p == '"')
			quoted = !quoted;
		else if (*p == '\\' && p[1])
			p++;
		else if (!quoted && *p == 'I' && !strncmp(p, "Infinity", strlen("Infinity")))
			memcpy(p, "1e999999", sizeof("Infinity") - 1);
		else if (!quoted && *p == 'N' && !strncmp(p, "NaN", strlen("NaN")))
			memcpy(p, "0.0", sizeof("NaN") - 1);
	}
}

/* A dangling link is an error, since it stands for a file whose download was not finished. */
static int read_side(struct folder *f, enum side_file file)
{
	char path[PATH_MAX], *text = NULL;
	struct stat st;
	size_t len = 0;
	int ret = sibling(f, side_names[file], path);

	if (ret)
		return ret;
	if (lstat(path, &st) && errno == ENOENT)
		return tok_origins_add_absent(f->model->origins, path);
	ret = read_text(f, path, true, &text, &len);
	if (!ret) {
		blank_non_numbers(text);
		ret = tok_folder_parse(f, text, len, &f->side[file]);
	}
	/* It changes no id, and transformers loads a tokenizer without reading it. */
	if (ret && ret != -ENOMEM && file == GENERATION_CONFIG)
		return 0;
	return ret ? tok_folder_blame(f, file, ret) : 0;
}

int tok_folder_read_sides(struct folder *f)
{
	char path[PATH_MAX];
	struct stat st;
	int ret = sibling(f, "tokenizer.json", path);

	/* A tokenizer.json that appears would take the place of the other formats. */
	if (!ret && lstat(path, &st))
		ret = tok_origins_add_absent(f->model->origins, path);
	for (int file = 0; !ret && file < NR_SIDE_FILES; file++) {
		/* This setting replaces the two older files. */
		if (file == SPECIAL_TOKENS_MAP &&
		    has_member(f->side[TOKENIZER_CONFIG], "added_tokens_decoder"))
			break;
		ret = read_side(f, file);
	}
	return ret;
}

/* Only "#version" marks a line that is no merge: "# #" is one. */
static int split_merges(struct folder *f, char *text, size_t len)
{
	char *end = text + len, *next;
	struct json *list;
	size_t lines = 1;

	for (char *p = text; (p = memchr(p, '\r', end - p)); p++)
		if (p[1] != '\n')
			*p = '\n';
	for (char *p = text; (p = memchr(p, '\n', end - p)); p++)
		lines++;
	if (lines > MAX_MERGES)
		return unsupported(f, "a list of more than %u merges", MAX_MERGES);
	list = tok_folder_alloc(f, 1 + lines, sizeof(*list));
	if (!list)
		return -ENOMEM;
	*list = (struct json){ .str = "", .type = JSON_ARRAY, .span = 1 };
	for (size_t line = 1; text < end; text = next + 1, line++) {
		char *space;

		next = memchr(text, '\n', end - text) ?: end;
		for (len = next - text; len && strchr("\r ", text[len - 1]);)
			len--;
		text[len] = '\0';
		if (!len || !strncmp(text, "#version", strlen("#version")))
			continue;
		if (!is_utf8(text, len))
			return invalid(f, "line %zu is not UTF-8; fetch the file again", line);
		space = strchr(text, ' ');
		if (!space || space == text || strchr(space + 1, ' '))
			return invalid(f, "line %zu is not two tokens with a space between them",
				       line);
		list[list->span++] = (struct json){ text, len, JSON_STRING, 1 };
		list->len++;
	}
	f->merges = list;
	return 0;
}

int tok_folder_read_merges(struct folder *f)
{
	char path[PATH_MAX], *text = NULL;
	size_t len = 0;
	int ret;

	if (!tok_pair_partner(f->path, VOCAB_JSON, MERGES_TXT, path))
		return invalid(f, "this is a vocab.json, which needs its merges.txt beside it");
	ret = read_text(f, path, false, &text, &len);
	if (!ret)
		ret = split_merges(f, text, len);
	if (ret)
		memcpy(f->path, path, strlen(path) + 1);
	return ret;
}
