/* SPDX-License-Identifier: MIT */
/* Shared by the two halves of the tokenizer.json reader. */
#ifndef BPE_TOK_READ_HF_H
#define BPE_TOK_READ_HF_H

#include "readers.h"

#define unsupported(rd, fmt, ...) \
	tok_fail((rd)->err, -EOPNOTSUPP, fmt " is not supported", ##__VA_ARGS__)

/* Reads the normalizer, the pre-tokenizer and the post-processor into an allocated model. */
int tok_read_hf_pipeline(struct tok_model *model, const struct json *root, struct tok_error *err);

int tok_hf_bool(const struct json *object, const char *key, bool absent, bool *out,
		struct tok_error *err);

static inline const struct json *type_of(const struct json *object)
{
	return tok_json_get(object, "type");
}

/* Anything but absent, null, false, "" and zero. */
static inline bool is_set(const struct json *object, const char *key)
{
	const struct json *value = tok_json_get(object, key);

	switch (value->type) {
	case JSON_NULL:
	case JSON_FALSE:
		return false;
	case JSON_STRING:
		return value->len;
	case JSON_NUMBER:
		return strspn(value->str, "0.") < value->len;
	default:
		return true;
	}
}

#endif /* BPE_TOK_READ_HF_H */
