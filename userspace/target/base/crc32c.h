/* SPDX-License-Identifier: MIT */
#ifndef TARGET_CRC32C_H
#define TARGET_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32C (Castagnoli) of @len bytes, as NVMe/TCP's digests use it. */
uint32_t crc32c(const void *data, size_t len);

#endif /* TARGET_CRC32C_H */
