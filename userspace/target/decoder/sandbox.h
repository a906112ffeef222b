/* SPDX-License-Identifier: MIT */
#ifndef TARGET_SANDBOX_H
#define TARGET_SANDBOX_H

#include <stdint.h>

/*
 * Leaves the process able to compute, to map @memory more bytes and to use CHANNEL_FD.  Any
 * other system call then fails with EPERM.  After an error the process must not go on.
 */
int sandbox_close(uint64_t memory);

#endif /* TARGET_SANDBOX_H */
