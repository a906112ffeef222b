/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * NVMe vendor commands 0xD5, Tokenize, 0xD6, Fetch, and 0xD4, Fence: the wire format.
 * Documentation/protocol.rst is the specification.
 *
 * "Window" here means the text window: the text that a command may look at.
 */
#ifndef _UAPI_LINUX_BPE_NVME_H
#define _UAPI_LINUX_BPE_NVME_H

#include <linux/types.h>

#define BPE_NVME_OPCODE		0xd5
#define BPE_NVME_MAX_EXTENTS	4096		/* in each list */
#define BPE_NVME_EXTENDED	0x31455042	/* "BPE1" */
#define BPE_NVME_VOCAB_SIZE	16
#define BPE_NVME_HANDLE_SIZE	16
#define BPE_NVME_FENCE_ID_SIZE	16

/* The submission queue entry.  @form and @params_offset are 0 in the base form. */
struct bpe_nvme_cmd {
	__u8	opcode;
	__u8	flags;
	__u16	command_id;
	__le32	nsid;
	__le32	form;			/* cdw2: 0 or BPE_NVME_EXTENDED */
	__le32	params_offset;		/* cdw3: where struct bpe_nvme_params is in the data */
	__le64	metadata;
	__le64	dptr[2];
	__le32	in_list_offset;		/* cdw10: always 0 */
	__le32	out_list_offset;	/* cdw11 */
	__le32	in_extents;		/* cdw12 */
	__le32	out_extents;		/* cdw13 */
	__le32	in_blocks;		/* cdw14 */
	__le32	out_blocks;		/* cdw15 */
};

/* Logical blocks, counted from the start of the namespace. */
struct bpe_nvme_extent {
	__le64	start;
	__le64	nr_blocks;
};

struct bpe_nvme_list {
	__le64	nr_extents;
	__le64	nr_blocks;
	struct bpe_nvme_extent extents[];
};

/*
 * A result is a 32-bit count and then the ids.  The count has this value while
 * the ids are incomplete.
 */
#define BPE_NVME_HEADER_SIZE	4
#define BPE_NVME_NO_RESULT	0xffffffffU

#define BPE_NVME_F_SPECIAL	(1U << 0)	/* match special tokens */
#define BPE_NVME_F_NO_BOS	(1U << 1)	/* drop the model's BOS */
#define BPE_NVME_F_COUNT_ONLY	(1U << 2)	/* write no result */
#define BPE_NVME_F_NO_HEADER	(1U << 3)	/* ids without the count */
#define BPE_NVME_F_U16		(1U << 4)	/* 16-bit ids */
#define BPE_NVME_F_TEXT_BEFORE	(1U << 5)	/* the text begins before the window */
#define BPE_NVME_F_TEXT_AFTER	(1U << 6)	/* the text ends after the window */
/* Only with a record mode: */
#define BPE_NVME_F_EOD_BEFORE	(1U << 7)	/* eod goes before each document */
#define BPE_NVME_F_EOD_AFTER	(1U << 8)	/* eod goes after each document */
#define BPE_NVME_F_SKIP_BAD	(1U << 9)	/* mark a bad record in the table, and go on */
/* Only with BPE_NVME_FEAT_STRICT: */
#define BPE_NVME_F_STRICT	(1U << 10)	/* match no control token */
/* Only with BPE_NVME_FEAT_STAGE: */
#define BPE_NVME_F_STAGE	(1U << 11)	/* keep a result that is not written */
#define BPE_NVME_F_COMMIT	(1U << 12)	/* write a staged result; there is no text */
/* Only with BPE_NVME_FEAT_SEQUENCES and a record mode: */
#define BPE_NVME_F_SEQUENCES	(1U << 13)	/* a document is any number of sequences */
/* Only with BPE_NVME_FEAT_FENCE: */
#define BPE_NVME_F_WILL_FENCE	(1U << 14)	/* the host sends Fence if this command is lost */

