// SPDX-License-Identifier: MIT
/* Searching: with PCRE2, or directly if the regex is a run of one class. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "regex.h"

/* The JIT's stack is address space until it is used. */
#define MIN_STACK	((size_t)1 << 20)
#define MAX_STACK	((size_t)1 << 30)
/* The backtracking limit of one search: BASE_STEPS, plus CHAR_STEPS for each character. */
#define BASE_STEPS	10000000
#define CHAR_STEPS	64

static bool in_run(const struct tok_regex *re, uint32_t code)
{
	return has_symbol(&re->shape.first, symbol_of(&re->abc, char_of(code, 0)));
}

/*
 * Finds the bytes that may start a match.  Four-byte characters are rare and too many to
 * check, so all of their lead bytes are included.
 */
static void find_stops(struct tok_regex *re)
{
	bool invalid = in_run(re, UNICODE_INVALID);

	for (unsigned int byte = 0; byte < ARRAY_SIZE(re->stops); byte++)
		re->stops[byte] = byte < re->abc.nr_bytes ?
				  has_symbol(&re->shape.first, re->abc.byte[byte]) :
				  invalid || byte >= 0xf0;
	for (uint32_t code = 0x80; code < 0x10000; code++) {
		uint8_t *stop = &re->stops[code < 0x800 ? 0xc0 | code >> 6 : 0xe0 | code >> 12];

		*stop = *stop || in_run(re, code);
	}
}

/*
 * In PCRE2 10.42, two optimizations lose matches around atomic groups: the JIT's early
 * failure, and auto-possessification.  Patterns without groups keep both, because the
 * first is what makes \s+$ take linear time.
 */
static uint32_t options_for(const char *regex)
{
	return PCRE2_NEVER_UTF |
	       (strchr(regex, '(') ? PCRE2_NO_START_OPTIMIZE | PCRE2_NO_AUTO_POSSESS : 0);
}

int tok_regex_compile(struct tok_regex *re, const char *regex, struct tok_error *err)
{
	PCRE2_UCHAR why[128];
	PCRE2_SIZE offset;
	int code;

	if (re->shape.min) {
		find_stops(re);
		return 0;
	}
	re->code = pcre2_compile((PCRE2_SPTR)re->source, PCRE2_ZERO_TERMINATED, options_for(regex),
				 &code, &offset, NULL);
	if (!re->code) {
		pcre2_get_error_message(code, why, sizeof(why));
		return tok_fail(err, -EOPNOTSUPP,
				"the split pattern \"%.200s\" is not supported: %s", regex, why);
	}
	/* Where executable memory is forbidden, the interpreter finds the same matches. */
	re->jit = !pcre2_jit_compile(re->code, PCRE2_JIT_COMPLETE);
	return 0;
}

void tok_regex_release(struct tok_regex *re)
{
	pcre2_code_free(re->code);
	free(re->source);
}

void tok_search_release(struct tok_search *search)
{
	pcre2_jit_stack_free(search->stack);
	pcre2_match_context_free(search->context);
	pcre2_match_data_free(search->match_data);
	free(search->symbol);
}

static int reserve(struct tok_search *search, size_t len)
{
	if (!search->match_data)
		search->match_data = pcre2_match_data_create(1, NULL);
	if (!search->context)
		search->context = pcre2_match_context_create(NULL);
	if (len >= search->room) {
		/* The JIT reads whole vectors. */
		size_t room = max_size(len + 64, 2 * search->room);

		free(search->symbol);
		search->symbol = calloc(1, room + 64);
		search->room = search->symbol ? room : 0;
	}
	return search->match_data && search->context && search->symbol ? 0 : -ENOMEM;
}

int tok_search_start(struct tok_search *search, const struct tok_regex *re, const uint8_t *text,
		     const uint8_t *end)
{
	size_t len = end - text, nr = 0;
	uint8_t *symbol;

	search->at = text;
	search->end = end;
	if (!re->code)
		return 0;
	if (reserve(search, len))
		return -ENOMEM;
	for (symbol = search->symbol; text < end; nr++)
		symbol[nr] = next_symbol(&re->abc, &text, end);
	search->nr_symbols = nr;
	search->bytewise = nr == len;
	search->index = 0;
	search->matched = false;
	pcre2_set_match_limit(search->context, min_size(BASE_STEPS + CHAR_STEPS * nr, UINT32_MAX));
	return 0;
}

/*
 * If @p starts a character, so does the result: continuation bytes are stops only if all
 * lead bytes are too.
 */
static const uint8_t *skip_to_stop(const uint8_t *stops, const uint8_t *p, const uint8_t *end)
{
	while (end - p >= 4 && !(stops[p[0]] | stops[p[1]] | stops[p[2]] | stops[p[3]]))
		p += 4;
	while (p < end && !stops[*p])
		p++;
	return p;
}

static int next_run(struct tok_search *search, const struct tok_regex *re, const uint8_t **start)
{
	const struct tok_shape *run = &re->shape;
	const uint8_t *end = search->end, *p = skip_to_stop(re->stops, search->at, end), *first = p;
	size_t nr = 0, max = run->max == REPEAT_ANY ? SIZE_MAX : run->max;

	while (p < end && nr < max) {
		const uint8_t *next = p;

		if (has_symbol(&run->first, next_symbol(&re->abc, &next, end))) {
			nr++;
		} else if (nr < run->min) {
			nr = 0;
			next = skip_to_stop(re->stops, next, end);
			first = next;
		} else {
			break;
		}
		p = next;
	}
	*start = first;
	search->at = p;
	return nr >= run->min;
}

static int grow_stack(struct tok_search *search)
{
	size_t size = max_size(MIN_STACK, 4 * search->stack_size);
	pcre2_jit_stack *stack;

	if (size > MAX_STACK)
		return -E2BIG;
	stack = pcre2_jit_stack_create(MIN_STACK, size, NULL);
	if (!stack)
		return -ENOMEM;
	pcre2_jit_stack_assign(search->context, NULL, stack);
	pcre2_jit_stack_free(search->stack);
	search->stack = stack;
	search->stack_size = size;
	return 0;
}

static int match_from(struct tok_search *search, const struct tok_regex *re, size_t from)
{
	for (;;) {
		int ret = (re->jit ? pcre2_jit_match : pcre2_match)(re->code, search->symbol,
				search->nr_symbols, from, 0, search->match_data, search->context);

		if (ret >= 0 || ret == PCRE2_ERROR_NOMATCH)
			return ret >= 0;
		if (ret != PCRE2_ERROR_JIT_STACKLIMIT)
			return ret == PCRE2_ERROR_NOMEMORY ? -ENOMEM : -E2BIG;
		ret = grow_stack(search);
		if (ret)
			return ret;
	}
}

static const uint8_t *advance(struct tok_search *search, size_t index)
{
	if (search->bytewise)
		search->at += index - search->index;
	else
		for (size_t i = search->index; i < index; i++)
			search->at += char_at(search->at, search->end).len;
	search->index = index;
	return search->at;
}

int tok_search_next(struct tok_search *search, const struct tok_regex *re, const uint8_t **start)
{
	const PCRE2_SIZE *match;
	int ret;

	if (!re->code)
		return next_run(search, re, start);
	match = pcre2_get_ovector_pointer(search->match_data);
	ret = match_from(search, re, search->index);
	if (ret > 0 && search->matched && match[1] == search->index)
		ret = match[1] < search->nr_symbols ? match_from(search, re, match[1] + 1) : 0;
	if (ret <= 0)
		return ret;
	search->matched = true;
	*start = advance(search, match[0]);
	advance(search, match[1]);
	return 1;
}
