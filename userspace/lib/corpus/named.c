// SPDX-License-Identifier: MIT
/* From the names that the caller gave to a list of files. */
#include <errno.h>
#include <string.h>

#include "folder.h"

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
