// SPDX-License-Identifier: MIT
/*
 * Translates Oniguruma's syntax to PCRE2's.  Nothing is passed through unparsed, and any
 * construct that is not understood here is refused.  The first pass finds the alphabet,
 * and the second writes the source and works out the shape.
 */
#include <stdarg.h>
#include <stdio.h>

#include "regex.h"

#define MAX_REGEX	16384
#define MAX_SOURCE	(8 * (size_t)MAX_REGEX)
#define MAX_DEPTH	24
#define MAX_REPEAT	65535
/* In place of a character, for an escape that stands for a set */
#define NOT_A_CHAR	UNICODE_END

/* After the first error @p stays at the end, so that every loop stops. */
struct parser {
	struct tok_regex *re;
	const char *regex;
	const char *p;
	const char *end;
	bool second_pass;
	bool fold;
	/* The literal before this one in its alternative, if case is ignored */
	uint32_t folded;
	unsigned int depth;
	size_t len;
	struct tok_error *err;
	int ret;
};

static const struct tok_shape empty = { .nullable = true, .always = true, .optional = true };
static const struct tok_symbols every = { { UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX } };

static struct tok_shape parse_alternatives(struct parser *ps);

static void refuse(struct parser *ps, const char *what, const char *at)
{
	if (!ps->ret)
		ps->ret = tok_fail(ps->err, -EOPNOTSUPP,
				   "%s at \"%.24s\" in the split pattern \"%.100s\" is not supported",
				   what, at, ps->regex);
	ps->p = ps->end;
}

