// SPDX-License-Identifier: MIT
/* Each thread's last failure, in words. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

static const char *const reasons[] = {
	[BPE_REASON_FLAGS] =
		"the bpe module does not know this request; update it to match libbpe",
	[BPE_REASON_RANGE] =
		"an offset or length is out of range; check the file positions",
	[BPE_REASON_IN_FD] =
		"the input is not open for reading; open it with O_RDONLY",
	[BPE_REASON_OUT_FD] =
		"the output is not open for writing; open it with O_WRONLY or O_RDWR",
	[BPE_REASON_NOT_REGULAR] =
		"the device works only on regular files; save the text in one",
	[BPE_REASON_SAME_FILE] =
		"the input and the output are the same file; name another output",
	[BPE_REASON_PAST_EOF] =
		"the input shrank while it was being tokenized; try again once it is complete",
	[BPE_REASON_TOO_SMALL] =
		"the result does not fit in the output range; give it more room",
	[BPE_REASON_TOO_LARGE] =
		"the text is too long for one request; split it, or use the host back end",
	[BPE_REASON_TOO_MANY] =
		"too many requests are in flight; try again, or run fewer at once",
	[BPE_REASON_FS_TYPE] =
		"the file is on neither ext4 nor XFS; move it to one of them on an attached namespace",
	[BPE_REASON_NOT_NVME] =
		"the disk is not an NVMe namespace; use one that is, or the host back end",
	[BPE_REASON_DEVICE_MAPPER] =
		"the file is on device-mapper (LVM, dm-crypt); use a file system directly on the namespace",
	[BPE_REASON_MD] =
		"the file is on an md array; use a file system directly on the namespace",
	[BPE_REASON_LOOP] =
		"the file is on a loop device; use a file system directly on the namespace",
	[BPE_REASON_NOT_ATTACHED] =
		"the namespace is not attached; if it implements Tokenize, run 'bpe attach /dev/nvmeXnY' as root",
	[BPE_REASON_CROSS_DEVICE] =
		"the files are not on one namespace; put the output or scratch directory beside the input",
	[BPE_REASON_PARTITION] =
		"that is a partition; name the whole namespace, such as /dev/nvme0n1",
	[BPE_REASON_READ_ONLY] =
		"the mount or the namespace is read-only; make it writable, set BPE_SCRATCH_DIR to a directory on the namespace that is, or use the host back end",
	[BPE_REASON_ENCRYPTED] =
		"the file is encrypted, so the device cannot read it; use the host back end",
	[BPE_REASON_VERITY] =
		"the file has fs-verity, which the device cannot check; use the host back end",
	[BPE_REASON_DAX] =
		"the file uses DAX; use a copy without it, or the host back end",
	[BPE_REASON_DATA_JOURNAL] =
		"the file's data is journalled; mount without data=journal, or run 'chattr -j' on it",
	[BPE_REASON_INLINE] =
		"the file's data lies in its inode; use the host back end for so small a file",
	[BPE_REASON_SWAP] =
		"the file is in use as swap; name another",
	[BPE_REASON_IMMUTABLE] =
		"the file is immutable; name another, or run 'chattr -i' on it",
	[BPE_REASON_APPEND] =
		"the output is append-only; open it without O_APPEND, or run 'chattr -a' on it",
	[BPE_REASON_HOLE] =
		"the input has a hole or unwritten blocks; copy it with 'cp --sparse=never --reflink=never', or use the host back end",
	[BPE_REASON_FRAGMENTED] =
		"the file has too many extents; defragment it with e4defrag or xfs_fsr",
	[BPE_REASON_NO_SPACE] =
		"there is no room for the result; free some space, or raise the quota",
	[BPE_REASON_FILE_LIMIT] =
		"the result would pass the file size limit; raise it with 'ulimit -f', or split the text",
	[BPE_REASON_CHANGED] =
		"another process keeps changing the file; try again when it has finished",
	[BPE_REASON_KERNEL] =
		"the bpe module does not understand this kernel's file system; update the module",
	[BPE_REASON_UNSUPPORTED] =
		"the device does not implement Tokenize (0xD5); run 'bpe detach' on it",
	[BPE_REASON_NO_VOCAB] =
		"the device does not have this vocabulary; start it with the same one, or use the host back end",
	[BPE_REASON_ID_TOO_WIDE] =
		"the vocabulary's ids do not fit in 16 bits; use 32-bit ids",
	[BPE_REASON_NO_CUT] =
		"the text has a stretch too long for the device that cannot be split; use the host back end",
	[BPE_REASON_TIMEOUT] =
		"the device did not answer in time; check its load and its log",
	[BPE_REASON_LINK] =
		"there is no path to the device; check the connection with 'nvme list-subsys'",
	[BPE_REASON_DEVICE] =
		"the device reported an error; check its log",
	[BPE_REASON_BAD_RESULT] =
		"the device gave an impossible result; check its log, and use the host back end",
	[BPE_REASON_BASE_OPTIONS] =
		"a base-only device cannot obey these options; use the host back end",
	[BPE_REASON_BASE_ALIGNMENT] =
		"a base-only device reads only whole blocks; start at the beginning of the file",
	[BPE_REASON_BASE_NUL] =
		"the text has a NUL byte, at which a base-only device would stop; use the host back end",
	[BPE_REASON_BASE_NO_RESULT] =
		"the base-only device wrote no result; check its log, or use the host back end",
	[BPE_REASON_BAD_BYTE] =
		"the text is not UTF-8, and the vocabulary has no token for one of its bytes; convert it with iconv",
	[BPE_REASON_NO_RECORDS] =
		"the device cannot split a text into documents; update it and attach it again, or use the host back end",
	[BPE_REASON_BAD_RECORD] =
		"a line is not a JSON object with that field; mend it, or skip bad lines",
	[BPE_REASON_NO_QUEUE] =
		"each open /dev/bpe takes one queue; set it up once, before submitting",
	[BPE_REASON_QUEUE_FULL] =
		"the queue has no free descriptor; collect a completion first",
	[BPE_REASON_QUEUE_LIMIT] =
		"this user's queues are too deep in all; close one, or raise the module's max_descriptors",
	[BPE_REASON_CANCELLED] =
		"the request was cancelled before it started; submit it again if it is still wanted",
};

static _Thread_local struct failure last;

static void append(const char *prefix, const char *text)
{
	size_t len = strlen(last.message);

	snprintf(last.message + len, sizeof(last.message) - len, "%s%s", prefix, text);
}

int fail(int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(last.message, sizeof(last.message), fmt, args);
	va_end(args);
	last.reason = BPE_REASON_NONE;
	return err;
}

int fail_errno(int err, const char *fmt, ...)
{
	char buf[128];
	va_list args;

	va_start(args, fmt);
	vsnprintf(last.message, sizeof(last.message), fmt, args);
	va_end(args);
	append(": ", strerror_r(-err, buf, sizeof(buf)));
	last.reason = BPE_REASON_NONE;
	return err;
}

int fail_reason(int err, unsigned int reason, unsigned int nvme_status)
{
	if (reason == BPE_REASON_NONE)
		fail_errno(err, "the bpe module refused the request");
	else if (reason >= ARRAY_SIZE(reasons))
		fail_errno(err, "the bpe module's reason %u is newer than libbpe", reason);
	else if (reason == BPE_REASON_DEVICE)
		fail(err, "%s (NVMe status %#x)", reasons[reason], nvme_status);
	else
		fail(err, "%s", reasons[reason]);
	last.reason = reason;
	return err;
}

int fail_no_memory(void)
{
	return fail(-ENOMEM, "out of memory");
}

int fail_in(int err, const char *path)
{
	char cause[sizeof(last.message)];

	memcpy(cause, last.message, sizeof(cause));
	snprintf(last.message, sizeof(last.message), "%s", path);
	append(": ", cause);
	return err;
}

void failure_save(struct failure *failure)
{
	*failure = last;
}

int failure_restore(int err, const struct failure *failure)
{
	last = *failure;
	return err;
}

const char *bpe_error_message(void)
{
	return last.message;
}

unsigned int bpe_error_reason(void)
{
	return last.reason;
}
