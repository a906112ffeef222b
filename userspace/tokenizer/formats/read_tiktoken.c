// SPDX-License-Identifier: MIT
/*
 * tiktoken's rank files: on each line, a token in base64 and its id.  The pattern
 * and the special tokens come from ranks_known.c, or from a description in JSON.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "compiled.h"
#include "ranks.h"

#define BASE64	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define BLANK	" \t"
#define SPACE	" \t\r\n"

#define HOW_TO_DESCRIBE \
	"give a JSON file such as {\"rank_file\": \"NAME.tiktoken\", \"pattern\": \"REGEX\", " \
	"\"special_tokens\": {\"<|endoftext|>\": ID}}"

struct line {
	const char *token;
	size_t len;
	uint32_t id;
};

struct reader {
	struct tok_model *model;
	struct tok_error *err;
	/* This starts with room for the special tokens, and the ranks are added to it. */
	struct tok_model_size size;
	uint32_t nr_ranks;
	/* The known file that this one equals or is a truncated copy of, or NULL. */
	const struct known_ranks *known;
};

/* Returns where the next line that is not blank starts, or NULL if this one is malformed. */
static const char *parse_line(const char *p, struct line *line)
{
	const char *digits;

	*line = (struct line){ p, strcspn(p, SPACE), 0 };
	p += line->len;
	digits = p + strspn(p, BLANK);
	for (p = digits; *p >= '0' && *p <= '9' && line->id < MAX_IDS; p++)
		line->id = line->id * 10 + (*p - '0');
	if (!line->len || p == digits || line->id >= MAX_IDS ||
	    !strchr("\r\n", p[strspn(p, BLANK)]))
		return NULL;
	return p + strspn(p, SPACE);
}

bool tok_is_rank_file(const char *text)
{
	struct line line;

	return strspn(text, BASE64) >= 4 && strspn(text, BASE64) % 4 == 0 &&
	       (!strncmp(text + 2, "==", 2) || parse_line(text, &line));
}

static int fail_line(struct reader *rd, const struct tok_source *src, const char *p)
{
	size_t nr = 1;

	for (const char *q = src->text; q < p; q++)
		nr += *q == '\n' || (*q == '\r' && q[1] != '\n');
	if (p + strcspn(p, "\r\n") == src->text + src->len)
		return invalid(rd, TRUNCATED ": it ends within line %zu; fetch it again", nr);
	return invalid(rd, "line %zu is not a token in base64 and a new rank below %u", nr,
		       MAX_IDS);
}

static int read_ranks(struct reader *rd, struct tok_source *src)
{
	int ret = tok_source_fill_all(src, rd->err);
	const char *start, *end, *next;
	struct line line;

	if (ret)
		return ret;
	end = src->text + src->len;
	start = src->text + tok_source_bom(src);
	start += strspn(start, SPACE);
	for (const char *p = start; p < end; p = next) {
		next = parse_line(p, &line);
		if (!next)
			return fail_line(rd, src, p);
		rd->size.ids = max_size(rd->size.ids, line.id + 1 + KNOWN_MAX_SPECIALS);
		rd->size.bytes += line.len * 3 / 4;
		rd->size.merges = ++rd->nr_ranks;
	}
	ret = tok_model_alloc(rd->model, &rd->size, rd->err);
	for (const char *p = start; p < end && !ret; p = next) {
		next = parse_line(p, &line);
		/* A rank whose last digits were cut off looks like a repeat of an earlier rank. */
		if (!next || rd->model->token[line.id].kind != TOK_TOKEN_UNUSED)
			return fail_line(rd, src, p);
		ret = tok_ranks_add_word(rd->model, line.id, line.token, line.len, rd->err);
	}
	if (!ret)
		rd->known = tok_known_ranks(rd->model, rd->nr_ranks);
	return ret;
}

static bool is_known(const struct reader *rd)
{
	return rd->known && rd->known->nr == rd->nr_ranks;
}

static int add_known_pattern(struct reader *rd)
{
	if (is_known(rd))
		return tok_model_add_step(rd->model, rd->known->regex, TOK_SPLIT_ISOLATED, false,
					  rd->err);
	if (rd->known)
		return invalid(rd, TRUNCATED ": it starts as %s does, but has %u of %u tokens; fetch it again.  If it is a vocabulary of its own, "
			       HOW_TO_DESCRIBE, rd->known->name, rd->nr_ranks, rd->known->nr);
	return tok_fail(rd->err, -EOPNOTSUPP,
			"this tiktoken rank file of %u tokens is unknown or truncated, and the format holds no split pattern or special tokens; "
			HOW_TO_DESCRIBE, rd->nr_ranks);
}

static int add_known_specials(struct reader *rd)
{
	int ret = 0;

	rd->model->bos = rd->known->bos;
	for (const struct known_special *s = rd->known->special; s->name && !ret; s++) {
		if (!s->nr)
			ret = tok_ranks_add_special(rd->model, s->id, s->name, strlen(s->name),
						    rd->err);
		for (uint32_t i = 0; i < s->nr && !ret; i++) {
			char name[KNOWN_MAX_NAME];

			snprintf(name, sizeof(name), "%s%u|>", s->name, s->first + i);
			ret = tok_ranks_add_special(rd->model, s->id + i, name, strlen(name),
						    rd->err);
		}
	}
	return ret;
}

static struct reader new_reader(struct tok_model *model, struct tok_error *err)
{
	return (struct reader){
		.model = model,
		.err = err,
		.size.added = KNOWN_MAX_SPECIALS,
		.size.bytes = (size_t)KNOWN_MAX_SPECIALS * KNOWN_MAX_NAME,
	};
}

