/* SPDX-License-Identifier: MIT */
/* What libbpe uses of libzstd.so.1's ABI, for a machine that lacks the real header. */
#ifndef RUNTIME_ZSTD_H
#define RUNTIME_ZSTD_H

#include <stddef.h>

#define ZSTD_d_windowLogMax	100

typedef struct ZSTD_DCtx_s ZSTD_DCtx;
typedef struct { const void *src; size_t size, pos; } ZSTD_inBuffer;
typedef struct { void *dst; size_t size, pos; } ZSTD_outBuffer;
typedef struct { size_t error; int lowerBound, upperBound; } ZSTD_bounds;

ZSTD_DCtx *ZSTD_createDCtx(void);
size_t ZSTD_freeDCtx(ZSTD_DCtx *ctx);
ZSTD_bounds ZSTD_dParam_getBounds(int parameter);
size_t ZSTD_DCtx_setParameter(ZSTD_DCtx *ctx, int parameter, int value);
size_t ZSTD_decompressStream(ZSTD_DCtx *ctx, ZSTD_outBuffer *out, ZSTD_inBuffer *in);
unsigned int ZSTD_isError(size_t result);

#endif /* RUNTIME_ZSTD_H */
