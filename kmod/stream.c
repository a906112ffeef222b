// SPDX-License-Identifier: GPL-2.0
/*
 * A compressed file or a table, which the device decodes in the steps of a stream.
 *
 * Each step has a pin of its own, over the window that the decoder asked for, and
 * stages its records as one chunk.  chunks.c commits them.
 *
 * A stream holds bytes of the file from one step to the next, and only the handle of its
 * last step names it.  That handle is kept only if the step completed under the pin.
 * A stream has one owner at a time: a request, or between requests an open /dev/bpe.
 */
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "internal.h"

#define BPE_STEP_TEXT	SZ_8M
#define BPE_STEP_WINDOW	SZ_16M
/* This ends a request that yields little, as when the decoder skips to its start. */
#define BPE_MAX_STEPS	32

/* What a request must have in common with a stream to continue it.  There is no padding. */
struct bpe_stream_key {
	u64			ino;
	u32			dev;
	u32			generation;
	struct bpe_range	file;
	u64			stop;
	u32			codec;
	u32			flags;
	u32			record_mode;
	u32			eod;
	u64			key_len;
	u8			key[BPE_KEY_SIZE];
	u8			vocab[BPE_VOCAB_SIZE];
};

/**
 * struct bpe_stream - a decoder on the device
 * @key: what it decodes, and how
 * @ns: its namespace, referenced
 * @path: the path of its last step, referenced; NULL if the device holds nothing for it
 * @handle: the handle of that step, or zeros before the first
 * @start: the position at which it was opened
 * @position: the position after its last record
 * @next_offset: where in the file its next window starts
 * @backed_off: as in struct bpe_decoding
 * @work: closes it
 */
struct bpe_stream {
	struct bpe_stream_key	key;
	struct bpe_ns		*ns;
	struct gendisk		*path;
	struct bpe_handle	handle;
	u64			start;
	u64			position;
	u64			next_offset;
	u64			backed_off;
	struct work_struct	work;
};

/* Closing is outside the budget, so only one stream is closed at a time. */
static struct workqueue_struct *bpe_close_wq;

static void bpe_stream_set_path(struct bpe_stream *stream, struct gendisk *path)
{
	if (path)
		get_device(disk_to_dev(path));
	if (stream->path)
		put_disk(stream->path);
	stream->path = path;
}

static void bpe_progress_build(struct bpe_cmd *cmd, const struct bpe_stream *stream,
			       struct bpe_nvme_progress *progress, u32 flags)
{
	bpe_fetch_build(cmd, stream->ns, &stream->handle, progress, 0, sizeof(*progress),
			BPE_NVME_FETCH_STREAM | flags);
}

/* If the device cannot be told, it drops the stream once that has been idle for long. */
static void bpe_stream_close_work(struct work_struct *work)
{
	struct bpe_stream *stream = container_of(work, struct bpe_stream, work);
	struct bpe_nvme_progress *progress = kzalloc(sizeof(*progress), GFP_KERNEL);
	struct bpe_cmd cmd;

	if (progress && stream->path) {
		bpe_progress_build(&cmd, stream, progress, BPE_NVME_FETCH_RELEASE);
		bpe_link_tell(&(struct bpe_link){ .ns = stream->ns }, stream->path, &cmd);
	}
	kfree(progress);
	bpe_stream_set_path(stream, NULL);
	bpe_ns_put(stream->ns);
	kfree(stream);
}

/* This does not wait.  @stream may be NULL. */
void bpe_stream_close(struct bpe_stream *stream)
{
	if (stream)
		queue_work(bpe_close_wq, &stream->work);
}

