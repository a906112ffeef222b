// SPDX-License-Identifier: MIT
/*
 * UTF-8 to a str.  Python's decoder is quick for ASCII, but takes other characters one at a time,
 * which costs more than finding the bytes of their ids.  It is the reference for the code here.
 */
#include "native.h"

#define INVALID		(-1)
#define MAX_SHORT_LEN	128

/* Moves past one character, or past the bytes that one U+FFFD would replace. */
static inline int32_t take_char(const uint8_t **p, const uint8_t *end)
{
	uint8_t lead = *(*p)++;
	uint8_t min = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t max = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
	int left = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
	int32_t code = lead & 0x3f >> left;

	if (lead < 0x80)
		return lead;
	if (lead < 0xc2 || lead > 0xf4)
		return INVALID;
	for (; left; left--, min = 0x80, max = 0xbf) {
		if (*p == end || **p < min || **p > max)
			return INVALID;
		code = code << 6 | (*(*p)++ & 0x3f);
	}
	return code;
}

/*
 * Converts the characters that begin before @stop.  Returns the end of what it has put in @out, or
 * NULL if one is invalid and @errors is not "replace".
 */
static inline wchar_t *convert_plainly(const uint8_t **p, const uint8_t *stop, const uint8_t *end,
				       wchar_t *out, const char *errors)
{
	while (*p < stop) {
		int32_t code = take_char(p, end);

		if (code == INVALID && strcmp(errors, "replace") != 0)
			return NULL;
		*out++ = code == INVALID ? 0xfffd : code;
	}
	return out;
}

