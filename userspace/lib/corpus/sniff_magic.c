// SPDX-License-Identifier: MIT
/* Formats that are not UTF-8 text, known by their first bytes. */
#include <string.h>

#include "sniff.h"

#define MAGIC(offset, bytes, problem)	{ offset, bytes, sizeof(bytes) - 1, problem }

#define UTF16	"the file is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"
#define UTF32	"the file is UTF-32; convert it with 'iconv -f UTF-32 -t UTF-8'"
#define BARE(name) "the file is " name "; convert it with 'iconv -f " name " -t UTF-8'"
#define BINARY(what) "the file is " what ", not text; leave it out"
#define PACKED(tool) "the file is compressed with " tool "; pipe it in from '" tool " -dc'"
#define ARCHIVE(what, command) "the file is a " what " archive; unpack it with '" command "'"
#define RECORDS(what) "the file is " what "; export its text as Parquet or JSON lines"

struct magic {
	size_t offset;
	const char *bytes;
	size_t len;
	const char *problem;
};

/* 0.1.0 knew only these. */
static const struct magic old_magics[] = {
	MAGIC(0, "\xff\xfe\0\0", UTF32),
	MAGIC(0, "\0\0\xfe\xff", UTF32),
	MAGIC(0, "\xff\xfe", UTF16),
	MAGIC(0, "\xfe\xff", UTF16),
	MAGIC(0, "\3757zXZ\0", PACKED("xz")),
	MAGIC(4, "1AY&SY", PACKED("bzip2")),
	MAGIC(0, "\x04\x22\x4d\x18", PACKED("lz4")),
	MAGIC(0, "PK\3\4", ARCHIVE("zip", "unzip")),
	MAGIC(257, "ustar\0", ARCHIVE("tar", "tar -xf")),
	MAGIC(257, "ustar  \0", ARCHIVE("tar", "tar -xf")),
	MAGIC(0, "\xd0\xcf\x11\xe0", BINARY("a Thumbs.db or an Office document")),
	MAGIC(0, "\x89PNG", BINARY("an image")),
	MAGIC(0, "\xff\xd8\xff", BINARY("an image")),
	MAGIC(0, "%PDF-1.", BINARY("a PDF document")),
	MAGIC(0, "\x93NUMPY", BINARY("a NumPy array")),
	MAGIC(0, "MMIDIDX\0", BINARY("a Megatron index")),
	MAGIC(0, "version https://git-lfs.github.com/spec/",
	      "the file is a Git LFS pointer; fetch the data with 'git lfs pull'"),
};

static const struct magic magics[] = {
	MAGIC(30, "[Content_Types].xml", RECORDS("an Excel or other Office zip archive")),
	MAGIC(0, "Obj\1", RECORDS("Avro")),
	MAGIC(0, "SQLite format 3\0", RECORDS("an SQLite database")),
	MAGIC(0, "\x89HDF\r\n", RECORDS("HDF5")),
	MAGIC(0, "FEA1\0", RECORDS("Feather version 1")),
	MAGIC(0, "SEQ\6", RECORDS("a Hadoop sequence file")),
	MAGIC(0, "\x80\4\x95", RECORDS("a Python pickle")),
	MAGIC(0, "\x80\5\x95", RECORDS("a Python pickle")),
	MAGIC(0, "7z\xbc\xaf\x27\x1c", ARCHIVE("7z", "7z x")),
	MAGIC(0, "Rar!\x1a\7", ARCHIVE("RAR", "unrar x")),
	MAGIC(0, "\x5d\0\0", PACKED("lzma")),
	MAGIC(0, "LZIP\1", PACKED("lzip")),
	MAGIC(0, "\x89LZO\0", PACKED("lzop")),
	MAGIC(0, "\x1f\x9d", PACKED("compress")),
	MAGIC(0, "\xff\6\0\0sNaPpY", "the file is compressed with Snappy; unpack it first"),
	MAGIC(0, "%PDF-2.", BINARY("a PDF document")),
	MAGIC(0, "# xet version ", "the file is a Xet pointer; download the data itself"),
};

static bool has_bytes(const struct head *head, size_t offset, const char *bytes, size_t len)
{
	return (size_t)(head->end - head->text) >= offset + len &&
	       !memcmp(head->text + offset, bytes, len);
}

enum bpe_corpus_input magic_table(const struct head *head, bool old_rules)
{
	if (has_bytes(head, 0, "PAR1\x15", 5) || has_bytes(head, 0, "PAR1\0", 5))
		return BPE_INPUT_PARQUET;
	if (has_bytes(head, 0, "ARROW1\0", 7))
		return BPE_INPUT_ARROW;
	/* A stream starts with a marker and the length of its schema, which is under 16 MiB. */
	if (!old_rules && has_bytes(head, 0, "\xff\xff\xff\xff", 4) && has_bytes(head, 7, "", 1))
		return BPE_INPUT_ARROW;
	return BPE_INPUT_AUTO;
}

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

static const char *look_up(const struct head *head, const struct magic *magic, size_t nr)
{
	for (; nr--; magic++)
		if (has_bytes(head, magic->offset, magic->bytes, magic->len))
			return magic->problem;
	return NULL;
}

/* TFRecord has no magic number, but starts with a length and that length's masked CRC-32C. */
static bool is_tfrecord(const struct head *head)
{
	uint32_t crc = UINT32_MAX;

	if (head->end - head->text < 8)
		return false;
	for (size_t i = 0; i < 8; i++) {
		crc ^= (uint8_t)head->text[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	crc = (~crc >> 15 | ~crc << 17) + 0xa282ead8;
	return has_bytes(head, 8, (const char *)&crc, sizeof(crc));
}

static const char *format_problem(const struct head *head)
{
	if (is_tfrecord(head))
		return RECORDS("TFRecord");
	/* Prose may start with these letters too. */
	if (has_bytes(head, 0, "ORC", 3) && looks_binary(head))
		return RECORDS("ORC");
	if (has_bytes(head, 0, "PARE", 4) && looks_binary(head))
		return "the file is encrypted Parquet; decrypt it first";
	if (has_bytes(head, 8, "DUCK", 4) && looks_binary(head))
		return RECORDS("a DuckDB database");
	return look_up(head, magics, ARRAY_SIZE(magics));
}

const char *magic_problem(const struct head *head, const struct run *run)
{
	const struct bpe_corpus_options *options = &run->options;
	size_t len = head->end - head->text;
	const char *problem = run->old_rules ? NULL : format_problem(head);

	problem = problem ?: look_up(head, old_magics, ARRAY_SIZE(old_magics));
	if (problem)
		return problem;
	if (tok_packing_of(head->text, len))
		return "the file is compressed twice; unpack it once";
	if (options->separator && memchr(options->separator, 0, options->separator_len))
		return NULL;
	return wide_problem((const uint8_t *)head->text, len);
}

/* Random bytes have one such control character in ten, and a text next to none. */
bool looks_binary(const struct head *head)
{
	size_t nr = 0;

	for (const char *p = head->text; p < head->end; p++)
		nr += (uint8_t)*p < '\a' || ((uint8_t)*p > '\r' && (uint8_t)*p < '\033');
	return nr >= 4 && nr * 64 > (size_t)(head->end - head->text);
}
