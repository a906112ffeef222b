// SPDX-License-Identifier: MIT
/*
 * The GGUF container: a header, typed key-value pairs, then tensors, which are never
 * read.  Each length is checked here, so code that uses a value need not check it.
 */
#include "gguf.h"

#define READ_AHEAD	(256UL << 10)
#define MAX_DEPTH	8

enum gguf_type {
	U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, NR_TYPES,
};

static const uint8_t type_size[NR_TYPES] = {
	[U8] = 1, [I8] = 1, [BOOL] = 1, [U16] = 2, [I16] = 2,
	[U32] = 4, [I32] = 4, [F32] = 4, [U64] = 8, [I64] = 8, [F64] = 8,
};

#define INT32S	(1 << U32 | 1 << I32)

static const struct {
	const char *name;
	unsigned int types;
	bool array;
} keys[GGUF_NR_KEYS] = {
	[GGUF_NAME]	 = { "general.name", 1 << STRING, false },
	[GGUF_SPLIT_NO]	 = { "split.no", 1 << U16 | INT32S, false },
	[GGUF_MODEL]	 = { "tokenizer.ggml.model", 1 << STRING, false },
	[GGUF_PRE]	 = { "tokenizer.ggml.pre", 1 << STRING, false },
	[GGUF_TOKENS]	 = { "tokenizer.ggml.tokens", 1 << STRING, true },
	[GGUF_TYPES]	 = { "tokenizer.ggml.token_type", INT32S, true },
	[GGUF_SCORES]	 = { "tokenizer.ggml.scores", 1 << F32 | 1 << I32, true },
	[GGUF_MERGES]	 = { "tokenizer.ggml.merges", 1 << STRING, true },
	[GGUF_BOS]	 = { "tokenizer.ggml.bos_token_id", INT32S, false },
	[GGUF_EOS]	 = { "tokenizer.ggml.eos_token_id", INT32S, false },
	[GGUF_EOT]	 = { "tokenizer.ggml.eot_token_id", INT32S, false },
	[GGUF_EOM]	 = { "tokenizer.ggml.eom_token_id", INT32S, false },
	[GGUF_UNK]	 = { "tokenizer.ggml.unknown_token_id", INT32S, false },
	[GGUF_ADD_BOS]	 = { "tokenizer.ggml.add_bos_token", 1 << BOOL, false },
	[GGUF_ADD_EOS]	 = { "tokenizer.ggml.add_eos_token", 1 << BOOL, false },
	[GGUF_ADD_SPACE] = { "tokenizer.ggml.add_space_prefix", 1 << BOOL, false },
	[GGUF_PREPEND]	 = { "tokenizer.ggml.metaspace.prepend_scheme", 1 << STRING, false },
};

/*
 * The first failure stays in @ret.  After it the position does not advance, and numbers
 * read as 0.
 */
struct parser {
	struct tok_source *src;
	struct tok_error *err;
	size_t at;
	int ret;
};

#define fail(p, code, ...) ((p)->ret = (p)->ret ? (p)->ret : tok_fail((p)->err, code, __VA_ARGS__))

static void fail_truncated(struct parser *p)
{
	fail(p, -EINVAL, TRUNCATED ": it ends within the GGUF's metadata; fetch it again");
}

/* Skips @nr items of @size bytes, after reading them into memory. */
static bool skip(struct parser *p, uint64_t nr, size_t size)
{
	struct tok_source *src = p->src;
	size_t end;

	if (__builtin_mul_overflow(nr, size, &end) || __builtin_add_overflow(end, p->at, &end) ||
	    end > src->size)
		fail_truncated(p);
	else if (end > SOURCE_MAX)
		fail(p, -EINVAL, "the GGUF is damaged: its metadata is over %lu MiB",
		     SOURCE_MAX >> 20);
	else if (!p->ret && end > src->len)
		p->ret = tok_source_fill(src, end + max_size(READ_AHEAD, src->len / 4), p->err);

	if (!p->ret && end > src->len)
		fail_truncated(p);
	if (!p->ret)
		p->at = end;
	return !p->ret;
}

static uint64_t take(struct parser *p, size_t size)
{
	return skip(p, 1, size) ? load_head((uint8_t *)p->src->text + p->at - size, size) : 0;
}

static void skip_values(struct parser *p, uint32_t type, uint64_t nr, unsigned int depth)
{
	if (type >= NR_TYPES || depth > MAX_DEPTH) {
		fail(p, -EINVAL, "the GGUF is damaged: an invalid type before byte %zu", p->at);
		return;
	}
	if (type_size[type]) {
		skip(p, nr, type_size[type]);
		return;
	}
	while (nr-- && !p->ret) {
		uint32_t inner = type == ARRAY ? take(p, sizeof(uint32_t)) : U8;

		skip_values(p, inner, take(p, sizeof(uint64_t)), depth + 1);
	}
}

/* Returns GGUF_NR_KEYS for a key that the tokenizer does not use. */
static enum gguf_key parse_key(struct parser *p)
{
	uint64_t len = take(p, sizeof(uint64_t));
	enum gguf_key key = 0;

	if (!skip(p, len, 1))
		return GGUF_NR_KEYS;
	while (key < GGUF_NR_KEYS &&
	       !gguf_is((struct gguf_string){ p->src->text + p->at - len, len }, keys[key].name))
		key++;
	return key;
}

static void parse_pair(struct parser *p, struct gguf *gguf)
{
	enum gguf_key key = parse_key(p);
	uint32_t type = take(p, sizeof(uint32_t));
	bool array = type == ARRAY;
	uint64_t nr = 1;
	size_t offset;

	if (array) {
		type = take(p, sizeof(uint32_t));
		nr = take(p, sizeof(uint64_t));
	}
	offset = p->at;
	skip_values(p, type, nr, 0);
	if (p->ret || key == GGUF_NR_KEYS)
		return;

	if (gguf->value[key].offset)
		fail(p, -EINVAL, "the GGUF has \"%s\" twice", keys[key].name);
	if (array != keys[key].array || !(keys[key].types >> type & 1))
		fail(p, -EINVAL, "the GGUF's \"%s\" has the wrong type", keys[key].name);
	gguf->value[key] = (struct gguf_value){ offset, nr, type };
}

int tok_gguf_parse(struct gguf *gguf, struct tok_source *src, struct tok_error *err)
{
	struct parser p = { .src = src, .err = err, .at = strlen("GGUF") };
	uint32_t version = take(&p, sizeof(uint32_t));

	if (version && !(version & UINT16_MAX))
		fail(&p, -EOPNOTSUPP, "a big-endian GGUF is not supported");
	if (version != 2 && version != 3)
		fail(&p, -EOPNOTSUPP, "GGUF version %u is not supported, only 2 and 3", version);

	*gguf = (struct gguf){ 0 };
	/* The number of tensors. */
	take(&p, sizeof(uint64_t));
	for (uint64_t nr = take(&p, sizeof(uint64_t)); nr && !p.ret; nr--)
		parse_pair(&p, gguf);
	gguf->text = src->text;
	return p.ret;
}

double tok_gguf_number(const struct gguf *gguf, enum gguf_key key, size_t index, double absent)
{
	const struct gguf_value *value = &gguf->value[key];
	size_t size = type_size[value->type];
	uint32_t bits;
	float real;

	if (index >= value->nr)
		return absent;
	bits = load_head((const uint8_t *)gguf->text + value->offset + index * size, size);
	if (value->type == I32)
		return (int32_t)bits;
	if (value->type != F32)
		return bits;
	memcpy(&real, &bits, sizeof(real));
	return real;
}
