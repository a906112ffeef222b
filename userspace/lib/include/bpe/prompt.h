/* SPDX-License-Identifier: MIT */
/*
 * Prompts from parts: markup, untrusted text and ranges of files become the ids of
 * their joined text.  The conventions of <bpe/bpe.h> hold.  See Documentation/prompts.rst.
 */
#ifndef BPE_PROMPT_H
#define BPE_PROMPT_H

#include <bpe/bpe.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes in all the parts of a prompt. */
#define BPE_PROMPT_MAX_LEN	(1U << 30)

/**
 * enum bpe_part_kind - what a part of a prompt is
 * @BPE_PART_TEXT: untrusted text in memory
 * @BPE_PART_MARKUP: trusted text in memory.  A control token matches only where it
 *	lies wholly inside markup.
 * @BPE_PART_RANGE: untrusted bytes of a regular file, which may begin and end anywhere
 */
enum bpe_part_kind {
	BPE_PART_TEXT	= 0,
	BPE_PART_MARKUP	= 1,
	BPE_PART_RANGE	= 2
};

#define BPE_PART_OPTIONAL	(1U << 0)	/* may be dropped to meet max_tokens */

/**
 * struct bpe_part - one part of a prompt
 * @size: sizeof(struct bpe_part)
 * @kind: enum bpe_part_kind
 * @flags: zero or BPE_PART_OPTIONAL
 * @text: for text and markup, any bytes
 * @len: their number, or the length of the range.  BPE_TO_END is the rest of the file.
 * @offset: where the range starts
 * @fd: the range's file, open for reading.  Its position is neither used nor moved.
 * @reserved: zero
 */
struct bpe_part {
	size_t size;
	uint32_t kind;
	uint32_t flags;
	const void *text;
	uint64_t len;
	uint64_t offset;
	int32_t fd;
	uint32_t reserved;
};

/* The start of a part that was dropped. */
#define BPE_DROPPED	UINT64_MAX

/**
 * struct bpe_prompt - a prompt
 * @size: sizeof(struct bpe_prompt)
 * @parts: an array, all of one size
 * @nr_parts: its length
 * @max_tokens: the most ids, BOS included, or 0 for no limit.  Optional parts are
 *	dropped, last first, until the prompt fits.
 * @starts: NULL, or an array that gets for each part the index of the id that holds its
 *	first byte, or BPE_DROPPED.  That id may also hold the end of the part before.
 *	An empty part starts where the text after it does.  At the end of the prompt
 *	that is before any EOS, unless the context has no vocabulary to tell of one.
 */
struct bpe_prompt {
	size_t size;
	const struct bpe_part *parts;
	size_t nr_parts;
	uint64_t max_tokens;
	uint64_t *starts;
};

/**
 * bpe_encode_parts() - tokenize a prompt
 * @ctx: the context
 * @prompt: the prompt
 * @options: or NULL for the defaults.  BPE_SPECIAL is refused, and BPE_STRICT implied.
 * @ids: as for bpe_encode()
 * @result: gets the number of ids
 *
 * The ids are those of the parts joined and encoded in one pass.
 *
 * Return: 0 or a negative errno.  -EMSGSIZE means that the prompt is over max_tokens
 * even without its optional parts, and @result then has its number of ids.  A range
 * that ends past its file gives -EINVAL.
 */
int bpe_encode_parts(struct bpe_context *ctx, const struct bpe_prompt *prompt,
		     const struct bpe_encode_options *options, uint32_t **ids,
		     struct bpe_result *result);

#ifdef __cplusplus
}
#endif

#endif /* BPE_PROMPT_H */