static void bpe_stream_key(struct bpe_stream_key *key, const struct bpe_request *req)
{
	const struct bpe_tokenize *args = &req->args;

	*key = (struct bpe_stream_key){
		.ino		= req->in.inode->i_ino,
		.dev		= req->in.inode->i_sb->s_dev,
		.generation	= req->in.inode->i_generation,
		.file		= req->text,
		.stop		= req->decode.stop,
		.codec		= req->decode.codec,
		.flags		= args->flags & BPE_F_WIRE & ~(BPE_F_NO_HEADER | BPE_F_U16),
		.record_mode	= args->record_mode,
		.eod		= args->eod,
		.key_len	= args->key_len,
	};
	memcpy(key->key, args->key, sizeof(key->key));
	memcpy(key->vocab, args->vocab, sizeof(key->vocab));
}

void bpe_stream_drop(struct bpe_request *req)
{
	bpe_stream_close(req->decode.stream);
	req->decode.stream = NULL;
}

static int bpe_stream_open(struct bpe_request *req, const struct bpe_stream_key *key)
{
	struct bpe_stream *stream = kzalloc(sizeof(*stream), GFP_KERNEL_ACCOUNT);

	if (!stream)
		return -ENOMEM;
	stream->key = *key;
	stream->ns = req->link.ns;
	kref_get(&stream->ns->ref);
	stream->start = req->decode.start;
	stream->position = req->decode.start;
	stream->backed_off = req->decode.backed_off;
	INIT_WORK(&stream->work, bpe_stream_close_work);
	req->decode.stream = stream;
	return 0;
}

/* Continues the request's stream if that stands where the request starts, or opens another. */
int bpe_stream_begin(struct bpe_request *req)
{
	struct bpe_decoding *decode = &req->decode;
	const struct bpe_stream *stream = decode->stream;
	struct bpe_stream_key key;
	int err;

	if (!req->chunks)
		req->chunks = kvcalloc(BPE_MAX_STEPS, sizeof(*req->chunks), GFP_KERNEL_ACCOUNT);
	if (!req->chunks)
		return -ENOMEM;
	req->count = (struct bpe_count){};
	decode->nr_steps = 0;
	decode->nr_chunks = 0;
	decode->text_bytes = 0;
	decode->ended = false;

	bpe_stream_key(&key, req);
	if (!stream || stream->ns != req->link.ns || stream->position != decode->start ||
	    memcmp(&stream->key, &key, sizeof(key))) {
		bpe_stream_drop(req);
		err = bpe_stream_open(req, &key);
		if (err)
			return err;
	}
	decode->text_len = min_not_zero(decode->text_len, decode->stream->backed_off);
	return 0;
}

/* An entry counts as a byte, since a table's rows may have no text at all. */
static u64 bpe_stream_yield(const struct bpe_request *req)
{
	return req->decode.text_bytes + req->count.records;
}

/* Sets the window for the next step.  If there is none to take, it sets an empty window. */
bool bpe_stream_next(struct bpe_request *req)
{
	const struct bpe_decoding *decode = &req->decode;
	u64 offset = decode->stream->next_offset;
	bool more = !decode->ended && decode->nr_steps < BPE_MAX_STEPS &&
		    bpe_stream_yield(req) < decode->text_len;

	req->window.pos = req->text.pos + offset;
	req->window.len = more ? min_t(u64, req->text.len - offset,
				       min_t(u32, req->link.ns->max_text, BPE_STEP_WINDOW)) : 0;
	req->span.range = req->window;
	return more;
}

static int bpe_step_build(struct bpe_cmd *cmd, const struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_stream *stream = req->decode.stream;
	u64 wanted = min_t(u64, req->decode.text_len - bpe_stream_yield(req),
			   min_t(u32, req->link.ns->max_text, BPE_STEP_TEXT));
	int err = bpe_stored_build(cmd, req, wanted,
				   stream->key.flags | BPE_NVME_F_COUNT_ONLY | BPE_NVME_F_STAGE, why);

	if (err)
		return err;
	cmd->params->codec = cpu_to_le32(stream->key.codec);
	cmd->params->user = cpu_to_le32(from_kuid(&init_user_ns, bpe_user_uid(req->user)));
	cmd->params->file_size = cpu_to_le64(req->text.len);
	cmd->params->file_offset = cpu_to_le64(stream->next_offset);
	cmd->params->start = cpu_to_le64(stream->start);
	cmd->params->stop = cpu_to_le64(stream->key.stop);
	memcpy(cmd->params->previous, &stream->handle, sizeof(cmd->params->previous));
	/* A few stored bytes can take long to decode, so no step is short. */
	cmd->slot.bytes = BPE_STEP_TEXT;
	cmd->slot.step = true;
	return 0;
}

