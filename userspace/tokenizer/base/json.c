// SPDX-License-Identifier: MIT
#include <stddef.h>

#include "bytes.h"
#include "json.h"
#include "rune.h"

#define MAX_DEPTH	64

/* No grammar rule accepts the NUL at @end, so the scans need no bounds check. */
struct parser {
	char *pos;
	const char *end;
	size_t line;
	struct json *value;
	size_t nr;
	size_t cap;
};

static void skip_space(struct parser *ps)
{
	char *p = ps->pos;

	for (; *p == ' ' || *p == '\n' || *p == '\r' || *p == '\t'; p++)
		ps->line += *p == '\n';
	ps->pos = p;
}

static bool take(struct parser *ps, char c)
{
	if (*ps->pos != c)
		return false;
	ps->pos++;
	return true;
}

static bool take_digits(struct parser *ps)
{
	const char *start = ps->pos;

	while (*ps->pos >= '0' && *ps->pos <= '9')
		ps->pos++;
	return ps->pos > start;
}

/* The first size is enough for a tokenizer.json.  Unused pages are never touched. */
static noinline int grow(struct parser *ps)
{
	size_t cap = ps->cap * 2 + (ps->end - ps->pos) / 8 + 1024;
	struct json *value = reallocarray(ps->value, cap, sizeof(*value));

	if (!value)
		return -ENOMEM;
	tok_advise_huge(value, cap * sizeof(*value));
	ps->value = value;
	ps->cap = cap;
	return 0;
}

static inline int push(struct parser *ps, enum json_type type, const char *str, size_t len)
{
	if (unlikely(ps->nr == ps->cap) && grow(ps))
		return -ENOMEM;
	ps->value[ps->nr++] = (struct json){ .str = str, .len = len, .type = type, .span = 1 };
	return 0;
}

static int parse_word(struct parser *ps, const char *word, enum json_type type)
{
	for (; *word; word++)
		if (!take(ps, *word))
			return -EINVAL;
	return push(ps, type, "", 0);
}

static int parse_number(struct parser *ps)
{
	const char *start = ps->pos;

	take(ps, '-');
	if (!take(ps, '0') && !take_digits(ps))
		return -EINVAL;
	if (take(ps, '.') && !take_digits(ps))
		return -EINVAL;
	if (take(ps, 'e') || take(ps, 'E')) {
		if (!take(ps, '+'))
			take(ps, '-');
		if (!take_digits(ps))
			return -EINVAL;
	}
	return push(ps, JSON_NUMBER, start, ps->pos - start);
}

static bool take_hex4(struct parser *ps, uint32_t *code)
{
	*code = 0;
	for (int i = 0; i < 4; i++, ps->pos++) {
		int c = (uint8_t)*ps->pos, lower = c | 0x20;

		if (c >= '0' && c <= '9')
			*code = *code << 4 | (c - '0');
		else if (lower >= 'a' && lower <= 'f')
			*code = *code << 4 | (lower - 'a' + 10);
		else
			return false;
	}
	return true;
}

/* Returns the end of what it wrote at @out, or NULL for a bad escape. */
static char *unescape(struct parser *ps, char *out)
{
	static const char name[] = "\"\\/bfnrt", meaning[] = "\"\\/\b\f\n\r\t";
	const char *simple = memchr(name, *ps->pos, sizeof(name) - 1);
	uint32_t code, low;

	if (simple) {
		ps->pos++;
		*out = meaning[simple - name];
		return out + 1;
	}
	if (!take(ps, 'u') || !take_hex4(ps, &code) || (code & 0xfc00) == 0xdc00)
		return NULL;
	if ((code & 0xfc00) == 0xd800) {
		if (!take(ps, '\\') || !take(ps, 'u') || !take_hex4(ps, &low) ||
		    (low & 0xfc00) != 0xdc00)
			return NULL;
		code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
	}
	return out + rune_put(code, (uint8_t *)out);
}

/*
 * Skips unescaped characters of one or two bytes, sixteen bytes at a time, and may stop
 * early.  The tokens of a byte-level vocabulary have no other characters.
 */
static char *skip_short_chars(char *p, const char *end)
{
	while (end - p > (ptrdiff_t)sizeof(u8x16)) {
		u8x16 here = bytes_load((uint8_t *)p), next = bytes_load((uint8_t *)p + 1);
		u8x16 lead = bytes_between(here, 0xc2, 0xdf), tail = bytes_between(here, 0x80, 0xbf);
		u8x16 ascii = bytes_between(here, ' ', 0x7f) & (u8x16)(here != '"') &
			      (u8x16)(here != '\\');
		/*
		 * Stop before a stray continuation byte, so that all those skipped
		 * follow a lead byte.
		 */
		size_t len = bytes_first(~(ascii | lead | tail) |
					 (lead ^ bytes_between(next, 0x80, 0xbf)));

		if (utf8_is_tail(*p))
			break;
		/* Do not stop in the middle of a character. */
		p += len - (len && lead[len - 1]);
		if (len < sizeof(u8x16))
			break;
	}
	return p;
}

