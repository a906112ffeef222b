// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "bits.h"
#include "result.h"

static size_t header_size(const struct job *job)
{
	return job->flags & BPE_NVME_F_NO_HEADER ? 0 : BPE_NVME_HEADER_SIZE;
}

static size_t id_size(const struct job *job)
{
	return job->flags & BPE_NVME_F_U16 ? sizeof(uint16_t) : sizeof(uint32_t);
}

uint64_t result_size(const struct job *job, uint64_t nr_ids)
{
	return header_size(job) + nr_ids * id_size(job);
}

/* The most ids that the job's result has room for. */
uint64_t result_capacity(const struct job *job)
{
	return (job->result.len - MIN(job->result.len, header_size(job))) / id_size(job);
}

static int flush(struct result_writer *w)
{
	int err = medium_write(w->medium, &w->job->out, w->offset, w->buf, w->buffered);

	w->offset += w->buffered;
	w->buffered = 0;
	return err;
}

/* Starts with the count invalidated.  Only result_commit() writes the real one. */
int result_begin(struct result_writer *w, uint64_t nr_ids)
{
	unsigned int shift = w->medium->block_shift;
	uint64_t top;

	w->offset = w->job->result.offset;
	w->ids_left = nr_ids;
	w->buffered = header_size(w->job);
	memset(w->buf, 0xff, w->buffered);

	/*
	 * A write of a count that spans two blocks can be torn, so its top byte is
	 * invalidated first and written last.
	 */
	top = w->offset + BPE_NVME_HEADER_SIZE - 1;
	if (w->buffered && top >> shift != w->offset >> shift)
		return medium_write(w->medium, &w->job->out, top, w->buf, 1);
	return 0;
}

/*
 * How many more ids fit in the buffer.  A full one ends with a block, unless that would divide
 * an id, so that the next can be written without reading or copying.
 */
static size_t room_left(const struct result_writer *w)
{
	size_t size = id_size(w->job), skip = w->offset & ((1U << w->medium->block_shift) - 1);

	return (RESULT_BUFFER_SIZE - (skip % size ? 0 : skip) - w->buffered) / size;
}

/* Accounts for @nr ids that have been put in the buffer. */
static int advance(struct result_writer *w, size_t nr)
{
	w->buffered += nr * id_size(w->job);
	return room_left(w) ? 0 : flush(w);
}

/* Here and in result_end(), -ESTALE means that the text changed after it was counted. */
static int take_ids(struct result_writer *w, uint64_t nr)
{
	if (nr > w->ids_left)
		return -ESTALE;
	w->ids_left -= nr;
	return 0;
}

int result_append(struct result_writer *w, const uint32_t *ids, size_t nr)
{
	int err = take_ids(w, nr);

	for (size_t done = 0, step; !err && done < nr; done += step) {
		step = MIN(nr - done, room_left(w));
		bits_copy(ids + done, w->buf + w->buffered, id_size(w->job), step);
		err = advance(w, step);
	}
	return err;
}

int result_append_packed(struct result_writer *w, const struct packed *packed)
{
	int err = take_ids(w, packed->nr_tokens);

	for (uint64_t done = 0, step; !err && done < packed->nr_tokens; done += step) {
		step = MIN(packed->nr_tokens - done, room_left(w));
		bits_get(packed->ids.at, packed->id_bits, done, w->buf + w->buffered,
			 id_size(w->job), step);
		err = advance(w, step);
	}
	return err;
}

int result_end(struct result_writer *w)
{
	uint64_t end = w->job->result.offset + w->job->result.len;
	int err;

	if (w->ids_left)
		return -ESTALE;
	if (w->job->extended)
		return flush(w);

	/* The base form overwrites all of its output extents. */
	do {
		size_t filled = MIN(end - w->offset, RESULT_BUFFER_SIZE);

		memset(w->buf + w->buffered, 0, filled - w->buffered);
		w->buffered = filled;
		err = flush(w);
	} while (!err && w->offset < end);
	return err;
}

int result_commit(struct result_writer *w, uint32_t nr_ids)
{
	__le32 count = htole32(nr_ids);

	return medium_write(w->medium, &w->job->out, w->job->result.offset, &count,
			    header_size(w->job));
}
