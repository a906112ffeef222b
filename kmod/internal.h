/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A request moves one way: validate (validate.c, segments.c, file.c), admit
 * (admit.c), pin (pin.c, lock.c, hold.c), map (extent.c, iomap.c), submit and
 * complete.  request.c drives those steps, and Documentation/internals.rst says
 * why they are safe.
 *
 * Submitting starts in base.c or, for the extended form, in extended.c, chunks.c,
 * fetch.c and stream.c, which share extended_cmd.c.  Below those are command.c,
 * link.c, paths.c, fence.c, budget.c and nvme.c.
 *
 * Functions return 0 or a negative errno.  reason.h explains their @why.
 */
#ifndef BPE_INTERNAL_H
#define BPE_INTERNAL_H

#include <linux/blkdev.h>
#include <linux/bpe.h>
#include <linux/bpe_nvme.h>
#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/ktime.h>
#include <linux/poll.h>
#include <linux/sizes.h>
#include <linux/uuid.h>
#include <linux/workqueue.h>

#include "reason.h"

#define BPE_F_EOD	(BPE_F_EOD_BEFORE | BPE_F_EOD_AFTER)
#define BPE_F_RECORDS	(BPE_F_EOD | BPE_F_SKIP_BAD | BPE_F_SEQUENCES)
/* The flags that pass unchanged from the ioctl to the command. */
#define BPE_F_WIRE	(BPE_F_SPECIAL | BPE_F_NO_BOS | BPE_F_COUNT_ONLY | BPE_F_NO_HEADER | \
			 BPE_F_U16 | BPE_F_RECORDS | BPE_F_STRICT)
#define BPE_F_ALL	(BPE_F_WIRE | BPE_F_PART | BPE_F_NO_NUL | BPE_F_TO_MEMORY | \
			 BPE_F_TEXT_AFTER)

/* A command with at most this much text is short, and the budget keeps places for it. */
#define BPE_MAX_SHORT	SZ_256K

/* A command's output extents must not overlap, so ids and table share no block. */
#define BPE_TABLE_ALIGN	4096

/* A range of bytes in a file. */
struct bpe_range {
	loff_t	pos;
	u64	len;
};

static inline loff_t bpe_range_end(struct bpe_range range)
{
	return range.pos + range.len;
}

struct bpe_count {
	u64	tokens;
	u64	records;
};

/* The name of a staged result. */
struct bpe_handle {
	u8	bytes[BPE_NVME_HANDLE_SIZE];
};

/* What the counting pass found for one chunk. */
struct bpe_chunk {
	struct bpe_count	count;
	struct bpe_handle	handle;
};

struct bpe_hold;

/**
 * struct bpe_file - an input or the output
 * @file: the open file; NULL for the output of a request that writes no file
 * @inode: its inode
 * @ops: its file system's operations for reporting extents
 * @exclusive: it is an input whose blocks may move under a shared lock
 * @hold: the hold that the request has joined for such an input, or NULL
 * @left: a hold that the request was the last to leave, and has yet to reap; or NULL
 * @locked: the request has its lock
 */
struct bpe_file {
	struct file		*file;
	struct inode		*inode;
	const struct iomap_ops	*ops;
	bool			exclusive;
	struct bpe_hold		*hold;
	struct bpe_hold		*left;
	bool			locked;
};

/**
 * struct bpe_span - a stretch of text that the device may read
 * @file: one of the request's inputs, or NULL for literal bytes
 * @range: where it lies in that file, or in the request's literals
 * @markup: control tokens match in it
 */
struct bpe_span {
	struct bpe_file		*file;
	struct bpe_range	range;
	bool			markup;
};

struct bpe_request;
struct bpe_share;
struct bpe_user;

/**
 * struct bpe_budget - the commands in flight for one namespace
 * @lock: protects every member but @nr_tags, and is taken in interrupts
 * @shares: a struct bpe_share for each user who has a request
 * @nr_tags: the queue depth of the path that was used last
 * @used: commands in flight
 * @nr_long: how many of those are long
 * @nr_steps: how many of the long ones are steps of streams
 * @long_bytes: bytes of text in the long ones
 * @clock: virtual time: the most bytes that any user had been served when one of
 *	their commands began
 */
