// SPDX-License-Identifier: MIT
/* bpe_encode_to_fd(), into a file or a stream. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/bpe_nvme.h>

#include "internal.h"

#define COPY_SIZE	MiB

static int encode_to_file(struct job *job, struct result_file *file, off_t old_size)
{
	int err;

	result_file_attach(job, file);
	err = job_run(job) ?: result_file_end(job);
	/*
	 * An older result must not be taken for this one.  The first failure is reported.
	 * If the file waits for a fence, the module does this before it unlocks the file.
	 */
	if (err && file->count == COUNT_OLD && !module_has_locked(file->fd))
		write_all(file->fd, &(uint32_t){ BPE_NVME_NO_RESULT }, HEADER_SIZE,
			  (off_t)file->offset);
	if (!err) {
		lseek(file->fd, result_file_size(job), SEEK_SET);
		err = result_file_trim(job, old_size);
	}
	job->sink = (struct sink){ 0 };
	return err;
}

static int copy(int from, int to, uint64_t len)
{
	void *buf = malloc(COPY_SIZE);
	int err = buf ? 0 : fail_no_memory();

	for (uint64_t pos = 0; !err && pos < len; pos += COPY_SIZE) {
		size_t n = min_u64(COPY_SIZE, len - pos);

		err = read_all(from, buf, n, (off_t)pos);
		err = err ? fail_errno(err, "cannot read a temporary file") :
			    write_result(to, buf, n, -1);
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

	err = job_init(&job, ctx, options, result) ?: source_from_fd(&job.source, in_fd);
	err = err ?: encode_to(&job, out_fd);
	if (!err)
		struct_export(result, &job.result, sizeof(job.result));
	return err;
}
