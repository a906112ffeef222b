// SPDX-License-Identifier: MIT
/*
 * The device's share of a corpus.  It writes each part's ids straight after those
 * already in the output, and the host reads only the table of records that follows.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "run.h"

/* Parts start short, for an early checkpoint, and double. */
#define FIRST_PART_LEN	(4 * MiB)
#define MIN_PART_LEN	(64 * KiB)
#define MAX_PART_LEN	MAX_STAGED_LEN
/* A table is held in memory, since the next ids overwrite it.  This bounds its size. */
#define MAX_RECORDS	(4 * MiB)
/* The longest stretch without a cut that bpe-target tokenizes. */
#define DEVICE_MAX_UNCUT	(32 * MiB)

/* One part, from asking the device to entering its answer. */
struct request {
	struct step step;
	struct output_tail tail;
	struct bpe_tokenize args;
	uint32_t *table;
};

/* Whether the device may be asked for @reader.  Nothing is sent to it yet. */
static int admit(struct run *run, const struct reader *reader, struct bpe_query *query)
{
	struct offload *offload = &run->offload;
	struct stat st;
	int err;

	if (reader->input->is_pipe)
		return fail(-EOPNOTSUPP, "the device cannot read a pipe; only the host back end can");
	if (reader->unpacker)
		return fail(-EOPNOTSUPP, "the device cannot read compressed files; only the host back end can");
	if (run->options.max_uncut < DEVICE_MAX_UNCUT)
		return fail(-EOPNOTSUPP, "the device cannot keep to a --max-uncut under 32M; only the host back end can");
	if (offload->module < 0)
		offload->module = module_open();
	if (offload->module < 0) {
		offload->given_up = true;
		return offload->module;
	}
	err = module_query(offload->module, reader->fd, query);
	if (err)
		return err;
	if (!(query->features & BPE_QUERY_RECORDS))
		return fail_reason(-EOPNOTSUPP, BPE_REASON_NO_RECORDS, 0);
	if ((run->options.flags & BPE_STRICT) && !(query->features & BPE_QUERY_STRICT))
		return fail_too_old(query, "strict mode");
	if (!query->max_request)
		return fail_reason(-E2BIG, BPE_REASON_TOO_LARGE, 0);
	if (!stat(run->folder, &st) && !same_disk(st.st_dev, reader->dev))
		return fail_reason(-EXDEV, BPE_REASON_CROSS_DEVICE, 0);
	return 0;
}

/* Ids that overflow a file cross the link twice, so parts shrink as it fills. */
static uint64_t part_len(const struct run *run, uint64_t room)
{
	const struct offload *offload = &run->offload;
	double bytes_per_id = 2, fits;

	if (offload->nr_tokens)
		bytes_per_id = (double)run->status.device_bytes / (double)offload->nr_tokens;
	fits = (double)room * bytes_per_id * 0.75;
	if (fits >= (double)offload->part_len)
		return offload->part_len;
	return fits > MIN_PART_LEN ? (uint64_t)fits : MIN_PART_LEN;
}

static int poll_run(void *run)
{
	return progress_tick(run);
}

static int submit(struct run *run, const struct reader *reader, struct request *req)
{
	const struct tok_records records = run_records(run, reader->mode);
	const struct source source = reader_source(reader);
	bool narrow = output_totals(run->output)->id_size == sizeof(uint16_t);
	struct bpe_tokenize *args = &req->args;

	*args = ioctl_request(run->vocab, &source, run->options.flags & (BPE_NO_BOS | BPE_STRICT));
	ioctl_set_part(args, req->step.from, req->step.to - req->step.from);
	ioctl_set_output(args, req->tail.fd, req->tail.offset,
			 BPE_F_NO_HEADER | (narrow ? BPE_F_U16 : 0));
	if (records.mode)
		ioctl_set_records(args, &records);
	return module_tokenize(run->offload.module, args,
			       run->options.backend == BPE_BACKEND_DEVICE,
			       (struct tok_poll){ poll_run, run });
}

static int check_table(const struct run *run, const struct request *req)
{
	bool jsonl = req->step.mode == BPE_NVME_RECORD_JSONL;
	uint32_t last = jsonl ? BPE_NVME_ENTRY_SURROGATE : BPE_NVME_ENTRY_BLANK;
	uint32_t least = run->status.eod != TOK_NO_ID;
	uint64_t sum = 0;

	for (uint64_t i = 0; i < req->args.nr_records; i++) {
		if (req->table[i] < least || req->table[i] > last)
			return fail_bad_result();
		sum += req->table[i] < BPE_NVME_ENTRY_BLANK ? req->table[i] : 0;
	}
	return sum == req->args.nr_tokens ? 0 : fail_bad_result();
}