struct bpe_budget {
	spinlock_t		lock;
	struct list_head	shares;
	u32			nr_tags;
	u32			used;
	u32			nr_long;
	u32			nr_steps;
	u64			long_bytes;
	u64			clock;
};

/**
 * struct bpe_slot - one command's place in a budget
 * @bytes: the size of the text that the command tokenizes
 * @step: the command is a step of a stream
 * @share: its user's share, or NULL if the command is sent outside the budget
 * @node: entry in the share's waiting list, until the slot is granted
 * @wait: where the request's worker waits for the slot
 * @granted: the command may be sent
 */
struct bpe_slot {
	u64			bytes;
	bool			step;
	struct bpe_share	*share;
	struct list_head	node;
	wait_queue_head_t	wait;
	bool			granted;
};

/* The controller nvme@number, for as long as its sysfs directory @dir has entries. */
struct bpe_controller {
	unsigned int		number;
	struct kernfs_node	*dir;
};

/**
 * struct bpe_paths - which paths to a namespace may be sent our commands
 * @offering: the controllers that offer them; protected by the namespace's gate
 * @nr: their number, or 0 if the administrator listed none, and so allowed all
 * @refused: a ring with the diskseq of each path that has answered Invalid Opcode
 * @nr_refusals: the position in that ring
 */
struct bpe_paths {
	struct bpe_controller	offering[BPE_MAX_CONTROLLERS];
	u32			nr;
	atomic64_t		refused[BPE_MAX_CONTROLLERS];
	atomic_t		nr_refusals;
};

/**
 * struct bpe_ns - an attached namespace
 * @node: entry in the list of attached namespaces
 * @ref: one for that list and one for each user
 * @diskseq: names the disk; unlike @devt it is never reused
 * @devt: only serves to drop the entries of disks that have gone
 * @id: the Identify data that the administrator passed
 * @nsid: the NVMe namespace id
 * @uuid: its UUID, or zeros if that is not known; protected by @gate
 * @block_shift: log2 of the logical block size
 * @extended: whether the device has the extended form
 * @features: what the device supports, as BPE_QUERY_* bits
 * @max_data: the largest transfer, in bytes
 * @max_staged_text: the most text whose result the device is asked to keep
 * @max_extents: the most extents in a list, such that two lists fit in a command
 * @max_text: the largest text window (extended form)
 * @max_record_text: the same with a record mode; 0 if the device has none
 * @cut_context: bytes of text that the device needs around a cut (extended form)
 * @max_deadline_ms: how far ahead of the device clock a deadline may be (extended form)
 * @gate: held for reading to send a command, so that none is sent after a detach
 * @attached: false after a detach; protected by @gate
 * @paths: the paths that may be used
 * @path_seq: diskseq of the path that last worked, or 0
 * @clock_lock: protects @clock and @clock_seen
 * @clock: a reading of the device clock
 * @clock_seen: a time by which the device clock had reached @clock
 * @budget: limits the commands in flight
 */
struct bpe_ns {
	struct list_head	node;
	struct kref		ref;
	u64			diskseq;
	dev_t			devt;
	struct bpe_nvme_id	id;
	u32			nsid;
	uuid_t			uuid;
	unsigned int		block_shift;
	bool			extended;
	u32			features;
	u32			max_data;
	u64			max_staged_text;
	u32			max_extents;
	u32			max_text;
	u32			max_record_text;
	u32			cut_context;
	u32			max_deadline_ms;
	struct rw_semaphore	gate;
	bool			attached;
	struct bpe_paths	paths;
	atomic64_t		path_seq;
	spinlock_t		clock_lock;
	u64			clock;
	ktime_t			clock_seen;
	struct bpe_budget	budget;
};

