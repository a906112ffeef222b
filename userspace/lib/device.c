// SPDX-License-Identifier: MIT
/* The device back end: get the text onto it, ask the module, and read the ids back. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

/* A request that wants less text is halved down to this. */
#define MIN_PART_LEN	(16 * KiB)
#define BUFFER_SIZE	MiB
/* Only a fatal signal ends an ioctl, so a caller who may want to stop gets no longer requests. */
#define CHECKED_PART_LEN	(64 * MiB)

/* A base-only device's totals are 32-bit, and it may give more tokens than bytes. */
#define BASE_MAX_ROOM		(4095 * MiB)
#define BASE_MAX_IDS_PER_BYTE	4

struct session {
	struct job *job;
	int module;
	struct bpe_query query;
	struct source source;	/* always a file: the job's, or @spool */
	struct scratch *spool;
	struct scratch *out;
	void *buffer;		/* BUFFER_SIZE bytes, once need_buffer() was called */
};

static bool is_extended(const struct session *s)
{
	return s->query.features & BPE_QUERY_EXTENDED;
}

static int need_buffer(struct session *s)
{
	s->buffer = s->buffer ?: malloc(BUFFER_SIZE);
	return s->buffer ? 0 : fail_no_memory();
}

static int query(struct session *s, int fd)
{
	const struct job *job = s->job;
	int err = module_query(s->module, fd, &s->query);

	if (!err && !s->query.max_request)
		return fail_reason(-E2BIG, BPE_REASON_TOO_LARGE, 0);
	if (!err && is_extended(s) && job->options.check)
		s->query.max_request = min_u64(s->query.max_request, CHECKED_PART_LEN);
	if (!err && (s->query.features & BPE_QUERY_STAGE))
		s->query.max_request = min_u64(s->query.max_request, MAX_STAGED_LEN);
	if (!err && (job->options.flags & BPE_STRICT) && !(s->query.features & BPE_QUERY_STRICT))
		return fail_too_old(&s->query, "strict mode");
	if (err || is_extended(s))
		return err;
	if (job->options.backend == BPE_BACKEND_AUTO)
		return fail(-EOPNOTSUPP,
			    "the device is base-only, so its vocabulary cannot be checked; it is used only with --backend device (BPE_BACKEND_DEVICE)");
	if (job->ctx->vocab)
		return fail(-EOPNOTSUPP,
			    "a base-only device cannot check the vocabulary; leave it out to trust the device's own, or use the host back end");
	if (!(job->options.flags & BPE_SPECIAL))
		return fail(-EOPNOTSUPP,
			    "a base-only device always matches special tokens; allow that with --special (BPE_SPECIAL)");
	if (job->options.flags & BPE_NO_BOS)
		return fail(-EOPNOTSUPP,
			    "a base-only device cannot drop BOS; leave out --no-bos (BPE_NO_BOS)");
	return 0;
}

static int check_no_nul(const void *text, size_t len)
{
	return memchr(text, 0, len) ? fail_reason(-EILSEQ, BPE_REASON_BASE_NUL, 0) : 0;
}

/* The one case in which the host has to read a text that lies on the device. */
static int check_file_no_nul(struct session *s)
{
	for (uint64_t pos = 0; pos < s->source.len;) {
		ssize_t n = job_read(s->job, s->buffer, BUFFER_SIZE, pos);
		int err = n < 0 ? (int)n : check_no_nul(s->buffer, n);

		if (err || !n)
			return err;
		pos += n;
	}
	return 0;
}

static int spool_append(struct session *s, size_t len)
{
	int err = write_all(s->source.fd, s->buffer, len, (off_t)s->source.len);

	s->source.len += len;
	return err ? fail_errno(err, "cannot copy the text to the device") : 0;
}

static int spool_copy(struct session *s)
{
	size_t pad;

	for (;;) {
		ssize_t n = job_read(s->job, s->buffer, BUFFER_SIZE, s->source.len);
		int err = n < 0 ? (int)n : 0;

		if (!err && !is_extended(s))
			err = check_no_nul(s->buffer, n);
		if (!err)
			err = spool_append(s, n);
		if (err)
			return err;
		if (!n)
			break;
	}
	if (is_extended(s))
		return 0;

	/* A base-only device reads whole blocks up to a NUL, so an earlier text must not follow. */
	pad = round_up(s->source.len + 1, s->query.block_size) - s->source.len;
	memset(s->buffer, 0, pad);
	return spool_append(s, pad);
}

