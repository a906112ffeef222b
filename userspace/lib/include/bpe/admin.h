/* SPDX-License-Identifier: MIT */
/*
 * Telling the module which namespaces may be sent the Tokenize command.
 *
 * libbpe sends no admin command, so that its users need no NVMe library.  The
 * caller reads Identify and the log pages, whose layouts this header includes.
 */
#ifndef BPE_ADMIN_H
#define BPE_ADMIN_H

#include <bpe/bpe.h>

/* C++ has flexible arrays only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
#include <linux/bpe_nvme.h>
#pragma GCC diagnostic pop

#ifdef __cplusplus
extern "C" {
#endif

/**
 * bpe_attach_namespace() - allow Tokenize on a namespace
 * @fd: the namespace's block device
 * @identify: its controller's Identify Controller data, 4096 bytes
 *
 * Needs CAP_SYS_ADMIN.  On a drive that does not implement Tokenize, opcode
 * 0xD5 may mean anything.
 *
 * Return: 0 or a negative errno.
 */
int bpe_attach_namespace(int fd, const void *identify);

/**
 * bpe_detach_namespace() - undo bpe_attach_namespace()
 * @fd: the namespace's block device
 *
 * Return: 0 or a negative errno.
 */
int bpe_detach_namespace(int fd);

#ifdef __cplusplus
}
#endif

#endif /* BPE_ADMIN_H */