/**
 * struct bpe_link - one request's connection to its namespace
 * @req: that request; NULL for the link with which a namespace is attached
 * @ns: the namespace, to which the link's owner holds a reference
 * @disk: its disk, which the caller keeps open
 * @paths: the paths that it may use, if those are not the namespace's; or NULL
 * @path: the disk that takes the commands, referenced; NULL until one is found
 * @settled: when the last lost command can no longer begin a write; 0 if none was lost
 * @owes_fence: even after that, a write may be under way until a Fence succeeds
 * @status: the NVMe status of the first command that the device failed
 */
struct bpe_link {
	struct bpe_request	*req;
	struct bpe_ns		*ns;
	struct gendisk		*disk;
	const struct bpe_paths	*paths;
	struct gendisk		*path;
	ktime_t			settled;
	bool			owes_fence;
	u16			status;
};

/**
 * struct bpe_cmd - one NVMe command
 * @sqe: the command
 * @fetch: the same, if it is a Fetch
 * @fence: the same, if it is a Fence
 * @data: the two extent lists, then @params, then the key or the segments.  For a
 *	Fetch, the buffer to fill.
 * @data_len: bytes in @data
 * @params: NULL in the base form, and for a Fetch or a Fence
 * @slot: held from before it is sent until the driver completes it
 * @path_seq: diskseq of the path that it took
 * @sent: when its deadline was set
 * @timeout_ms: how far ahead that deadline was
 * @done: completed once the fields below are set
 * @started: false if the driver failed it without sending any of it
 * @ended: when the driver completed it
 * @status: status type and code
 * @result: dwords 0 and 1 of the completion
 */
struct bpe_cmd {
	union {
		struct bpe_nvme_cmd	sqe;
		struct bpe_nvme_fetch	fetch;
		struct bpe_nvme_fence	fence;
	};
	void			*data;
	unsigned int		data_len;
	struct bpe_nvme_params	*params;
	struct bpe_slot		slot;
	u64			path_seq;
	ktime_t			sent;
	unsigned int		timeout_ms;
	struct completion	done;
	bool			started;
	ktime_t			ended;
	u16			status;
	u64			result;
};

/**
 * struct bpe_pin - what a request holds on its files
 * @read_only: a read-only file system whose s_umount is held so that it stays so, or NULL
 * @written: the output may have changed under this pin
 * @must_prepare: no result was written, because the first req->out_bytes of the
 *	output have to be prepared before another attempt
 * @dirty: the range of the output that may be written under this pin
 */
struct bpe_pin {
	struct super_block	*read_only;
	bool			written;
	bool			must_prepare;
	struct bpe_range	dirty;
};

/**
 * struct bpe_fence - the state of a request that was answered while it owed a fence
 * @node: entry in the list of such requests
 * @waiting: its lost commands' deadlines have passed, so that only the fence is missing
 * @released: the administrator has vouched for the device instead
 */
struct bpe_fence {
	struct list_head	node;
	bool			waiting;
	bool			released;
};

/**
 * struct bpe_fetched - a staged result on its way to the caller's memory
 * @data: its start, in a buffer of @size bytes
 * @size: 0 until the buffer is allocated
 * @len: how many bytes have been fetched
 * @released: the device has been told to forget it
 */
struct bpe_fetched {
	struct bpe_nvme_staged	*data;
	size_t			size;
	size_t			len;
	bool			released;
};

struct bpe_stream;

/**
 * struct bpe_decoding - what BPE_IOC_DECODE adds to a request
 * @codec: as in struct bpe_decode_file; BPE_NVME_CODEC_NONE for any other request
 * @start: likewise
 * @stop: likewise
 * @text_len: likewise, but no more than the device can stage
 * @backed_off: a limit on @text_len after a failure, which stays with the stream; or 0
 * @stream: the stream, which the request owns, or NULL
 * @nr_steps: the steps that the request has taken
 * @nr_chunks: how many of them staged a result
 * @position: as in struct bpe_decode_file, after the last of those steps
 * @next_offset: likewise
 * @text_bytes: likewise
 * @ended: likewise
 */
struct bpe_decoding {
	u32			codec;
	u64			start;
	u64			stop;
	u64			text_len;
	u64			backed_off;
	struct bpe_stream	*stream;
	u32			nr_steps;
	u32			nr_chunks;
	u64			position;
	u64			next_offset;
	u64			text_bytes;
	bool			ended;
};

