// SPDX-License-Identifier: MIT
/* One way to read a text, whether it is in memory, in a file or in a stream. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

int check_readable(int fd)
{
	int mode = fcntl(fd, F_GETFL);

	if (mode < 0 || (mode & O_PATH) || (mode & O_ACCMODE) == O_WRONLY)
		return fail_reason(-EBADF, BPE_REASON_IN_FD, 0);
	return 0;
}

struct source source_from_memory(const void *text, size_t len)
{
	return (struct source){ .kind = SOURCE_MEMORY, .data = text ?: "", .len = len };
}

int source_from_fd(struct source *source, int fd)
{
	struct stat st;
	off_t pos;

	if (check_readable(fd) || fstat(fd, &st))
		return fail_reason(-EBADF, BPE_REASON_IN_FD, 0);
	if (S_ISDIR(st.st_mode))
		return fail(-EISDIR, "the input is a directory; name a file");

	*source = (struct source){ .kind = SOURCE_STREAM, .fd = fd };
	pos = S_ISREG(st.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	if (pos >= 0) {
		source->kind = SOURCE_FILE;
		source->dev = st.st_dev;
		source->ctime = st.st_ctim;
		source->offset = pos;
		source->len = st.st_size > pos ? st.st_size - pos : 0;
	}
	return 0;
}

/* Makes a file's text the @len bytes at @offset, or with UINT64_MAX all from there on. */
int source_set_range(struct source *source, uint64_t offset, uint64_t len)
{
	struct stat st;

	if (fstat(source->fd, &st))
		return fail_reason(-EBADF, BPE_REASON_IN_FD, 0);
	source->bounded = len != UINT64_MAX;
	if (offset > (uint64_t)st.st_size || (source->bounded && len > st.st_size - offset))
		return fail_reason(-EINVAL, BPE_REASON_PAST_EOF, 0);
	source->offset = offset;
	source->len = min_u64(len, st.st_size - offset);
	return 0;
}

/* The source must be a file. */
bool source_has_changed(const struct source *source)
{
	struct stat st;

	return fstat(source->fd, &st) || st.st_ctim.tv_sec != source->ctime.tv_sec ||
	       st.st_ctim.tv_nsec != source->ctime.tv_nsec;
}

/*
 * Reads from @pos, which for a stream must be where the last read ended.  Unless
 * bounded, a file is read to its end, not its size: those in /proc claim to be empty.
 */
ssize_t source_read(const struct source *source, void *buf, size_t len, uint64_t pos)
{
	ssize_t n;

	if (source->kind == SOURCE_MEMORY || source->bounded)
		len = min_u64(len, source->len - pos);
	if (source->kind == SOURCE_MEMORY) {
		memcpy(buf, source->data + pos, len);
		return (ssize_t)len;
	}
	n = read_some(source->fd, buf, len,
		      source->kind == SOURCE_FILE ? (off_t)(source->offset + pos) : -1);
	if (!n && len && source->bounded)
		return fail_reason(-EINVAL, BPE_REASON_PAST_EOF, 0);
	return n < 0 ? fail_errno((int)n, "cannot read the input") : n;
}
