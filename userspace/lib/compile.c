// SPDX-License-Identifier: MIT
/* Compiled vocabularies. */
#include <errno.h>

#include "internal.h"

int bpe_compile(const char *vocab, const char *dest, void **data, size_t *size)
{
	struct tok_error error = {};
	int err;

	if (!vocab || !data || !size)
		return fail(-EINVAL, "bpe_compile() needs a vocabulary and a place for the result");
	*data = NULL;
	*size = 0;
	err = tok_vocab_export(vocab, dest, data, size, &error);
	return err ? fail(err, "%s", error.msg) : 0;
}
