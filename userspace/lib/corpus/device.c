// SPDX-License-Identifier: MIT
/* The device's share of a corpus: which inputs it gets, in which parts, and when the host goes on. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "device.h"

/* Parts start short, for an early checkpoint, and double. */
#define FIRST_PART_LEN	(4 * MiB)
#define MAX_PART_LEN	MAX_STAGED_LEN
/* The longest stretch without a cut that bpe-target tokenizes. */
#define DEVICE_MAX_UNCUT	(32 * MiB)

/* What no device can do. */
static int check_kind(const struct run *run, const struct reader *reader)
{
	const char *what = NULL;

	if (reader->input->is_pipe)
		what = "read a pipe";
	else if (reader->table && reader->table != BPE_INPUT_PARQUET)
		what = "read Arrow or CSV files";
	else if (reader->table && reader->unpacker)
		what = "read a Parquet file that is compressed as a whole";
	else if (!reader->table && reader->unpacker && reader->mode == BPE_NVME_RECORD_NONE)
		what = "read a compressed file that is one document";
	else if (run->options.max_uncut < DEVICE_MAX_UNCUT)
		what = "keep to a --max-uncut under 32M";
	return what ? fail(-EOPNOTSUPP, "the device cannot %s; only the host back end can", what) : 0;
}

static int check_decoder(const struct run *run, const struct reader *reader,
			 const struct bpe_query *query)
{
	uint32_t needed = BPE_QUERY_STREAMS;

	if (run_records(run, BPE_NVME_RECORD_JSONL).sequences)
		needed |= BPE_QUERY_SEQUENCES;
	/* The module that brought streams also brought sequences. */
	if (needed & ~query->features)
		return fail_older_than(query, BPE_F_SEQUENCES,
				       reader->table ? "Parquet" : "compressed files");
	if (reader->table && !(query->features & BPE_QUERY_PARQUET))
		return fail_because(-EOPNOTSUPP, BPE_REASON_NO_FEATURE,
				    "the device cannot read Parquet; install the Arrow plug-in on it and attach it again, or use the host back end");
	return 0;
}

/* Whether the device may be asked for @reader.  Nothing is sent to it yet. */
static int admit(struct run *run, const struct reader *reader, struct bpe_query *query)
{
	struct offload *offload = &run->offload;
	int err = check_kind(run, reader);
	struct stat st;

	if (err)
		return err;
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
	return request_codec(reader) ? check_decoder(run, reader, query) : 0;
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

static int enter(struct run *run, const struct request *req)
{
	struct offload *offload = &run->offload;
	int err = commit_begin(run, &req->step) ?: commit_judge(run, req->table, req->nr_entries);

	if (err)
		return err;
	run->ahead = true;
	err = output_advance(run->output, req->nr_tokens) ?:
	      commit_records(run, req->table, req->nr_entries);
	if (err)
		return err;
	run->status.device_bytes += step_text_bytes(&req->step);
	offload->nr_tokens += req->nr_tokens;
	if (req->nr_entries < MAX_RECORDS / 4)
		offload->part_len = min_u64(2 * offload->part_len, MAX_PART_LEN);
	return commit_end(run, &req->step) ?: progress_tick(run);
}

/* The next parts are short, so that the host does little more than it must. */
static int redo_on_host(struct run *run, const struct request *req)
{
	const struct reader *reader = req->reader;
	struct part part = { .input = reader->input, .offset = reader->bom, .len = reader->len };
	int err = 0;

	snprintf(run->why_host, sizeof(run->why_host), "%s",
		 "the device or the bpe module is too old for Megatron's empty texts and lists");
	run->offload.part_len = FIRST_PART_LEN;
	for (uint64_t from = req->step.from; !err && from < req->step.to; from = part.step.to) {
		part.step = reader_step(reader, from,
					min_u64(pool_part_len(run->pool), req->step.to - from));
		part.fd = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);
		if (part.fd < 0)
			return fail_errno(-errno, "%s", reader->input->path);
		err = pool_add(run->pool, &part);
	}
	return err ?: pool_drain(run->pool);
}