/* Python's decoder would allocate a str for ASCII, then a wider one, and then shorten that. */
static PyObject *decode_short(const char *text, size_t len, const char *errors)
{
	const uint8_t *p = (const uint8_t *)text, *end = p + len;
	wchar_t chars[MAX_SHORT_LEN], *last = NULL;

	if (len && end[-1] >= 0x80)
		last = convert_plainly(&p, end, end, chars, errors);
	return last ? PyUnicode_FromWideChar(chars, last - chars) :
		      PyUnicode_DecodeUTF8(text, len, errors);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2		__attribute__((target("avx2,popcnt")))
#define BLOCK		32
/* A character that begins in a block may end this far beyond it. */
#define OVERHANG	2
#define GROUP		8
/* Python's decoder is the quicker unless more than one byte in this many is not ASCII. */
#define ASCII_RATIO	32

/* For each mask of a group's positions, the shuffle that packs the 16-bit values at them. */
static uint16_t packings[1 << GROUP][GROUP] __attribute__((aligned(16)));

static void make_packings(void)
{
	for (unsigned int mask = 0; mask < 1 << GROUP; mask++)
		for (unsigned int at = 0, nr = 0; at < GROUP; at++)
			if (mask >> at & 1)
				packings[mask][nr++] = 0x0100 + at * 0x0202;
}

AVX2 static inline __m256i load(const uint8_t *p)
{
	return _mm256_loadu_si256((const __m256i *)p);
}

AVX2 static inline uint64_t mask_of(__m256i bytes)
{
	return (uint32_t)_mm256_movemask_epi8(bytes);
}

AVX2 static inline __m256i all(uint8_t byte)
{
	return _mm256_set1_epi8((char)byte);
}

/* Which bytes are from 0x80 up to, but without, @limit. */
AVX2 static inline __m256i below(__m256i bytes, uint8_t limit)
{
	return _mm256_cmpgt_epi8(all(limit), bytes);
}

AVX2 static bool is_mostly_ascii(const uint8_t *p, size_t len)
{
	size_t others = 0;

	for (size_t at = 0; at + BLOCK <= len && others <= len / ASCII_RATIO; at += BLOCK)
		others += __builtin_popcountll(mask_of(load(p + at)));
	return others <= len / ASCII_RATIO;
}

AVX2 static inline wchar_t *put_group(wchar_t *out, __m128i codes, uint8_t starts)
{
	codes = _mm_shuffle_epi8(codes, _mm_load_si128((const __m128i *)packings[starts]));
	_mm256_storeu_si256((__m256i *)out, _mm256_cvtepu16_epi32(codes));
	return out + __builtin_popcount(starts);
}

/*
 * Converts the characters that begin in the block at @p, and returns their length in bytes.
 * Returns 0 if one is invalid or has four bytes.  It works out a character for every position,
 * and keeps those at which one begins.
 */
AVX2 static inline size_t convert_block(const uint8_t *p, wchar_t **out)
{
	__m256i first = load(p), second = load(p + 1), third = load(p + 2);
	__m256i not_ascii = _mm256_cmpgt_epi8(all(0), first);
	__m256i of_three = _mm256_cmpeq_epi8(first & all(0xf0), all(0xe0));
	uint64_t tails = mask_of(below(first, 0xc0)) | mask_of(below(third, 0xc0)) << OVERHANG;
	uint64_t leads = mask_of(_mm256_andnot_si256(below(first, 0xc2), below(first, 0xf0)));
	uint64_t due = leads << 1 | mask_of(of_three) << 2;
	/* After 0xe0 a low byte makes an overlong form, and after 0xed a high one a surrogate. */
	__m256i banned = _mm256_blendv_epi8(all(0xed), all(0xe0), below(second, 0xa0));
	__m256i upper, lower, high, low, even, odd;

	if ((due & ~tails) | (mask_of(first) ^ (uint32_t)(leads | due)) |
	    mask_of(_mm256_cmpeq_epi8(first, banned)))
		return 0;

	upper = _mm256_blendv_epi8(first, second, of_three);
	lower = _mm256_blendv_epi8(second, third, of_three);
	low = (_mm256_slli_epi16(upper, 6) & all(0xc0)) | (lower & all(0x3f));
	low = _mm256_blendv_epi8(first, low, not_ascii);
	high = (_mm256_srli_epi16(upper, 2) & all(0x0f) & not_ascii) |
	       (_mm256_slli_epi16(first, 4) & all(0xf0) & of_three);
	even = _mm256_unpacklo_epi8(low, high);
	odd = _mm256_unpackhi_epi8(low, high);
	*out = put_group(*out, _mm256_castsi256_si128(even), ~due);
	*out = put_group(*out, _mm256_castsi256_si128(odd), ~due >> GROUP);
	*out = put_group(*out, _mm256_extracti128_si256(even, 1), ~due >> 2 * GROUP);
	*out = put_group(*out, _mm256_extracti128_si256(odd, 1), ~due >> 3 * GROUP);
	return BLOCK + __builtin_popcountll(due >> BLOCK);
}

/* As convert_plainly(), for a whole text.  @out has room for a character for each byte. */
AVX2 static wchar_t *convert(const uint8_t *p, const uint8_t *end, wchar_t *out, const char *errors)
{
	while (p < end && out) {
		size_t len = end - p >= BLOCK + OVERHANG ? convert_block(p, &out) : 0;

		p += len;
		if (!len)
			out = convert_plainly(&p, p + Py_MIN(end - p, BLOCK), end, out, errors);
	}
	return out;
}

/* Returns NULL, with no exception set, to leave the text to Python's decoder. */
static PyObject *decode_with_avx2(const uint8_t *text, size_t len, const char *errors)
{
	wchar_t *chars, *end;
	PyObject *str;

	if (!__builtin_cpu_supports("avx2") || is_mostly_ascii(text, len))
		return NULL;
	if (!packings[1][0])
		make_packings();
	chars = reallocarray(NULL, len, sizeof(*chars));
	end = chars ? convert(text, text + len, chars, errors) : NULL;
	str = end ? PyUnicode_FromWideChar(chars, end - chars) : NULL;
	free(chars);
	PyErr_Clear();
	return str;
}
#endif

/* As PyUnicode_DecodeUTF8(), but @errors is not NULL. */
PyObject *str_from_utf8(const char *text, size_t len, const char *errors)
{
	PyObject *str = NULL;

	if (len <= MAX_SHORT_LEN)
		return decode_short(text, len, errors);
#ifdef __x86_64__
	str = decode_with_avx2((const uint8_t *)text, len, errors);
#endif
	return str ?: PyUnicode_DecodeUTF8(text, len, errors);
}
