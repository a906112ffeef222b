// SPDX-License-Identifier: MIT
/* The files of a run, for a caller that reads them itself. */
#include <errno.h>
#include <stdlib.h>

#include "run.h"

static int tell(const struct run *run, int (*found)(void *arg, const char *path), void *arg)
{
	for (size_t i = 0; i < run->nr_inputs; i++) {
		int err = found(arg, run->inputs[i].path);

		if (err < 0)
			return fail_errno(err, "the list of files was stopped");
	}
	return 0;
}

int bpe_corpus_list(struct bpe_context *ctx, const struct bpe_corpus_options *options,
		    int (*found)(void *arg, const char *path), void *arg)
{
	struct run *run;
	int err;

	if (!found)
		return fail(-EINVAL, "bpe_corpus_list() was passed no function to call");
	run = calloc(1, sizeof(*run));
	if (!run)
		return fail_no_memory();
	err = run_configure(run, ctx, options);
	if (!err && run->options.stream)
		err = fail(-EINVAL, "a stream has no files to list");
	err = err ?: inputs_list(run) ?: tell(run, found, arg);
	inputs_free(run);
	free(run);
	return err;
}
