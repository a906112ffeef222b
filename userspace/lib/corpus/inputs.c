// SPDX-License-Identifier: MIT
/* The list of a run's inputs. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"

int inputs_add(struct run *run, const char *path, const struct stat *st)
{
	struct input input = { .is_pipe = !st, .end_row = UINT64_MAX };
	size_t nr = run->nr_inputs;

	if (st && faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
		return fail_errno(-errno, "%s", path);
	/* The array is full whenever its length is a power of two. */
	if (!(nr & (nr - 1))) {
		struct input *grown = reallocarray(run->inputs, 2 * nr ?: 1, sizeof(input));

		if (!grown)
			return fail_no_memory();
		run->inputs = grown;
	}
	if (st) {
		input.size = st->st_size;
		input.end = st->st_size;
		input.mtime = st->st_mtim;
	}
	input.path = strdup(path);
	if (!input.path)
		return fail_no_memory();
	run->inputs[run->nr_inputs++] = input;
	return 0;
}

void inputs_free(struct run *run)
{
	for (size_t i = 0; i < run->nr_inputs; i++)
		free(run->inputs[i].path);
	free(run->inputs);
	run->inputs = NULL;
	run->nr_inputs = 0;
	run->first_pipe = 0;
}

const char *input_name(const struct input *input)
{
	return strcmp(input->path, "-") ? input->path : "standard input";
}

bool input_has_changed(const struct input *input, int fd)
{
	struct stat st;

	return !input->is_pipe &&
	       (fstat(fd, &st) || (uint64_t)st.st_size != input->size ||
		st.st_mtim.tv_sec != input->mtime.tv_sec ||
		st.st_mtim.tv_nsec != input->mtime.tv_nsec);
}

int fail_changed(const struct input *input)
{
	return fail(-ESTALE, "%s: the file changed during the run; start again once it is complete",
		    input->path);
}
