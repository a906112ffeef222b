// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "ranks.h"

#define MAX_WORD	1024

static int base64_digit(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	if (c == '+')
		return 62;
	return c == '/' ? 63 : -1;
}

int tok_ranks_add_word(struct tok_model *model, uint32_t id, const char *base64, size_t len,
		       struct tok_error *err)
{
	uint32_t bits = 0, nr_bits = 0;
	uint8_t word[MAX_WORD];
	size_t nr = 0;

	while (len && base64[len - 1] == '=')
		len--;
	if (len * 3 / 4 > MAX_WORD)
		return tok_fail(err, -EOPNOTSUPP, "token %u is over %u bytes long", id, MAX_WORD);
	for (size_t i = 0; i < len; i++) {
		int digit = base64_digit(base64[i]);

		if (digit < 0 || len % 4 == 1)
			return tok_fail(err, -EINVAL, "token %u is not base64", id);
		bits = (bits & UINT8_MAX) << 6 | digit;
		nr_bits += 6;
		if (nr_bits >= 8) {
			nr_bits -= 8;
			word[nr++] = bits >> nr_bits;
		}
	}
	return tok_model_add_token(model, id, word, nr, nr ? TOK_TOKEN_WORD : TOK_TOKEN_LITERAL,
				   err);
}

int tok_ranks_add_special(struct tok_model *model, uint32_t id, const char *name, size_t len,
			  struct tok_error *err)
{
	if (model->token[id].kind != TOK_TOKEN_UNUSED)
		return tok_fail(err, -EINVAL,
				"the special token \"%.64s\" has id %u, which is taken", name, id);
	return tok_model_add_added(model, id, name, len, TOK_ADDED_SPECIAL, err);
}

/*
 * Returns the length of the regex construct at @p, or 0 if it means something else in
 * the regex dialect of tokenizer.json.
 */
static size_t shared_construct(const char *p, bool in_class)
{
	if (*p == '\\' && p[1] && strchr("pPx", p[1]))
		return p[2] == '{' && strchr(p, '}') ? strcspn(p, "}") + 1 : 0;
	if (*p == '\\')
		return p[1] && (strchr("sSdDrntfvuzA ", p[1]) ||
				(ispunct((uint8_t)p[1]) && !strchr("<>", p[1]))) ? 2 : 0;
	if (in_class)
		return !(*p == '[' && p[1] == ':') && !(strchr("-~", *p) && p[1] == *p);
	if (*p == '(' && p[1] == '?')
		return (p[2] && strchr(":=!<>", p[2])) || !strncmp(p + 2, "i:", 2);
	return *p != '}' || (p[1] != '+' && p[1] != '?');
}

/* @out has room for twice the length of @p. */
static int translate(const char *p, char *out, struct tok_error *err)
{
	unsigned int depth = 0;

	for (size_t len; *p; p += len) {
		/*
		 * The alternative ends here, so it makes no difference that the repeat
		 * is possessive.
		 */
		if (!depth && !strncmp(p, "}+|", 3)) {
			out = stpcpy(out, "}|");
			len = 3;
			continue;
		}
		len = shared_construct(p, depth);
		if (!len)
			return tok_fail(err, -EOPNOTSUPP,
					"the pattern is not supported from \"%.16s\" on", p);
		if (!depth && (*p == '^' || *p == '$'))
			out = stpcpy(out, *p == '^' ? "\\A" : "\\z");
		else
			out = mempcpy(out, p, len);
		depth += (*p == '[') - (*p == ']' && depth);
	}
	*out = '\0';
	return 0;
}

/*
 * tiktoken drops what its pattern does not match.  These patterns match all text, and
 * have tuned splitters.
 */
static const char *const gapless[] = { BYTE_LEVEL_REGEX, RE_LLAMA3, RE_QWEN2, RE_O200K, RE_TEKKEN };

int tok_ranks_add_pattern(struct tok_model *model, const struct json *pattern,
			  struct tok_error *err)
{
	char *regex;
	int ret;

	if (pattern->type != JSON_STRING || !pattern->len || strlen(pattern->str) != pattern->len)
		return tok_fail(err, -EINVAL, "\"pattern\" must be a regular expression");
	for (size_t i = 0; i < ARRAY_SIZE(gapless); i++)
		if (json_is(pattern, gapless[i]))
			return tok_model_add_step(model, gapless[i], TOK_SPLIT_ISOLATED, false,
						  err);

	regex = malloc(2 * (size_t)pattern->len + 1);
	if (!regex)
		return -ENOMEM;
	ret = translate(pattern->str, regex, err);
	if (!ret)
		ret = tok_model_add_step(model, regex, TOK_SPLIT_REMOVED, true, err);
	free(regex);
	return ret;
}

int tok_ranks_finish(struct tok_model *model, struct tok_error *err)
{
	float *score;
	int ret;

	for (unsigned int i = 0; i <= UINT8_MAX; i++)
		if (word_id(model, &(uint8_t){ i }, 1) == TOK_NO_ID)
			return tok_fail(err, -EINVAL,
					"no token stands for byte 0x%02x: the ranks are truncated or damaged",
					i);

	score = calloc(model->nr_ids, sizeof(*score));
	if (!score)
		return -ENOMEM;
	/* A float holds every id exactly. */
	for (uint32_t id = 0; id < model->nr_ids; id++)
		score[id] = -(float)id;
	model->ignore_merges = true;
	ret = tok_derive_merges(model, score, err);
	free(score);
	return ret;
}