static int spool(struct session *s)
{
	const char *dir = s->job->spool_dir;
	struct stat st;
	int err;

	if (!dir)
		return fail(-EINVAL,
			    "the device can read only its own files; name one, or set BPE_SCRATCH_DIR to a directory on it to copy the text to");
	if (stat(dir, &st))
		return fail_errno(-errno, "scratch directory %s", dir);
	err = scratch_get(s->job->ctx, s->module, st.st_dev, dir, &s->spool);
	if (err)
		return err;
	s->source = (struct source){ .kind = SOURCE_FILE, .fd = s->spool->fd, .dev = st.st_dev };
	return query(s, s->source.fd) ?: need_buffer(s) ?: spool_copy(s);
}

static int place_text(struct session *s)
{
	int err;

	if (s->job->source.kind != SOURCE_FILE)
		return spool(s);
	s->source = s->job->source;
	err = query(s, s->source.fd);
	return err || is_extended(s) ? err : need_buffer(s) ?: check_file_no_nul(s);
}

static int get_output(struct session *s)
{
	const char *near = s->job->spool_dir;
	char link[32], path[PATH_MAX] = "";

	if (!s->spool) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", s->source.fd);
		near = readlink(link, path, sizeof(path) - 1) > 0 ? dirname(path) : ".";
	}
	return need_buffer(s) ?:
	       scratch_get(s->job->ctx, s->module, s->source.dev, near, &s->out);
}

static int read_back(struct session *s, uint64_t offset, uint64_t nr_ids)
{
	while (nr_ids) {
		size_t nr = min_u64(nr_ids, BUFFER_SIZE / ID_SIZE);
		int err = read_all(s->out->fd, s->buffer, nr * ID_SIZE, (off_t)offset);

		if (err)
			return fail_errno(err, "cannot read the device's result");
		err = check_ids(s->job->ctx, s->buffer, nr) ?: job_deliver(s->job, s->buffer, nr);
		if (err)
			return err;
		offset += nr * ID_SIZE;
		nr_ids -= nr;
	}
	return 0;
}

static struct bpe_tokenize new_request(const struct session *s)
{
	return ioctl_request(s->job->ctx->vocab, &s->source, s->job->options.flags);
}

/* The device fills all the room that it is given, so start with what prose needs. */
static int encode_base(struct session *s)
{
	uint64_t block = s->query.block_size;
	uint64_t most = s->source.len * BASE_MAX_IDS_PER_BYTE * ID_SIZE + KiB;
	uint64_t limit = min_u64(round_up(most, block), BASE_MAX_ROOM);
	uint64_t room = round_up(s->source.len * 3 / 2 + HEADER_SIZE, block);
	struct bpe_tokenize req;
	int err = get_output(s);

	if (err)
		return err;
	do {
		req = new_request(s);
		ioctl_set_output(&req, s->out->fd, 0, BPE_F_NO_NUL);
		req.out_len = min_u64(room, limit);
		err = job_tokenize(s->job, s->module, &req);
		room *= 3;
	} while (err && req.reason == BPE_REASON_BASE_NO_RESULT && req.out_len < limit);
	return err ?: read_back(s, HEADER_SIZE, req.nr_tokens);
}

/* Sends the part at @pos, with its ids going to @offset of @out_fd, or nowhere if that is -1. */
static int submit_part(struct session *s, uint64_t pos, uint64_t len, int out_fd, uint64_t offset,
		       uint64_t *nr_ids)
{
	struct bpe_tokenize req = new_request(s);
	int err;

	if (out_fd >= 0)
		ioctl_set_output(&req, out_fd, offset, BPE_F_NO_HEADER);
	if (len < s->source.len)
		ioctl_set_part(&req, pos, len);
	err = job_tokenize(s->job, s->module, &req);
	*nr_ids = req.nr_tokens;
	return err;
}

