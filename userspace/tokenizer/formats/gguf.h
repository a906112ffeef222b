/* SPDX-License-Identifier: MIT */
/* The metadata of a GGUF, as far as it concerns the vocabulary. */
#ifndef BPE_TOK_GGUF_H
#define BPE_TOK_GGUF_H

#include "readers.h"

enum gguf_key {
	GGUF_NAME,
	GGUF_SPLIT_NO,
	GGUF_MODEL,
	GGUF_PRE,
	GGUF_TOKENS,
	GGUF_TYPES,
	GGUF_SCORES,
	GGUF_MERGES,
	GGUF_BOS,
	GGUF_EOS,
	GGUF_EOT,
	GGUF_EOM,
	GGUF_UNK,
	GGUF_ADD_BOS,
	GGUF_ADD_EOS,
	GGUF_ADD_SPACE,
	GGUF_PREPEND,
	GGUF_NR_KEYS,
};

/* @str is not NUL-terminated. */
struct gguf_string {
	const char *str;
	size_t len;
};

/**
 * struct gguf_value - a value whose type and lengths have been checked
 * @offset: where it or its first element is in the file, or 0 if the key is absent
 * @nr: elements in an array
 * @type: the type of the value, or of its elements
 */
struct gguf_value {
	size_t offset;
	size_t nr;
	uint32_t type;
};

struct gguf {
	const char *text;
	struct gguf_value value[GGUF_NR_KEYS];
};

/* Reads no further than a little past the metadata.  @src must outlive @gguf. */
int tok_gguf_parse(struct gguf *gguf, struct tok_source *src, struct tok_error *err);

/*
 * Returns element @index of a numeric array, or @absent if there is no such element.
 * For a single number or boolean, @index is 0.
 */
double tok_gguf_number(const struct gguf *gguf, enum gguf_key key, size_t index, double absent);

/* Returns the string at *@offset, and advances *@offset to the next. */
static inline struct gguf_string gguf_next(const struct gguf *gguf, size_t *offset)
{
	const char *p = gguf->text + *offset;
	struct gguf_string s = { p + sizeof(uint64_t), load_le64((const uint8_t *)p) };

	*offset += sizeof(uint64_t) + s.len;
	return s;
}

/* Returns an empty string if the key is absent. */
static inline struct gguf_string gguf_string(const struct gguf *gguf, enum gguf_key key)
{
	size_t offset = gguf->value[key].offset;

	return offset ? gguf_next(gguf, &offset) : (struct gguf_string){ "", 0 };
}

static inline bool gguf_is(struct gguf_string s, const char *str)
{
	return s.len == strlen(str) && !memcmp(s.str, str, s.len);
}

/* The arguments of "%.*s". */
#define GGUF_QUOTE(s)	(int)min_size((s).len, 64), (s).str

/**
 * struct gguf_pre - what a value of tokenizer.ggml.pre stands for
 * @names: the values, each followed by a space
 * @regex: the steps, which all isolate their matches
 * @ignore_merges: as in the model
 * @add_bos: the default, for a file without tokenizer.ggml.add_bos_token
 */
struct gguf_pre {
	const char *names;
	const char *regex[7];
	bool ignore_merges;
	bool add_bos;
};

/* Returns NULL for an unknown name. */
const struct gguf_pre *tok_gguf_pre(struct gguf_string name);

#endif /* BPE_TOK_GGUF_H */