static int read_table(const struct run *run, struct request *req)
{
	const struct bpe_tokenize *args = &req->args;
	size_t size = args->nr_records * sizeof(*req->table);
	int err;

	if (!size)
		return args->nr_tokens ? fail_bad_result() : 0;
	if (args->out_bytes < args->nr_tokens * output_totals(run->output)->id_size + size)
		return fail_bad_result();
	req->table = malloc(size);
	if (!req->table)
		return fail_no_memory();
	posix_fadvise(req->tail.fd, 0, 0, POSIX_FADV_RANDOM);
	err = read_all(req->tail.fd, req->table, size,
		       (off_t)(args->out_offset + args->out_bytes - size));
	return err ? fail_errno(err, "cannot read the device's result") : check_table(run, req);
}

/* After a failure here the output is as it was, so the host can do the part. */
static int ask(struct run *run, const struct reader *reader, struct request *req)
{
	for (;;) {
		uint64_t len = req->step.to - req->step.from;
		int err = submit(run, reader, req);

		if (err || reader->mode == BPE_NVME_RECORD_NONE)
			return err;
		if (req->args.nr_records <= MAX_RECORDS)
			return read_table(run, req);
		if (len <= MIN_PART_LEN)
			return fail_bad_result();
		run->offload.part_len = len / 4;
		req->step = reader_step(reader, req->step.from, len / 4);
	}
}

static int enter(struct run *run, const struct request *req)
{
	struct offload *offload = &run->offload;
	size_t nr_records = req->table ? req->args.nr_records : 0;
	int err = commit_judge(run, req->table, nr_records);

	if (err)
		return err;
	run->ahead = true;
	err = output_advance(run->output, req->args.nr_tokens) ?:
	      commit_records(run, req->table, nr_records);
	if (err)
		return err;
	run->status.device_bytes += req->step.to - req->step.from;
	offload->nr_tokens += req->args.nr_tokens;
	if (nr_records < MAX_RECORDS / 4)
		offload->part_len = min_u64(2 * offload->part_len, MAX_PART_LEN);
	return commit_end(run, &req->step) ?: progress_tick(run);
}

/* The failure just recorded ends the run, or else becomes the reason why the host runs. */
static int decline(struct run *run, const struct reader *reader, int err)
{
	run->status.reason = bpe_error_reason();
	if (run->options.backend == BPE_BACKEND_DEVICE)
		return fail_in(err, input_name(reader->input));
	snprintf(run->why_host, sizeof(run->why_host), "%s", bpe_error_message());
	return 0;
}

/* Leaves @req->step empty if the host is to go on. */
static int do_part(struct run *run, const struct reader *reader, uint64_t max_len,
		   struct request *req)
{
	uint64_t from = req->step.to;
	int err;

	req->step = reader_step(reader, from, max_len);
	err = commit_begin(run, &req->step) ?: output_tail(run->output, &req->tail);
	if (err)
		return err;
	req->step = reader_step(reader, from, min_u64(part_len(run, req->tail.room), max_len));
	req->table = NULL;
	err = ask(run, reader, req);
	if (input_has_changed(reader->input, reader->fd)) {
		err = fail_changed(reader->input);
	} else if (err && !run->stopped) {
		run->offload.given_up = !reason_has(bpe_error_reason(), REASON_IS_LOCAL);
		req->step = (struct step){ .from = from, .to = from };
		err = decline(run, reader, err);
	} else if (!err) {
		err = enter(run, req);
	}
	free(req->table);
	return err;
}

/* admit() gives the reason for a compressed file or a pipe, whose length is not known. */
static bool is_for_host(struct run *run, const struct reader *reader)
{
	struct choice choice = choose_for_corpus(run->options.backend,
						 reader->unpacker ? UINT64_MAX : reader->input->size);

	if (choice.backend == BPE_BACKEND_DEVICE)
		return run->offload.given_up && run->options.backend == BPE_BACKEND_AUTO;
	if (!*run->why_host)
		snprintf(run->why_host, sizeof(run->why_host), "%s", choice.why);
	return true;
}

int offload_reader(struct run *run, const struct reader *reader, uint64_t *from, bool *done)
{
	struct request req = { .step.to = *from };
	struct bpe_query query = { 0 };
	int err;

	if (is_for_host(run, reader))
		return 0;
	err = admit(run, reader, &query);
	if (err)
		return decline(run, reader, err);
	run->offload.part_len = run->offload.part_len ?: FIRST_PART_LEN;
	err = pool_drain(run->pool);
	while (!err) {
		err = do_part(run, reader, query.max_request, &req);
		if (req.step.last || req.step.from == req.step.to)
			break;
	}
	*from = req.step.to;
	*done = req.step.last;
	return err;
}
