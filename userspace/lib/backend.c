// SPDX-License-Identifier: MIT
/* Running a job on a back end, and falling back from the device to the host. */
#include <errno.h>
#include <string.h>

#include "parts.h"

static void assign(struct job *job, struct choice choice)
{
	size_t len = strnlen(choice.why, sizeof(job->result.why) - 1);

	job->result.backend = choice.backend;
	memcpy(job->result.why, choice.why, len);
	job->result.why[len] = '\0';
}

/* Sets result.backend to the one to try first. */
void job_choose(struct job *job)
{
	assign(job, choose_for_job(job));
}

/* This thread has recorded the device's failure @err.  Returns 0 if the host is to go on. */
int job_fall_back(struct job *job, int err)
{
	if (!job_may_fall_back(job) || job->sink_failed || job->stopped || job->too_long)
		return err;
	/* The host goes on from the ids already delivered, which must be of the same text. */
	if (job->result.nr_tokens && source_has_changed(&job->source))
		return fail_reason(-EBUSY, BPE_REASON_CHANGED, 0);
	job->result.reason = bpe_error_reason();
	assign(job, (struct choice){ BPE_BACKEND_HOST, bpe_error_message() });
	return 0;
}

int job_run_on_host(struct job *job)
{
	if (job->sink.file && job->result.reason) {
		int err = module_await_fence(job->sink.file->fd, job_poll(job));

		if (err)
			return err;
	}
	return job->source.kind == SOURCE_PROMPT ? parts_host_encode(job) : host_encode(job);
}

int job_run_on_device(struct job *job)
{
	return job->source.kind == SOURCE_PROMPT ? parts_device_encode(job) : device_encode(job);
}

int job_run(struct job *job)
{
	int err;

	job_choose(job);
	if (job->result.backend == BPE_BACKEND_HOST)
		return job_run_on_host(job);
	err = job_run_on_device(job);
	return err ? job_fall_back(job, err) ?: job_run_on_host(job) : 0;
}
