// SPDX-License-Identifier: MIT
/*
 * CRC-32C.  The CPU's instruction handles whole words, and a bitwise loop the remaining
 * bytes.  On a CPU without the instruction, that loop handles them all.
 */
#include <string.h>

#include "crc32c.h"
#include "util.h"

#define POLYNOMIAL	0x82f63b78U

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION	__attribute__((target("sse4.2")))
#define has_instruction()	__builtin_cpu_supports("sse4.2")
#define add_word(crc, word)	_mm_crc32_u64(crc, word)
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define WITH_INSTRUCTION	__attribute__((target("+crc")))
#define has_instruction()	(getauxval(AT_HWCAP) & HWCAP_CRC32)
#define add_word(crc, word)	__crc32cd(crc, word)
#endif

#ifdef WITH_INSTRUCTION
WITH_INSTRUCTION static uint32_t add_words(uint64_t crc, const uint8_t *data, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, data + at, sizeof(word));
		crc = add_word(crc, le64toh(word));
	}
	return crc;
}
#endif

static uint32_t add_bytes(uint32_t crc, const uint8_t *data, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		crc ^= data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
	}
	return crc;
}

uint32_t crc32c(const void *data, size_t len)
{
	uint32_t crc = UINT32_MAX;
	size_t done = 0;

#ifdef WITH_INSTRUCTION
	if (has_instruction()) {
		done = len - len % sizeof(uint64_t);
		crc = add_words(crc, data, done);
	}
#endif
	return ~add_bytes(crc, (const uint8_t *)data + done, len - done);
}
