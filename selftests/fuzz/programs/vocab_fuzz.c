// SPDX-License-Identifier: MIT
/*
 * The input is a vocabulary file of any format.  In one that starts with a
 * brace, the first ALPHABET stands for the entries of the 256 bytes, which would
 * otherwise draw nearly every mutation.  A compiled vocabulary is given a valid
 * checksum, and neither sources nor tables: only its model is safe to forge.
 * An input that starts with NEXT_FILE is a folder: that byte comes before each of
 * folder_files[], and an empty file is left out.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include "fuzz.h"
#include "tokenizer/formats/compiled.h"

#define ALPHABET	'\x01'
#define NEXT_FILE	'\x1e'
#define MAX_TEXT	512

static const char *const folder_files[] = {
	"tokenizer.json", "vocab.json", "merges.txt", "tokenizer_config.json", "config.json",
	"special_tokens_map.json", "added_tokens.json", "generation_config.json", "tokenizer.model",
};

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

static FILE *fill_file(FILE *file, const uint8_t *data, size_t len)
{
	const uint8_t *mark = len && *data == '{' ? memchr(data, ALPHABET, len) : NULL;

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

static int load_file(const uint8_t *data, size_t len, char path[PATH_MAX], struct tok_vocab **vocab,
		     struct tok_error *error)
{
	FILE *file = fill_file(fdopen(memfd_create("vocab", 0), "w"), data, len);
	int ret;

	snprintf(path, PATH_MAX, "/proc/self/fd/%d", fileno(file));
	ret = tok_vocab_load(path, vocab, error);
	fclose(file);
	return ret;
}

static int load_folder(const uint8_t *data, size_t len, char path[PATH_MAX],
		       struct tok_vocab **vocab, struct tok_error *error)
{
	const uint8_t *end = data + len, *next;
	int ret, dir;

	snprintf(path, PATH_MAX, "%s/vocab_fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(path));
	dir = open(path, O_DIRECTORY);
	for (size_t i = 0; i < ARRAY_SIZE(folder_files) && data++ < end; i++, data = next) {
		/* The last file is binary, and takes all the rest. */
		next = i + 1 < ARRAY_SIZE(folder_files) ? memchr(data, NEXT_FILE, end - data) : NULL;
		next = next ?: end;
		if (next > data) {
			int fd = openat(dir, folder_files[i], O_RDWR | O_CREAT, 0600);

			fclose(fill_file(fdopen(fd, "w"), data, next - data));
		}
	}
	ret = tok_vocab_load(path, vocab, error);
	for (size_t i = 0; i < ARRAY_SIZE(folder_files); i++)
		unlinkat(dir, folder_files[i], 0);
	REQUIRE(!close(dir) && !rmdir(path));
	return ret == -ENOENT ? -EINVAL : ret;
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
	struct tok_vocab *vocab = NULL;
	struct tok_error error;
	uint8_t text[MAX_TEXT];
	char path[PATH_MAX];
	int ret;

	if (!utf8) {
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
		REQUIRE(utf8 && uselocale(utf8));
	}
	ret = (len && *data == NEXT_FILE ? load_folder : load_file)(data, len, path, &vocab, &error);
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
