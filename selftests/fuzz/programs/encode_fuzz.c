// SPDX-License-Identifier: MIT
/* The input is a struct choices and then a text. */
#include <sys/param.h>

#include "fuzz.h"

/* Enough for two of the splitter's slices.  Long texts are slow, so few values ask for one. */
#define MAX_MIN_LEN	5

struct choices {
	uint8_t vocab;
	uint8_t flags;
	uint8_t threads;
	uint8_t max_span;	/* in units of 8 bytes; a small one makes a stream of many jobs */
	uint8_t min_len;	/* in KiB; a shorter text is repeated */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct input in = { data, len };
	struct choices choose;
	uint8_t *text;

	take(&in, &choose, sizeof(choose));
	len = MAX(in.len, choose.min_len <= MAX_MIN_LEN ? (size_t)choose.min_len << 10 : 0);
	text = repeat(in, len);
	check_encoding(generated_vocab(choose.vocab % NR_VOCABS), (struct input){ text, len },
		       choose.flags & (TOK_SPECIAL | TOK_NO_BOS), choose.max_span * 8,
		       choose.threads == 2 ? 2 : 1);
	free(text);
	return 0;
}
