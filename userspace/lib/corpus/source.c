// SPDX-License-Identifier: MIT
/* Opening an input, at the cost of one block of it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run.h"

static int read_head(struct source *source)
{
	const struct input *input = source->input;
	struct stat st;
	int err;

	if (fstat(source->fd, &st))
		return fail_errno(-errno, "%s", input->path);
	source->dev = st.st_dev;
	source->head_len = min_u64(input->size, HEAD_SIZE);
	/* Readahead would pull text over the link that the device is about to read itself. */
	posix_fadvise(source->fd, 0, 0, POSIX_FADV_RANDOM);
	err = read_all(source->fd, source->head, source->head_len, 0);
	if (input_has_changed(input, source->fd))
		return fail_changed(input);
	return err ? fail_errno(err, "%s", input->path) : 0;
}

static int unpack_head(struct run *run, struct source *source)
{
	int err = unpacker_open(run, source, &source->unpacker);
	ssize_t n = err ?: unpacker_read(source->unpacker, source->head, HEAD_SIZE);

	if (n < 0)
		return (int)n;
	source->head_len = n;
	source_read_ahead(source);
	return 0;
}

int source_open(struct run *run, const struct input *input, struct source *source)
{
	int err;

	*source = (struct source){ .input = input };
	if (strcmp(input->path, "-"))
		source->fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NOCTTY |
					       (input->is_pipe ? O_NONBLOCK : 0));
	else
		source->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (source->fd < 0)
		return fail_errno(-errno, "%s", input_name(input));

	err = input->is_pipe ? 0 : read_head(source);
	if (!err && (input->is_pipe || sniff_packing(source->head, source->head_len)))
		err = unpack_head(run, source);
	if (err) {
		source_close(source);
		return err;
	}
	sniff_text(source, &run->options);
	if (!source->unpacker) {
		source->len = input->size - source->bom;
		source->end = input->end > source->bom ? input->end - source->bom : 0;
	}
	return 0;
}

void source_read_ahead(const struct source *source)
{
	posix_fadvise(source->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
}

void source_close(struct source *source)
{
	unpacker_close(source->unpacker);
	close(source->fd);
}

struct step source_step(const struct source *source, uint64_t from, uint64_t len)
{
	const struct input *input = source->input;
	uint64_t to = min_u64(from + len, source->end);

	return (struct step){
		.mode = source->mode,
		.from = from,
		.to = to,
		.stored = min_u64(source->bom + to, input->end) - input->begin,
		.last = to == source->end,
	};
}
