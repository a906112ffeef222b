// SPDX-License-Identifier: MIT
/* Opening an input, which reads only its first block. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sniff.h"

static int read_head(struct reader *reader)
{
	const struct input *input = reader->input;
	struct stat st;
	int err;

	if (fstat(reader->fd, &st))
		return fail_errno(-errno, "%s", input->path);
	reader->dev = st.st_dev;
	reader->head_len = min_u64(input->size, HEAD_SIZE);
	/* Readahead would pull text over the link that the device is about to read itself. */
	posix_fadvise(reader->fd, 0, 0, POSIX_FADV_RANDOM);
	err = read_all(reader->fd, reader->head, reader->head_len, 0);
	if (input_has_changed(input, reader->fd))
		return fail_changed(input);
	return err ? fail_errno(err, "%s", input->path) : 0;
}

static int unpack_head(struct run *run, struct reader *reader)
{
	int err = unpacker_open(run, reader);
	ssize_t n = err ?: unpacker_read(reader->unpacker, reader->head, HEAD_SIZE);

	if (n < 0)
		return (int)n;
	reader->head_len = n;
	return 0;
}

int reader_open(struct run *run, const struct input *input, struct reader *reader)
{
	int err;

	*reader = (struct reader){ .input = input };
	if (strcmp(input->path, "-"))
		reader->fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NOCTTY |
					       (input->is_pipe ? O_NONBLOCK : 0));
	else
		reader->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (reader->fd < 0)
		return fail_errno(-errno, "%s", input_name(input));

	err = input->is_pipe ? 0 : read_head(reader);
	if (!err && (input->is_pipe || tok_packing_of(reader->head, reader->head_len)))
		err = unpack_head(run, reader);
	if (err) {
		reader_close(reader);
		return err;
	}
	sniff_reader(run, reader);
	if (!reader->unpacker) {
		reader->len = input->size - reader->bom;
		reader->end = input->end > reader->bom ? input->end - reader->bom : 0;
	}
	return 0;
}

void reader_read_ahead(const struct reader *reader)
{
	posix_fadvise(reader->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
}

void reader_close(struct reader *reader)
{
	unpacker_close(reader->unpacker);
	close(reader->fd);
}

struct source reader_source(const struct reader *reader)
{
	return (struct source){
		.kind = SOURCE_FILE,
		.fd = reader->fd,
		.dev = reader->dev,
		.offset = reader->bom,
		.len = reader->len,
	};
}

struct step reader_step(const struct reader *reader, uint64_t from, uint64_t len)
{
	const struct input *input = reader->input;
	uint64_t to = min_u64(from + len, reader->end);

	return (struct step){
		.mode = reader->mode,
		.from = from,
		.to = to,
		.stored = min_u64(reader->bom + to, input->end) - input->begin,
		.last = to == reader->end,
	};
}
