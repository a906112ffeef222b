// SPDX-License-Identifier: MIT
/* Checks of how the module, libbpe and bpe doctor handle a job. */
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "storage.h"

#define BPE	"\"$BPE_BUILD/bin/bpe\""

static struct bpe_context *ctx;
static char diagnosis[4096];

/* This runs before the harness forks, so that the vocabulary is loaded only once. */
static void __attribute__((constructor)) open_context(void)
{
	struct bpe_options options = { .size = sizeof(options), .vocab = getenv("BPE_VOCAB") };

	if (SPARE || PCIE || PMEM)
		must(!bpe_open(&options, &ctx));
}

static bool __attribute__((format(printf, 1, 2))) complain(const char *fmt, ...)
{
	va_list args;

	fputs("# ", stderr);
	va_start(args, fmt);
	vfprintf(stderr, fmt, args);
	va_end(args);
	fputc('\n', stderr);
	return false;
}

bool is_refused(struct job *job, int err, enum bpe_reason reason)
{
	uint64_t commands = device_counters().tokenize_cmds;
	off_t size = stat_of(job->out).st_size;
	char *before = malloc(size + 1);
	bool untouched;
	int ret;

	must(before && pread(job->out, before, size, 0) == size);
	ret = job_run(job);
	untouched = stat_of(job->out).st_size == size && holds(job->out, before, size, 0) &&
		    holds(job->in, job->text, job->len, 0);
	free(before);

	if (ret != -err || job->args.reason != reason || job->args.nr_tokens)
		return complain("got %d with reason %u", ret, job->args.reason);
	if (device_counters().tokenize_cmds != commands)
		return complain("the device got a command");
	return untouched || complain("a file has changed");
}

bool is_offloaded(struct job *job)
{
	int err = job_run(job);

	return err ? complain("got %d with reason %u", err, job->args.reason) : job_is_right(job);
}

bool library_gives(const struct job *job, enum bpe_backend asked, enum bpe_backend backend,
		   enum bpe_reason reason)
{
	struct bpe_encode_options options = { .size = sizeof(options), .backend = asked };
	struct bpe_result result = { .size = sizeof(result) };
	int out = new_file_in(ROOT);
	uint64_t nr_tokens;
	void *expected;
	size_t size;
	bool same;

	/* BPE_BACKEND_AUTO would not try the device for so short a text in the page cache. */
	fdatasync(job->in);
	/* Journalled pages stay until the journal is emptied, as a freeze does. */
	if (reason == BPE_REASON_DATA_JOURNAL)
		must(!ioctl(job->in, FIFREEZE, 0) && !ioctl(job->in, FITHAW, 0));
	posix_fadvise(job->in, 0, 0, POSIX_FADV_DONTNEED);
	if (bpe_encode_to_fd(ctx, job->in, out, &options, &result))
		return complain("%s", bpe_error_message());
	expected = job_expected(job, &size, &nr_tokens);
	same = result.nr_tokens == nr_tokens && holds(out, expected, size, 0);
	free(expected);
	close(out);

	if (result.backend != backend || result.reason != reason)
		return complain("back end %u, reason %u: %s", result.backend, result.reason,
				result.why);
	return same || complain("libbpe's ids are wrong");
}

bool library_refuses(const struct job *job, enum bpe_reason reason)
{
	struct bpe_encode_options options = {
		.size = sizeof(options), .backend = BPE_BACKEND_DEVICE,
	};
	struct bpe_result result = { .size = sizeof(result) };
	int out = new_file_in(ROOT), err = bpe_encode_to_fd(ctx, job->in, out, &options, &result);

	close(out);
	return (err && bpe_error_reason() == reason) ||
	       complain("%d: %s", err, bpe_error_message());
}

bool falls_back(const struct job *job, enum bpe_reason reason)
{
	return library_gives(job, BPE_BACKEND_AUTO, BPE_BACKEND_HOST, reason);
}

bool stays_on_device(const struct job *job)
{
	return library_gives(job, BPE_BACKEND_AUTO, BPE_BACKEND_DEVICE, BPE_REASON_NONE);
}

bool doctor_says(const char *path, const char *fmt, ...)
{
	int status = shell(diagnosis, sizeof(diagnosis), "exec " BPE " doctor %s", path);
	char words[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(words, sizeof(words), fmt, args);
	va_end(args);
	return (status == 1 && strstr(diagnosis, words)) || complain("%d: %s", status, diagnosis);
}

bool doctor_notes(const char *path, const char *words)
{
	must(!shell(diagnosis, sizeof(diagnosis), "exec " BPE " doctor %s", path));
	return strstr(diagnosis, words);
}

bool fix_works(const char *path)
{
	static const char label[] = "\n  fix: ";
	char script[sizeof(diagnosis)], *end = script;

	for (const char *line = diagnosis; (line = strstr(line, label));) {
		line += strlen(label);
		end = mempcpy(end, line, strcspn(line, "\n") + 1);
	}
	*end = '\0';
	if (end == script)
		return complain("there is no fix in: %s", diagnosis);
	return !shell(diagnosis, sizeof(diagnosis), "%sexec " BPE " doctor %s", script, path) ||
	       complain("after %s%s", script, diagnosis);
}
