// SPDX-License-Identifier: MIT
/*
 * A GGUF names its split patterns but does not hold them.  llama.cpp says what each name
 * means; where it only approximates a pattern, the table below has the model's exact
 * pattern.
 */
#include "gguf.h"

#define RE_DEEPSEEK_CJK		"[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
#define RE_BLOOM		" ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"

/* The letters that have a case. */
#define RE_DEEPSEEK_LETTERS \
	"\\s?[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293" \
	"\u0295-\u02af\u0370-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c" \
	"\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-" \
	"\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a" \
	"\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d" \
	"\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3" \
	"\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115" \
	"\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-" \
	"\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-" \
	"\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06" \
	"\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3" \
	"\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2\U000118a0-\U000118df" \
	"\U0001e900-\U0001e943]+"

static const struct gguf_pre table[] = {
	{
		.names = "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert trillion "
			 "granite-docling exaone4 roberta-bpe jina-es jina-de jina-v2-es jina-v2-de "
			 "jina-v2-code ",
		.regex = { BYTE_LEVEL_REGEX },
	}, {
		.names = "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2 ",
		.regex = { "\\p{N}", BYTE_LEVEL_REGEX },
	}, {
		.names = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano ",
		.regex = { RE_LLAMA3 },
		.ignore_merges = true,
		.add_bos = true,
	}, {
		.names = "dbrx smaug-bpe chatglm-bpe ",
		.regex = { RE_LLAMA3 },
	}, {
		.names = "glm4 glm5 ",
		.regex = { RE_LLAMA3 },
		.ignore_merges = true,
	}, {
		.names = "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open "
			 "grok-2 ",
		.regex = { RE_QWEN2 },
	}, {
		.names = "qwen35 ",
		.regex = { RE_QWEN35 },
	}, {
		.names = "gpt-4o llama4 ",
		.regex = { RE_O200K },
		.ignore_merges = true,
	}, {
		.names = "minimax-m2 kanana2 talkie ",
		.regex = { RE_O200K },
	}, {
		.names = "tekken pixtral ",
		.regex = { RE_TEKKEN },
		.ignore_merges = true,
		.add_bos = true,
	}, {
		.names = "deepseek-v3 hunyuan-dense joyai-llm ",
		.regex = { "\\p{N}{1,3}", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
			   RE_DEEPSEEK("\r\n") },
	}, {
		.names = "deepseek-coder ",
		.regex = { "[\r\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", RE_DEEPSEEK_CJK, "\\p{N}" },
	}, {
		.names = "deepseek-llm ",
		.regex = { "[\r\n]", RE_DEEPSEEK_LETTERS,
			   "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
			   "\\s+$", RE_DEEPSEEK_CJK, "\\p{N}+" },
	}, {
		.names = "falcon ",
		.regex = { "[\\p{P}\\$\\+<=>\\^~\\|`]+", BYTE_LEVEL_REGEX, "[0-9][0-9][0-9]" },
	}, {
		.names = "bloom poro-chat gpt3-finnish ",
		.regex = { RE_BLOOM },
	}, {
		.names = "viking ",
		.regex = { RE_BLOOM, "\\p{N}" },
	}, {
		.names = "bailingmoe bailingmoe2 llada-moe ",
		.regex = { "'(?i:[sdmt]|ll|ve|re)|[^\\r\\n\\p{L}\\p{N}]?+\\p{L}+|\\p{N}|"
			   RE_OTHER "+[\\r\\n]*|\\s*[\\r\\n]|\\s+(?!\\S)|\\s+" },
	}, {
		.names = "seed-coder ",
		.regex = { RE_CONTRACTION "|[^\r\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1}|"
			   " ?[^\\s\\p{L}\\p{N}\r\n]+|\\s*[\r\n]+|\\s+(?!\\S)|\\s+" },
	}, {
		.names = "minicpm5 ",
		.regex = { "\\p{N}{1,3}", RE_UNCASED(RE_CONTRACTION, "\\p{N}+") },
		.ignore_merges = true,
	}, {
		.names = "exaone-moe ",
		.regex = { RE_CONTRACTION "|" RE_LEAD
			   "(?:\\p{L}\\p{M}*(?: \\p{L}\\p{M}*)*)+|\\p{N}|"
			   RE_OTHER "[\\r\\n/]?|\\s*[\\r\\n]|\\s+(?!\\S)|\\s+" },
	},
};

const struct gguf_pre *tok_gguf_pre(struct gguf_string name)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (is_listed(table[i].names, name.str, name.len))
			return &table[i];
	return NULL;
}