static bool take(struct parser *ps, const char *text)
{
	size_t len = strlen(text);

	if (strncmp(ps->p, text, len) != 0)
		return false;
	ps->p += len;
	return true;
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static void insert(struct parser *ps, size_t at, const char *text)
{
	char *source = ps->re->source;
	size_t len = strlen(text);

	if (ps->len + len >= MAX_SOURCE) {
		refuse(ps, "the length", ps->p);
		return;
	}
	memmove(source + at + len, source + at, ps->len - at);
	for (size_t i = 0; i < len; i++)
		source[at + i] = text[i];
	ps->len += len;
	source[ps->len] = '\0';
}

static __attribute__((format(printf, 2, 3))) void emit(struct parser *ps, const char *fmt, ...)
{
	char text[32];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	insert(ps, ps->len, text);
}

static struct tok_shape emit_set(struct parser *ps, const struct tok_charset *set)
{
	struct tok_symbols symbols = { 0 };
	size_t start = ps->len;

	if (ps->second_pass)
		symbols = tok_alphabet_spell(&ps->re->abc, set);
	else if (!ps->ret && !tok_alphabet_refine(&ps->re->abc, set))
		refuse(ps, "the number of distinct characters", ps->p);
	for (unsigned int i = 0; i < MAX_SYMBOLS; i++) {
		unsigned int first = i;

		while (i < MAX_SYMBOLS && has_symbol(&symbols, i))
			i++;
		if (i > first)
			emit(ps, "\\x%02x-\\x%02x", first, i - 1);
	}
	insert(ps, start, ps->len > start ? "[" : "[^\\x00-\\xff");
	emit(ps, "]");
	add_symbols(&ps->re->used, &symbols);
	return (struct tok_shape){ symbols, symbols, symbols, .min = 1, .max = 1 };
}

static uint32_t parse_hex(struct parser *ps, unsigned int min_digits, unsigned int max_digits)
{
	const char *at = ps->p;
	size_t digits = min_size(strspn(at, "0123456789abcdefABCDEF"), max_digits);
	uint32_t code = 0;

	for (; ps->p < at + digits; ps->p++)
		code = code << 4 | (*ps->p <= '9' ? *ps->p - '0' : (*ps->p | 0x20) - 'a' + 10);
	if (digits >= min_digits && code < UNICODE_END)
		return code;
	refuse(ps, "the character code", at);
	return 0;
}

static uint32_t parse_literal(struct parser *ps)
{
	struct tok_char c = { 0 };

	if (ps->p < ps->end)
		c = char_at((const uint8_t *)ps->p, (const uint8_t *)ps->end);
	if (!c.len || (c.len == 1 && c.code >= 0x80))
		refuse(ps, c.len ? "invalid UTF-8" : "the early end", ps->p);
	else
		ps->p += c.len;
	return c.code;
}

/* A character, escaped or not. */
static uint32_t parse_char(struct parser *ps)
{
	static const char names[] = "tnvfrae", controls[] = "\t\n\v\f\r\a\033";
	const char *at = ps->p;
	uint32_t code;

	if (!take(ps, "\\"))
		return parse_literal(ps);
	if (is_one_of(*ps->p, names))
		return controls[strchr(names, *ps->p++) - names];
	if (take(ps, "u"))
		return parse_hex(ps, 4, 4);
	if (take(ps, "x{")) {
		code = parse_hex(ps, 1, 8);
		if (!take(ps, "}"))
			refuse(ps, "the character code", at);
	} else if (take(ps, "x")) {
		code = parse_hex(ps, 1, 2);
		if (code >= 0x80)
			refuse(ps, "the raw byte", at);
	} else {
		code = parse_literal(ps);
		if (code < 0x80 && char_in(char_of(code, 1), CATS_L | CATS_N))
			refuse(ps, "the escape", at);
	}
	return code;
}

/* Adds an escape such as \S or \p{L} to @set, if one comes next. */
static bool parse_named_set(struct parser *ps, struct tok_charset *set, bool in_class)
{
	const char *at = ps->p;
	struct tok_charset named;
	bool invert;

	if (at[0] != '\\' || !is_one_of(at[1], "sSdDhHwWpP"))
		return false;
	invert = at[1] < 'a';
	tok_charset_init(&named);
	if (take(ps, "\\p{") || take(ps, "\\P{")) {
		size_t len;

		invert ^= take(ps, "^");
		len = strcspn(ps->p, "}");
		if (ps->p[len] && tok_charset_add_property(&named, ps->p, len))
			ps->p += len + 1;
		else
			refuse(ps, "the property", at);
	} else if (is_one_of(at[1], "pP")) {
		refuse(ps, "a property without braces", at);
	} else {
		tok_charset_add_type(&named, (char)(at[1] | 0x20), in_class);
		ps->p += 2;
	}
	if (invert)
		tok_charset_invert(&named);
	tok_charset_unite(set, &named);
	return true;
}

static bool range_follows(const struct parser *ps)
{
	return ps->p[0] == '-' && ps->p[1] != ']';
}

static void parse_range(struct parser *ps, struct tok_charset *set)
{
	const char *at = ps->p;
	uint32_t first = parse_char(ps), last = first;

	if (range_follows(ps)) {
		ps->p++;
		if (*ps->p == '[' || take(ps, "&&"))
			refuse(ps, "the range", at);
		last = parse_char(ps);
	}
	if (first <= last)
		tok_charset_add(set, first, last, CATS_ALL);
	else
		refuse(ps, "the range", at);
}

static void parse_class(struct parser *ps, struct tok_charset *set);

/* The members of a class, up to its end or an &&. */
static void parse_members(struct parser *ps, struct tok_charset *set)
{
	struct tok_charset inner;

	tok_charset_init(set);
	if (*ps->p == ']' || !strncmp(ps->p, "&&", 2))
		refuse(ps, "the empty class", ps->p);
	while (*ps->p && *ps->p != ']' && strncmp(ps->p, "&&", 2) != 0) {
		if (!strncmp(ps->p, "[:", 2)) {
			refuse(ps, "the POSIX class", ps->p);
		} else if (*ps->p == '[') {
			parse_class(ps, &inner);
			tok_charset_unite(set, &inner);
		} else if (!parse_named_set(ps, set, true)) {
			parse_range(ps, set);
			continue;
		}
		if (range_follows(ps))
			refuse(ps, "a range from a class", ps->p);
	}
}

static void parse_class(struct parser *ps, struct tok_charset *set)
{
	const char *at = ps->p++;
	bool invert = take(ps, "^");
	struct tok_charset members;

	if (++ps->depth > MAX_DEPTH)
		refuse(ps, "the depth of nesting", at);
	/* The complement of an intersection is the union of the complements. */
	tok_charset_init(set);
	do {
		parse_members(ps, &members);
		tok_charset_invert(&members);
		tok_charset_unite(set, &members);
	} while (take(ps, "&&"));
	if (!invert)
		tok_charset_invert(set);
	if (!take(ps, "]"))
		refuse(ps, "the unclosed class", at);
	ps->depth--;
}

/* Ignoring case, Oniguruma lets "ss", "st", "ff", "fi" and "fl" match one ligature. */
static bool is_ligature(uint32_t a, uint32_t b)
{
	return b < 0x80 && (((a | 0x20) == 's' && is_one_of((char)b, "stST")) ||
			    ((a | 0x20) == 'f' && is_one_of((char)b, "filFIL")));
}

/* Anything that consumes one character. */
static noinline struct tok_shape parse_set(struct parser *ps)
{
	const char *at = ps->p;
	uint32_t code = NOT_A_CHAR;
	struct tok_charset set;

	tok_charset_init(&set);
	if (take(ps, ".")) {
		tok_charset_add(&set, '\n', '\n', CATS_ALL);
		tok_charset_invert(&set);
		return emit_set(ps, &set);
	}
	if (*at == '[') {
		parse_class(ps, &set);
	} else if (!parse_named_set(ps, &set, false)) {
		code = parse_char(ps);
		tok_charset_add(&set, code, code, CATS_ALL);
	}
	if (ps->fold && (!tok_charset_fold(&set) || is_ligature(ps->folded, code)))
		refuse(ps, "ignoring case beyond ASCII", at);
	ps->folded = ps->fold ? code : NOT_A_CHAR;
	return emit_set(ps, &set);
}

/* Records that a symbol of @last may be followed directly by one of @first. */
static void join(struct parser *ps, const struct tok_symbols *last, const struct tok_symbols *first)
{
	for (unsigned int i = 0; i < ps->re->abc.nr_symbols && i < MAX_SYMBOLS; i++)
		if (has_symbol(last, i))
			add_symbols(&ps->re->sees[i], first);
}

/* Parses @regex as if it appeared at the current position. */
static struct tok_shape expand(struct parser *ps, const char *regex)
{
	struct parser outer = *ps;
	struct tok_shape shape;

	ps->p = regex;
	ps->end = regex + strlen(regex);
	ps->fold = false;
	shape = parse_alternatives(ps);
	ps->p = ps->ret ? outer.end : outer.p;
	ps->end = outer.end;
	ps->fold = outer.fold;
	return shape;
}

static struct tok_shape parse_body(struct parser *ps, const char *opening, bool fold)
{
	bool outer_fold = ps->fold;
	struct tok_shape shape;

	if (++ps->depth > MAX_DEPTH)
		refuse(ps, "the depth of nesting", ps->p);
	ps->fold = fold;
	emit(ps, "%s", opening);
	shape = parse_alternatives(ps);
	emit(ps, ")");
	ps->fold = outer_fold;
	ps->depth--;
	return shape;
}

static struct tok_shape parse_group(struct parser *ps)
{
	const char *at = ps->p;
	struct tok_shape shape = { .nullable = true };

	/* (?i) applies up to the end of the enclosing group, across any |. */
	if (take(ps, "(?i)"))
		return parse_body(ps, "(?:", true);

	if (take(ps, "(?=") || take(ps, "(?!")) {
		shape.first = parse_body(ps, at[2] == '=' ? "(?=" : "(?!", ps->fold).first;
	} else if (take(ps, "(?<=") || take(ps, "(?<!")) {
		parse_body(ps, at[3] == '=' ? "(?<=" : "(?<!", ps->fold);
		ps->re->looks_behind = true;
	} else if (take(ps, "(?>")) {
		shape = parse_body(ps, "(?>", ps->fold);
		shape.optional = false;
	} else if (take(ps, "(?i:") || take(ps, "(?-i:")) {
		shape = parse_body(ps, "(?:", at[2] == 'i');
	} else if (take(ps, "(?:") || (!is_one_of(at[1], "?*") && take(ps, "("))) {
		shape = parse_body(ps, "(?:", ps->fold);
	} else {
		refuse(ps, "the group", at);
	}
	if (!take(ps, ")"))
		refuse(ps, "the unclosed group", at);
	return shape;
}

static struct tok_shape parse_atom(struct parser *ps)
{
	static const char *const anchors[][2] = {
		{ "^", "(?:\\A|(?<=\\n)(?!\\z))" },
		{ "$", "(?!.)" },
		{ "\\Z", "(?=\\n?\\z)" },
		{ "\\b", "(?:(?<=\\w)(?!\\w)|(?<!\\w)(?=\\w))" },
		{ "\\B", "(?:(?<=\\w)(?=\\w)|(?<!\\w)(?!\\w))" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++)
		if (take(ps, anchors[i][0]))
			return expand(ps, anchors[i][1]);
	if (take(ps, "\\A") || take(ps, "\\z")) {
		ps->re->looks_behind |= ps->p[-1] == 'A';
		emit(ps, "(?:\\%c)", ps->p[-1]);
		return (struct tok_shape){ .first = every, .nullable = true };
	}
	return *ps->p == '(' ? parse_group(ps) : parse_set(ps);
}

struct repeat {
	uint32_t min;
	uint32_t max;
	bool lazy;
	bool possessive;
};

static bool parse_count(struct parser *ps, uint32_t *count)
{
	const char *at = ps->p;
	uint32_t n = 0;

	while (*ps->p >= '0' && *ps->p <= '9')
		n = min_size(10 * n + *ps->p++ - '0', MAX_REPEAT + 1);
	if (ps->p > at)
		*count = n;
	return ps->p > at;
}

/* A + after an interval repeats it, as does a ? after {n}.  Other braces are literal. */
static bool parse_interval(struct parser *ps, struct repeat *rep)
{
	const char *at = ps->p++;
	bool has_min = parse_count(ps, &rep->min), comma = take(ps, ",");
	bool has_max = comma && parse_count(ps, &rep->max);

	if (!(has_min || has_max) || !take(ps, "}")) {
		ps->p = at;
		return false;
	}
	if (!comma)
		rep->max = rep->min;
	rep->lazy = comma && take(ps, "?");
	if (rep->min > rep->max || rep->min > MAX_REPEAT || (has_max && rep->max > MAX_REPEAT))
		refuse(ps, "the interval", at);
	return true;
}

static bool parse_repeat(struct parser *ps, struct repeat *rep)
{
	*rep = (struct repeat){ .max = REPEAT_ANY };
	if (*ps->p == '{')
		return parse_interval(ps, rep);
	if (take(ps, "?"))
		rep->max = 1;
	else if (take(ps, "+"))
		rep->min = 1;
	else if (!take(ps, "*"))
		return false;
	rep->lazy = take(ps, "?");
	rep->possessive = !rep->lazy && take(ps, "+");
	return true;
}

static void repeat_shape(struct parser *ps, struct tok_shape *shape, const struct repeat *rep)
{
	bool run = shape->min == 1 && shape->max == 1 && !rep->lazy;

	if (rep->max > 1)
		join(ps, &shape->last, &shape->first);
	if (rep->min > 1 || !rep->max)
		shape->sure = empty.sure;
	shape->nullable |= !rep->min;
	shape->always |= !rep->min;
	shape->optional = (shape->optional || !rep->min) && !rep->possessive;
	shape->min = run ? rep->min : 0;
	shape->max = rep->max;
}

static struct tok_shape parse_term(struct parser *ps)
{
	const char *at = ps->p;
	size_t start = ps->len;
	struct tok_shape shape;
	struct repeat rep;

	if (parse_repeat(ps, &rep))
		refuse(ps, "a repeat of nothing", at);
	shape = parse_atom(ps);
	for (bool again = false; parse_repeat(ps, &rep); again = true) {
		/* Oniguruma and PCRE2 differ on when to leave a loop whose body matched nothing. */
		if (shape.nullable && rep.max > 1)
			refuse(ps, "a repeat of what may be empty", at);
		if (again) {
			insert(ps, start, "(?:");
			emit(ps, ")");
		}
		if (rep.max == REPEAT_ANY)
			emit(ps, "{%u,}", rep.min);
		else
			emit(ps, "{%u,%u}", rep.min, rep.max);
		emit(ps, "%s", rep.lazy ? "?" : rep.possessive ? "+" : "");
		repeat_shape(ps, &shape, &rep);
	}
	return shape;
}

static void append_shape(struct parser *ps, struct tok_shape *head, const struct tok_shape *tail)
{
	bool run = head->min && head->min == head->max && tail->min && tail->max != REPEAT_ANY &&
		   !memcmp(&head->first, &tail->first, sizeof(head->first));

	join(ps, &head->last, &tail->first);
	if (head->nullable)
		add_symbols(&head->first, &tail->first);
	if (!tail->nullable)
		head->last = empty.last;
	add_symbols(&head->last, &tail->last);
	if (!tail->always)
		head->sure = empty.sure;
	if (head->optional)
		add_symbols(&head->sure, &tail->sure);
	head->nullable &= tail->nullable;
	head->always &= tail->always;
	head->optional &= tail->optional;
	head->min = run ? head->min + tail->min : 0;
	head->max += tail->max;
}

static bool term_follows(const struct parser *ps)
{
	return *ps->p && *ps->p != '|' && *ps->p != ')';
}

static struct tok_shape parse_sequence(struct parser *ps)
{
	struct tok_shape shape = term_follows(ps) ? parse_term(ps) : empty;

	while (term_follows(ps)) {
		struct tok_shape next = parse_term(ps);

		append_shape(ps, &shape, &next);
	}
	return shape;
}

static struct tok_shape parse_alternatives(struct parser *ps)
{
	struct tok_shape shape = parse_sequence(ps);

	while (take(ps, "|")) {
		struct tok_shape next;

		emit(ps, "|");
		ps->folded = NOT_A_CHAR;
		next = parse_sequence(ps);
		add_symbols(&shape.first, &next.first);
		add_symbols(&shape.last, &next.last);
		add_symbols(&shape.sure, &next.sure);
		shape.nullable |= next.nullable;
		shape.always |= next.always;
		shape.optional |= next.optional;
		shape.min = 0;
	}
	return shape;
}

static int parse_pass(struct tok_regex *re, const char *regex, bool second, struct tok_error *err)
{
	struct parser ps = {
		.re = re, .regex = regex, .p = regex, .end = regex + strlen(regex),
		.second_pass = second, .err = err,
	};

	if (ps.end - regex > MAX_REGEX)
		refuse(&ps, "the length", regex + MAX_REGEX);
	re->shape = parse_alternatives(&ps);
	if (*ps.p)
		refuse(&ps, "the unopened group", ps.p);
	return ps.ret;
}

int tok_regex_parse(struct tok_regex *re, const char *regex, bool spelled, struct tok_error *err)
{
	int ret;

	re->source = calloc(1, MAX_SOURCE);
	if (!re->source)
		return tok_fail(err, -ENOMEM, "out of memory");
	tok_alphabet_init(&re->abc);
	ret = parse_pass(re, regex, false, err);
	if (ret)
		return ret;
	tok_alphabet_finish(&re->abc, spelled);
	return parse_pass(re, regex, true, err);
}
