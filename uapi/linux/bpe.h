/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The ioctls of /dev/bpe.  See Documentation/ioctl.rst.
 *
 * Every struct has one layout for 32 and 64-bit callers, and grows only at its
 * end.  The size in the ioctl number tells the module which version a caller
 * has: missing fields are zero, and unknown non-zero ones give E2BIG.
 */
#ifndef _UAPI_LINUX_BPE_H
#define _UAPI_LINUX_BPE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define BPE_VOCAB_SIZE		16

/* Why an ioctl failed, with the errno that goes with it.  Values are only ever added. */
enum bpe_reason {
	BPE_REASON_NONE			= 0,	/* there is only the errno */

	/* The arguments */
	BPE_REASON_FLAGS		= 1,	/* EINVAL: unknown flag, padding not zero */
	BPE_REASON_RANGE		= 2,	/* EINVAL: overflows, or part outside text */
	BPE_REASON_IN_FD		= 3,	/* EBADF: not open for reading */
	BPE_REASON_OUT_FD		= 4,	/* EBADF: not open for writing */
	BPE_REASON_NOT_REGULAR		= 5,	/* EINVAL */
	BPE_REASON_SAME_FILE		= 6,	/* EINVAL */
	BPE_REASON_PAST_EOF		= 7,	/* EINVAL: the text ends past the file */
	BPE_REASON_TOO_SMALL		= 8,	/* EOVERFLOW: out_bytes has the size needed */
	BPE_REASON_TOO_LARGE		= 9,	/* E2BIG: over max_request; use parts */
	BPE_REASON_TOO_MANY		= 10,	/* EAGAIN: too many requests in flight */

	/* Where the files are stored */
	BPE_REASON_FS_TYPE		= 11,	/* EOPNOTSUPP: neither ext4 nor XFS */
	BPE_REASON_NOT_NVME		= 12,	/* ENODEV */
	BPE_REASON_DEVICE_MAPPER	= 13,	/* ENODEV */
	BPE_REASON_MD			= 14,	/* ENODEV */
	BPE_REASON_LOOP			= 15,	/* ENODEV */
	BPE_REASON_NOT_ATTACHED		= 16,	/* ENXIO */
	BPE_REASON_CROSS_DEVICE		= 17,	/* EXDEV: two namespaces, or XFS realtime */
	BPE_REASON_PARTITION		= 18,	/* EINVAL: attach takes the whole namespace */
	BPE_REASON_READ_ONLY		= 19,	/* EROFS: the mount or the namespace */

	/* The kind and state of the files */
	BPE_REASON_ENCRYPTED		= 20,	/* EOPNOTSUPP */
	BPE_REASON_VERITY		= 21,	/* EOPNOTSUPP */
	BPE_REASON_DAX			= 22,	/* EOPNOTSUPP */
	BPE_REASON_DATA_JOURNAL		= 23,	/* EOPNOTSUPP */
	BPE_REASON_INLINE		= 24,	/* EOPNOTSUPP: the data is in the inode */
	BPE_REASON_SWAP			= 25,	/* ETXTBSY */
	BPE_REASON_IMMUTABLE		= 26,	/* EPERM */
	BPE_REASON_APPEND		= 27,	/* EPERM: append-only, or O_APPEND */
	BPE_REASON_HOLE			= 28,	/* ENODATA: hole or unwritten input */
	BPE_REASON_FRAGMENTED		= 29,	/* E2BIG: too many extents for a command */
	BPE_REASON_NO_SPACE		= 30,	/* ENOSPC, EDQUOT */
	BPE_REASON_FILE_LIMIT		= 31,	/* EFBIG: RLIMIT_FSIZE, or the file system's */
	BPE_REASON_CHANGED		= 32,	/* EBUSY: others kept changing a file */
	BPE_REASON_KERNEL		= 33,	/* EOPNOTSUPP: internals not as expected */

