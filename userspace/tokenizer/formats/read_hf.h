/* SPDX-License-Identifier: MIT */
/* Shared by the parts of the tokenizer.json reader. */
#ifndef BPE_TOK_READ_HF_H
#define BPE_TOK_READ_HF_H

#include "readers.h"

#define REGEX_SYNTAX	"\\.+*?()|[]{}^$"

#define unsupported(rd, fmt, ...) \
	tok_fail((rd)->err, -EOPNOTSUPP, fmt " is not supported", ##__VA_ARGS__)

/**
 * struct pipeline - what is known so far of the steps around the model
 * @model: the allocated model that they are read into
 * @err: for the reason of a failure
 * @byte_level: a ByteLevel pre-tokenizer was read
 * @has_template: a post-processor that adds tokens was read
 * @has_pattern: some step tells a space from U+2581, or matches more than one character
 * @nr_forms: how many normalizers of enum tok_form were read
 * @late_spaces: a normalizer makes new spaces after the last Replace by U+2581
 * @squeezes: a normalizer replaces each run of white space by one space.  The model leaves that
 *	out, so it is accepted only where it has no effect.
 * @fused: a step of the decoder has joined all tokens into one
 */
struct pipeline {
	struct tok_model *model;
	struct tok_error *err;
	bool byte_level;
	bool has_template;
	bool has_pattern;
	unsigned int nr_forms;
	bool late_spaces;
	bool squeezes;
	bool fused;
};

/* Reads the normalizer, the pre-tokenizer, the post-processor and the decoder. */
int tok_read_hf_pipeline(struct pipeline *pl, const struct json *root);
int tok_read_hf_normalizer(struct pipeline *pl, const struct json *root);
void tok_read_hf_decoder(struct pipeline *pl, const struct json *root);
/* Refuses the added tokens that would not match after this normalizer as in the reference. */
int tok_hf_check_added(struct pipeline *pl);

/* Calls @read for each step of a stage, which is null, one step, or a Sequence in @list. */
int tok_hf_steps(struct pipeline *pl, const struct json *stage, const char *list,
		 int (*read)(struct pipeline *pl, const struct json *step));

int tok_hf_bool(const struct json *object, const char *key, bool absent, bool *out,
		struct tok_error *err);

/* Reads the flags of an added token, as bits of enum tok_added_flags. */
int tok_hf_added_flags(const struct json *item, unsigned int *flags, struct tok_error *err);

/* Reads a parsed tokenizer.json, but takes the tokens and merges from @vocab and @merges. */
int tok_read_hf_parts(struct tok_model *model, const struct json *root, const struct json *vocab,
		      const struct json *merges, struct tok_error *err);

static inline const struct json *type_of(const struct json *object)
{
	return tok_json_get(object, "type");
}

static inline const struct json *pattern_of(const struct json *step, const char *kind)
{
	return tok_json_get(tok_json_get(step, "pattern"), kind);
}

static inline bool metaspace_prepends(const struct json *step)
{
	return !json_is(tok_json_get(step, "prepend_scheme"), "never") &&
	       tok_json_get(step, "add_prefix_space")->type != JSON_FALSE;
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
