// SPDX-License-Identifier: MIT
/* The patterns that have tuned splitters, and the ways in which they are written. */
#include "masks.h"
#include "tokenizer/model/model.h"

#define CONTRACTION	"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
/* This differs from the above in the long s. */
#define ASCII_CONTRACTION "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
#define PREFIX		"[^\\r\\n\\p{L}\\p{N}]?"
#define SIGNS		" ?[^\\s\\p{L}\\p{N}]+"
#define SPACES		"\\s+(?!\\S)|\\s+"
#define LINES		"\\s*[\\r\\n]+|" SPACES
#define CAPITAL		"[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define SMALL		"[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define ONE_DIGIT	"\\p{N}"
#define THREE_DIGITS	"\\p{N}{1,3}"

#define LLAMA3_REGEX(contraction, number) \
	contraction "|" PREFIX "\\p{L}+|" number "|" SIGNS "[\\r\\n]*|" LINES
#define QWEN35_REGEX \
	CONTRACTION "|" PREFIX "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" LINES
#define O200K_REGEX(suffix, number) \
	PREFIX CAPITAL "*" SMALL "+" suffix "|" PREFIX CAPITAL "+" SMALL "*" suffix "|" \
	number "|" SIGNS "[\\r\\n/]*|" LINES
#define DEEPSEEK_REGEX(crlf) \
	"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+" \
	"|[^" crlf "\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[" crlf "]*" \
	"|\\s*[" crlf "]+|" SPACES

/*
 * tiktoken's, but for \p{N}{1,3}+.  That is possessive to tiktoken and any number
 * of digits to Oniguruma, so it is no spelling of these patterns in a step.
 */
#define POSSESSIVE_WORDS "'(?i:[sdmt]|ll|ve|re)|" PREFIX "+\\p{L}+"
#define CL100K_REGEX \
	POSSESSIVE_WORDS "+|" THREE_DIGITS "|" SIGNS "+[\\r\\n]*+" \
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
	[LLAMA3] = { LLAMA3_REGEX(CONTRACTION, THREE_DIGITS), LIKE_LLAMA3(FOLDED, 3) },
	[LLAMA3_ASCII] = { LLAMA3_REGEX(ASCII_CONTRACTION, THREE_DIGITS), LIKE_LLAMA3(ASCII, 3) },
	[CL100K] = { CL100K_REGEX, LIKE_LLAMA3(FOLDED, 3), .whole_tail = true },
	[QWEN] = { LLAMA3_REGEX(CONTRACTION, ONE_DIGIT), LIKE_LLAMA3(FOLDED, 1) },
	[QWEN_ASCII] = { LLAMA3_REGEX(ASCII_CONTRACTION, ONE_DIGIT), LIKE_LLAMA3(ASCII, 1) },
	[O200K] = { O200K_REGEX(CONTRACTION "?", THREE_DIGITS), LIKE_O200K(FOLDED, 3) },
	[TEKKEN] = { O200K_REGEX("", ONE_DIGIT), LIKE_O200K(NONE, 1) },
	[DEEPSEEK] = { DEEPSEEK_REGEX("\r\n"), tok_match_deepseek, tok_mark_deepseek,
		       .lines = true, .marks = true, .gaps = true },
	[QWEN35] = { QWEN35_REGEX, tok_match_qwen35, tok_mark_llama3, TOK_CONTRACT_FOLDED,
		     .digits = 1, .lines = true, .marks = true },
	[END] = { .regex = NULL },
};

const struct tok_spelling tok_spellings[] = {
	/* tiktoken's, now and before */
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}++| ?\\p{N}++|" SIGNS "+|\\s++$|\\s+(?!\\S)|\\s",
	  &tok_patterns[GPT2], false },
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}+| ?\\p{N}+|" SIGNS "|" SPACES,
	  &tok_patterns[GPT2], false },
	{ POSSESSIVE_WORDS "|" THREE_DIGITS "|" SIGNS "+[\\r\\n]*|\\s*[\\r\\n]|" SPACES,
	  &tok_patterns[LLAMA3], false },
	/* llama.cpp's */
	{ "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+|" SIGNS "|\\s+(?!\\S)",
	  &tok_patterns[GPT2], true },
	/* With other ways to say the same */
	{ "'(?:[sdmt]|ll|ve|re)| ?\\p{L}++| ?\\p{N}++|" SIGNS "+|\\s++\\z|\\s+(?!\\S)|\\s",
	  &tok_patterns[GPT2], false },
	{ POSSESSIVE_WORDS "|" ONE_DIGIT "|" SIGNS "+[\\r\\n]*|\\s*[\\r\\n]|" SPACES,
	  &tok_patterns[QWEN], false },
	{ CONTRACTION "|" PREFIX "\\p{L}+|" THREE_DIGITS "|" SIGNS
	  "[\\r\\n]*|\\s*[\\r\\n]|" SPACES, &tok_patterns[LLAMA3], false },
	{ POSSESSIVE_WORDS "+|" THREE_DIGITS "|" SIGNS "+[\\r\\n]*+"
	  "|\\s++\\z|\\s*[\\r\\n]|\\s+(?!\\S)|\\s", &tok_patterns[CL100K], false },
	{ DEEPSEEK_REGEX("\\r\\n"), &tok_patterns[DEEPSEEK], true },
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
