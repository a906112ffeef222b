/* SPDX-License-Identifier: MIT */
/*
 * Telling the module which namespaces may be sent the Tokenize command, and
 * asking it whether a file lies on one.
 *
 * libbpe sends no admin command, so that its users need no NVMe library.  The
 * caller reads Identify and the log pages, whose layouts this header includes.
 */
#ifndef BPE_ADMIN_H
#define BPE_ADMIN_H

#include <bpe/bpe.h>
#include <linux/bpe.h>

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
 * bpe_attach_controllers() - allow Tokenize on some of the paths to a namespace
 * @fd: the namespace's block device
 * @identify: the Identify Controller data of one of @controllers, 4096 bytes
 * @controllers: the controllers that offer Tokenize, each as its open directory
 *	/sys/class/nvme/nvmeX.  Open that before reading the controller's Identify data.
 * @nr: their number, at most BPE_MAX_CONTROLLERS.  With 0, every path is allowed.
 * @flags: zero; BPE_ATTACH_F_AUTO, to fail with -ENXIO if the namespace was detached; or
 *	BPE_ATTACH_F_WITHDRAW, to say only that @controllers no longer offer Tokenize
 *
 * Needs CAP_SYS_ADMIN.  Call it again when another controller has connected.
 *
 * Return: 0 or a negative errno.  With a module that is too old for @controllers or
 * @flags, bpe_error_reason() is BPE_REASON_NO_FEATURE.
 */
int bpe_attach_controllers(int fd, const void *identify, const int *controllers, size_t nr,
			   unsigned int flags);

/**
 * bpe_detach_namespace() - undo bpe_attach_namespace()
 * @fd: the namespace's block device
 *
 * Return: 0 or a negative errno.
 */
int bpe_detach_namespace(int fd);

/**
 * bpe_unfence_namespace() - unlock the files that wait for a fence
 * @fd: the namespace's block device, or -1 for the namespaces that no longer exist
 *
 * Needs CAP_SYS_ADMIN.  The caller vouches that the server process which had the lost
 * commands is gone.  If it is not, it may later overwrite any file's data.
 *
 * Return: the number of requests that were released, or a negative errno.
 */
int bpe_unfence_namespace(int fd);

/**
 * struct bpe_file_info - what the module reports about a file and its device
 * @size: sizeof(struct bpe_file_info), set by the caller
 * @max_request: the most bytes of text that one request may tokenize
 * @features: the BPE_QUERY_* bits of <linux/bpe.h>, such as BPE_QUERY_EXTENDED
 * @reserved: zero
 */
struct bpe_file_info {
	size_t size;
	uint64_t max_request;
	uint32_t features;
	uint32_t reserved;
};

/**
 * bpe_query_file() - ask the module whether a file can be tokenized on its device
 * @fd: a regular file
 * @flags: zero, or BPE_QUERY_F_PIN to learn also whether the file's readers have to
 *	wait for requests.  That may write back the file's dirty pages.  With a
 *	module of release 0.1.0, the flag is ignored.
 * @info: filled in on success; may be NULL
 *
 * Needs no privilege beyond access to /dev/bpe.  It sends nothing to the device
 * and does not look for holes.  To check only that the module can be reached,
 * pass an @fd of -1: the result is -EBADF if it can.
 *
 * Return: 0 or a negative errno.  If the module refuses the file,
 * bpe_error_reason() says why.  If /dev/bpe cannot be opened, the reason is 0:
 * -ENODEV means that it is missing, and -EACCES that the caller may not open it.
 */
int bpe_query_file(int fd, unsigned int flags, struct bpe_file_info *info);

#ifdef __cplusplus
}
#endif

#endif /* BPE_ADMIN_H */
