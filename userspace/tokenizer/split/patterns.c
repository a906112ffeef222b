// SPDX-License-Identifier: MIT
/* The patterns that have tuned splitters, and the ways in which they are written. */
#include "masks.h"
#include "patterns.h"
#include "tokenizer/model/model.h"

/* Unlike the usual spelling of the contractions, this does not match U+017F, the long s. */
#define ASCII_CONTRACTION "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"

/*
 * tiktoken's pattern, but with \p{N}{1,3} for its \p{N}{1,3}+. The latter is possessive
 * in tiktoken but matches any number of digits in Oniguruma, so a step that has it is a
 * different pattern.
 */
#define POSSESSIVE_WORDS "'(?i:[sdmt]|ll|ve|re)|" RE_LEAD "+\\p{L}+"
#define CL100K_REGEX \
	POSSESSIVE_WORDS "+|" RE_THREE_DIGITS "|" RE_OTHER "+[\\r\\n]*+" \
	"|\\s++$|\\s*[\\r\\n]|\\s+(?!\\S)|\\s"

#define LIKE_LLAMA3(how, nr) \
	.match = tok_match_llama3, .mark = tok_mark_llama3, .contractions = TOK_CONTRACT_##how, \
	.digits = (nr), .lines = true
#define LIKE_O200K(how, nr) \
	.match = tok_match_o200k, .mark = tok_mark_o200k, .contractions = TOK_CONTRACT_##how, \
	.digits = (nr), .lines = true, .marks = true, .cased = true

enum { GPT2, LLAMA3, LLAMA3_ASCII, CL100K, QWEN, QWEN_ASCII, O200K, TEKKEN, DEEPSEEK, QWEN35, END };

const struct tok_pattern tok_patterns[] = {
	[GPT2] = { BYTE_LEVEL_REGEX, tok_match_gpt2, tok_mark_gpt2,
		   .contractions = TOK_CONTRACT_LOWER },
	[LLAMA3] = { RE_LLAMA3, LIKE_LLAMA3(FOLDED, 3) },
	[LLAMA3_ASCII] = { RE_UNCASED(ASCII_CONTRACTION, RE_THREE_DIGITS), LIKE_LLAMA3(ASCII, 3) },
	[CL100K] = { CL100K_REGEX, LIKE_LLAMA3(FOLDED, 3), .whole_tail = true },
	[QWEN] = { RE_QWEN2, LIKE_LLAMA3(FOLDED, 1) },
	[QWEN_ASCII] = { RE_UNCASED(ASCII_CONTRACTION, RE_ONE_DIGIT), LIKE_LLAMA3(ASCII, 1) },
	[O200K] = { RE_O200K, LIKE_O200K(FOLDED, 3) },
	[TEKKEN] = { RE_TEKKEN, LIKE_O200K(NONE, 1) },
	[DEEPSEEK] = { RE_DEEPSEEK("\r\n"), tok_match_deepseek, tok_mark_deepseek,
		       .lines = true, .marks = true, .gaps = true },
	[QWEN35] = { RE_QWEN35, tok_match_qwen35, tok_mark_llama3, TOK_CONTRACT_FOLDED,
		     .digits = 1, .lines = true, .marks = true },
	[END] = { .regex = NULL },
};

const struct tok_spelling tok_spellings[] = {
	/* tiktoken's, in its current and its older versions */
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}++| ?\\p{N}++|" RE_OTHER "+|\\s++$|\\s+(?!\\S)|\\s",
	  &tok_patterns[GPT2], false },
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}+| ?\\p{N}+|" RE_OTHER "|" RE_SPACES,
	  &tok_patterns[GPT2], false },
	{ POSSESSIVE_WORDS "|" RE_THREE_DIGITS "|" RE_OTHER "+[\\r\\n]*|\\s*[\\r\\n]|" RE_SPACES,
	  &tok_patterns[LLAMA3], false },
	/* llama.cpp's */
	{ "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+|" RE_OTHER "|\\s+(?!\\S)",
	  &tok_patterns[GPT2], true },
	/* Other equivalent spellings */
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}++| ?\\p{N}++|" RE_OTHER "+|\\s++\\z|\\s+(?!\\S)|\\s",
	  &tok_patterns[GPT2], false },
	{ POSSESSIVE_WORDS "|" RE_ONE_DIGIT "|" RE_OTHER "+[\\r\\n]*|\\s*[\\r\\n]|" RE_SPACES,
	  &tok_patterns[QWEN], false },
	{ RE_CONTRACTION "|" RE_LEAD "\\p{L}+|" RE_THREE_DIGITS "|" RE_OTHER
	  "[\\r\\n]*|\\s*[\\r\\n]|" RE_SPACES, &tok_patterns[LLAMA3], false },
	{ POSSESSIVE_WORDS "+|" RE_THREE_DIGITS "|" RE_OTHER "+[\\r\\n]*+"
	  "|\\s++\\z|\\s*[\\r\\n]|\\s+(?!\\S)|\\s", &tok_patterns[CL100K], false },
	{ RE_DEEPSEEK("\\r\\n"), &tok_patterns[DEEPSEEK], true },
	{ .regex = NULL },
};

const struct tok_pattern *tok_find_pattern(const char *regex, bool gaps)
{
	for (const struct tok_pattern *pattern = tok_patterns; pattern->regex; pattern++)
		if (!strcmp(regex, pattern->regex))
			return gaps || !pattern->gaps ? pattern : NULL;
	for (const struct tok_spelling *spelling = tok_spellings; spelling->regex; spelling++)
		if (!strcmp(regex, spelling->regex))
			return gaps || !spelling->gaps ? spelling->pattern : NULL;
	return NULL;
}
