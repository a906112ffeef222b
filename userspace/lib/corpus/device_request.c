// SPDX-License-Identifier: MIT
/*
 * Asking the device for one part of a corpus.  It writes the ids straight after those
 * already in the output, and the host reads only the table of records that follows.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "device.h"

unsigned int request_codec(const struct reader *reader)
{
	if (reader->table)
		return BPE_NVME_CODEC_PARQUET;
	if (reader->packing == TOK_PACKING_GZIP)
		return BPE_NVME_CODEC_GZIP;
	return reader->packing == TOK_PACKING_ZSTD ? BPE_NVME_CODEC_ZSTD : BPE_NVME_CODEC_NONE;
}

/* The device names a table's column as it names a field of JSON lines. */
static struct tok_records records_of(const struct run *run, const struct request *req)
{
	const struct reader *reader = req->reader;
	struct tok_records records =
		run_records(run, reader->table ? BPE_NVME_RECORD_JSONL : reader->mode);

	records.sequences &= !!(req->query->features & BPE_QUERY_SEQUENCES);
	return records;
}

static struct bpe_tokenize build(const struct run *run, const struct request *req,
				 const struct source *source)
{
	bool narrow = output_totals(run->output)->id_size == sizeof(uint16_t);
	const struct tok_records records = records_of(run, req);
	struct bpe_tokenize args;

	args = ioctl_request(run->vocab, source,
			     (run->tok_flags & TOK_NO_BOS ? BPE_NO_BOS : 0) |
			     (run->tok_flags & TOK_SPECIAL ? BPE_SPECIAL : 0) |
			     (run->tok_flags & TOK_STRICT ? BPE_STRICT : 0));
	ioctl_set_output(&args, req->tail.fd, req->tail.offset,
			 BPE_F_NO_HEADER | (narrow ? BPE_F_U16 : 0));
	if (records.mode)
		ioctl_set_records(&args, &records);
	return args;
}

static int poll_run(void *run)
{
	return progress_tick(run);
}

static int submit_text(struct run *run, struct request *req, uint64_t len,
		       struct bpe_tokenize *args)
{
	const struct source source = reader_source(req->reader);

	req->step = reader_step(req->reader, req->step.from, len);
	*args = build(run, req, &source);
	ioctl_set_part(args, req->step.from, req->step.to - req->step.from);
	return module_tokenize(run->offload.module, args,
			       run->options.backend == BPE_BACKEND_DEVICE,
			       (struct tok_poll){ poll_run, run });
}

/* A table's decoder jumps about in its file, but the progress that is shown never goes back. */
static uint64_t stored_done(const struct run *run, const struct input *input,
			    const struct bpe_decode_file *decode)
{
	uint64_t offset = decode->ended ? input->end : MIN(decode->next_offset, input->end);

	return MAX(offset - MIN(offset, input->begin), run->at.input_done - run->inputs_done);
}

static int submit_stored(struct run *run, struct request *req, uint64_t len,
			 struct bpe_tokenize *args)
{
	const struct reader *reader = req->reader;
	const struct source file = {
		.kind = SOURCE_FILE, .fd = reader->fd, .len = reader->input->size,
	};
	size_t bom = reader->table ? 0 : reader->bom;
	struct bpe_decode_file decode = {
		.codec = request_codec(reader),
		.start = bom + req->step.from,
		.stop = reader->table ? reader->input->end_row : 0,
		.text_len = len,
		.args = build(run, req, &file),
	};
	int err = module_decode(run->offload.module, &decode,
				run->options.backend == BPE_BACKEND_DEVICE,
				(struct tok_poll){ poll_run, run });

	if (err)
		return err;
	*args = decode.args;
	req->step = (struct step){
		.mode = reader->table ? TOK_RECORD_FRAMED : reader->mode,
		.from = req->step.from,
		.to = decode.position - bom,
		.stored = stored_done(run, reader->input, &decode),
		.last = decode.ended,
		.in_rows = reader->table,
		.text_bytes = decode.text_bytes,
	};
	return step_text_bytes(&req->step) == decode.text_bytes ? 0 : fail_bad_result();
}

static int check_table(const struct run *run, const struct request *req)
{
	const struct tok_records records = records_of(run, req);
	uint32_t last = records.mode == TOK_RECORD_JSONL ? BPE_NVME_ENTRY_SURROGATE :
							   BPE_NVME_ENTRY_BLANK;
	uint32_t least = !records.sequences && run->status.eod != TOK_NO_ID;
	uint64_t nr_tokens = 0, nr_records = 0;
	bool more = false;

	for (size_t i = 0; i < req->nr_entries; i++) {
		uint32_t entry = req->table[i];
		bool has_ids = entry < BPE_NVME_ENTRY_BLANK;

		if (entry < least || entry > last || (more && !has_ids))
			return fail_bad_result();
		more = has_ids && entry >= BPE_NVME_ENTRY_MORE;
		if (more && !records.sequences)
			return fail_bad_result();
		nr_tokens += has_ids ? entry & ~BPE_NVME_ENTRY_MORE : 0;
		nr_records += !more;
	}
	if (more || nr_tokens != req->nr_tokens ||
	    (req->step.in_rows && nr_records != req->step.to - req->step.from))
		return fail_bad_result();
	return 0;
}

static int read_table(const struct run *run, struct request *req, const struct bpe_tokenize *args)
{
	size_t size = args->nr_records * sizeof(*req->table);
	int err;

	if (!size)
		return 0;
	if (args->out_bytes < args->nr_tokens * output_totals(run->output)->id_size + size)
		return fail_bad_result();
	req->table = malloc(size);
	if (!req->table)
		return fail_no_memory();
	req->nr_entries = args->nr_records;
	posix_fadvise(req->tail.fd, 0, 0, POSIX_FADV_RANDOM);
	err = read_all(req->tail.fd, req->table, size,
		       (off_t)(args->out_offset + args->out_bytes - size));
	return err ? fail_errno(err, "cannot read the device's result") : 0;
}

int request_ask(struct run *run, struct request *req, uint64_t len)
{
	for (;;) {
		struct bpe_tokenize args;
		int err = request_codec(req->reader) ? submit_stored(run, req, len, &args) :
						       submit_text(run, req, len, &args);

		/* The host goes on in the same file. */
		if (err && !run->stopped && run->options.backend == BPE_BACKEND_AUTO)
			return module_await_fence(req->tail.fd, (struct tok_poll){ poll_run, run }) ?:
			       err;
		if (err)
			return err;
		req->nr_tokens = args.nr_tokens;
		if (!args.record_mode)
			return 0;
		if (args.nr_records <= MAX_RECORDS)
			return read_table(run, req, &args) ?: check_table(run, req);
		if (len <= MIN_PART_LEN)
			return fail_bad_result();
		len /= 4;
		run->offload.part_len = len;
	}
}

/* Such a device takes a list for a bad record, and gives a text without ids an end-of-text. */
bool request_needs_sequences(const struct run *run, const struct request *req)
{
	if (!run_records(run, req->step.mode).sequences ||
	    (req->query->features & BPE_QUERY_SEQUENCES))
		return false;
	for (size_t i = 0; i < req->nr_entries; i++)
		if (req->table[i] == BPE_NVME_ENTRY_NOT_STRING ||
		    (req->table[i] == 1 && run->after != TOK_NO_ID))
			return true;
	return false;
}