	/* The device */
	BPE_REASON_UNSUPPORTED		= 34,	/* EOPNOTSUPP: it does not know 0xD5 */
	BPE_REASON_NO_VOCAB		= 35,	/* ENOKEY: it lacks that vocabulary */
	BPE_REASON_ID_TOO_WIDE		= 36,	/* ERANGE: BPE_F_U16 with a larger vocabulary */
	BPE_REASON_NO_CUT		= 37,	/* E2BIG: too much text without a cut */
	BPE_REASON_TIMEOUT		= 38,	/* ETIMEDOUT */
	BPE_REASON_LINK			= 39,	/* ENOLINK: no path to the device */
	BPE_REASON_DEVICE		= 40,	/* EIO: see nvme_status */
	BPE_REASON_BAD_RESULT		= 41,	/* EPROTO: its answer is impossible */

	/* A device that knows only the base form */
	BPE_REASON_BASE_OPTIONS		= 42,	/* EOPNOTSUPP: unsupported flags or vocab */
	BPE_REASON_BASE_ALIGNMENT	= 43,	/* EINVAL: ranges are not whole blocks */
	BPE_REASON_BASE_NUL		= 44,	/* EILSEQ: BPE_F_NO_NUL is missing */
	BPE_REASON_BASE_NO_RESULT	= 45,	/* EOVERFLOW: it wrote nothing; try more room */

	/* The text */
	BPE_REASON_BAD_BYTE		= 46,	/* EILSEQ: a non-UTF-8 byte has no id */

	/* Records */
	BPE_REASON_NO_RECORDS		= 47,	/* EOPNOTSUPP: the device cannot split them */
	BPE_REASON_BAD_RECORD		= 48,	/* EBADMSG: a record cannot be parsed */

	/* Queues */
	BPE_REASON_NO_QUEUE		= 49,	/* EBADFD: no queue, or a second setup */
	BPE_REASON_QUEUE_FULL		= 50,	/* EAGAIN: no descriptor is free */
	BPE_REASON_QUEUE_LIMIT		= 51,	/* ENOBUFS: over the user's max_descriptors */
	BPE_REASON_CANCELLED		= 52,	/* ECANCELED: before it started */

	/* Ids in memory, and prompts */
	BPE_REASON_NO_FEATURE		= 53,	/* EOPNOTSUPP: the device is too old for it */
	BPE_REASON_SEGMENT_LIMIT	= 54,	/* E2BIG: too many segments, files or literals */
	BPE_REASON_RESULT_LOST		= 55,	/* ESTALE: the device kept losing the result */

	/* Decoding */
	BPE_REASON_BAD_FILE		= 56,	/* EBADMSG: damaged, or it lacks the column */
	BPE_REASON_DECODER		= 57,	/* EIO: the decoder crashed or broke a limit */

	/* A device beside another NVMe target */
	BPE_REASON_NO_WRITES		= 58,	/* EROFS: it writes no output */
};

#define BPE_F_SPECIAL		(1U << 0)	/* match special tokens */
#define BPE_F_NO_BOS		(1U << 1)	/* drop the model's BOS */
#define BPE_F_COUNT_ONLY	(1U << 2)	/* no output: out_fd is -1, its range 0 */
#define BPE_F_NO_HEADER		(1U << 3)	/* ids without the 32-bit count */
#define BPE_F_U16		(1U << 4)	/* 16-bit ids */
#define BPE_F_PART		(1U << 5)	/* use part_offset and part_len */
#define BPE_F_NO_NUL		(1U << 6)	/* the caller knows the text has no NUL */
/* Only with a record_mode: */
#define BPE_F_EOD_BEFORE	(1U << 7)	/* eod goes before each document */
#define BPE_F_EOD_AFTER		(1U << 8)	/* eod goes after each document */
#define BPE_F_SKIP_BAD		(1U << 9)	/* mark a bad record in the table, and go on */
/* Only if BPE_IOC_QUERY reports the feature: */
#define BPE_F_STRICT		(1U << 10)	/* match no control token */
#define BPE_F_TO_MEMORY		(1U << 11)	/* 32-bit ids go to out_addr; out_fd is -1 */
#define BPE_F_TEXT_AFTER	(1U << 12)	/* more text follows the segments */
#define BPE_F_SEQUENCES		(1U << 13)	/* a record is any number of sequences */

