/* SPDX-License-Identifier: MIT */
/* The rest of zstd.h, under the name that zstd gives it. */
#ifndef RUNTIME_ZSTD_ERRORS_H
#define RUNTIME_ZSTD_ERRORS_H

#include <stddef.h>

#define ZSTD_error_memory_allocation	64

int ZSTD_getErrorCode(size_t result);

#endif /* RUNTIME_ZSTD_ERRORS_H */