/*
 * The failure just recorded ends the run, or else becomes the reason why the host runs.
 * A damaged file always goes to the host, which keeps what it can and names the damage.
 */
static int decline(struct run *run, const struct reader *reader, int err)
{
	run->status.reason = bpe_error_reason();
	if (run->options.backend == BPE_BACKEND_DEVICE && run->status.reason != BPE_REASON_BAD_FILE)
		return fail_in(err, input_name(reader->input));
	snprintf(run->why_host, sizeof(run->why_host), "%s", bpe_error_message());
	return 0;
}

/*
 * A decoder gives no record while it skips to its start, or reads a long one.  That ends
 * within the file, and a request covers far more than MIN_PART_LEN of it.
 */
static int ask_until_answered(struct run *run, struct request *req, uint64_t len)
{
	uint64_t tries = 16 + (req->reader->input->size + req->step.from) / MIN_PART_LEN;

	while (tries--) {
		int err = request_ask(run, req, len);

		if (err || req->step.last || req->step.to > req->step.from)
			return err;
	}
	return fail_bad_result();
}

/* A file that is one document has its delimiter written before the device's first ids. */
static int begin_document(struct run *run, const struct request *req)
{
	struct step step;

	if (request_codec(req->reader) || req->reader->mode != BPE_NVME_RECORD_NONE)
		return 0;
	step = reader_step(req->reader, req->step.from, req->query->max_request);
	return commit_begin(run, &step);
}

/* Does the part that starts at @req->step.from.  Leaves that step empty if the host is to go on. */
static int do_part(struct run *run, struct request *req)
{
	const struct reader *reader = req->reader;
	uint64_t from = req->step.from;
	int err = begin_document(run, req) ?: output_tail(run->output, &req->tail);

	if (err)
		return err;
	err = ask_until_answered(run, req,
				 min_u64(part_len(run, req->tail.room), req->query->max_request));
	if (input_has_changed(reader->input, reader->fd)) {
		err = fail_changed(reader->input);
	} else if (err && !run->stopped) {
		run->offload.given_up = !reason_has(bpe_error_reason(), REASON_IS_LOCAL);
		req->step = (struct step){ .from = from, .to = from };
		err = decline(run, reader, err);
	} else if (!err) {
		err = request_needs_sequences(run, req) ? redo_on_host(run, req) : enter(run, req);
	}
	free(req->table);
	return err;
}

/* admit() gives the reason for a pipe, whose length is not known. */
static bool is_for_host(struct run *run, const struct input *input)
{
	struct choice choice = choose_for_corpus(run->options.backend,
						 input->is_pipe ? UINT64_MAX : input->size);

	if (choice.backend == BPE_BACKEND_DEVICE)
		return run->offload.given_up && run->options.backend == BPE_BACKEND_AUTO;
	if (!*run->why_host)
		snprintf(run->why_host, sizeof(run->why_host), "%s", choice.why);
	return true;
}

int offload_reader(struct run *run, const struct reader *reader, uint64_t *from, bool *done)
{
	struct bpe_query query = { 0 };
	int err;

	if (is_for_host(run, reader->input) || (reader->table && *from >= reader->input->end_row))
		return 0;
	err = admit(run, reader, &query);
	if (err)
		return decline(run, reader, err);
	run->offload.part_len = run->offload.part_len ?: FIRST_PART_LEN;
	err = pool_drain(run->pool);
	while (!err && !*done) {
		struct request req = { .reader = reader, .query = &query, .step.from = *from };

		err = do_part(run, &req);
		if (err || (!req.step.last && req.step.to == *from))
			break;
		*from = req.step.to;
		*done = req.step.last;
	}
	return err;
}