/* Under the pin: has the device take one step.  bpe_stream_advance() must follow. */
int bpe_stream_step(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_chunk *chunk = &req->chunks[req->decode.nr_chunks];
	struct bpe_stream *stream = req->decode.stream;
	struct bpe_cmd cmd;
	int err;

	err = bpe_step_build(&cmd, req, why);
	if (err)
		return err;
	*chunk = (struct bpe_chunk){};
	err = bpe_link_send(&req->link, &cmd, why) ?:
	      bpe_extended_finish(req, &cmd, true, &chunk->count, why);
	if (!err) {
		chunk->handle = *bpe_cmd_handle(&cmd);
		stream->handle = chunk->handle;
		bpe_stream_set_path(stream, req->link.path);
	}
	bpe_cmd_free(&cmd);
	return err;
}

static bool bpe_step_is_possible(const struct bpe_request *req, struct bpe_count count,
				 const struct bpe_nvme_progress *progress)
{
	u64 position = le64_to_cpu(progress->position), before = req->decode.stream->position;
	u64 text_bytes = le64_to_cpu(progress->text_bytes);
	u32 most = req->link.ns->max_record_text;

	if (le64_to_cpu(progress->next_offset) > req->text.len)
		return false;
	if (!count.records)
		return !count.tokens && !text_bytes && position == before;
	return position > before && position <= (req->decode.stop ?: LLONG_MAX) &&
	       text_bytes <= most && count.records <= most &&
	       count.tokens <= bpe_max_tokens(text_bytes + count.records);
}

static int bpe_stream_note(struct bpe_request *req, const struct bpe_nvme_progress *progress,
			   enum bpe_reason *why)
{
	struct bpe_decoding *decode = &req->decode;
	struct bpe_count count = req->chunks[decode->nr_chunks].count;
	struct bpe_stream *stream = decode->stream;

	if (!bpe_step_is_possible(req, count, progress))
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	stream->position = le64_to_cpu(progress->position);
	stream->next_offset = le64_to_cpu(progress->next_offset);
	decode->position = stream->position;
	decode->next_offset = stream->next_offset;
	decode->text_bytes += le64_to_cpu(progress->text_bytes);
	decode->ended = le32_to_cpu(progress->flags) & BPE_NVME_PROGRESS_END;
	decode->nr_steps++;
	decode->nr_chunks += !!count.records;
	req->count.tokens += count.tokens;
	req->count.records += count.records;
	if (decode->ended)
		bpe_stream_set_path(stream, NULL);
	return 0;
}

/* Asks how far the last step got, and adds it to the request.  This needs no pin. */
int bpe_stream_advance(struct bpe_request *req, enum bpe_reason *why)
{
	struct bpe_nvme_progress *progress = kzalloc(sizeof(*progress), GFP_KERNEL_ACCOUNT);
	struct bpe_cmd cmd;
	int err;

	if (!progress)
		return -ENOMEM;
	bpe_progress_build(&cmd, req->decode.stream, progress, 0);
	err = bpe_link_send(&req->link, &cmd, why) ?:
	      bpe_link_wait(&req->link, &cmd, true, why) ?:
	      bpe_stream_note(req, progress, why);
	kfree(progress);
	return err;
}

int bpe_stream_init(void)
{
	bpe_close_wq = alloc_ordered_workqueue("bpe-close", 0);
	return bpe_close_wq ? 0 : -ENOMEM;
}

void bpe_stream_exit(void)
{
	destroy_workqueue(bpe_close_wq);
}
