// SPDX-License-Identifier: MIT
/*
 * A step answers its decoder's messages until it has enough text.  The decoder runs ahead
 * meanwhile, and between steps, but gets stored bytes only from here.  Positions and counts
 * come from what was tokenized, and never from the decoder.
 */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "step.h"
#include "target/base/log.h"
#include "target/tokenize/window.h"

/* A step takes no further chunk after so much text or time. */
#define MAX_STEP_TEXT	(8 * MiB)
#define MAX_STEP_MS	1000
/* A stream keeps the rest of such a chunk for its next step.  A longer one is yielded whole. */
#define MAX_KEPT_CHUNK	MiB

/* Not an error: the step can do no more. */
#define STEP_OVER	1

struct step {
	struct decoding *decoding;
	struct stream *stream;
	const struct job *job;
	struct medium *medium;
	struct decoder_wait wait;
	struct yield yield;
	uint64_t end_by;		/* as from boottime_ms() */
	uint64_t wanted, taken;		/* bytes of chunks */
	uint8_t *stored;		/* of CHANNEL_MAX_READ bytes */
};

#define decoder_failed(format, ...) \
	(log_limited("a decoder " format, ##__VA_ARGS__), -ECHILD)

static int broke_rules(void)
{
	return decoder_failed("sent something that is not valid");
}

/* Turns an error of the channel into the step's. */
static int explain(struct step *step, int err)
{
	int status;

	if (err == -ETIMEDOUT)
		return decoder_failed("gave no text in time; see --decoder-timeout");
	if (err != -EPIPE)
		return err;
	status = decoder_reap(&step->stream->decoder, 0);
	if (WIFSIGNALED(status))
		return decoder_failed("was ended by signal %d", WTERMSIG(status));
	return decoder_failed("ended with status %d", WEXITSTATUS(status));
}

static int receive(struct step *step, void *buf, size_t len)
{
	return explain(step, decoder_receive(&step->stream->decoder, buf, len, &step->wait));
}

static void restart_timeout(struct step *step)
{
	step->wait.give_up = boottime_ms() + step->decoding->timeout_ms;
}

static int give_stored(struct step *step, uint64_t offset, uint64_t len)
{
	const struct window window = { .job = step->job, .medium = step->medium };
	const struct job *job = step->job;
	struct stream *stream = step->stream;
	uint64_t position = offset - job->stream.file_offset;
	int err;

	if (!len || len > CHANNEL_MAX_READ || !range_within(offset, len, job->stream.file_size))
		return broke_rules();
	stream->next_offset = offset;
	if (offset < job->stream.file_offset || position >= job->text.len)
		return STEP_OVER;

	len = MIN(len, job->text.len - position);
	err = window_read(&window, position, step->stored, len);
	if (err)
		return err;
	stream->next_offset += len;
	return explain(step, decoder_send(&stream->decoder, &len, sizeof(len), &step->wait) ?:
			     decoder_send(&stream->decoder, step->stored, len, &step->wait));
}

/* The bytes of the strings in @len bytes of frames.  The items of a list follow its header. */
static uint64_t string_bytes(const uint8_t *frames, size_t len)
{
	uint64_t total = 0, size;

	for (size_t at = 0; at + TOK_FRAME_HEADER <= len; at += TOK_FRAME_HEADER) {
		if (tok_get_frame(frames + at, &size) != TOK_FRAME_STRING)
			continue;
		size = MIN(size, len - at - TOK_FRAME_HEADER);
		total += size;
		at += size;
	}
	return total;
}

/* Yields the chunk's next records, up to the first cut that gives @wanted bytes. */
static int yield_records(struct step *step, size_t wanted)
{
	struct stream *stream = step->stream;
	struct chunk *chunk = &stream->chunk;
	const uint8_t *text = chunk->data + chunk->done;
	uint64_t len, nr_before = step->yield.nr_records;
	bool is_table = stream->task.codec == BPE_NVME_CODEC_PARQUET;
	int err = find_stream_cut(step->job, text, chunk->len - chunk->done, wanted, &len) ?:
		  encoders_run(&step->decoding->encoders, step->job, step->medium, text, len,
			       &step->yield);

	if (err)
		return err == -EPROTO ? broke_rules() : err;
	stream->position += is_table ? step->yield.nr_records - nr_before : len;
	stream->text_bytes += is_table ? string_bytes(text, len) : len;
	step->taken += len;
	chunk->done += len;
	restart_timeout(step);
	return is_table && stream->position > stream->task.stop ? broke_rules() : 0;
}

static void free_chunk(struct chunk *chunk)
{
	free(chunk->data);
	*chunk = (struct chunk){ 0 };
}

static int receive_chunk(struct step *step, size_t len)
{
	struct chunk *chunk = &step->stream->chunk;

	free_chunk(chunk);
	chunk->data = malloc(len);
	if (!chunk->data)
		return -ENOMEM;
	chunk->len = len;
	return receive(step, chunk->data, len);
}

/* The step ends if it gets no memory in time, so other users' long records cannot fail it. */
static int yield_long_chunk(struct step *step, size_t len)
{
	struct streams *streams = &step->decoding->streams;
	int ret = 0;

	while (!ret && !streams_reserve(streams, step->stream, len))
		ret = boottime_ms() < step->end_by ? pause_step(step->medium) : STEP_OVER;
	restart_timeout(step);
	if (ret)
		return ret;
	ret = receive_chunk(step, len) ?: yield_records(step, len);
	free_chunk(&step->stream->chunk);
	streams_unreserve(streams, step->stream);
	return ret;
}

static int take_chunk(struct step *step, size_t len)
{
	if (!len || len > MAX_RECORD_TEXT)
		return broke_rules();
	if (len <= MAX_KEPT_CHUNK)
		return receive_chunk(step, len);
	return step->taken + len > MAX_RECORD_TEXT ? STEP_OVER : yield_long_chunk(step, len);
}

static int note_skipped(struct step *step, uint64_t len)
{
	struct stream *stream = step->stream;

	if (!len || !range_within(stream->skipped, len, stream->task.start))
		return broke_rules();
	stream->skipped += len;
	restart_timeout(step);
	return 0;
}

static int take_failure(uint64_t err)
{
	if (err == EBADMSG)
		return -EUCLEAN;
	if (err == E2BIG)
		return -E2BIG;
	if (err == ENOMEM)
		return decoder_failed("ran out of memory; see --decoder-memory");
	return decoder_failed("failed: %s", strerrordesc_np((int)err) ?: "for an unknown reason");
}

static int answer(struct step *step, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_READ:
		return give_stored(step, message->value, message->len);
	case MESSAGE_SKIPPED:
		return note_skipped(step, message->len);
	case MESSAGE_CHUNK:
		return take_chunk(step, message->len);
	case MESSAGE_END:
		step->stream->at_end = true;
		return STEP_OVER;
	case MESSAGE_FAILED:
		return take_failure(message->value);
	default:
		return broke_rules();
	}
}

static int advance(struct step *step)
{
	struct stream *stream = step->stream;
	struct message *message = &stream->pending;
	int ret;

	if (stream->chunk.done < stream->chunk.len)
		return yield_records(step, step->wanted - step->taken);
	ret = message->type ? 0 : receive(step, message, sizeof(*message));
	if (!ret)
		ret = answer(step, message);
	if (!ret)
		message->type = 0;
	return ret;
}

/* A decoder gets no stored byte before it has said that its sandbox is closed. */
static int start_decoder(struct step *step)
{
	const char *program = step->decoding->program;
	struct message message;
	int err = decoder_start(&step->stream->decoder, program, &step->stream->task);

	if (err)
		return decoder_failed("cannot start: %s: %s", program, strerror(-err));
	step->wait.give_up = boottime_ms() + DECODER_START_MS;
	err = receive(step, &message, sizeof(message));
	restart_timeout(step);
	if (err || message.type == MESSAGE_READY)
		return err;
	return message.type == MESSAGE_FAILED ? take_failure(message.value) : broke_rules();
}

static int begin(struct step *step)
{
	const struct job *job = step->job;
	struct decoder_task task = {
		.version = CHANNEL_VERSION,
		.codec = job->stream.codec,
		.memory = step->decoding->memory,
		.file_size = job->stream.file_size,
		.start = job->stream.start,
		.stop = job->stream.stop,
		.record_mode = job->record_mode,
		.key_len = job->key_len,
	};

	memcpy(task.key, job->key, job->key_len);
	if (!job_opens_stream(job))
		return memcmp(&task, &step->stream->task, sizeof(task)) != 0 ? -EINVAL : 0;
	step->stream->task = task;
	return start_decoder(step);
}

/* The result stays small enough that the host's results for other commands are not pushed out. */
static bool has_enough(const struct step *step)
{
	uint64_t max_size = step->decoding->dev->max_staged / 8;

	return step->taken >= step->wanted || boottime_ms() >= step->end_by ||
	       (step->taken && packed_size(&step->yield.packed) > max_size);
}

static int run(struct step *step)
{
	struct stream *stream = step->stream;
	uint64_t timeout = step->decoding->timeout_ms, now;
	int ret;

	stream->text_bytes = 0;
	step->wait.give_up = boottime_ms() + timeout - stream->stalled_ms;
	ret = begin(step);
	while (!ret) {
		ret = advance(step);
		if (!ret && has_enough(step))
			ret = STEP_OVER;
	}
	if (ret < 0)
		return ret;
	/* A step counts for a millisecond at least, so that no series of them is free. */
	now = boottime_ms();
	stream->stalled_ms = timeout - (step->wait.give_up - MIN(step->wait.give_up, now + 1));
	return medium_check(step->medium);
}

int stream_step(struct decoding *decoding, const void *host, const struct job *job,
		struct medium *medium, struct tokenize_outcome *outcome)
{
	struct step step = {
		.decoding = decoding,
		.job = job,
		.medium = medium,
		.wait = { .medium = medium },
		.end_by = boottime_ms() + MAX_STEP_MS,
		.wanted = MIN(job->part.len, MAX_STEP_TEXT),
	};
	int err = medium_check(medium) ?: streams_take(&decoding->streams, host, job, &step.stream);

	if (err)
		return err;
	packed_begin(&step.yield.packed, job->vocab->info.nr_ids, true,
		     decoding->dev->max_staged);
	step.stored = alloc_buffer(CHANNEL_MAX_READ + MEDIUM_BUFFER_SIZE);
	medium->buf = step.stored ? step.stored + CHANNEL_MAX_READ : NULL;
	err = step.stored ? run(&step) : -ENOMEM;
	free(step.stored);

	*outcome = (struct tokenize_outcome){
		.nr_tokens = step.yield.nr_ids,
		.nr_records = step.yield.nr_entries,
		.text_bytes = step.stream->text_bytes,
	};
	if (!err && step.yield.nr_entries)
		outcome->staged = packed_finish(&step.yield.packed);
	else
		packed_drop(&step.yield.packed);
	streams_put(&decoding->streams, step.stream, !err);
	return err;
}