/**
 * struct bpe_request_ops - callbacks to the owner of a request's memory
 * @answer: called when the results are final.  It takes over one reference.
 * @release: called when the last reference has been dropped
 */
struct bpe_request_ops {
	void (*answer)(struct bpe_request *req);
	void (*release)(struct bpe_request *req);
};

/**
 * struct bpe_request - the state of one struct bpe_tokenize
 * @ref: one reference is held from bpe_submit() until the answer, and a worker
 *	that keeps the pin after that holds another
 * @ops: its owner's callbacks
 * @waiting: entry in its user's waiting list, until it starts
 * @work: runs it; the worker owns the pin and every member after @args
 * @abandoned: the caller has gone, so start nothing more
 * @cred: the caller's credentials, under which the worker acts
 * @mm: the address space that gets the result, if that goes to memory
 * @user: the user whose limits it counts against, from admission until it ends
 * @memory: the bytes of its buffers that are charged to @user until it is released
 * @share: that user's share of the namespace's budget, while the worker runs
 * @memcg: the caller's memory cgroup, to which the worker's memory is charged
 * @expires: no command starts after this
 * @args: a copy of the caller's arguments
 * @in: the input, unless the text is made of segments
 * @out: the output
 * @inputs: the distinct input files: @in, or those of the segments
 * @nr_inputs: their number
 * @span: @window of @in
 * @spans: all that the device may read: @span, or one for each segment
 * @nr_spans: their number
 * @literals: the bytes of the literal segments
 * @literals_len: their number
 * @link: the connection to the device
 * @text: the whole text, in @in or in the joined segments
 * @part: the range of the text to tokenize
 * @window: the text window, which is the range that the device may look at
 * @room: the output range, shortened to the file size limits
 * @pin: the state of the current pin
 * @fence: the state of its wait for a fence
 * @chunks: the chunks of @part, or NULL until they are counted
 * @staged: the device has kept the result, under @handle or those of @chunks
 * @handle: the name of a result that one command staged
 * @fetched: what has been fetched of that result
 * @decode: how the input is decoded; @text is then the stored file, and @window a step's
 * @modified: the output has changed
 * @lingers: the request was answered while the worker still held the pin
 * @count: tokens and records in the result
 * @out_bytes: size of the result
 * @err: 0 or a negative errno, set when the request is answered
 * @reason: the reason that goes with @err
 */
struct bpe_request {
	struct kref		ref;
	const struct bpe_request_ops *ops;
	struct list_head	waiting;
	struct work_struct	work;
	bool			abandoned;
	const struct cred	*cred;
	struct mm_struct	*mm;
	struct bpe_user		*user;
	size_t			memory;
	struct bpe_share	*share;
	struct mem_cgroup	*memcg;
	ktime_t			expires;
	struct bpe_tokenize	args;

	struct bpe_file		in;
	struct bpe_file		out;
	struct bpe_file		*inputs;
	u32			nr_inputs;
	struct bpe_span		span;
	struct bpe_span		*spans;
	u32			nr_spans;
	void			*literals;
	u32			literals_len;
	struct bpe_link		link;
	struct bpe_range	text;
	struct bpe_range	part;
	struct bpe_range	window;
	struct bpe_range	room;
	struct bpe_pin		pin;
	struct bpe_fence	fence;
	struct bpe_chunk	*chunks;
	bool			staged;
	struct bpe_handle	handle;
	struct bpe_fetched	fetched;
	struct bpe_decoding	decode;
	bool			modified;
	bool			lingers;

	struct bpe_count	count;
	u64			out_bytes;
	int			err;
	enum bpe_reason		reason;
};

#define bpe_for_each_input(f, req) \
	for ((f) = (req)->inputs; (f) < (req)->inputs + (req)->nr_inputs; (f)++)
#define bpe_for_each_span(span, req) \
	for ((span) = (req)->spans; (span) < (req)->spans + (req)->nr_spans; (span)++)

static inline struct gendisk *bpe_file_disk(const struct bpe_file *f)
{
	return f->inode->i_sb->s_bdev->bd_disk;
}

