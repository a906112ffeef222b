// SPDX-License-Identifier: MIT
/* Sets of characters as Oniguruma names them, from our own Unicode tables. */
#include <strings.h>

#include "charset.h"

#define LONG_S		0x17f
#define KELVIN		0x212a
/* A range shorter than this is scanned to find which categories occur in it. */
#define SHORT_RANGE	256

struct range {
	uint32_t first;
	uint32_t last;
};

static const struct range control_spaces[] = { { '\t', '\r' }, { 0x85, 0x85 } };
static const struct range hex_digits[] = { { '0', '9' }, { 'A', 'F' }, { 'a', 'f' } };
static const struct range latin1_numbers[] = { { 0xb2, 0xb3 }, { 0xb9, 0xb9 }, { 0xbc, 0xbe } };
static const struct range enclosed_letters[] = {
	{ 0x24b6, 0x24e9 }, { 0x1f130, 0x1f149 }, { 0x1f150, 0x1f169 }, { 0x1f170, 0x1f189 },
};

static const struct range han[] = {
	{ 0x2e80, 0x2e99 }, { 0x2e9b, 0x2ef3 }, { 0x2f00, 0x2fd5 }, { 0x3005, 0x3005 },
	{ 0x3007, 0x3007 }, { 0x3021, 0x3029 }, { 0x3038, 0x303b }, { 0x3400, 0x4dbf },
	{ 0x4e00, 0x9fff }, { 0xf900, 0xfa6d }, { 0xfa70, 0xfad9 }, { 0x16fe2, 0x16fe3 },
	{ 0x16ff0, 0x16ff1 }, { 0x20000, 0x2a6df }, { 0x2a700, 0x2b739 }, { 0x2b740, 0x2b81d },
	{ 0x2b820, 0x2cea1 }, { 0x2ceb0, 0x2ebe0 }, { 0x2ebf0, 0x2ee5d }, { 0x2f800, 0x2fa1d },
	{ 0x30000, 0x3134a }, { 0x31350, 0x323af },
};

static const char category_names[TOK_NR_CATEGORIES][3] = {
	"Lu", "Lt", "Ll", "Lm", "Lo", "Mn", "Mc", "Me", "Nd", "Nl", "No", "Pc", "Pd", "Ps", "Pe",
	"Pi", "Pf", "Po", "Sm", "Sc", "Sk", "So", "Zs", "Zl", "Zp", "Cc", "Cf", "Cs", "Co", "Cn",
};

void tok_charset_init(struct tok_charset *set)
{
	set->nr = 1;
	set->overflow = false;
	set->span[0] = (struct tok_span){ 0 };
}

static uint32_t span_last(const struct tok_charset *set, unsigned int i)
{
	return (i + 1 < set->nr ? set->span[i + 1].first : UNICODE_END) - 1;
}

static unsigned int span_of(const struct tok_charset *set, uint32_t code)
{
	unsigned int i = set->nr - 1;

	while (set->span[i].first > code)
		i--;
	return i;
}

/* The index of a span that starts at @code. */
static unsigned int start_span(struct tok_charset *set, uint32_t code)
{
	unsigned int i = span_of(set, code);

	if (code == UNICODE_END)
		return set->nr;
	if (set->span[i].first == code)
		return i;
	if (set->nr == MAX_SPANS) {
		set->overflow = true;
		return i;
	}
	memmove(&set->span[i + 1], &set->span[i], (set->nr++ - i) * sizeof(set->span[0]));
	set->span[i + 1].first = code;
	return i + 1;
}

void tok_charset_add(struct tok_charset *set, uint32_t first, uint32_t last, uint32_t categories)
{
	unsigned int from = start_span(set, first), to = start_span(set, last + 1);

	while (from < to)
		set->span[from++].categories |= categories;
}

void tok_charset_unite(struct tok_charset *set, const struct tok_charset *other)
{
	set->overflow |= other->overflow;
	for (unsigned int i = 0; i < other->nr; i++)
		tok_charset_add(set, other->span[i].first, span_last(other, i),
				other->span[i].categories);
}

void tok_charset_invert(struct tok_charset *set)
{
	for (unsigned int i = 0; i < set->nr; i++)
		set->span[i].categories ^= CATS_ALL;
}

static void add_ranges(struct tok_charset *set, const struct range *range, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		tok_charset_add(set, range[i].first, range[i].last, CATS_ALL);
}

static void add_categories(struct tok_charset *set, uint32_t categories)
{
	tok_charset_add(set, 0, UNICODE_END - 1, categories);
}

void tok_charset_add_type(struct tok_charset *set, char type, bool in_class)
{
	switch (type) {
	case 's':
		add_categories(set, CATS_Z);
		add_ranges(set, control_spaces, ARRAY_SIZE(control_spaces));
		break;
	case 'd':
		add_categories(set, CAT(TOK_ND));
		break;
	case 'h':
		add_ranges(set, hex_digits, ARRAY_SIZE(hex_digits));
		break;
	default:
		add_categories(set, CATS_L | CATS_M | CAT(TOK_ND) | CAT(TOK_NL) | CAT(TOK_PC));
		add_ranges(set, enclosed_letters, ARRAY_SIZE(enclosed_letters));
		if (!in_class)
			add_ranges(set, latin1_numbers, ARRAY_SIZE(latin1_numbers));
	}
}