#define BPE_KEY_SIZE		128

/* The limits of one request.  Descriptors of the same file count as one file. */
#define BPE_MAX_SEGMENTS	4096
#define BPE_MAX_FILES		32
#define BPE_MAX_LITERAL		65536		/* bytes in all the literal segments */

#define BPE_SEG_LITERAL		(1U << 0)	/* the bytes are in the caller's memory */
#define BPE_SEG_MARKUP		(1U << 1)	/* control tokens match here */

/* The start of a segment whose first byte lies outside the part that was tokenized. */
#define BPE_NO_START		0xffffffffU

/**
 * struct bpe_segment - one stretch of a text
 * @offset: where it starts in its file, or with BPE_SEG_LITERAL its address
 * @len: its length, at least 1
 * @flags: BPE_SEG_*
 * @fd: its file, open for reading; or with BPE_SEG_LITERAL, -1
 * @pad: zero
 */
struct bpe_segment {
	__aligned_u64	offset;
	__u32		len;
	__u32		flags;
	__s32		fd;
	__u32		pad;
};

/**
 * struct bpe_tokenize - argument of BPE_IOC_TOKENIZE
 * @flags: BPE_F_*
 * @in_fd: the text's file, open for reading
 * @out_fd: another file on the same namespace, open for writing
 * @pad: zero
 * @in_offset: where the text starts in its file
 * @in_len: its length
 * @out_offset: where the result starts in its file
 * @out_len: the most bytes it may take.  The file grows only as far as the
 *	result needs, except with a base-only device, which takes all of it.
 * @part_offset: with BPE_F_PART, tokenize only from here, in bytes into the
 *	text; otherwise zero
 * @part_len: the length of that part.  The device moves both ends to places where
 *	the text can be cut, so adjacent parts together give the ids of one pass.
 * @vocab: the vocabulary's fingerprint, or zeros for the device's default
 * @nr_tokens: out: the number of ids
 * @out_bytes: out: the size of the result, also with BPE_REASON_TOO_SMALL
 * @reason: out: enum bpe_reason
 * @nvme_status: out: the status (type and code) of the command that failed
 * @pad2: zero
 * @record_mode: BPE_NVME_RECORD_* of <linux/bpe_nvme.h>: how the text divides into
 *	documents.  With BPE_NVME_RECORD_NONE the next four fields are zero.
 * @eod: the id for BPE_F_EOD_BEFORE and BPE_F_EOD_AFTER; without them zero
 * @key_len: bytes in @key
 * @pad3: zero
 * @key: the separator or the field's name, then zeros
 * @nr_records: out: the number of entries in the table
 * @out_addr: with BPE_F_TO_MEMORY, the address of @out_len bytes; otherwise zero
 * @segments: the address of an array of struct bpe_segment, or zero
 * @starts: with @segments, the address of a __u32 for each, or zero.  It gets the index
 *	of the id that holds the segment's first byte, also with BPE_REASON_TOO_SMALL.
 * @nr_segments: if not zero, the text is these segments joined, and at least one is in a
 *	file.  @in_fd is then -1, @in_offset 0 and @in_len their total length, and the
 *	request has BPE_F_TO_MEMORY or BPE_F_COUNT_ONLY.
 * @packed_hint: with BPE_F_TO_MEMORY, a guess at the bytes that the ids take on the
 *	link, or zero.  Too low a guess costs a round trip, and too high a guess traffic.
 *
 * The result is a little-endian 32-bit count, then that many ids.  With a
 * @record_mode a table follows at the next multiple of 4096 in the file, and
 * ends the result: 32 bits for each record, its number of ids or a
 * BPE_NVME_ENTRY_*.  With no record there is no table.
 *
 * With BPE_F_TO_MEMORY the result is only the ids, in the host's byte order.  A queue
 * reads the segments when the request is posted, and writes to @out_addr and @starts
 * when its completion is collected.
 */