/* How the text divides into documents: struct bpe_nvme_params.record_mode. */
#define BPE_NVME_RECORD_NONE		0	/* it is one document */
#define BPE_NVME_RECORD_SEPARATOR	1	/* the key's bytes end a document */
#define BPE_NVME_RECORD_JSONL		2	/* an object per line; the key names a field */

#define BPE_NVME_MAX_KEY		128

/* How the file of a stream is stored: struct bpe_nvme_params.codec. */
#define BPE_NVME_CODEC_NONE		0	/* the command is not a step of a stream */
#define BPE_NVME_CODEC_GZIP		1
#define BPE_NVME_CODEC_ZSTD		2
#define BPE_NVME_CODEC_PARQUET		3	/* with RECORD_JSONL; the key names a column */

/*
 * With a record mode the report is a table of __le32, one for each record: the
 * number of its ids, or one of these values, which say why it is not a document.
 * BPE_NVME_ENTRY_BLANK is not an error.  The values after it are errors.
 */
#define BPE_NVME_ENTRY_BLANK		0xffffff00U	/* a blank record */
#define BPE_NVME_ENTRY_SYNTAX		0xffffff01U	/* not JSON */
#define BPE_NVME_ENTRY_TRUNCATED	0xffffff02U	/* the line ends inside the object */
#define BPE_NVME_ENTRY_TRAILING		0xffffff03U	/* something follows the object */
#define BPE_NVME_ENTRY_ARRAY		0xffffff04U	/* an array instead of an object */
#define BPE_NVME_ENTRY_NOT_OBJECT	0xffffff05U	/* neither an object nor an array */
#define BPE_NVME_ENTRY_TOO_DEEP		0xffffff06U	/* nested more than 1,024 deep */
#define BPE_NVME_ENTRY_NO_FIELD		0xffffff07U
#define BPE_NVME_ENTRY_NOT_STRING	0xffffff08U	/* the field is not a string */
#define BPE_NVME_ENTRY_NOT_UTF8		0xffffff09U	/* the field is not valid UTF-8 */
#define BPE_NVME_ENTRY_SURROGATE	0xffffff0aU	/* the field has a lone surrogate */

/*
 * With BPE_NVME_F_SEQUENCES, an entry from this value up to but not including
 * BPE_NVME_ENTRY_BLANK is a sequence of (entry - BPE_NVME_ENTRY_MORE) ids whose record
 * goes on in the next entry.  A plain count ends the document, and 0 adds no sequence.
 */
#define BPE_NVME_ENTRY_MORE		0x80000000U

/**
 * struct bpe_nvme_params - the extended form's parameter block
 * @size: bytes in this block.  It only grows; a device takes missing fields as
 *	zero, and refuses non-zero bytes that it does not know.
 * @flags: BPE_NVME_F_*
 * @deadline: a time on the device clock, in ms.  From then on this command
 *	writes nothing.
 * @vocab: the vocabulary's fingerprint, or zeros for the device's default
 * @text_offset: where the text window starts, in bytes into the input
 *	extents
 * @text_len: bytes in the window
 * @part_offset: where the part to tokenize starts, in bytes into the window
 * @part_len: bytes in the part.  Both of its ends move forward to the next
 *	cut, so adjacent parts together give the ids of one pass.
 * @out_offset: where the result starts, in bytes into the output extents
 * @out_len: the room for it
 * @report_offset: where struct bpe_nvme_report or the table of records goes, in
 *	bytes into the output extents
 * @report_len: the room for it, or 0 for no report
 * @record_mode: BPE_NVME_RECORD_*
 * @key_offset: where the separator or field name lies, in bytes into the data
 * @key_len: its length, from 1 to BPE_NVME_MAX_KEY
 * @eod: the id for BPE_NVME_F_EOD_*; without them zero
 * @handle: with BPE_NVME_F_STAGE or BPE_NVME_F_COMMIT, the staged result's name
 * @segments_offset: where an array of struct bpe_nvme_segment lies, in bytes into
 *	the data
 * @nr_segments: its length.  If this is not zero, the window is the segments joined.
 * @codec: BPE_NVME_CODEC_*.  If this is not zero, the command is a step of a stream: the
 *	window holds bytes of a stored file, and @part_len is how much text to yield.
 *	Otherwise the fields from here to @previous are zero.
 * @user: any number that stands for one of the host's users, so that they can share
 *	the device's decoders fairly
 * @file_size: the size of that file
 * @file_offset: where the window lies in it
 * @start: the stream's first position: an offset in the decoded text, or a row
 * @stop: with Parquet the row before which the stream ends; otherwise zero
 * @previous: the handle of the stream's last step, or zeros to open a stream
 * @fence_id: with BPE_NVME_F_WILL_FENCE, the device that the host would send Fence to;
 *	otherwise zeros
 * @ns_uuid: with BPE_NVME_F_WILL_FENCE, the UUID of the namespace that the extents belong
 *	to, or zeros if the host does not know it; otherwise zeros
 */