static inline bool bpe_range_fits(u64 offset, u64 len, u64 size)
{
	return offset <= size && len <= size - offset;
}

/* Whether the request's result is fetched.  Even when only counting, segments have their starts. */
static inline bool bpe_fetches(const struct bpe_tokenize *args)
{
	return (args->flags & BPE_F_TO_MEMORY) || args->nr_segments;
}

static inline bool bpe_ns_has_fence(const struct bpe_ns *ns)
{
	return ns->extended && (le32_to_cpu(ns->id.features) & BPE_NVME_FEAT_FENCE);
}

static inline bool bpe_cmd_is_tokenize(const struct bpe_cmd *cmd)
{
	return cmd->sqe.opcode == BPE_NVME_OPCODE;
}

static inline bool bpe_cmd_has_output(const struct bpe_cmd *cmd)
{
	return bpe_cmd_is_tokenize(cmd) && cmd->sqe.out_extents;
}

static inline bool bpe_cmd_is_step(const struct bpe_cmd *cmd)
{
	return cmd->params && cmd->params->codec;
}

static inline struct bpe_handle *bpe_cmd_handle(const struct bpe_cmd *cmd)
{
	return (struct bpe_handle *)cmd->params->handle;
}

/* No tokenizer gives more: Unicode normalization expands one byte to at most 11. */
static inline u64 bpe_max_tokens(u64 text_len)
{
	return 12 * text_len + 64;
}

/* The most text that one of the request's commands may look at. */
static inline u32 bpe_max_window(const struct bpe_request *req)
{
	return req->args.record_mode ? req->link.ns->max_record_text : req->link.ns->max_text;
}

/* The most text that the result can be of.  A last step may add its text and its entries. */
static inline u64 bpe_max_text(const struct bpe_request *req)
{
	if (req->decode.codec)
		return req->decode.text_len + 2ULL * req->link.ns->max_record_text;
	return req->window.len;
}

/* As much of the room as any result could take, in whole blocks of the base form. */
static inline struct bpe_range bpe_result_room(const struct bpe_request *req)
{
	u64 most = BPE_NVME_HEADER_SIZE + sizeof(u32) * bpe_max_tokens(bpe_max_text(req));

	if (req->args.record_mode)
		most += BPE_TABLE_ALIGN + sizeof(__le32) * bpe_max_text(req);
	most = round_up(most, 1U << req->link.ns->block_shift);
	return (struct bpe_range){ req->room.pos, min(req->room.len, most) };
}

/* Fails if the request should stop before its next step. */
static inline int bpe_request_check(const struct bpe_request *req, enum bpe_reason *why)
{
	if (READ_ONCE(req->abandoned))
		return -EINTR;
	return ktime_after(ktime_get(), req->expires) ? bpe_fail(why, BPE_REASON_TIMEOUT) : 0;
}

/* sync.c */
int bpe_tokenize(struct bpe_tokenize *args, enum bpe_reason *why);
int bpe_decode(struct file *file, struct bpe_decode_file *args, enum bpe_reason *why);

/* queue.c */
int bpe_queue_open(struct inode *inode, struct file *file);
int bpe_queue_setup(struct file *file, struct bpe_queue_setup *args, enum bpe_reason *why);
int bpe_queue_submit(struct file *file, struct bpe_batch *args, enum bpe_reason *why);
int bpe_queue_collect(struct file *file, struct bpe_batch *args, enum bpe_reason *why);
int bpe_queue_cancel(struct file *file, struct bpe_cancel *args, enum bpe_reason *why);
__poll_t bpe_queue_poll(struct file *file, struct poll_table_struct *table);
struct bpe_stream *bpe_queue_swap_stream(struct file *file, struct bpe_stream *stream);
int bpe_queue_close(struct inode *inode, struct file *file);

/* request.c */
void bpe_request_init(struct bpe_request *req, const struct bpe_tokenize *args,
		      const struct bpe_request_ops *ops);
void bpe_submit(struct bpe_request *req, bool may_wait);
void bpe_answer(struct bpe_request *req, int err, enum bpe_reason why);
struct bpe_cqe bpe_request_collect(const struct bpe_request *req);
void bpe_request_put(struct bpe_request *req);