struct bpe_tokenize {
	__u32		flags;
	__s32		in_fd;
	__s32		out_fd;
	__u32		pad;
	__aligned_u64	in_offset;
	__aligned_u64	in_len;
	__aligned_u64	out_offset;
	__aligned_u64	out_len;
	__aligned_u64	part_offset;
	__aligned_u64	part_len;
	__u8		vocab[BPE_VOCAB_SIZE];
	__aligned_u64	nr_tokens;
	__aligned_u64	out_bytes;
	__u32		reason;
	__u16		nvme_status;
	__u16		pad2;
	__u32		record_mode;
	__u32		eod;
	__u32		key_len;
	__u32		pad3;
	__u8		key[BPE_KEY_SIZE];
	__aligned_u64	nr_records;
	__aligned_u64	out_addr;
	__aligned_u64	segments;
	__aligned_u64	starts;
	__u32		nr_segments;
	__u32		packed_hint;
};

/**
 * struct bpe_decode_file - argument of BPE_IOC_DECODE
 * @codec: BPE_NVME_CODEC_* of <linux/bpe_nvme.h>: how the file is stored
 * @pad: zero
 * @start: the position of the first record: an offset in the decoded text or, with
 *	Parquet, a row
 * @stop: with Parquet the row before which to end, above @start; otherwise zero
 * @text_len: about how much decoded text to tokenize; at least 1
 * @position: out: the position after the last record of the result
 * @next_offset: out: where in the stored file the decoder reads next
 * @text_bytes: out: the decoded text that was tokenized
 * @ended: out: 1 if no record is left, and otherwise 0
 * @pad2: zero
 * @args: as for BPE_IOC_TOKENIZE, with a record mode, BPE_F_SKIP_BAD, an output file and
 *	no part.  The input range is the whole stored file.
 *
 * Tokenizes the next records of a compressed file or a table, of which there may be none
 * even before the end.  The open /dev/bpe keeps the device's decoder, so a call that
 * starts at the last one's @position goes on without decoding anything twice.
 */
struct bpe_decode_file {
	__u32			codec;
	__u32			pad;
	__aligned_u64		start;
	__aligned_u64		stop;
	__aligned_u64		text_len;
	__aligned_u64		position;
	__aligned_u64		next_offset;
	__aligned_u64		text_bytes;
	__u32			ended;
	__u32			pad2;
	struct bpe_tokenize	args;
};

#define BPE_ID_SIZE		128

/**
 * struct bpe_attach - argument of BPE_IOC_ATTACH and BPE_IOC_DETACH
 * @fd: the namespace's block device
 * @flags: zero
 * @reason: out: enum bpe_reason
 * @pad: zero
 * @id: to attach, the controller's struct bpe_nvme_id as Identify returned it.
 *	Without the magic in it the namespace gets the base form.
 *
 * Both need CAP_SYS_ADMIN.  Attaching again replaces @id.
 */
struct bpe_attach {
	__s32		fd;
	__u32		flags;
	__u32		reason;
	__u32		pad;
	__u8		id[BPE_ID_SIZE];
};

#define BPE_MAX_CONTROLLERS	32

#define BPE_ATTACH_F_AUTO	(1U << 0)	/* fail with ENXIO if the namespace was detached */
#define BPE_ATTACH_F_WITHDRAW	(1U << 1)	/* only take these controllers off its list */

/**
 * struct bpe_attach_paths - argument of BPE_IOC_ATTACH_PATHS
 * @flags: BPE_ATTACH_F_*
 * @nr_controllers: the number of @controllers.  With zero, as with BPE_IOC_ATTACH, every
 *	path may be sent commands until it answers Invalid Opcode.
 * @controllers: the only controllers whose paths may be sent commands.  Each is an open
 *	directory /sys/class/nvme/nvmeX, which should be opened before Identify is read.
 * @uuid: the namespace's UUID, or zeros.  A device with the fence writes no other namespace.
 * @args: as for BPE_IOC_ATTACH
 *
 * Attaching again replaces the list.  With none and the same id, the list stays.  A
 * namespace that has a list must be detached before it can get the base form.
 */