struct bpe_nvme_params {
	__le32	size;
	__le32	flags;
	__le64	deadline;
	__u8	vocab[BPE_NVME_VOCAB_SIZE];
	__le64	text_offset;
	__le64	text_len;
	__le64	part_offset;
	__le64	part_len;
	__le64	out_offset;
	__le64	out_len;
	__le64	report_offset;
	__le64	report_len;
	__le32	record_mode;
	__le32	key_offset;
	__le32	key_len;
	__le32	eod;
	__u8	handle[BPE_NVME_HANDLE_SIZE];
	__le32	segments_offset;
	__le32	nr_segments;
	__le32	codec;
	__le32	user;
	__le64	file_size;
	__le64	file_offset;
	__le64	start;
	__le64	stop;
	__u8	previous[BPE_NVME_HANDLE_SIZE];
	__u8	fence_id[BPE_NVME_FENCE_ID_SIZE];
	__u8	ns_uuid[16];
};

#define BPE_NVME_PARAMS_SIZE_V1	112
#define BPE_NVME_PARAMS_SIZE_V2	136
#define BPE_NVME_PARAMS_SIZE_V3	192
#define BPE_NVME_PARAMS_SIZE_V4	224

#define BPE_NVME_MAX_SEGMENTS	4096

#define BPE_NVME_SEG_LITERAL	(1U << 0)	/* the bytes are in the command's data */
#define BPE_NVME_SEG_MARKUP	(1U << 1)	/* control tokens match here */

/**
 * struct bpe_nvme_segment - one stretch of a window
 * @offset: where it starts, in bytes into the input extents, or with
 *	BPE_NVME_SEG_LITERAL into the data
 * @len: its length, at least 1
 * @flags: BPE_NVME_SEG_*
 */
struct bpe_nvme_segment {
	__le64	offset;
	__le32	len;
	__le32	flags;
};

#define BPE_NVME_FETCH_OPCODE	0xd6

#define BPE_NVME_FETCH_WAIT	(1U << 0)	/* the Stage may not have arrived yet */
#define BPE_NVME_FETCH_RELEASE	(1U << 1)	/* forget the result afterwards */
#define BPE_NVME_FETCH_STREAM	(1U << 2)	/* address the stream instead of the result */

/* How long a Fetch with BPE_NVME_FETCH_WAIT waits for its Stage to arrive. */
#define BPE_NVME_FETCH_WAIT_MS	1000

/* The submission queue entry of Fetch, which reads @len bytes at @offset of a staged result. */
struct bpe_nvme_fetch {
	__u8	opcode;
	__u8	flags;
	__u16	command_id;
	__le32	nsid;
	__le32	fetch_flags;			/* cdw2: BPE_NVME_FETCH_* */
	__le32	reserved;
	__le64	metadata;
	__le64	dptr[2];
	__u8	handle[BPE_NVME_HANDLE_SIZE];	/* cdw10 to cdw13 */
	__le32	offset;				/* cdw14 */
	__le32	len;				/* cdw15 */
};