/* validate.c */
int bpe_validate(struct bpe_request *req, enum bpe_reason *why);
int bpe_query(struct bpe_query *args, enum bpe_reason *why);

/* segments.c */
int bpe_segments_import(struct bpe_request *req, enum bpe_reason *why);
void bpe_segments_free(struct bpe_request *req);

/* admit.c */
int bpe_admit(struct bpe_request *req, bool may_wait, enum bpe_reason *why);
kuid_t bpe_user_uid(const struct bpe_user *user);
bool bpe_withdraw(struct bpe_request *req);
void bpe_retire(struct bpe_request *req);
int bpe_charge_memory(struct bpe_request *req, size_t bytes, enum bpe_reason *why);
void bpe_uncharge_memory(struct bpe_request *req);
int bpe_charge_descriptors(u32 nr, struct bpe_user **userp, enum bpe_reason *why);
void bpe_uncharge_descriptors(struct bpe_user *user, u32 nr);
int bpe_admit_init(void);
void bpe_admit_exit(void);

/* file.c */
int bpe_file_open(struct bpe_file *f, fmode_t mode, enum bpe_reason *why);
int bpe_file_get(struct bpe_file *f, int fd, fmode_t mode, enum bpe_reason *why);
void bpe_file_put(struct bpe_file *f);
int bpe_file_check(const struct bpe_file *f, bool output, enum bpe_reason *why);
int bpe_file_check_writable(const struct bpe_file *f, enum bpe_reason *why);
bool bpe_file_is_sync(const struct bpe_file *f);

/* hold.c */
void bpe_lock_patiently(struct inode *inode, bool exclusive);
struct bpe_hold *bpe_hold_join(struct inode *inode);
bool bpe_hold_try(struct bpe_hold *hold);
void bpe_hold_wait(struct bpe_hold *hold);
bool bpe_hold_leave(struct bpe_hold *hold);
void bpe_hold_reap(struct bpe_hold *hold);
int bpe_hold_init(void);
void bpe_hold_exit(void);

/* lock.c */
u32 bpe_lock_query(const struct bpe_file *f);
int bpe_lock_files(struct bpe_request *req, enum bpe_reason *why);
void bpe_unlock_inputs(struct bpe_request *req);
void bpe_unlock_files(struct bpe_request *req);

/* pin.c */
int bpe_pin(struct bpe_request *req, enum bpe_reason *why);
int bpe_pin_write(struct bpe_request *req, u64 len);
int bpe_unpin(struct bpe_request *req, enum bpe_reason *why);

/* prepare.c */
int bpe_prepared_len(const struct bpe_request *req, u64 *len, enum bpe_reason *why);
int bpe_prepare_later(struct bpe_request *req, u64 prepared, enum bpe_reason *why);
int bpe_prepare_output(struct bpe_request *req, enum bpe_reason *why);

/* zeroes.c */
int bpe_zero(const struct bpe_file *out, struct bpe_range range);

/* iomap.c */
enum bpe_extent_state {
	BPE_EXTENT_EMPTY,	/* a hole, or not yet allocated */
	BPE_EXTENT_UNWRITTEN,	/* allocated, and reads as zeros whatever it holds */
	BPE_EXTENT_SHARED,	/* written, and another file's too */
	BPE_EXTENT_OWN,		/* written, and this file's alone */
};

struct bpe_extent {
	enum bpe_extent_state	state;
	u64			addr;	/* in bytes, on the file system's block device */
	u64			len;
};

int bpe_iomap_open(struct bpe_file *f, enum bpe_reason *why);
int bpe_iomap(const struct bpe_file *f, loff_t pos, u64 len, struct bpe_extent *ext,
	      enum bpe_reason *why);
void bpe_iomap_exit(void);

/* extent.c */
int bpe_extent_span(const struct bpe_file *f, struct bpe_range *range,
		    enum bpe_extent_state least, enum bpe_reason *why);