struct bpe_attach_paths {
	__u32			flags;
	__u32			nr_controllers;
	__s32			controllers[BPE_MAX_CONTROLLERS];
	__u8			uuid[16];
	struct bpe_attach	args;
};

/**
 * struct bpe_unfence - argument of BPE_IOC_UNFENCE
 * @fd: a namespace's block device, or -1 for the namespaces that have gone
 * @flags: zero
 * @released: out: the number of requests that were released
 * @reason: out: enum bpe_reason
 *
 * Ends the pins of the requests that wait for a fence at this moment.  The caller needs
 * CAP_SYS_ADMIN, and vouches that the device can no longer write for their lost commands.
 */
struct bpe_unfence {
	__s32		fd;
	__u32		flags;
	__u32		released;
	__u32		reason;
};

#define BPE_QUERY_F_PIN		(1U << 0)	/* also ask how the file is pinned */

#define BPE_QUERY_EXTENDED	(1U << 0)	/* the device has the extended form */
#define BPE_QUERY_RECORDS	(1U << 1)	/* it can split records */
/* With BPE_QUERY_F_PIN: why requests lock this input exclusively, which blocks its readers. */
#define BPE_QUERY_REFLINKED	(1U << 2)	/* XFS has marked it as reflinked */
#define BPE_QUERY_ATOMIC_WRITES	(1U << 3)	/* it takes atomic writes on XFS */
/* What both the module and the device support: */
#define BPE_QUERY_STRICT	(1U << 4)	/* BPE_F_STRICT */
#define BPE_QUERY_STAGE		(1U << 5)	/* BPE_F_TO_MEMORY, and one pass for new outputs */
#define BPE_QUERY_SEGMENTS	(1U << 6)	/* a text made of segments */
#define BPE_QUERY_SEQUENCES	(1U << 7)	/* BPE_F_SEQUENCES */
#define BPE_QUERY_STREAMS	(1U << 8)	/* BPE_IOC_DECODE, for gzip and zstd */
#define BPE_QUERY_PARQUET	(1U << 9)	/* and for Parquet */
/* A device beside another NVMe target: */
#define BPE_QUERY_NO_WRITES	(1U << 10)	/* it writes no output */
#define BPE_QUERY_UNFENCED	(1U << 11)	/* this file stays locked until it answers a fence */

/**
 * struct bpe_query - argument of BPE_IOC_QUERY
 * @fd: a regular file
 * @flags: zero or BPE_QUERY_F_PIN, which may write the file's dirty pages back
 * @reason: out: enum bpe_reason
 * @features: out: BPE_QUERY_*
 * @tokenize_flags: out: the BPE_F_* that this module knows
 * @block_size: out: the namespace's logical block size
 * @max_request: out: the most text that one request may tokenize
 * @max_to_memory: out: the same with BPE_F_TO_MEMORY.  It also bounds the total
 *	length of a request's segments.
 * @cut_context: out: the bytes of text that the device needs on each side of a cut
 *
 * Fails as BPE_IOC_TOKENIZE would for that kind of file in that place.  It
 * sends nothing to the device and does not look for holes.  BPE_QUERY_UNFENCED is
 * reported even with BPE_REASON_NOT_ATTACHED.
 */
struct bpe_query {
	__s32		fd;
	__u32		flags;
	__u32		reason;
	__u32		features;
	__u32		tokenize_flags;
	__u32		block_size;
	__aligned_u64	max_request;
	__u32		max_to_memory;
	__u32		cut_context;
};

/**
 * struct bpe_queue_setup - argument of BPE_IOC_QUEUE_SETUP
 * @depth: the number of descriptors, at least 1
 * @flags: zero
 * @reason: out: enum bpe_reason
 * @pad: zero
 *
 * Gives this open file its one queue.  From then on it polls readable while a
 * completion waits, and writable while a descriptor is free.
 */
struct bpe_queue_setup {
	__u32		depth;
	__u32		flags;
	__u32		reason;
	__u32		pad;
};

