// SPDX-License-Identifier: MIT
/* The sink that writes a file: a count, and then the ids. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/bpe_nvme.h>

#include "internal.h"

static int check_count(uint64_t nr_ids)
{
	if (nr_ids >= BPE_NVME_NO_RESULT)
		return fail(-EOVERFLOW,
			    "there are too many ids for a 32-bit count; split the text, or use the text format");
	return 0;
}

int write_result(int fd, const void *buf, size_t len, off_t offset)
{
	int err = write_all(fd, buf, len, offset);

	return err ? fail_errno(err, "cannot write the result") : 0;
}

static int put_count(const struct result_file *file, uint32_t count)
{
	return write_result(file->fd, &count, HEADER_SIZE, (off_t)file->offset);
}

int result_file_invalidate(struct result_file *file)
{
	if (file->count == COUNT_INVALID)
		return 0;
	file->count = COUNT_INVALID;
	return put_count(file, BPE_NVME_NO_RESULT);
}

/* Where the ids that have been delivered end. */
off_t result_file_size(const struct job *job)
{
	return (off_t)(job->sink.file->offset + HEADER_SIZE + job->result.nr_tokens * ID_SIZE);
}

static int put_ids(void *arg, const uint32_t *ids, size_t nr)
{
	const struct job *job = arg;

	return check_count(job->result.nr_tokens + nr) ?: result_file_invalidate(job->sink.file) ?:
	       write_result(job->sink.file->fd, ids, nr * ID_SIZE, result_file_size(job));
}

/* Checks that @fd can take the result of @job, whose text is set.  Returns its O_* flags. */
int result_file_check(const struct job *job, int fd, struct stat *out)
{
	int mode = fcntl(fd, F_GETFL);
	struct stat in;

	if (fstat(fd, out) || mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
		return fail_reason(-EBADF, BPE_REASON_OUT_FD, 0);
	if (S_ISREG(out->st_mode) && job->source.kind != SOURCE_MEMORY &&
	    !fstat(job->source.fd, &in) && in.st_dev == out->st_dev && in.st_ino == out->st_ino)
		return fail_reason(-EINVAL, BPE_REASON_SAME_FILE, 0);
	return mode;
}

void result_file_attach(struct job *job, struct result_file *file)
{
	job->sink = (struct sink){ .write = put_ids, .arg = job, .file = file };
}

/* The count comes last, so that it never describes ids that are not there. */
int result_file_end(const struct job *job)
{
	if (job->sink.file->count == COUNT_WRITTEN)
		return 0;
	return check_count(job->result.nr_tokens) ?:
	       put_count(job->sink.file, job->result.nr_tokens);
}

/* A device that failed may have made the file longer than both @old_size and the host's result. */
int result_file_trim(const struct job *job, off_t old_size)
{
	off_t size = MAX(result_file_size(job), old_size);
	struct stat st;

	/* After any other failure, data beyond that size was written by someone else. */
	if (!reason_has(job->result.reason, REASON_MAY_OVERSHOOT))
		return 0;
	if (fstat(job->sink.file->fd, &st) ||
	    (st.st_size > size && ftruncate(job->sink.file->fd, size)))
		return fail_errno(-errno, "cannot trim the output");
	return 0;
}
