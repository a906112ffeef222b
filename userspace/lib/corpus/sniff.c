// SPDX-License-Identifier: MIT
/* What a file holds, judged by its name and its first block. */
#include <string.h>
#include <strings.h>

#include "run.h"

#define MAGIC(offset, bytes, problem)	{ offset, bytes, sizeof(bytes) - 1, problem }

#define UTF16	"the file is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"
#define UTF32	"the file is UTF-32; convert it with 'iconv -f UTF-32 -t UTF-8'"
#define BARE(name) "the file is " name "; convert it with 'iconv -f " name " -t UTF-8'"
#define BINARY(what) "the file is " what ", not text; leave it out"
#define ARRAY	"the file is a JSON array, not JSON lines; convert it with \"jq -c '.[]'\""

static const struct {
	size_t offset;
	const char *bytes;
	size_t len;
	const char *problem;
} magics[] = {
	MAGIC(0, "\xff\xfe\0\0", UTF32),
	MAGIC(0, "\0\0\xfe\xff", UTF32),
	MAGIC(0, "\xff\xfe", UTF16),
	MAGIC(0, "\xfe\xff", UTF16),
	MAGIC(0, "\3757zXZ\0", "the file is compressed with xz; pipe it in from 'xz -dc'"),
	MAGIC(4, "1AY&SY", "the file is compressed with bzip2; pipe it in from 'bzip2 -dc'"),
	MAGIC(0, "\x04\x22\x4d\x18", "the file is compressed with lz4; pipe it in from 'lz4 -dc'"),
	MAGIC(0, "PK\3\4", "the file is a zip archive; unpack it with 'unzip'"),
	MAGIC(257, "ustar\0", "the file is a tar archive; unpack it with 'tar -xf'"),
	MAGIC(257, "ustar  \0", "the file is a tar archive; unpack it with 'tar -xf'"),
	MAGIC(0, "PAR1\x15", "the file is Parquet; export it as JSON lines"),
	MAGIC(0, "PAR1\0", "the file is Parquet; export it as JSON lines"),
	MAGIC(0, "ARROW1\0", "the file is Arrow; export it as JSON lines"),
	MAGIC(0, "\xd0\xcf\x11\xe0", BINARY("a Thumbs.db or an Office document")),
	MAGIC(0, "\x89PNG", BINARY("an image")),
	MAGIC(0, "\xff\xd8\xff", BINARY("an image")),
	MAGIC(0, "%PDF-1.", BINARY("a PDF document")),
	MAGIC(0, "\x93NUMPY", BINARY("a NumPy array")),
	MAGIC(0, "MMIDIDX\0", BINARY("a Megatron index")),
	MAGIC(0, "version https://git-lfs.github.com/spec/",
	      "the file is a Git LFS pointer; fetch the data with 'git lfs pull'"),
};

/* In any script, spaces and punctuation put NULs at every second byte, and few elsewhere. */
static const char *wide_problem(const uint8_t *head, size_t len)
{
	size_t nuls[4] = { 0 }, quads = len / 4, even, odd;

	for (size_t i = 0; i < quads * 4; i++)
		nuls[i % 4] += !head[i];
	even = nuls[0] + nuls[2];
	odd = nuls[1] + nuls[3];
	if (even + odd < 4)
		return NULL;
	if (nuls[3] == quads && nuls[2] > quads / 2 && nuls[0] < quads / 2)
		return BARE("UTF-32LE");
	if (nuls[0] == quads && nuls[1] > quads / 2 && nuls[3] < quads / 2)
		return BARE("UTF-32BE");
	if (odd > quads / 5 && odd > 8 * even)
		return BARE("UTF-16LE");
	if (even > quads / 5 && even > 8 * odd)
		return BARE("UTF-16BE");
	return NULL;
}

static const char *find_problem(const uint8_t *head, size_t len,
				const struct bpe_corpus_options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if (len >= magics[i].offset + magics[i].len &&
		    !memcmp(head + magics[i].offset, magics[i].bytes, magics[i].len))
			return magics[i].problem;
	if (tok_packing_of(head, len))
		return "the file is compressed twice; unpack it once";
	if (options->separator && memchr(options->separator, 0, options->separator_len))
		return NULL;
	return wide_problem(head, len);
}

/* Takes @ending off the first *@len bytes of @name, if they have it. */
static bool strip(const char *name, size_t *len, const char *ending)
{
	size_t n = strlen(ending);

	if (*len < n || strncasecmp(name + *len - n, ending, n))
		return false;
	*len -= n;
	return true;
}

static enum bpe_corpus_input kind_by_name(const char *name)
{
	size_t len = strlen(name);

	if (!strip(name, &len, ".gz") && !strip(name, &len, ".zst"))
		strip(name, &len, ".zstd");
	if (strip(name, &len, ".jsonl") || strip(name, &len, ".ndjson") ||
	    strip(name, &len, ".json"))
		return BPE_INPUT_JSONL;
	if (strip(name, &len, ".txt") || strip(name, &len, ".md"))
		return BPE_INPUT_TEXT;
	return BPE_INPUT_AUTO;
}

/* Whether the text starts with the bytes of @marks, with any white space before each. */
static bool starts_with(const uint8_t *text, const uint8_t *end, const char *marks)
{
	for (; text < end && *marks; text++) {
		if (*text == (uint8_t)*marks)
			marks++;
		else if (!*text || !strchr(" \t\r\n", *text))
			return false;
	}
	return !*marks;
}

/* An array that ends on its line, with an object on the next, is only one bad line. */
static bool is_array(const uint8_t *text, const uint8_t *end)
{
	const uint8_t *lf, *last;

	if (!starts_with(text, end, "[{") && !starts_with(text, end, "[\"") &&
	    !starts_with(text, end, "[[") && !starts_with(text, end, "[]"))
		return false;
	text = memchr(text, '[', end - text);
	lf = memchr(text, '\n', end - text);
	last = lf ? memrchr(text, ']', lf - text) : NULL;
	return !last || !starts_with(last, end, "]{");
}

void sniff_text(struct reader *reader, const struct bpe_corpus_options *options)
{
	enum bpe_corpus_input kind = options->input ?: kind_by_name(reader->input->path);
	const uint8_t *text = reader->head, *end = text + reader->head_len;

	reader->problem = find_problem(text, reader->head_len, options);
	if (reader->head_len >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
		reader->bom = 3;
	text += reader->bom;

	if (!kind && (starts_with(text, end, "{\"") || starts_with(text, end, "[{\"")))
		kind = BPE_INPUT_JSONL;
	if (kind != BPE_INPUT_JSONL) {
		reader->mode = options->separator ? BPE_NVME_RECORD_SEPARATOR :
						    BPE_NVME_RECORD_NONE;
		return;
	}
	reader->mode = BPE_NVME_RECORD_JSONL;
	if (!reader->problem && is_array(text, end))
		reader->problem = ARRAY;
}