/**
 * struct bpe_sqe - a request for a queue
 * @tag: any value; its completion carries it
 * @args: as for BPE_IOC_TOKENIZE.  The fields marked "out" are ignored.
 */
struct bpe_sqe {
	__aligned_u64		tag;
	struct bpe_tokenize	args;
};

/**
 * struct bpe_cqe - the completion of a request
 * @tag: the request's tag
 * @nr_tokens: as in struct bpe_tokenize
 * @nr_records: as in struct bpe_tokenize
 * @out_bytes: as in struct bpe_tokenize
 * @error: 0, or the errno that BPE_IOC_TOKENIZE would have failed with, negated
 * @reason: as in struct bpe_tokenize
 * @nvme_status: as in struct bpe_tokenize
 * @pad: zero
 */
struct bpe_cqe {
	__aligned_u64	tag;
	__aligned_u64	nr_tokens;
	__aligned_u64	nr_records;
	__aligned_u64	out_bytes;
	__s32		error;
	__u32		reason;
	__u16		nvme_status;
	__u16		pad[3];
};

/**
 * struct bpe_batch - argument of BPE_IOC_SUBMIT and BPE_IOC_COLLECT
 * @entries: the address of an array of struct bpe_sqe, or of struct bpe_cqe
 * @entry_size: the size of that struct
 * @count: entries in the array
 * @done: out: how many were posted, or collected
 * @flags: zero
 * @reason: out: enum bpe_reason
 * @pad: zero
 *
 * Neither waits for a descriptor or a completion.  Each stops at the first
 * entry that it cannot process.  It fails only if that is the array's first entry,
 * and then it has changed nothing.  Finding no completion is not an error.
 */
struct bpe_batch {
	__aligned_u64	entries;
	__u32		entry_size;
	__u32		count;
	__u32		done;
	__u32		flags;
	__u32		reason;
	__u32		pad;
};

#define BPE_CANCEL_ALL	(1U << 0)	/* cancel every request; tag must be zero */

/**
 * struct bpe_cancel - argument of BPE_IOC_CANCEL
 * @tag: the tag of the requests to cancel
 * @flags: BPE_CANCEL_*
 * @cancelled: out: how many had not started, and now complete with ECANCELED
 * @started: out: how many have started, and keep running
 * @reason: out: enum bpe_reason
 */
struct bpe_cancel {
	__aligned_u64	tag;
	__u32		flags;
	__u32		cancelled;
	__u32		started;
	__u32		reason;
};

#define BPE_IOC_MAGIC		0xd5

#define BPE_IOC_TOKENIZE	_IOWR(BPE_IOC_MAGIC, 0, struct bpe_tokenize)
#define BPE_IOC_ATTACH		_IOWR(BPE_IOC_MAGIC, 1, struct bpe_attach)
#define BPE_IOC_DETACH		_IOWR(BPE_IOC_MAGIC, 2, struct bpe_attach)
#define BPE_IOC_QUERY		_IOWR(BPE_IOC_MAGIC, 3, struct bpe_query)
#define BPE_IOC_QUEUE_SETUP	_IOWR(BPE_IOC_MAGIC, 4, struct bpe_queue_setup)
#define BPE_IOC_SUBMIT		_IOWR(BPE_IOC_MAGIC, 5, struct bpe_batch)
#define BPE_IOC_COLLECT		_IOWR(BPE_IOC_MAGIC, 6, struct bpe_batch)
#define BPE_IOC_CANCEL		_IOWR(BPE_IOC_MAGIC, 7, struct bpe_cancel)
#define BPE_IOC_DECODE		_IOWR(BPE_IOC_MAGIC, 8, struct bpe_decode_file)
#define BPE_IOC_UNFENCE		_IOWR(BPE_IOC_MAGIC, 9, struct bpe_unfence)
#define BPE_IOC_ATTACH_PATHS	_IOWR(BPE_IOC_MAGIC, 10, struct bpe_attach_paths)

#endif /* _UAPI_LINUX_BPE_H */
