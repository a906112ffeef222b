// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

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

static int flush(struct result_writer *w, const void *from)
{
	int err = medium_write(w->medium, &w->job->out, w->offset, from, w->buffered);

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

static void pack_ids(uint8_t *to, const uint32_t *ids, size_t nr, size_t size)
{
	if (size == sizeof(uint16_t)) {
		for (size_t i = 0; i < nr; i++)
			memcpy(to + i * sizeof(__le16), &(__le16){ htole16(ids[i]) }, size);
	} else {
		for (size_t i = 0; i < nr; i++)
			memcpy(to + i * sizeof(__le32), &(__le32){ htole32(ids[i]) },
			       sizeof(__le32));
	}
}

/* Whether a buffer's worth of ids can be written from where they are. */
static bool needs_no_packing(const struct result_writer *w, size_t nr)
{
	return BYTE_ORDER == LITTLE_ENDIAN && id_size(w->job) == sizeof(uint32_t) &&
	       !w->buffered && nr * sizeof(uint32_t) >= RESULT_BUFFER_SIZE;
}

/* Here and in result_end(), -ESTALE means that the text changed after it was counted. */
int result_append(struct result_writer *w, const uint32_t *ids, size_t nr)
{
	size_t size = id_size(w->job);

	if (nr > w->ids_left)
		return -ESTALE;
	w->ids_left -= nr;

	while (nr) {
		size_t step = MIN(nr, (RESULT_BUFFER_SIZE - w->buffered) / size);
		const void *from = ids;

		if (!needs_no_packing(w, nr)) {
			pack_ids(w->buf + w->buffered, ids, step, size);
			from = w->buf;
		}
		w->buffered += step * size;
		ids += step;
		nr -= step;
		if (w->buffered == RESULT_BUFFER_SIZE) {
			int err = flush(w, from);

			if (err)
				return err;
		}
	}
	return 0;
}

int result_end(struct result_writer *w)
{
	uint64_t end = w->job->result.offset + w->job->result.len;
	int err;

	if (w->ids_left)
		return -ESTALE;
	if (w->job->extended)
		return flush(w, w->buf);

	/* The base form overwrites all of its output extents. */
	do {
		size_t filled = MIN(end - w->offset, RESULT_BUFFER_SIZE);

		memset(w->buf + w->buffered, 0, filled - w->buffered);
		w->buffered = filled;
		err = flush(w, w->buf);
	} while (!err && w->offset < end);
	return err;
}

int result_commit(struct result_writer *w, uint32_t nr_ids)
{
	__le32 count = htole32(nr_ids);

	return medium_write(w->medium, &w->job->out, w->job->result.offset, &count,
			    header_size(w->job));
}
