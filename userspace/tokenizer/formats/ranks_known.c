// SPDX-License-Identifier: MIT
/* The published rank files, with the patterns and special tokens of tiktoken and llama-models. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ranks.h"

/* This covers the 256 single bytes, and enough merges to tell vocabularies apart. */
#define HEAD_IDS	300

#define ONE(id, name)		{ id, "<|" name "|>", 0, 0 }
#define RESERVED(id, kind, first, nr) \
	{ id, "<|" kind "reserved_special_token_", first, nr }

static const struct known_special r50k[] = {
	ONE(50256, "endoftext"),
	{ 0 }
};

static const struct known_special cl100k[] = {
	ONE(100257, "endoftext"), ONE(100258, "fim_prefix"), ONE(100259, "fim_middle"),
	ONE(100260, "fim_suffix"), ONE(100276, "endofprompt"),
	{ 0 }
};

static const struct known_special o200k[] = {
	ONE(199999, "endoftext"), ONE(200018, "endofprompt"),
	{ 0 }
};

static const struct known_special llama3[] = {
	ONE(128000, "begin_of_text"), ONE(128001, "end_of_text"),
	RESERVED(128002, "", 0, 2),
	ONE(128004, "finetune_right_pad_id"), ONE(128005, "step_id"),
	ONE(128006, "start_header_id"), ONE(128007, "end_header_id"), ONE(128008, "eom_id"),
	ONE(128009, "eot_id"), ONE(128010, "python_tag"), ONE(128011, "image"),
	RESERVED(128012, "", 2, 244),
	{ 0 }
};

static const struct known_special llama4[] = {
	ONE(200000, "begin_of_text"), ONE(200001, "end_of_text"), ONE(200002, "fim_prefix"),
	ONE(200003, "fim_middle"), ONE(200004, "fim_suffix"), ONE(200005, "header_start"),
	ONE(200006, "header_end"), ONE(200007, "eom"), ONE(200008, "eot"), ONE(200009, "step"),
	RESERVED(200010, "text_post_train_", 0, 6),
	ONE(200016, "python_start"), ONE(200017, "python_end"), ONE(200018, "finetune_right_pad"),
	RESERVED(200019, "text_post_train_", 8, 61),
	ONE(200080, "image_start"), ONE(200081, "image_end"),
	RESERVED(200082, "vision_", 0, 2),
	ONE(200084, "tile_x_separator"), ONE(200085, "tile_y_separator"),
	RESERVED(200086, "vision_", 2, 4),
	ONE(200090, "image"),
	RESERVED(200091, "vision_", 6, 1),
	ONE(200092, "patch"),
	RESERVED(200093, "vision_", 7, 1041),
	RESERVED(201134, "reasoning_", 0, 8),
	ONE(201142, "reasoning_thinking_start"), ONE(201143, "reasoning_thinking_end"),
	RESERVED(201144, "", 0, 904),
	{ 0 }
};

/*
 * Sorted by size. cl100k_base's own pattern differs from Llama 3's only in that it does
 * not split the white space at the end of a text.  None of its tokens has other white
 * space after a newline, so the ids are the same.
 */
static const struct known_ranks known[] = {
	{ "r50k_base", 50256, TOK_NO_ID, 0x2050188ab75c2f81, 0x0a7508c268dd1606,
	  BYTE_LEVEL_REGEX, r50k },
	{ "p50k_base", 50280, TOK_NO_ID, 0x34db5fd43f316caf, 0x0a7508c268dd1606,
	  BYTE_LEVEL_REGEX, r50k },
	{ "cl100k_base", 100256, TOK_NO_ID, 0x235e11c8236ade48, 0x2918fa938fb286da,
	  RE_LLAMA3, cl100k },
	{ "Llama 3", 128000, 128000, 0x0fcf1fc59d821e2c, 0x2918fa938fb286da,
	  RE_LLAMA3, llama3 },
	{ "o200k_base", 199998, TOK_NO_ID, 0x1cbfc6dfef59cd9f, 0x0185664c3f0abc97,
	  RE_O200K, o200k },
	{ "Llama 4", 200000, 200000, 0xdb5a4e70e0418710, 0x0b805a859ca35a3d,
	  RE_O200K, llama4 },
};

/* The sum of each token's XXH3-64, seeded with its id. */
static uint64_t hash_tokens(const struct tok_model *model, uint32_t nr_ids)
{
	uint64_t sum = 0;

	for (uint32_t id = 0; id < min_size(nr_ids, model->nr_ids); id++) {
		const struct tok_token *token = &model->token[id];

		if (token->kind != TOK_TOKEN_UNUSED)
			sum += XXH3_64bits_withSeed(model->pool + token->offset, token->len, id);
	}
	return sum;
}

const struct known_ranks *tok_known_ranks(const struct tok_model *model, uint32_t nr)
{
	uint64_t hash = hash_tokens(model, MAX_IDS), head_hash = hash_tokens(model, HEAD_IDS);

	for (const struct known_ranks *k = known; k < known + ARRAY_SIZE(known); k++)
		if (k->nr == nr && k->hash == hash)
			return k;
	for (const struct known_ranks *k = known; k < known + ARRAY_SIZE(known); k++)
		if (k->nr >= nr && k->head_hash == head_hash)
			return k->nr > nr ? k : NULL;
	return NULL;
}