#define BPE_NVME_FENCE_OPCODE	0xd4

/* How long a Fence waits for earlier writes before it ends with BPE_NVME_SC_BUSY. */
#define BPE_NVME_FENCE_WAIT_MS	1000

/* The submission queue entry of Fence, which succeeds once all earlier writes have ended. */
struct bpe_nvme_fence {
	__u8	opcode;
	__u8	flags;
	__u16	command_id;
	__le32	nsid;
	__le32	reserved[2];
	__le64	metadata;
	__le64	dptr[2];
	__u8	fence_id[BPE_NVME_FENCE_ID_SIZE];	/* cdw10 to cdw13 */
	__le32	reserved2[2];
};

/* The entry of a segment whose first byte was not among those tokenized. */
#define BPE_NVME_NO_START	0xffffffffU

/**
 * struct bpe_nvme_staged - a staged result, as Fetch reads it
 * @nr_tokens: the number of ids
 * @nr_entries: the length of @entries
 * @id_bits: the width of an id: the fewest bits, at least 1, that hold the
 *	vocabulary's largest id
 * @reserved: zero
 * @entries: for each segment, the index of the id that holds its first byte.  With
 *	a record mode, the table.
 *
 * The ids follow as one little-endian run of bits: id i begins at bit i * @id_bits.
 */
struct bpe_nvme_staged {
	__le32	nr_tokens;
	__le32	nr_entries;
	__le32	id_bits;
	__le32	reserved;
	__le32	entries[];
};

#define BPE_NVME_PROGRESS_END	(1U << 0)	/* the stream has yielded its last record */

/**
 * struct bpe_nvme_progress - a stream after a step, as BPE_NVME_FETCH_STREAM reads it
 * @next_offset: where in the file the next step's window must start; at most its size
 * @position: the position after the last record that was yielded, or else the start
 * @text_bytes: the text of this step's records.  With Parquet, the bytes of their strings.
 * @flags: BPE_NVME_PROGRESS_*
 * @reserved: zero
 */
struct bpe_nvme_progress {
	__le64	next_offset;
	__le64	position;
	__le64	text_bytes;
	__le32	flags;
	__le32	reserved;
};

/**
 * struct bpe_nvme_report - what does not fit in a completion
 * @nr_tokens: ids in the result
 * @text_start: the first byte consumed, in bytes into the window
 * @text_end: the byte after the last
 * @reserved: zero
 */
struct bpe_nvme_report {
	__le64	nr_tokens;
	__le64	text_start;
	__le64	text_end;
	__le64	reserved;
};

/*
 * On success the extended form's 64-bit completion result is the token count
 * with this bit, which a device that took the command for the base form would
 * not set.  With a record mode the count has 32 bits, and the number of records
 * lies above it.
 */
#define BPE_NVME_RESULT_VALID		(1ULL << 63)
#define BPE_NVME_RESULT_RECORDS_SHIFT	32

/* Vendor specific statuses (type 7), and what the completion result then holds. */
#define BPE_NVME_SC_TOO_SMALL		0x7c0	/* the out_len needed */
#define BPE_NVME_SC_NO_VOCAB		0x7c1
#define BPE_NVME_SC_DEADLINE		0x7c2	/* the device clock */
#define BPE_NVME_SC_NO_CUT		0x7c3
#define BPE_NVME_SC_ID_TOO_WIDE		0x7c4
#define BPE_NVME_SC_BAD_RECORD		0x7c5	/* its offset in the window */
#define BPE_NVME_SC_REPORT_TOO_SMALL	0x7c6	/* the report_len needed */
#define BPE_NVME_SC_BAD_BYTE		0x7c7
#define BPE_NVME_SC_NO_HANDLE		0x7c8
#define BPE_NVME_SC_BAD_FILE		0x7c9
#define BPE_NVME_SC_DECODER_FAILED	0x7ca
#define BPE_NVME_SC_BUSY		0x7cb