/* The ids stay on the device, in @file; or with no @file they are only counted. */
static int encode_in_place(struct session *s, const struct result_file *file)
{
	uint64_t pos = 0, total = 0, nr;

	do {
		int err = submit_part(s, pos, s->query.max_request, file ? file->fd : -1,
				      file ? file->offset + HEADER_SIZE + total * ID_SIZE : 0, &nr);

		if (err)
			return err;
		total += nr;
		pos += s->query.max_request;
	} while (pos < s->source.len);
	s->job->result.nr_tokens = total;
	return 0;
}

/* The device writes the count too, which saves the host a write and a read of its block. */
static int encode_whole(struct session *s, struct result_file *file)
{
	struct bpe_tokenize req = new_request(s);
	int err;

	ioctl_set_output(&req, file->fd, file->offset, 0);
	err = job_tokenize(s->job, s->module, &req);
	if (err)
		return err;
	s->job->result.nr_tokens = req.nr_tokens;
	file->count = COUNT_WRITTEN;
	return 0;
}

static int encode_and_read(struct session *s)
{
	uint64_t pos = 0, len = min_u64(MAX_FETCHED_LEN, s->query.max_request), nr;
	int err;

	/* A scratch file's ids are as large as the text, and it has to be prepared too. */
	if (job_may_fall_back(s->job))
		return fail_too_old(&s->query, "ids in memory");
	err = get_output(s);
	if (err)
		return err;
	do {
		err = submit_part(s, pos, len, s->out->fd, 0, &nr) ?: read_back(s, 0, nr);
		pos += len;
	} while (!err && pos < s->source.len);
	return err;
}

static int fetch_part(struct session *s, uint64_t pos, uint64_t len, struct tok_ids *own)
{
	struct tok_ids *array = s->job->sink.array ?: own;
	struct bpe_tokenize req = new_request(s);
	int err;

	if (len < s->source.len)
		ioctl_set_part(&req, pos, len);
	own->nr = 0;
	err = staged_request(s->job, s->module, &req, array, UINT64_MAX);
	if (err)
		return err;
	if (array == own)
		return job_deliver(s->job, own->id, own->nr);
	s->job->result.nr_tokens += req.nr_tokens;
	return 0;
}

/* The ids come straight to memory, so nothing on the device is written. */
static int encode_and_fetch(struct session *s)
{
	uint64_t len = min_u64(min_u64(s->query.max_request, s->query.max_to_memory ?: 1),
			       MAX_FETCHED_LEN);
	struct tok_ids own = {};
	uint64_t pos = 0;
	int err;

	for (;;) {
		err = fetch_part(s, pos, len, &own);
		if (!err && pos + len < s->source.len) {
			pos += len;
			continue;
		}
		len = min_u64(len, s->source.len - pos) / 2;
		if (!err || s->job->sink_failed || len < MIN_PART_LEN ||
		    !reason_has(bpe_error_reason(), REASON_WANTS_LESS))
			break;
	}
	free(own.id);
	return err;
}

static bool can_write_in_place(const struct session *s, const struct result_file *file)
{
	struct bpe_query query;
	struct stat st;

	return file && !fstat(file->fd, &st) && same_disk(st.st_dev, s->source.dev) &&
	       !module_query(s->module, file->fd, &query);
}

static int encode(struct session *s)
{
	struct result_file *file = s->job->sink.file;

	if (!is_extended(s))
		return encode_base(s);
	if (!s->job->sink.write)
		return encode_in_place(s, NULL);
	if (!can_write_in_place(s, file))
		return s->query.features & BPE_QUERY_STAGE ? encode_and_fetch(s) :
							     encode_and_read(s);
	if (s->source.len <= s->query.max_request)
		return encode_whole(s, file);
	return result_file_invalidate(file) ?: encode_in_place(s, file);
}

int device_encode(struct job *job)
{
	struct session s = { .job = job, .module = module_open() };
	int err;

	if (s.module < 0)
		return s.module;
	err = place_text(&s) ?: encode(&s);

	scratch_put(s.out, !err);
	scratch_put(s.spool, !err);
	free(s.buffer);
	close(s.module);
	return err;
}
