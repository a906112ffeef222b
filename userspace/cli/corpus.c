// SPDX-License-Identifier: MIT
/* bpe corpus */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "corpus.h"

#define SKIPS_SHOWN	10

struct run {
	struct corpus_args args;
	struct corpus_outcome outcome;
	struct progress bar;
	struct timespec start;
	uint64_t skips_seen;
	bool out_of_memory;
};

static const int stop_signals[] = { SIGINT, SIGTERM, 0 };
static volatile sig_atomic_t stopping;

static void ask_to_stop(int sig)
{
	if (stopping) {
		signal(sig, SIG_DFL);
		raise(sig);
	}
	stopping = 1;
}

/* Never zero, since rates are divided by it. */
static double elapsed(const struct run *run)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec - run->start.tv_sec + (now.tv_nsec - run->start.tv_nsec + 1) / 1e9;
}

static int on_progress(void *arg, const struct bpe_corpus_status *status)
{
	struct run *run = arg;

	if (stopping)
		return -ECANCELED;
	progress_draw(&run->bar, status, elapsed(run));
	return 0;
}

static void on_skipped(void *arg, const char *message)
{
	struct run *run = arg;

	if (run->skips_seen++ >= SKIPS_SHOWN || run->args.quiet)
		return;
	progress_erase(&run->bar);
	fprintf(stderr, "bpe: skipped %s\n", message);
}

static void on_finished(void *arg, const char *path)
{
	struct run *run = arg;
	struct corpus_outcome *outcome = &run->outcome;
	char **files = reallocarray(outcome->files, outcome->nr_files + 1, sizeof(*files));

	if (files) {
		outcome->files = files;
		files[outcome->nr_files] = strdup(path);
	}
	if (files && files[outcome->nr_files])
		outcome->nr_files++;
	else
		run->out_of_memory = true;
}

/* Text that is missing from the output is worth a line even with --quiet. */
static void print_skip_count(const struct run *run)
{
	uint64_t nr = run->outcome.status.skipped;

	if (nr)
		fprintf(stderr, "bpe: skipped %s bad %s in all\n", as_count(nr).text,
			nr == 1 ? "line or file" : "lines or files");
}

/* Whether the error is about the whole of the only input, so that skipping would leave nothing. */
static bool refuses_only_input(const struct run *run)
{
	static const char whole_file[] = ":1: the file ";
	const struct bpe_corpus_options *corpus = &run->args.corpus;
	const char *name = strcmp(corpus->inputs[0], "-") ? corpus->inputs[0] : "standard input";
	const char *error = run->outcome.error;

	return corpus->nr_inputs == 1 && !strncmp(error, name, strlen(name)) &&
	       !strncmp(error + strlen(name), whole_file, strlen(whole_file));
}

static void advise_on_bad_input(const struct run *run)
{
	if (strstr(run->outcome.error, ":1: the object has no field "))
		failure("name the field that has the text with --field, or skip such lines with --skip-bad");
	else if (!refuses_only_input(run))
		failure("to skip and count bad lines and files, use --skip-bad");
}

/* Suggests how to continue, unless libbpe's message already names an option. */
static void advise(const struct run *run, int err)
{
	const struct bpe_corpus_options *corpus = &run->args.corpus;

	if (!err || strstr(run->outcome.error, " --"))
		return;
	if (err == -EBADMSG && !(corpus->flags & BPE_CORPUS_SKIP_BAD))
		advise_on_bad_input(run);
	else if (err == -ECANCELED || err == -ENOSPC || err == -EDQUOT || err == -EFBIG ||
		 err == -EIO)
		failure("to finish, run the same command with --resume");
}

static int report(struct run *run, int err)
{
	struct corpus_outcome *outcome = &run->outcome;

	progress_erase(&run->bar);
	if (err)
		outcome->error = err == -ECANCELED ? "interrupted" : bpe_error_message();
	else if (run->out_of_memory)
		outcome->error = "the output is complete, but there is no memory to list its files";

	print_skip_count(run);
	if (outcome->error)
		failure("%s", outcome->error);
	else if (!run->args.quiet && !run->args.json)
		corpus_print_summary(outcome);
	if (run->args.json)
		corpus_print_json(outcome);
	return outcome->error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_corpus(int argc, char **argv)
{
	struct run run = {
		.outcome.status = { .size = sizeof(run.outcome.status), .link_bytes = UINT64_MAX },
	};
	struct bpe_corpus_options *corpus = &run.args.corpus;
	struct bpe_context *ctx = NULL;
	int err, status;

	corpus_parse_args(argc, argv, &run.args);
	corpus->progress = on_progress;
	corpus->skipped = on_skipped;
	corpus->finished = on_finished;
	corpus->arg = &run;
	run.outcome.options = corpus;
	progress_init(&run.bar, run.args.quiet);

	err = bpe_open(&run.args.context, &ctx);
	if (!err) {
		catch_signals(stop_signals, ask_to_stop);
		clock_gettime(CLOCK_MONOTONIC, &run.start);
		err = bpe_corpus(ctx, corpus, &run.outcome.status);
		run.outcome.seconds = elapsed(&run);
	}
	status = report(&run, err);
	if (ctx)
		advise(&run, err);

	bpe_close(ctx);
	while (run.outcome.nr_files)
		free(run.outcome.files[--run.outcome.nr_files]);
	free(run.outcome.files);
	return status;
}

const struct command corpus_command = {
	.name = "corpus",
	.summary = "turn many documents into training files",
	.help = corpus_help,
	.run = run_corpus,
};
