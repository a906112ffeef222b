/* SPDX-License-Identifier: MIT */
/* What libbpe uses of libpcre2-8.so.0's ABI, for a machine that lacks the real header. */
#ifndef RUNTIME_PCRE2_H
#define RUNTIME_PCRE2_H

#include <stddef.h>
#include <stdint.h>

#define PCRE2_NEVER_UTF			(1U << 12)
#define PCRE2_NO_AUTO_POSSESS		(1U << 14)
#define PCRE2_NO_START_OPTIMIZE		(1U << 16)
#define PCRE2_JIT_COMPLETE		1U
#define PCRE2_ZERO_TERMINATED		SIZE_MAX
#define PCRE2_ERROR_NOMATCH		(-1)
#define PCRE2_ERROR_JIT_STACKLIMIT	(-46)
#define PCRE2_ERROR_NOMEMORY		(-48)

typedef size_t PCRE2_SIZE;
typedef uint8_t PCRE2_UCHAR;
typedef const uint8_t *PCRE2_SPTR;
typedef struct pcre2_real_code_8 pcre2_code;
typedef struct pcre2_real_jit_stack_8 pcre2_jit_stack;
typedef struct pcre2_real_match_context_8 pcre2_match_context;
typedef struct pcre2_real_match_data_8 pcre2_match_data;

#define PCRE2_8(type, name, ...)	type name(__VA_ARGS__) __asm__(#name "_8")

PCRE2_8(pcre2_code *, pcre2_compile, PCRE2_SPTR, size_t, uint32_t, int *, size_t *, void *);
PCRE2_8(int, pcre2_jit_compile, pcre2_code *, uint32_t);
PCRE2_8(void, pcre2_code_free, pcre2_code *);
PCRE2_8(int, pcre2_get_error_message, int, PCRE2_UCHAR *, size_t);

PCRE2_8(pcre2_match_data *, pcre2_match_data_create, uint32_t, void *);
PCRE2_8(size_t *, pcre2_get_ovector_pointer, pcre2_match_data *);
PCRE2_8(void, pcre2_match_data_free, pcre2_match_data *);

PCRE2_8(pcre2_match_context *, pcre2_match_context_create, void *);
PCRE2_8(int, pcre2_set_match_limit, pcre2_match_context *, uint32_t);
PCRE2_8(void, pcre2_match_context_free, pcre2_match_context *);

PCRE2_8(pcre2_jit_stack *, pcre2_jit_stack_create, size_t, size_t, void *);
PCRE2_8(void, pcre2_jit_stack_assign, pcre2_match_context *, pcre2_jit_stack *(*)(void *), void *);
PCRE2_8(void, pcre2_jit_stack_free, pcre2_jit_stack *);

PCRE2_8(int, pcre2_match, const pcre2_code *, PCRE2_SPTR, size_t, size_t, uint32_t,
	pcre2_match_data *, pcre2_match_context *);
PCRE2_8(int, pcre2_jit_match, const pcre2_code *, PCRE2_SPTR, size_t, size_t, uint32_t,
	pcre2_match_data *, pcre2_match_context *);

#endif /* RUNTIME_PCRE2_H */