/* Discovery: struct bpe_nvme_id lies at this offset of Identify Controller. */
#define BPE_NVME_ID_OFFSET	3072
#define BPE_NVME_ID_MAGIC	"BPE-0xD5"

#define BPE_NVME_FEAT_REPORT	(1U << 0)
#define BPE_NVME_FEAT_RECORDS	(1U << 1)
#define BPE_NVME_FEAT_STRICT	(1U << 2)
#define BPE_NVME_FEAT_STAGE	(1U << 3)	/* Stage, Fetch and Commit */
#define BPE_NVME_FEAT_SEGMENTS	(1U << 4)	/* only with BPE_NVME_FEAT_STAGE */
#define BPE_NVME_FEAT_SEQUENCES	(1U << 5)	/* only with BPE_NVME_FEAT_RECORDS */
#define BPE_NVME_FEAT_STREAMS	(1U << 6)	/* gzip and zstd; only with RECORDS and STAGE */
#define BPE_NVME_FEAT_PARQUET	(1U << 7)	/* only with BPE_NVME_FEAT_STREAMS */
#define BPE_NVME_FEAT_FENCE	(1U << 8)	/* the deadline alone does not order its writes */
#define BPE_NVME_FEAT_READ_ONLY	(1U << 9)	/* it refuses every command that may write */

/**
 * struct bpe_nvme_id - how a device advertises the extended form
 * @magic: BPE_NVME_ID_MAGIC, without a terminator
 * @params_size: the largest parameter block whose fields the device knows
 * @features: BPE_NVME_FEAT_*
 * @max_text: the largest window, in bytes
 * @max_extents: the most extents in a list
 * @cut_context: bytes that a window must hold before its part, with
 *	BPE_NVME_F_TEXT_BEFORE
 * @max_deadline_ms: how far ahead of the device clock a deadline may lie
 * @nr_vocabs: entries in the vocabulary log
 * @max_record_text: the largest window with a record mode; at least @max_text
 * @max_staged: the bytes of staged results that the device keeps for one host
 * @fence_id: with BPE_NVME_FEAT_FENCE, names the device across its restarts, and is not
 *	all zeros; otherwise zeros
 * @reserved: zero
 */
struct bpe_nvme_id {
	__u8	magic[8];
	__le32	params_size;
	__le32	features;
	__le64	max_text;
	__le32	max_extents;
	__le32	cut_context;
	__le32	max_deadline_ms;
	__le32	nr_vocabs;
	__le64	max_record_text;
	__le64	max_staged;
	__u8	fence_id[BPE_NVME_FENCE_ID_SIZE];
	__u8	reserved[56];
};

/* An array of struct bpe_nvme_vocab, the default first. */
#define BPE_NVME_LOG_VOCABS	0xd5

struct bpe_nvme_vocab {
	__u8	fingerprint[BPE_NVME_VOCAB_SIZE];
	__le32	nr_ids;
	__le32	bos;			/* all ones if the model adds none */
	__u8	reserved[40];
	char	name[64];		/* for display; padded with NUL */
};

/* Optional: struct bpe_nvme_counters, for all hosts since the device started. */
#define BPE_NVME_LOG_COUNTERS	0xd6

struct bpe_nvme_counters {
	__le64	link_rx_bytes;		/* all that the transport received */
	__le64	link_tx_bytes;		/* all that it sent */
	__le64	read_bytes;		/* data of Read commands */
	__le64	write_bytes;		/* data of Write commands */
	__le64	read_cmds;
	__le64	write_cmds;
	__le64	flush_cmds;
	__le64	tokenize_cmds;
	__le64	tokenize_errors;
	__le64	text_bytes;		/* tokenized by successful commands */
	__le64	tokens;			/* produced or counted by those commands */
	__le64	tokenize_active;	/* received and not yet ended */
	__le64	fetch_cmds;
	__le64	staged_bytes;		/* held at this moment */
	__u8	reserved[400];
};

#endif /* _UAPI_LINUX_BPE_NVME_H */
