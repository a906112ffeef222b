// SPDX-License-Identifier: MIT
/* From the names that the caller gave to a list of files. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run.h"

/* @st is NULL for a pipe. */
static int add(struct run *run, const char *path, const struct stat *st)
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

static int visit(struct run *run, FTS *fts, FTSENT *entry)
{
	const char *path = entry->fts_path;
	struct stat st;

	if (entry->fts_level &&
	    (entry->fts_name[0] == '.' || output_owns(run->options.prefix, path)))
		return fts_set(fts, entry, FTS_SKIP) ? fail_errno(-errno, "%s", path) : 0;

	switch (entry->fts_info) {
	case FTS_F:
		return add(run, path, entry->fts_statp);
	case FTS_SLNONE:
	case FTS_NS:
		/* A dangling link means that data is missing, but a loop of links does not. */
		if (!stat(path, &st))
			return S_ISREG(st.st_mode) ? add(run, path, &st) : 0;
		return errno == ELOOP ? 0 : fail_errno(-errno, "%s", path);
	case FTS_DNR:
	case FTS_ERR:
		return fail_errno(-entry->fts_errno, "%s", path);
	default:
		return 0;
	}
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct input *)a)->path, ((const struct input *)b)->path);
}

static int add_folder(struct run *run, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *fts = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	size_t first = run->nr_inputs;
	int err = 0;

	if (!fts)
		return fail_errno(-errno, "%s", path);
	while (!err) {
		FTSENT *entry;

		errno = 0;
		entry = fts_read(fts);
		if (!entry) {
			err = errno ? fail_errno(-errno, "%s", path) : 0;
			break;
		}
		err = visit(run, fts, entry);
	}
	fts_close(fts);
	if (err)
		return err;
	if (run->nr_inputs == first)
		return fail(-ENOENT, "%s: the folder holds no files to read", path);
	qsort(run->inputs + first, run->nr_inputs - first, sizeof(*run->inputs), by_path);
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
		return add(run, path, NULL);
	if (S_ISDIR(st.st_mode))
		return add_folder(run, path);
	return add(run, path, S_ISREG(st.st_mode) ? &st : NULL);
}

int inputs_list(struct run *run)
{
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