int bpe_extent_list(const struct bpe_file *f, struct bpe_range *range,
		    enum bpe_extent_state least, u32 *nr, struct bpe_nvme_list *list,
		    enum bpe_reason *why);
int bpe_extent_read(const struct bpe_file *f, loff_t pos, void *buf, size_t len,
		    enum bpe_reason *why);
int bpe_extent_write(const struct bpe_file *f, loff_t pos, void *buf, size_t len,
		     enum bpe_reason *why);

/* header.c */
bool bpe_header_is_synced(const struct bpe_request *req);
int bpe_header_sync(const struct bpe_request *req);
int bpe_header_invalidate(struct bpe_request *req, enum bpe_reason *why);
int bpe_header_commit(struct bpe_request *req, u32 count, enum bpe_reason *why);
int bpe_header_before_prepare(struct bpe_request *req, u64 prepared, enum bpe_reason *why);

/* extended_cmd.c */
u64 bpe_ids_size(u32 flags, u64 nr_tokens);
loff_t bpe_table_pos(const struct bpe_request *req);
int bpe_extended_build(struct bpe_cmd *cmd, const struct bpe_request *req, struct bpe_range part,
		       struct bpe_range *out, struct bpe_range table, u32 flags,
		       enum bpe_reason *why);
int bpe_segments_build(struct bpe_cmd *cmd, const struct bpe_request *req, u32 flags,
		       enum bpe_reason *why);
int bpe_stored_build(struct bpe_cmd *cmd, const struct bpe_request *req, u64 wanted, u32 flags,
		     enum bpe_reason *why);
void bpe_fetch_build(struct bpe_cmd *cmd, const struct bpe_ns *ns, const struct bpe_handle *handle,
		     void *data, u32 offset, u32 len, u32 flags);
int bpe_commit_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		     const struct bpe_handle *handle, struct bpe_range *out,
		     struct bpe_range table, u32 flags, enum bpe_reason *why);
bool bpe_should_stage(const struct bpe_request *req, u64 prepared);
int bpe_extended_finish(struct bpe_request *req, struct bpe_cmd *cmd, bool retry,
			struct bpe_count *count, enum bpe_reason *why);
int bpe_extended_count(struct bpe_request *req, struct bpe_count count, u64 prepared,
		       enum bpe_reason *why);

/* extended.c */
int bpe_extended_run(struct bpe_request *req, enum bpe_reason *why);

/* chunks.c */
u32 bpe_chunk_size(const struct bpe_request *req);
int bpe_chunks_run(struct bpe_request *req, u64 prepared, enum bpe_reason *why);
int bpe_chunks_commit(struct bpe_request *req, enum bpe_reason *why);

/* fetch.c */
int bpe_fetch_stage(struct bpe_request *req, enum bpe_reason *why);
int bpe_fetch_rest(struct bpe_request *req, enum bpe_reason *why);
int bpe_fetch_deliver(const struct bpe_request *req);

/* stream.c */
int bpe_stream_begin(struct bpe_request *req);
bool bpe_stream_next(struct bpe_request *req);
int bpe_stream_step(struct bpe_request *req, enum bpe_reason *why);
int bpe_stream_advance(struct bpe_request *req, enum bpe_reason *why);
void bpe_stream_drop(struct bpe_request *req);
void bpe_stream_close(struct bpe_stream *stream);
int bpe_stream_init(void);
void bpe_stream_exit(void);

/* base.c */
int bpe_base_check(const struct bpe_request *req, enum bpe_reason *why);
int bpe_base_run(struct bpe_request *req, enum bpe_reason *why);

/* command.c */
int bpe_cmd_alloc(struct bpe_cmd *cmd, const struct bpe_ns *ns, u32 nr_in, u32 nr_out,
		  u32 extra);
int bpe_cmd_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		  struct bpe_range *in, struct bpe_range *out, struct bpe_range table, u32 extra,
		  enum bpe_reason *why);
int bpe_cmd_build_segments(struct bpe_cmd *cmd, const struct bpe_request *req,
			   enum bpe_reason *why);
void bpe_cmd_free(struct bpe_cmd *cmd);

