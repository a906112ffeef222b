/* SPDX-License-Identifier: MIT */
/*
 * A strict JSON parser that makes one array of values and copies no string.
 * Documentation/performance.rst says why no library is used instead.
 */
#ifndef BPE_TOK_JSON_H
#define BPE_TOK_JSON_H

#include "util.h"

/* This limit on the text keeps every count small enough for its field in struct json. */
#define JSON_MAX_SIZE	(1UL << 29)

enum json_type {
	JSON_NULL,
	JSON_FALSE,
	JSON_TRUE,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
};

/**
 * struct json - a value, followed in memory by those that it contains
 * @str: a string, unescaped and terminated; a number's digits; else ""
 * @len: bytes in @str, elements in an array, or members in an object
 * @type: an enum json_type
 * @span: how many values to skip to pass this one.  A member is a key and a value.
 */
struct json {
	const char *str;
	uint32_t len;
	uint32_t type : 3;
	uint32_t span : 29;
};

/* Rewrites @text, which must end in a NUL at @len and outlive @root.  free() @root. */
int tok_json_parse(char *text, size_t len, struct json **root, struct tok_error *err);

/* Never returns NULL.  If @key is absent or @object is not an object, the result is a JSON null. */
const struct json *tok_json_get(const struct json *object, const char *key);

/* Whether @value is a whole number below @limit. */
bool tok_json_index(const struct json *value, uint32_t limit, uint32_t *index);

static inline bool json_is(const struct json *value, const char *str)
{
	return value->type == JSON_STRING && value->len == strlen(str) &&
	       !memcmp(value->str, str, value->len);
}

#define json_for_each(item, array) \
	for ((item) = (array) + 1; (item) < (array) + (array)->span; (item) += (item)->span)

/* The member's value is at @key + 1. */
#define json_for_each_key(key, object) \
	for ((key) = (object) + 1; (key) < (object) + (object)->span; (key) += 1 + (key)[1].span)

#endif /* BPE_TOK_JSON_H */
