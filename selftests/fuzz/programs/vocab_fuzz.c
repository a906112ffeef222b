// SPDX-License-Identifier: MIT
/*
 * The input is a vocabulary file of any format.  In one that starts with a
 * brace, the first ALPHABET stands for the entries of the 256 bytes, which would
 * otherwise draw nearly every mutation.  A compiled vocabulary is given a valid
 * checksum, and neither sources nor tables: only its model is safe to forge.
 */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include "fuzz.h"
#include "tokenizer/formats/compiled.h"

#define ALPHABET	'\x01'
#define MAX_TEXT	512

static void put_alphabet(FILE *file)
{
	unsigned int stand_in = 0x100;

	for (unsigned int byte = 0; byte <= UINT8_MAX; byte++) {
		bool printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);

		fprintf(file, "%s\"\\u%04x\":%u", byte ? "," : "", printable ? byte : stand_in++,
			byte);
	}
}

static void reseal(FILE *file, size_t len)
{
	struct compiled_header *head;

	head = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
	REQUIRE(head != MAP_FAILED);
	head->abi = 0;
	head->size = htole64(len);
	head->part[PART_ORIGINS].size = 0;
	head->part[PART_TABLES].size = 0;
	head->checksum = htole64(tok_compiled_checksum((struct compiled_span){ head, len }));
	munmap(head, len);
}

static FILE *make_file(const uint8_t *data, size_t len)
{
	const uint8_t *mark = len && *data == '{' ? memchr(data, ALPHABET, len) : NULL;
	FILE *file = fdopen(memfd_create("vocab", 0), "w");

	REQUIRE(file);
	fwrite(data, 1, mark ? (size_t)(mark - data) : len, file);
	if (mark) {
		put_alphabet(file);
		fwrite(mark + 1, 1, data + len - (mark + 1), file);
	}
	REQUIRE(!fflush(file) && !ferror(file));
	if (len >= sizeof(struct compiled_header) &&
	    !memcmp(data, COMPILED_MAGIC, strlen(COMPILED_MAGIC)))
		reseal(file, len);
	return file;
}

/* A message quotes the file, yet must be fit for a terminal and for a caller that wants UTF-8. */
static void check_refusal(int ret, const char *path, const struct tok_error *error)
{
	wchar_t wide[sizeof(error->msg)];
	size_t len;

	REQUIRE(ret == -EINVAL || ret == -EOPNOTSUPP);
	REQUIRE(memchr(error->msg, 0, sizeof(error->msg)));
	REQUIRE(!strncmp(error->msg, path, strlen(path)) && strlen(error->msg) > strlen(path) + 2);
	len = mbstowcs(wide, error->msg, sizeof(error->msg));
	REQUIRE(len != (size_t)-1);
	for (size_t i = 0; i < len; i++)
		REQUIRE(wide[i] >= ' ' && (wide[i] < 0x7f || wide[i] > 0x9f));
}

static void check_info(const struct tok_vocab *vocab)
{
	static const uint8_t zeros[TOK_FINGERPRINT_SIZE];
	const struct tok_vocab_info *info = tok_vocab_info(vocab);
	size_t len;

	REQUIRE(memcmp(info->fingerprint, zeros, sizeof(zeros)));
	REQUIRE(tok_token_bytes(vocab, info->nr_ids - 1, &len));
	REQUIRE(!tok_token_bytes(vocab, info->nr_ids, &len));
	REQUIRE(info->bos == TOK_NO_ID || tok_token_bytes(vocab, info->bos, &len));
	REQUIRE(info->eos == TOK_NO_ID || tok_token_bytes(vocab, info->eos, &len));
}

/* The last tokens, run together: a text in which this vocabulary's merges and matches occur. */
static struct input own_text(const struct tok_vocab *vocab, uint8_t text[MAX_TEXT])
{
	uint32_t nr_ids = tok_vocab_info(vocab)->nr_ids;
	size_t used = 0, len;

	for (uint32_t i = 0; i < 96; i++) {
		const void *bytes = tok_token_bytes(vocab, nr_ids - 1 - i * i % 23, &len);

		if (bytes && len <= MAX_TEXT - used) {
			memcpy(text + used, bytes, len);
			used += len;
		}
	}
	return (struct input){ text, used };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static locale_t utf8;
	FILE *file = make_file(data, len);
	struct tok_vocab *vocab = NULL;
	struct tok_error error;
	uint8_t text[MAX_TEXT];
	char path[32];
	int ret;

	if (!utf8) {
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
		REQUIRE(utf8 && uselocale(utf8));
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	ret = tok_vocab_load(path, &vocab, &error);
	fclose(file);
	if (ret) {
		REQUIRE(!vocab);
		check_refusal(ret, path, &error);
		return 0;
	}
	check_info(vocab);
	check_encoding(vocab, own_text(vocab, text), len % 2 ? TOK_SPECIAL : 0, 64, 1);
	tok_vocab_free(vocab);
	return 0;
}
