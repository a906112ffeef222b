/* SPDX-License-Identifier: MIT */
/*
 * Split patterns that both the readers and the tuned splitters name, spelled as in the
 * models' tokenizer.json.  They are hashed into the fingerprint, so they never change.
 */
#ifndef BPE_TOK_PATTERNS_H
#define BPE_TOK_PATTERNS_H

#define RE_CONTRACTION	"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define RE_LEAD		"[^\\r\\n\\p{L}\\p{N}]?"
#define RE_UPPER	"[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define RE_LOWER	"[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define RE_OTHER	" ?[^\\s\\p{L}\\p{N}]+"
#define RE_SPACES	"\\s+(?!\\S)|\\s+"
#define RE_LINES	"\\s*[\\r\\n]+|" RE_SPACES
#define RE_ONE_DIGIT	"\\p{N}"
#define RE_THREE_DIGITS	"\\p{N}{1,3}"

#define RE_UNCASED(contraction, digits) \
	contraction "|" RE_LEAD "\\p{L}+|" digits "|" RE_OTHER "[\\r\\n]*|" RE_LINES
#define RE_CASED(suffix, digits) \
	RE_LEAD RE_UPPER "*" RE_LOWER "+" suffix "|" RE_LEAD RE_UPPER "+" RE_LOWER "*" suffix \
	"|" digits "|" RE_OTHER "[\\r\\n/]*|" RE_LINES

#define RE_LLAMA3	RE_UNCASED(RE_CONTRACTION, RE_THREE_DIGITS)
#define RE_QWEN2	RE_UNCASED(RE_CONTRACTION, RE_ONE_DIGIT)
#define RE_O200K	RE_CASED(RE_CONTRACTION "?", RE_THREE_DIGITS)
#define RE_TEKKEN	RE_CASED("", RE_ONE_DIGIT)
#define RE_QWEN35 \
	RE_CONTRACTION "|" RE_LEAD "[\\p{L}\\p{M}]+|\\p{N}|" \
	" ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" RE_LINES
#define RE_DEEPSEEK(crlf) \
	"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+" \
	"|[^" crlf "\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[" crlf "]*" \
	"|\\s*[" crlf "]+|" RE_SPACES

#endif /* BPE_TOK_PATTERNS_H */
