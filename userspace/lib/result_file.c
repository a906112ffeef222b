// SPDX-License-Identifier: MIT
/* Encoding into a file: a count, and then the ids. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/bpe_nvme.h>

#include "internal.h"

#define COPY_SIZE	MiB

static int check_count(uint64_t nr_ids)
{
	if (nr_ids >= BPE_NVME_NO_RESULT)
		return fail(-EOVERFLOW,
			    "there are too many ids for a 32-bit count; split the text, or use the text format");
	return 0;
}

static int put(int fd, const void *buf, size_t len, off_t offset)
{
	int err = write_all(fd, buf, len, offset);

	return err ? fail_errno(err, "cannot write the result") : 0;
}

static int put_count(const struct result_file *file, uint32_t count)
{
	return put(file->fd, &count, HEADER_SIZE, (off_t)file->offset);
}

int result_file_void(struct result_file *file)
{
	if (file->count == COUNT_VOID)
		return 0;
	file->count = COUNT_VOID;
	return put_count(file, BPE_NVME_NO_RESULT);
}

static off_t end_of_result(const struct job *job)
{
	return (off_t)(job->file->offset + HEADER_SIZE + job->result.nr_tokens * ID_SIZE);
}

static int put_ids(void *arg, const uint32_t *ids, size_t nr)
{
	const struct job *job = arg;

	return check_count(job->result.nr_tokens + nr) ?: result_file_void(job->file) ?:
	       put(job->file->fd, ids, nr * ID_SIZE, end_of_result(job));
}

/* Checks that @fd can take the result of @job, whose text is set.  Returns its O_* flags. */
int result_file_check(const struct job *job, int fd, struct stat *out)
{
	int mode = fcntl(fd, F_GETFL);
	struct stat in;

	if (fstat(fd, out) || mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
		return fail_reason(-EBADF, BPE_REASON_OUT_FD, 0);
	if (S_ISREG(out->st_mode) && job->text.kind != TEXT_MEMORY && !fstat(job->text.fd, &in) &&
	    in.st_dev == out->st_dev && in.st_ino == out->st_ino)
		return fail_reason(-EINVAL, BPE_REASON_SAME_FILE, 0);
	return mode;
}

static void send_to_file(struct job *job, struct result_file *file)
{
	job->file = file;
	job->sink = put_ids;
	job->arg = job;
}

int result_file_begin(struct job *job, struct result_file *file)
{
	send_to_file(job, file);
	return result_file_void(file);
}

/* The count comes last, so that it never describes ids that are not there. */
int result_file_end(const struct job *job)
{
	if (job->file->count == COUNT_WRITTEN)
		return 0;
	return check_count(job->result.nr_tokens) ?: put_count(job->file, job->result.nr_tokens);
}

/* The module readies only what the device says that the result takes, which may be false. */
static bool may_have_overshot(unsigned int reason)
{
	return reason == BPE_REASON_BAD_RESULT || reason == BPE_REASON_CHANGED ||
	       reason == BPE_REASON_NO_SPACE || reason == BPE_REASON_DEVICE;
}

/* Drops what a device that failed added past both the old end and the host's result. */
int result_file_trim(const struct job *job, off_t old_size)
{
	off_t size = end_of_result(job) > old_size ? end_of_result(job) : old_size;
	struct stat st;

	/* Otherwise, whatever lies there is somebody else's. */
	if (!may_have_overshot(job->result.reason))
		return 0;
	if (fstat(job->file->fd, &st) || (st.st_size > size && ftruncate(job->file->fd, size)))
		return fail_errno(-errno, "cannot trim the output");
	return 0;
}

static int encode_to_file(struct job *job, struct result_file *file, off_t old_size)
{
	int err;

	send_to_file(job, file);
	err = job_run(job) ?: result_file_end(job);
	/* An older result must not pass for this one.  The first failure is the one to report. */
	if (err && file->count == COUNT_OLD)
		write_all(file->fd, &(uint32_t){ BPE_NVME_NO_RESULT }, HEADER_SIZE,
			  (off_t)file->offset);
	if (!err) {
		lseek(file->fd, end_of_result(job), SEEK_SET);
		err = result_file_trim(job, old_size);
	}
	job->file = NULL;
	return err;
}

static int copy(int from, int to, uint64_t len)
{
	void *buf = malloc(COPY_SIZE);
	int err = buf ? 0 : fail_no_memory();

	for (uint64_t pos = 0; !err && pos < len; pos += COPY_SIZE) {
		size_t n = min_u64(COPY_SIZE, len - pos);

		err = read_all(from, buf, n, (off_t)pos);
		err = err ? fail_errno(err, "cannot read a temporary file") : put(to, buf, n, -1);
	}
	free(buf);
	return err;
}

/* A stream needs the count first, so the ids wait in a temporary file. */
static int encode_to_stream(struct job *job, int fd)
{
	const char *dir = secure_getenv("TMPDIR") ?: P_tmpdir;
	struct result_file tmp = { .fd = open(dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600) };
	int err;

	if (tmp.fd < 0)
		tmp.fd = memfd_create("bpe", MFD_CLOEXEC);
	if (tmp.fd < 0)
		return fail_errno(-errno, "cannot make a temporary file in %s", dir);
	err = encode_to_file(job, &tmp, 0) ?:
	      copy(tmp.fd, fd, HEADER_SIZE + job->result.nr_tokens * ID_SIZE);
	close(tmp.fd);
	return err;
}

static int encode_to(struct job *job, int fd)
{
	struct stat out;
	int mode = result_file_check(job, fd, &out);
	off_t pos;

	if (mode < 0)
		return mode;
	if (!S_ISREG(out.st_mode))
		return encode_to_stream(job, fd);

	pos = lseek(fd, 0, SEEK_CUR);
	if (pos < 0 || (mode & O_APPEND))
		return encode_to_stream(job, fd);
	return encode_to_file(job, &(struct result_file){ .fd = fd, .offset = pos }, out.st_size);
}

int bpe_encode_to_fd(struct bpe_context *ctx, int in_fd, int out_fd,
		     const struct bpe_encode_options *options, struct bpe_result *result)
{
	struct job job;
	int err;

	err = job_init(&job, ctx, options, result) ?: text_from_fd(&job.text, in_fd);
	err = err ?: encode_to(&job, out_fd);
	if (!err)
		struct_export(result, &job.result, sizeof(job.result));
	return err;
}
