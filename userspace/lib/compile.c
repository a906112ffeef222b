// SPDX-License-Identifier: MIT
/* Compiled vocabularies. */
#include <errno.h>

#include "internal.h"

int bpe_compile_with_sample(const char *vocab, const char *dest, const void *sample,
			    size_t sample_len, void **data, size_t *size)
{
	struct tok_error error = {};
	int err;

	if (!vocab || !data || !size)
		return fail(-EINVAL, "bpe_compile() needs a vocabulary and a place for the result");
	*data = NULL;
	*size = 0;
	if (!sample && sample_len)
		return fail(-EINVAL, "the sample is NULL, but its length is not 0");
	if (sample_len > BPE_MAX_SAMPLE)
		return fail(-EFBIG, "the sample is over %d MiB; a few megabytes are enough",
			    BPE_MAX_SAMPLE >> 20);
	err = tok_vocab_export(vocab, dest, sample, sample_len, data, size, &error);
	return err ? fail(err, "%s", error.msg) : 0;
}

int bpe_compile(const char *vocab, const char *dest, void **data, size_t *size)
{
	return bpe_compile_with_sample(vocab, dest, NULL, 0, data, size);
}