int tok_read_tiktoken(struct tok_model *model, struct tok_source *src, struct tok_error *err)
{
	struct reader rd = new_reader(model, err);
	int ret = read_ranks(&rd, src);

	if (!ret)
		ret = add_known_pattern(&rd);
	if (!ret)
		ret = add_known_specials(&rd);
	return ret ? ret : tok_ranks_finish(model, err);
}

/* A misspelled key would silently change the ids. */
static int check_keys(struct reader *rd, const struct json *root)
{
	static const char *const keys[] = {
		"rank_file", "nr_ranks", "pattern", "special_tokens", "bos", "eos", "normalizer",
	};
	const struct json *key;

	json_for_each_key(key, root) {
		size_t i = 0;

		while (i < ARRAY_SIZE(keys) && !json_is(key, keys[i]))
			i++;
		if (i == ARRAY_SIZE(keys))
			return invalid(rd, "\"%.64s\" is not one of rank_file, nr_ranks, pattern, special_tokens, bos, eos and normalizer",
				       key->str);
	}
	return 0;
}

static int size_specials(struct reader *rd, const struct json *specials)
{
	const struct json *key;
	uint32_t id;

	if (specials->type != JSON_NULL && specials->type != JSON_OBJECT)
		return invalid(rd, "\"special_tokens\" must map each token to its id");
	json_for_each_key(key, specials) {
		if (!tok_json_index(key + 1, MAX_IDS, &id))
			return invalid(rd, "the id of \"%.64s\" is not a whole number below %u",
				       key->str, MAX_IDS);
		rd->size.ids = max_size(rd->size.ids, id + 1);
		rd->size.bytes += key->len;
		rd->size.added++;
	}
	return 0;
}

/* @name is relative to the folder of the description, at @from. */
static int read_named_ranks(struct reader *rd, const struct json *name, const char *from)
{
	const char *slash = name->str[0] == '/' ? NULL : strrchr(from, '/');
	struct tok_source src;
	char path[PATH_MAX];
	struct stat st;
	int ret;

	if (name->type != JSON_STRING ||
	    snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - from) : 0, from,
		     name->str) >= PATH_MAX || stat(path, &st) || !S_ISREG(st.st_mode))
		return invalid(rd, "\"rank_file\" is \"%.200s\", but there is no such file; a relative path starts from this file's folder",
			       name->str);

	ret = tok_source_open(&src, path, rd->err);
	if (!ret)
		ret = tok_source_format(&src, rd->err);
	if (ret == TOK_FORMAT_RANKS)
		ret = read_ranks(rd, &src);
	else if (ret >= 0)
		ret = invalid(rd, "this is not a tiktoken rank file");
	if (!ret)
		ret = tok_origins_add(rd->model->origins, &src, path, rd->err);
	tok_source_close(&src);
	if (ret)
		tok_error_prefix(rd->err, name->str);
	return ret;
}

static int check_count(struct reader *rd, const struct json *count)
{
	uint32_t nr;

	if (count->type == JSON_NULL)
		return 0;
	if (!tok_json_index(count, MAX_IDS, &nr))
		return invalid(rd, "\"nr_ranks\" is not a whole number below %u", MAX_IDS);
	if (nr != rd->nr_ranks)
		return invalid(rd, "the rank file has %u tokens and not %u: it is truncated, or another file",
			       rd->nr_ranks, nr);
	return 0;
}

static int add_specials(struct reader *rd, const struct json *specials)
{
	const struct json *key;
	uint32_t id = 0;

	if (specials->type == JSON_NULL && is_known(rd))
		return add_known_specials(rd);
	json_for_each_key(key, specials) {
		int ret;

		tok_json_index(key + 1, MAX_IDS, &id);
		ret = tok_ranks_add_special(rd->model, id, key->str, key->len, rd->err);
		if (ret)
			return ret;
	}
	return 0;
}

static int find_special(struct reader *rd, const struct json *root, const char *key, uint32_t *id)
{
	const struct json *name = tok_json_get(root, key);
	const struct tok_model *model = rd->model;

	if (name->type == JSON_NULL)
		return 0;
	for (const struct tok_added *a = model->added; a < model->added + model->nr_added; a++) {
		if (name->type == JSON_STRING && a->len == name->len &&
		    !memcmp(model->pool + a->offset, name->str, a->len)) {
			*id = a->id;
			return 0;
		}
	}
	return invalid(rd, "\"%s\" must be the text of a special token", key);
}

int tok_read_tiktoken_json(struct tok_model *model, const struct json *root, const char *path,
			   struct tok_error *err)
{
	const struct json *specials = tok_json_get(root, "special_tokens");
	const struct json *normalizer = tok_json_get(root, "normalizer");
	const struct json *pattern = tok_json_get(root, "pattern");
	struct reader rd = new_reader(model, err);
	int ret = check_keys(&rd, root);

	model->nfc = json_is(normalizer, "NFC");
	if (!ret && !model->nfc && normalizer->type != JSON_NULL)
		ret = tok_fail(err, -EOPNOTSUPP, "the normalizer \"%.64s\" is not supported",
			       normalizer->str);
	if (!ret)
		ret = size_specials(&rd, specials);
	if (!ret)
		ret = read_named_ranks(&rd, tok_json_get(root, "rank_file"), path);
	if (!ret)
		ret = check_count(&rd, tok_json_get(root, "nr_ranks"));
	if (!ret)
		ret = pattern->type == JSON_NULL ? add_known_pattern(&rd) :
						   tok_ranks_add_pattern(model, pattern, err);
	if (!ret)
		ret = add_specials(&rd, specials);
	if (!ret)
		ret = find_special(&rd, root, "bos", &model->bos);
	if (!ret)
		ret = find_special(&rd, root, "eos", &model->eos);
	return ret ? ret : tok_ranks_finish(model, err);
}