/* Moves a run of unescaped characters to @out, and returns where it ends there. */
static char *take_literal(struct parser *ps, char *out)
{
	char *p = skip_short_chars(ps->pos, ps->end);
	size_t len;

	for (;; p += len) {
		uint8_t c = *p;
		uint32_t code;

		if (c < 0x80)
			len = c >= ' ' && c != '"' && c != '\\';
		else
			len = utf8_decode((uint8_t *)p, ps->end - p, &code);
		if (!len)
			break;
	}
	len = p - ps->pos;
	if (out != ps->pos)
		memmove(out, ps->pos, len);
	ps->pos = p;
	return out + len;
}

static int parse_string(struct parser *ps)
{
	char *start, *out;

	if (!take(ps, '"'))
		return -EINVAL;
	start = ps->pos;
	for (out = take_literal(ps, start); !take(ps, '"'); out = take_literal(ps, out)) {
		out = take(ps, '\\') ? unescape(ps, out) : NULL;
		if (!out)
			return -EINVAL;
	}
	*out = '\0';
	return push(ps, JSON_STRING, start, out - start);
}

static int parse_key(struct parser *ps)
{
	int ret;

	skip_space(ps);
	ret = parse_string(ps);
	if (ret)
		return ret;
	skip_space(ps);
	return take(ps, ':') ? 0 : -EINVAL;
}

static int parse_value(struct parser *ps, unsigned int depth);

static int parse_container(struct parser *ps, enum json_type type, char close, unsigned int depth)
{
	size_t self = ps->nr, len = 0;
	int ret = depth < MAX_DEPTH ? push(ps, type, "", 0) : -EINVAL;

	if (ret)
		return ret;
	ps->pos++;
	skip_space(ps);
	while (!take(ps, close)) {
		if (len++ && !take(ps, ','))
			return -EINVAL;
		ret = type == JSON_OBJECT ? parse_key(ps) : 0;
		if (!ret)
			ret = parse_value(ps, depth + 1);
		if (ret)
			return ret;
		skip_space(ps);
	}
	ps->value[self].len = len;
	ps->value[self].span = ps->nr - self;
	return 0;
}

static int parse_value(struct parser *ps, unsigned int depth)
{
	skip_space(ps);
	switch (*ps->pos) {
	case '"':
		return parse_string(ps);
	case '[':
		return parse_container(ps, JSON_ARRAY, ']', depth);
	case '{':
		return parse_container(ps, JSON_OBJECT, '}', depth);
	case 't':
		return parse_word(ps, "true", JSON_TRUE);
	case 'f':
		return parse_word(ps, "false", JSON_FALSE);
	case 'n':
		return parse_word(ps, "null", JSON_NULL);
	default:
		return parse_number(ps);
	}
}

static int explain(const struct parser *ps, struct tok_error *err)
{
	bool non_ascii = (uint8_t)*ps->pos >= 0x80;
	uint32_t code;

	/* The file may also have been cut off in the middle of a character. */
	if (ps->end - ps->pos < (non_ascii ? UTF8_MAX : 1))
		return tok_fail(err, -EINVAL,
				"the file is truncated: its JSON stops at line %zu; fetch it again",
				ps->line);
	if (non_ascii && !utf8_decode((uint8_t *)ps->pos, ps->end - ps->pos, &code))
		return tok_fail(err, -EINVAL, "line %zu is not UTF-8; fetch the file again",
				ps->line);
	return tok_fail(err, -EINVAL, "invalid JSON at line %zu; fetch the file again", ps->line);
}

int tok_json_parse(char *text, size_t len, struct json **root, struct tok_error *err)
{
	struct parser ps = { .pos = text, .end = text + len, .line = 1 };
	int ret = parse_value(&ps, 0);

	if (!ret) {
		skip_space(&ps);
		ret = ps.pos == ps.end ? 0 : -EINVAL;
	}
	if (ret) {
		free(ps.value);
		return ret == -EINVAL ? explain(&ps, err) : ret;
	}
	*root = ps.value;
	return 0;
}

const struct json *tok_json_get(const struct json *object, const char *key)
{
	static const struct json null = { .str = "", .type = JSON_NULL, .span = 1 };
	const struct json *member, *found = &null;

	if (object->type == JSON_OBJECT)
		json_for_each_key(member, object)
			if (json_is(member, key))
				found = member + 1;
	return found;
}

bool tok_json_index(const struct json *value, uint32_t limit, uint32_t *index)
{
	uint64_t n = 0;

	if (value->type != JSON_NUMBER)
		return false;
	for (uint32_t i = 0; i < value->len; i++) {
		if (value->str[i] < '0' || value->str[i] > '9')
			return false;
		n = n * 10 + (value->str[i] - '0');
		if (n >= limit)
			return false;
	}
	*index = n;
	return true;
}
