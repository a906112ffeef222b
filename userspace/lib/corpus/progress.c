// SPDX-License-Identifier: MIT
/* The status of a run, and reporting it to the caller. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "run.h"

#define UNKNOWN	UINT64_MAX

/* The number after @label. */
static uint64_t read_counter(const char *path, const char *label)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[512] = "";
	const char *found;
	ssize_t n;

	if (fd < 0)
		return UNKNOWN;
	n = read_some(fd, text, sizeof(text) - 1, -1);
	close(fd);
	found = n > 0 ? strstr(text, label) : NULL;
	return found ? strtoull(found + strlen(label), NULL, 10) : UNKNOWN;
}

/* The disk's own counters cannot be used, since they count Write Zeroes as data. */
static uint64_t storage_bytes(void)
{
	uint64_t in = read_counter("/proc/self/io", "\nread_bytes:");
	uint64_t out = read_counter("/proc/self/io", "\nwrite_bytes:");

	return in == UNKNOWN || out == UNKNOWN ? UNKNOWN : in + out;
}

/* What the module pre-writes is not charged to the process that asked for it. */
static uint64_t filled_bytes(void)
{
	return read_counter("/sys/class/misc/bpe/stats/filled_bytes", "");
}

static uint64_t link_bytes(const struct run *run)
{
	uint64_t now = storage_bytes(), filled = filled_bytes();

	if (now == UNKNOWN || run->storage_bytes == UNKNOWN)
		return UNKNOWN;
	if (run->status.device_bytes && filled != UNKNOWN && filled >= run->filled_bytes)
		now += filled - run->filled_bytes;
	return now - run->storage_bytes;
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
	run->filled_bytes = filled_bytes();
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
	uint64_t now = now_ms();
	int err;

	if (!run->options.progress || !run->output || now - run->progress_ms < TOK_POLL_MS)
		return 0;
	run->progress_ms = now;
	progress_update(run);
	err = run->options.progress(run->options.arg, &run->status);
	if (err >= 0)
		return 0;
	run->stopped = true;
	return fail_errno(err, "the run was stopped");
}
