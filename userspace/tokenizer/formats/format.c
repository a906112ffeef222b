// SPDX-License-Identifier: MIT
/* Identifies a file by its first bytes, including files that people often give by mistake. */
#include "compiled.h"
#include "readers.h"

#define HEAD_SIZE	4096
#define GIVE		"give the model's tokenizer.json, GGUF or .tiktoken file"

static const struct {
	const char *magic;
	const char *what;
} wrong_files[] = {
	{ "version https://git-lfs", "a Git LFS pointer, not the file itself; run `git lfs pull`" },
	{ "/annex/objects/", "a git-annex pointer, not the file itself; run `git annex get`" },
	{ "<", "an HTML page, not a vocabulary; download the raw file" },
	{ "Entry not found", "a server's error message, not a vocabulary; check the address" },
	{ "Access to model", "a server's refusal, not a vocabulary; log in and fetch it again" },
	{ "Invalid username", "a server's refusal, not a vocabulary; log in and fetch it again" },
	{ "\xff\xfe", "UTF-16 text; save it as UTF-8" },
	{ "\xfe\xff", "UTF-16 text; save it as UTF-8" },
	{ "\x1f\x8b", "compressed with gzip; unpack it first" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first" },
	{ "PK\x03\x04", "a zip archive or a PyTorch checkpoint; " GIVE },
	{ "#version", "a merges.txt, which needs its vocab.json beside it" },
	{ "[PAD]", "a WordPiece vocab.txt, which is not supported" },
	{ "lmgg", "a GGML model, the format before GGUF; " GIVE },
	{ "fmgg", "a GGML model, the format before GGUF; " GIVE },
	{ "tjgg", "a GGML model, the format before GGUF; " GIVE },
};

/* A safetensors file starts with the length of its JSON header as a u64, then the header. */
static bool is_safetensors(const uint8_t *p, size_t len)
{
	return len > 9 && !load_le32(p + 4) && p[8] == '{';
}

/* In the protobuf, field 1 is a piece, whose field 1 is its text and field 2 its score. */
static bool is_sentencepiece(const uint8_t *p, size_t len)
{
	return len > 4 && p[0] == 0x0a && p[2] == 0x0a && p[3] < p[1] && len > 4U + p[3] &&
	       p[4 + p[3]] == 0x15;
}

static int check_magic(const char *start, struct tok_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(wrong_files); i++)
		if (!strncmp(start, wrong_files[i].magic, strlen(wrong_files[i].magic)))
			return tok_fail(err, -EINVAL, "this is %s", wrong_files[i].what);
	return 0;
}

static int wrong_format(const char *start, size_t len, struct tok_error *err)
{
	if (check_magic(start, err))
		return -EINVAL;
	if (len < 4)
		return tok_fail(err, -EINVAL, TRUNCATED "; fetch it again");
	return tok_fail(err, -EINVAL, "unknown file format; " GIVE);
}

int tok_source_format(struct tok_source *src, struct tok_error *err)
{
	int ret = tok_source_fill(src, HEAD_SIZE, err);
	const char *start, *end;

	if (ret)
		return ret;
	if (!strncmp(src->text, "GGUF", 4))
		return TOK_FORMAT_GGUF;
	if (!strncmp(src->text, COMPILED_MAGIC, strlen(COMPILED_MAGIC)))
		return TOK_FORMAT_COMPILED;
	if (is_safetensors((uint8_t *)src->text, src->len))
		return tok_fail(err, -EINVAL,
				"this is a safetensors file, which has weights but no vocabulary; give its folder");
	if (is_sentencepiece((uint8_t *)src->text, src->len))
		return TOK_FORMAT_SENTENCEPIECE;

	start = src->text + tok_source_bom(src);
	start += strspn(start, " \t\r\n");
	end = src->text + src->len;
	if (start == end && src->len < HEAD_SIZE)
		return tok_fail(err, -EINVAL, "the file is empty; fetch it again");
	if (*start == '{' || start == end)
		return TOK_FORMAT_JSON;
	return tok_is_rank_file(start) ? TOK_FORMAT_RANKS : wrong_format(start, end - start, err);
}

int tok_check_side_file(const struct tok_source *src, bool json, struct tok_error *err)
{
	const char *start = src->text + tok_source_bom(src);

	start += strspn(start, " \t\r\n");
	if (start == src->text + src->len)
		return tok_fail(err, -EINVAL, "the file is empty; fetch it again");
	/* A merges.txt may start with its header, or with a merge of "<". */
	if (json ? *start == '{' : *start == '#' || (*start == '<' && start[1] == ' '))
		return 0;
	if (check_magic(start, err))
		return -EINVAL;
	return json ? tok_fail(err, -EINVAL, "this is not a JSON object; fetch it again") : 0;
}
