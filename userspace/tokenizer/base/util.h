/* SPDX-License-Identifier: MIT */
/* Helpers that every part of the tokenizer uses. */
#ifndef BPE_TOK_UTIL_H
#define BPE_TOK_UTIL_H

#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "macros.h"
#include "tokenizer/tokenizer.h"

#define likely(x)	__builtin_expect(!!(x), 1)
#define unlikely(x)	__builtin_expect(!!(x), 0)
#define noinline	__attribute__((__noinline__))

#define HIGH_BITS	0x8080808080808080ULL
#define HASH_MUL_1	0x9e3779b97f4a7c15ULL
#define HASH_MUL_2	0xd6e8feb86659fd93ULL

static inline int tok_poll(const struct tok_poll *poll)
{
	return poll && poll->fn ? poll->fn(poll->arg) : 0;
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* The smallest order, of at least 1, for which 1 << order holds @n. */
static inline unsigned int order_of(size_t n)
{
	return n <= 2 ? 1 : 64 - __builtin_clzll(n - 1);
}

static inline uint64_t load_le64(const uint8_t *p)
{
	uint64_t v;

	memcpy(&v, p, sizeof(v));
	return le64toh(v);
}

static inline uint32_t load_le32(const uint8_t *p)
{
	uint32_t v;

	memcpy(&v, p, sizeof(v));
	return le32toh(v);
}

/* The first eight of @len bytes, padded with zeros.  @len is not 0. */
static inline uint64_t load_head(const uint8_t *p, size_t len)
{
	if (len >= 8)
		return load_le64(p);
	if (len >= 4)
		return load_le32(p) | (uint64_t)load_le32(p + len - 4) << 8 * (len - 4);
	return p[0] | p[len / 2] << 8 * (len / 2) | p[len - 1] << 8 * (len - 1);
}

/* For hash tables only.  Use the high bits, which are the best mixed.  @len is not 0. */
static inline uint64_t hash_bytes(const uint8_t *p, size_t len)
{
	uint64_t hash = (load_head(p, len) + len) * HASH_MUL_1;

	for (size_t i = 8; i < len; i += 8)
		hash = (hash ^ hash >> 32 ^ load_le64(p + min_size(i, len - 8))) * HASH_MUL_2;
	return hash;
}

/* As hash_bytes(), but it may read eight bytes.  Lengths up to 16 need no branch. */
static inline uint64_t hash_padded(const uint8_t *p, size_t len)
{
	size_t head_len = min_size(len, 8);
	uint64_t head = ((load_le64(p) & UINT64_MAX >> (64 - 8 * head_len)) + len) * HASH_MUL_1;
	uint64_t both = (head ^ head >> 32 ^ load_le64(p + len - head_len)) * HASH_MUL_2;

	if (len > 16)
		return hash_bytes(p, len);
	return head ^ ((head ^ both) & -(uint64_t)(len > 8));
}

/* Zeroed memory for a table that is read at random: aligned, on huge pages if large. */
void *tok_table_alloc(size_t size);
void tok_table_free(void *table, size_t size);

/* Asks for huge pages for a large array from malloc(), which avoids most page faults. */
void tok_advise_huge(void *array, size_t size);

void tok_error_set(struct tok_error *err, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

#define tok_fail(err, code, ...) (tok_error_set(err, __VA_ARGS__), (code))

#endif /* BPE_TOK_UTIL_H */
