// SPDX-License-Identifier: MIT
/* The status of a run, and telling the caller of it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "run.h"

#define UNKNOWN	UINT64_MAX

uint64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * What this process has moved to and from storage, which includes the module's
 * filler.  The disk's own counters will not do: they take Write Zeroes for data.
 */
static uint64_t storage_bytes(void)
{
	int fd = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
	const char *in, *out;
	char text[512] = "";

	if (fd < 0)
		return UNKNOWN;
	read_some(fd, text, sizeof(text) - 1, -1);
	close(fd);
	in = strstr(text, "\nread_bytes:");
	out = strstr(text, "\nwrite_bytes:");
	if (!in || !out)
		return UNKNOWN;
	return strtoull(strchr(in, ':') + 1, NULL, 10) + strtoull(strchr(out, ':') + 1, NULL, 10);
}

static uint64_t link_bytes(const struct run *run)
{
	uint64_t now = storage_bytes();

	return now == UNKNOWN || run->storage_bytes == UNKNOWN ? UNKNOWN : now - run->storage_bytes;
}

static void explain(struct run *run)
{
	struct bpe_corpus_status *status = &run->status;
	const char *why = run->why_host;

	if (run->options.backend != BPE_BACKEND_AUTO)
		why = "it was asked for";
	else if (status->device_bytes && (!status->host_bytes || !*why))
		why = "the files lie on a device that has the vocabulary";
	else if (!*why)
		why = "there was nothing to tokenize";
	snprintf(status->why, sizeof(status->why), "%s", why);
}

void progress_start(struct run *run)
{
	run->storage_bytes = storage_bytes();
}

void progress_update(struct run *run)
{
	const struct output_totals *totals = output_totals(run->output);
	struct bpe_corpus_status *status = &run->status;

	status->documents = totals->documents;
	status->tokens = totals->tokens;
	status->id_size = totals->id_size;
	status->nr_files = totals->nr_files;
	status->skipped = run->at.skipped;
	status->text_bytes = run->at.text_bytes;
	status->input_done = run->at.input_done;
	status->link_bytes = link_bytes(run);
	explain(run);
}

int progress_tick(struct run *run)
{
	uint64_t now = clock_ms();
	int err;

	if (!run->options.progress || !run->output || now - run->progress_ms < TICK_MS)
		return 0;
	run->progress_ms = now;
	progress_update(run);
	err = run->options.progress(run->options.arg, &run->status);
	if (err >= 0)
		return 0;
	run->stopped = true;
	return fail_errno(err, "the run was stopped");
}
