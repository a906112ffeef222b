/* SPDX-License-Identifier: MIT */
/* What the fuzzers share.  See Documentation/fuzzing.rst. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer/tokenizer.h"

#define NR_VOCABS	9

#define REQUIRE(promise)	((promise) ? (void)0 : broken(__FILE__, __LINE__, #promise))

/* Sums of two 64-bit fields, which cannot wrap here as they might in the code under test. */
typedef unsigned __int128 u128;

struct input {
	const uint8_t *data;
	size_t len;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

_Noreturn void broken(const char *file, int line, const char *promise);

/* Takes the next @len bytes; past the end of the input they are zeros. */
void take(struct input *in, void *buf, size_t len);

/* @len bytes, made by repeating @pattern, with nothing after them that may be read. */
uint8_t *repeat(struct input pattern, size_t len);

/* One of the vocabularies that seeds.py generates. */
struct tok_vocab *generated_vocab(unsigned int index);

/* Checks that every way of encoding @text gives the same ids, and that they decode to it. */
void check_encoding(const struct tok_vocab *vocab, struct input text, unsigned int flags,
		    size_t max_span, unsigned int nr_threads);

#endif /* FUZZ_H */
