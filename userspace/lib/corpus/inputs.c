// SPDX-License-Identifier: MIT
/* From the names that the caller gave to a list of files. */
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

static int add_named(struct run *run, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	struct stat st;

	if (!is_stdin && stat(path, &st))
		return fail_errno(-errno, "%s", path);
	if (output_owns(run->options.prefix, is_stdin ? "/proc/self/fd/0" : path))
		return fail(-EINVAL, "%s: the input is also an output; leave it out, or choose another prefix",
			    is_stdin ? "standard input" : path);
	if (is_stdin)
		return inputs_add(run, path, NULL);
	if (S_ISDIR(st.st_mode))
		return folder_add(run, path);
	return inputs_add(run, path, S_ISREG(st.st_mode) ? &st : NULL);
}

int inputs_list(struct run *run)
{
	run->status.notes = 0;
	if (run->options.stream)
		return inputs_add(run, "the table", NULL);
	for (size_t i = 0; i < run->options.nr_inputs; i++) {
		int err = add_named(run, run->options.inputs[i]);

		if (err)
			return err;
	}
	while (run->first_pipe < run->nr_inputs && !run->inputs[run->first_pipe].is_pipe)
		run->first_pipe++;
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