/* link.c */
int bpe_link_connect(struct bpe_link *link, enum bpe_reason *why);
void bpe_link_close(struct bpe_link *link);
int bpe_link_send(struct bpe_link *link, struct bpe_cmd *cmd, enum bpe_reason *why);
int bpe_link_wait(struct bpe_link *link, struct bpe_cmd *cmd, bool retry, enum bpe_reason *why);
bool bpe_link_fence(struct bpe_link *link, const u8 *fence_id);
bool bpe_link_tell(struct bpe_link *link, struct gendisk *path, struct bpe_cmd *cmd);
bool bpe_link_settled(const struct bpe_link *link);
void bpe_link_await_deadlines(const struct bpe_link *link);
bool bpe_link_settle(struct bpe_link *link);

/* paths.c */
int bpe_paths_import(struct bpe_paths *paths, const struct bpe_attach_paths *args,
		     enum bpe_reason *why);
void bpe_paths_free(struct bpe_paths *paths);
void bpe_paths_update(struct bpe_ns *ns, struct bpe_ns *from);
void bpe_paths_withdraw(struct bpe_ns *ns, const struct bpe_paths *lacking);
bool bpe_path_is_listed(const struct bpe_paths *paths, struct gendisk *path);
bool bpe_path_has_refused(const struct bpe_paths *paths, u64 path_seq);
void bpe_path_note_refusal(struct bpe_paths *paths, u64 path_seq);
void bpe_paths_forget_refusals(struct bpe_paths *paths);

/* fence.c */
void bpe_fence_announce(struct bpe_request *req);
void bpe_fence_wait(struct bpe_request *req);
bool bpe_fence_pins(const struct inode *inode);
int bpe_unfence(struct bpe_unfence *args, enum bpe_reason *why);

/* budget.c */
void bpe_budget_init(struct bpe_budget *budget);
struct bpe_share *bpe_share_get(struct bpe_budget *budget, const struct bpe_user *user);
void bpe_share_put(struct bpe_share *share);
int bpe_slot_get(struct bpe_slot *slot, const struct bpe_request *req, enum bpe_reason *why);
void bpe_slot_put(struct bpe_slot *slot);

/* nvme.c */
int bpe_nvme_check_disk(struct gendisk *disk, enum bpe_reason *why);
int bpe_nvme_nsid(struct block_device *bdev, u32 *nsid, enum bpe_reason *why);
struct gendisk *bpe_nvme_find_path(struct gendisk *disk,
				   bool (*match)(struct gendisk *path, void *data), void *data);
bool bpe_nvme_path_controller(const struct gendisk *path, unsigned int *number);
bool bpe_nvme_any_disk(struct gendisk *known, bool (*match)(struct gendisk *disk, void *data),
		       void *data);
u32 bpe_nvme_nr_tags(const struct request *rq);
struct request *bpe_nvme_alloc(struct gendisk *path, const struct bpe_cmd *cmd);
int bpe_nvme_submit(struct request *rq, struct bpe_cmd *cmd, unsigned int timeout_ms,
		    enum bpe_reason *why);

/* namespace.c */
int bpe_ns_attach(struct bpe_attach_paths *args, enum bpe_reason *why);
int bpe_ns_detach(struct bpe_attach *args, enum bpe_reason *why);
int bpe_ns_change(int fd,
		  int (*change)(struct block_device *bdev, void *data, enum bpe_reason *why),
		  void *data, enum bpe_reason *why);
int bpe_ns_get(struct gendisk *disk, struct bpe_ns **nsp, enum bpe_reason *why);
void bpe_ns_put(struct bpe_ns *ns);
void bpe_ns_exit(void);

/* stats.c */
extern const struct attribute_group *bpe_stats_groups[];
void bpe_stats_in_flight(int change);
void bpe_stats_waiting(int change);
void bpe_stats_fencing(int change);
void bpe_stats_fenced(void);
void bpe_stats_released(void);
void bpe_stats_command(void);
void bpe_stats_filled(u64 bytes);
void bpe_stats_zeroed(u64 bytes);
void bpe_stats_request(const struct bpe_request *req);

#endif /* BPE_INTERNAL_H */
