/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a failure is reported.
 *
 * Functions return 0 or a negative errno.  One that can fail for an enum
 * bpe_reason also takes @why, as netlink handlers take an extack.  *@why is
 * BPE_REASON_NONE on entry, and stays so on success and with a plain errno.
 * A caller that carries on after a failure must therefore either pass a variable
 * of its own or call bpe_recover().
 *
 * Several reasons share an errno, which the kernel may return too.  To tell
 * failures apart, test the reason and never the errno.
 */
#ifndef BPE_REASON_H
#define BPE_REASON_H

#include <linux/bpe.h>
#include <linux/bug.h>
#include <linux/errno.h>

/* Each enum bpe_reason, with its errno. */
#define BPE_REASONS(R)				\
	R(NONE,			0)		\
	R(FLAGS,		EINVAL)		\
	R(RANGE,		EINVAL)		\
	R(IN_FD,		EBADF)		\
	R(OUT_FD,		EBADF)		\
	R(NOT_REGULAR,		EINVAL)		\
	R(SAME_FILE,		EINVAL)		\
	R(PAST_EOF,		EINVAL)		\
	R(TOO_SMALL,		EOVERFLOW)	\
	R(TOO_LARGE,		E2BIG)		\
	R(TOO_MANY,		EAGAIN)		\
	R(FS_TYPE,		EOPNOTSUPP)	\
	R(NOT_NVME,		ENODEV)		\
	R(DEVICE_MAPPER,	ENODEV)		\
	R(MD,			ENODEV)		\
	R(LOOP,			ENODEV)		\
	R(NOT_ATTACHED,		ENXIO)		\
	R(CROSS_DEVICE,		EXDEV)		\
	R(PARTITION,		EINVAL)		\
	R(READ_ONLY,		EROFS)		\
	R(ENCRYPTED,		EOPNOTSUPP)	\
	R(VERITY,		EOPNOTSUPP)	\
	R(DAX,			EOPNOTSUPP)	\
	R(DATA_JOURNAL,		EOPNOTSUPP)	\
	R(INLINE,		EOPNOTSUPP)	\
	R(SWAP,			ETXTBSY)	\
	R(IMMUTABLE,		EPERM)		\
	R(APPEND,		EPERM)		\
	R(HOLE,			ENODATA)	\
	R(FRAGMENTED,		E2BIG)		\
	R(NO_SPACE,		ENOSPC)		\
	R(FILE_LIMIT,		EFBIG)		\
	R(CHANGED,		EBUSY)		\
	R(KERNEL,		EOPNOTSUPP)	\
	R(UNSUPPORTED,		EOPNOTSUPP)	\
	R(NO_VOCAB,		ENOKEY)		\
	R(ID_TOO_WIDE,		ERANGE)		\
	R(NO_CUT,		E2BIG)		\
	R(TIMEOUT,		ETIMEDOUT)	\
	R(LINK,			ENOLINK)	\
	R(DEVICE,		EIO)		\
	R(BAD_RESULT,		EPROTO)		\
	R(BASE_OPTIONS,		EOPNOTSUPP)	\
	R(BASE_ALIGNMENT,	EINVAL)		\
	R(BASE_NUL,		EILSEQ)		\
	R(BASE_NO_RESULT,	EOVERFLOW)	\
	R(BAD_BYTE,		EILSEQ)		\
	R(NO_RECORDS,		EOPNOTSUPP)	\
	R(BAD_RECORD,		EBADMSG)	\
	R(NO_QUEUE,		EBADFD)		\
	R(QUEUE_FULL,		EAGAIN)		\
	R(QUEUE_LIMIT,		ENOBUFS)	\
	R(CANCELLED,		ECANCELED)	\
	R(NO_FEATURE,		EOPNOTSUPP)	\
	R(SEGMENT_LIMIT,	E2BIG)		\
	R(RESULT_LOST,		ESTALE)		\
	R(BAD_FILE,		EBADMSG)	\
	R(DECODER,		EIO)		\
	R(NO_WRITES,		EROFS)

#define BPE_ERRNO_ENTRY(name, errno) \
	[BPE_REASON_##name] = (errno),

static inline int bpe_reason_errno(enum bpe_reason reason)
{
	static const u16 errnos[] = { BPE_REASONS(BPE_ERRNO_ENTRY) };

	return -errnos[reason];
}

/* Stores @reason and returns its negative errno. */
static inline int bpe_fail(enum bpe_reason *why, enum bpe_reason reason)
{
	*why = reason;
	return bpe_reason_errno(reason);
}

/* Whether a call failed for @reason.  If so, clears it so that the caller can try another way. */
static inline bool bpe_recover(enum bpe_reason *why, enum bpe_reason reason)
{
	if (*why != reason)
		return false;
	*why = BPE_REASON_NONE;
	return true;
}

/* The reason that userspace is given with @err.  Some of the file system's errnos have one too. */
static inline enum bpe_reason bpe_user_reason(int err, enum bpe_reason why)
{
	if (err == -ENOSPC || err == -EDQUOT)
		return BPE_REASON_NO_SPACE;
	if (err == -EFBIG)
		return BPE_REASON_FILE_LIMIT;
	/* A mismatch means that the reason is left over from an earlier failure. */
	return WARN_ON_ONCE(why && err != bpe_reason_errno(why)) ? BPE_REASON_NONE : why;
}

#endif /* BPE_REASON_H */
