// SPDX-License-Identifier: MIT
/* Checks a stored SentencePiece normalizer, and derives the tables that make it quick. */
#include "charsmap.h"
#include "model.h"

/* The longest rule and symbol.  tok_find_cut() must be able to see all of one. */
#define MAX_RULE	32
#define MAX_SYMBOL	(TOK_CUT_CONTEXT / 2)
/* The longest result of a rule, which bounds how much a text can grow. */
#define MAX_RESULT	64

static int damaged(struct tok_error *err)
{
	return tok_fail(err, -EINVAL, "the normalizer's character map is damaged");
}

static int too_long(struct tok_error *err, const char *what, unsigned int limit)
{
	return tok_fail(err, -EOPNOTSUPP, "%s of more than %u bytes is not supported", what, limit);
}

static int index_symbols(struct tok_charsmap *map, const char *p, const char *end,
			 struct tok_error *err)
{
	for (; p < end; p += strlen(p) + 1) {
		uint8_t spaced[MAX_SYMBOL];
		size_t len = strlen(p);

		if (!len || (map->nr_symbols && strcmp(map->symbol[map->nr_symbols - 1], p) >= 0))
			return damaged(err);
		if (len > MAX_SYMBOL)
			return too_long(err, "a user-defined symbol", MAX_SYMBOL);
		map->symbol[map->nr_symbols++] = p;
		map->reach = max_size(map->reach, len);
		len = tok_unmark(p, len, spaced);
		for (size_t i = 1; i < len; i++)
			map->joined[spaced[i - 1]][spaced[i] / 8] |= 1 << spaced[i] % 8;
	}
	return 0;
}

/*
 * Goes one byte deeper into the trie, and returns whether any node is that deep.  @depth is
 * indexed by the position of a node's children, and is one more than the longest way there.
 */
static int deepen(const struct tok_charsmap *map, uint8_t *depth, unsigned int level,
		  struct tok_error *err)
{
	int found = 0;

	for (uint32_t at = 0; at < map->nr_units; at++) {
		uint32_t unit = charsmap_unit(map, at), label = unit_label(unit);
		uint32_t children = at ^ unit_offset(unit), result;

		if (!label || label > UINT8_MAX || depth[at ^ label] < level)
			continue;
		if (children >= map->nr_units)
			return damaged(err);
		depth[children] = level + 1;
		found = 1;
		if (!(unit & UNIT_ENDS_RULE))
			continue;
		result = charsmap_unit(map, children) & ~UNIT_IS_RESULT;
		if (result >= map->results_size)
			return damaged(err);
		if (strnlen(map->results + result, MAX_RESULT + 1) > MAX_RESULT)
			return too_long(err, "a normalizer rule with a result", MAX_RESULT);
	}
	return found;
}

/* The map is the size of the trie as a u32, the trie in blocks of 256 units, and the results. */
static int check_rules(struct tok_charsmap *map, const uint8_t *p, size_t size,
		       struct tok_error *err)
{
	size_t trie_size = size > sizeof(uint32_t) ? load_le32(p) : 0;
	unsigned int level = 0;
	uint8_t *depth;
	int ret;

	if (!trie_size || trie_size % (256 * sizeof(uint32_t)) ||
	    trie_size >= size - sizeof(uint32_t) || p[size - 1])
		return damaged(err);
	map->trie = p + sizeof(uint32_t);
	map->nr_units = trie_size / sizeof(uint32_t);
	map->results = (const char *)map->trie + trie_size;
	map->results_size = size - sizeof(uint32_t) - trie_size;
	if (unit_offset(charsmap_unit(map, 0)) >= map->nr_units)
		return damaged(err);
	depth = calloc(map->nr_units, 1);
	if (!depth)
		return -ENOMEM;
	depth[unit_offset(charsmap_unit(map, 0))] = 1;
	do {
		ret = deepen(map, depth, ++level, err);
	} while (ret > 0 && level <= MAX_RULE);
	free(depth);
	map->reach = max_size(map->reach, level - 1);
	return ret > 0 ? too_long(err, "a normalizer rule", MAX_RULE) : ret;
}

static bool starts_ascii_rule(const struct tok_charsmap *map, uint8_t byte)
{
	uint32_t at = unit_offset(charsmap_unit(map, 0)) ^ byte, unit = charsmap_unit(map, at);

	if (unit_label(unit) != byte)
		return false;
	for (uint32_t next = 1; next < 0x80; next++)
		if (unit_label(charsmap_unit(map, at ^ unit_offset(unit) ^ next)) == next)
			return true;
	return unit & UNIT_ENDS_RULE;
}

static void find_plain(struct tok_charsmap *map)
{
	for (uint8_t byte = 1; byte < 0x80; byte++)
		map->plain[byte] = !starts_ascii_rule(map, byte);
	for (size_t i = 0; i < map->nr_symbols; i++)
		map->plain[(uint8_t)*map->symbol[i]] = false;
}

int tok_charsmap_new(const void *stored, size_t size, struct tok_charsmap **out,
		     struct tok_error *err)
{
	const size_t head = sizeof(struct charsmap_header);
	size_t rules, nr = 0;
	struct tok_charsmap *map;
	const uint8_t *p = stored;
	int ret;

	if (size < head || load_le32(p) > 1 || load_le32(p + sizeof(uint32_t)) > size - head)
		return damaged(err);
	rules = head + load_le32(p + sizeof(uint32_t));
	if (p[rules - 1])
		return damaged(err);
	for (size_t i = head; i < rules; i++)
		nr += !p[i];
	map = calloc(1, sizeof(*map) + nr * sizeof(*map->symbol) + size);
	if (!map)
		return -ENOMEM;
	p = memcpy(map->symbol + nr, stored, size);
	map->stored = p;
	map->size = size;
	map->squeezes = load_le32(p);
	ret = index_symbols(map, (const char *)p + head, (const char *)p + rules, err);
	if (!ret && rules < size)
		ret = check_rules(map, p + rules, size - rules, err);
	if (ret) {
		free(map);
		return ret;
	}
	find_plain(map);
	*out = map;
	return 0;
}