bool tok_charset_add_property(struct tok_charset *set, const char *name, size_t len)
{
	uint32_t categories = 0;

	if (len == 3 && !strncasecmp(name, "Han", len)) {
		add_ranges(set, han, ARRAY_SIZE(han));
		return true;
	}
	for (int i = 0; len && i < TOK_NR_CATEGORIES; i++)
		if (!strncasecmp(name, category_names[i], len))
			categories |= CAT(i);
	add_categories(set, categories);
	return categories;
}

static uint32_t categories_in(uint32_t first, uint32_t last)
{
	uint32_t categories = 0;

	if (last - first >= SHORT_RANGE)
		return CATS_ALL;
	for (uint32_t code = first; code <= last; code++)
		categories |= CAT(char_of(code, 0).category);
	return categories;
}

static bool has_code(const struct tok_charset *set, uint32_t code)
{
	return char_in(char_of(code, 0), set->span[span_of(set, code)].categories);
}

bool tok_charset_fold(struct tok_charset *set)
{
	const uint32_t cased = CATS(TOK_LU, TOK_LL) | CAT(TOK_MN) | CAT(TOK_NL) | CAT(TOK_SO);

	for (unsigned int i = start_span(set, 0x80); i < set->nr; i++) {
		const struct tok_span *span = &set->span[i];

		if (span->categories & cased & categories_in(span->first, span_last(set, i)))
			return false;
	}
	for (uint32_t lower = 'a'; lower <= 'z'; lower++) {
		uint32_t upper = lower - 'a' + 'A';
		uint32_t third = lower == 's' ? LONG_S : lower == 'k' ? KELVIN : lower;
		const struct range all[] = { { lower, lower }, { upper, upper }, { third, third } };

		if (has_code(set, lower) || has_code(set, upper))
			add_ranges(set, all, ARRAY_SIZE(all));
	}
	return true;
}

void tok_alphabet_init(struct tok_alphabet *abc)
{
	abc->nr_symbols = 1;
	abc->nr_rows = 1;
	abc->first[0] = 0;
	abc->row[0] = (struct tok_row){ .present = CATS_ALL };
}

static bool start_row(struct tok_alphabet *abc, uint32_t code)
{
	unsigned int i = row_of(abc, code), rest = abc->nr_rows - i;
	uint32_t end = rest > 1 ? abc->first[i + 1] : UNICODE_END;

	if (abc->first[i] == code)
		return true;
	if (abc->nr_rows == MAX_SPANS)
		return false;
	memmove(&abc->first[i + 1], &abc->first[i], rest * sizeof(abc->first[0]));
	memmove(&abc->row[i + 1], &abc->row[i], rest * sizeof(abc->row[0]));
	abc->nr_rows++;
	abc->first[i + 1] = code;
	abc->row[i].present = categories_in(abc->first[i], code - 1);
	abc->row[i + 1].present = categories_in(code, end - 1);
	return true;
}

bool tok_alphabet_refine(struct tok_alphabet *abc, const struct tok_charset *set)
{
	/* The new symbol plus one, indexed by the old symbol and by membership of @set */
	uint16_t renamed[MAX_SYMBOLS][2] = { 0 };

	for (unsigned int i = 0; i < set->nr; i++)
		if (!start_row(abc, set->span[i].first))
			return false;
	abc->nr_symbols = 0;
	for (unsigned int i = 0; i < abc->nr_rows; i++) {
		uint32_t members = set->span[span_of(set, abc->first[i])].categories;
		struct tok_row *row = &abc->row[i];

		for (uint32_t rest = row->present; rest; rest &= rest - 1) {
			int category = __builtin_ctz(rest);
			uint16_t *name = &renamed[row->symbol[category]][members >> category & 1];

			if (!*name)
				*name = ++abc->nr_symbols;
			row->symbol[category] = *name - 1;
		}
	}
	return abc->nr_symbols <= MAX_SYMBOLS && !set->overflow;
}

void tok_alphabet_finish(struct tok_alphabet *abc, bool spelled)
{
	uint32_t stand_in = 0x100;

	abc->nr_bytes = spelled ? 0x100 : 0x80;
	for (uint32_t byte = 0; byte < abc->nr_bytes; byte++) {
		bool prints = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
		uint32_t code = spelled && !prints ? stand_in++ : byte;

		abc->byte[byte] = symbol_of(abc, char_of(code, 1));
	}
}

struct tok_symbols tok_alphabet_spell(const struct tok_alphabet *abc, const struct tok_charset *set)
{
	struct tok_symbols symbols = { 0 };

	for (unsigned int i = 0; i < abc->nr_rows; i++) {
		uint32_t members = set->span[span_of(set, abc->first[i])].categories;

		for (uint32_t rest = abc->row[i].present & members; rest; rest &= rest - 1) {
			uint8_t symbol = abc->row[i].symbol[__builtin_ctz(rest)];

			symbols.bits[symbol / 64] |= 1ULL << symbol % 64;
		}
	}
	return symbols;
}
