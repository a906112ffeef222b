// SPDX-License-Identifier: MIT
/*
 * A command whose output does not fit must write nothing, so the text is counted before
 * anything is written.  The ids and records of that pass are kept if they are few
 * enough; otherwise the text is encoded a second time, straight into the output.  A Stage
 * also packs them as they are counted, and a Commit writes them from there.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "prompt.h"
#include "result.h"
#include "table.h"
#include "tokenize.h"
#include "window.h"

/* Enough for a full text window of prose or code.  Only the pages that are used take memory. */
#define MAX_KEPT_IDS	(MAX_TEXT / 2)
/* A worker that has kept more gives the memory back. */
#define MAX_IDLE_IDS	(4 * MiB)
#define HUGE_PAGE	(2 * MiB)

struct tokenizer {
	const struct job_device *dev;
	struct tokenize_limits limits;
	uint8_t *blocks;		/* the medium's buffer */
	uint8_t *buf;			/* the result writer's buffer */
	uint32_t *kept;			/* room for MAX_KEPT_IDS, or NULL */
	__le32 entries[TABLE_BUFFER_ENTRIES];
};

/* A job in progress.  Positions are byte offsets in the text window. */
struct run {
	struct tokenizer *tokenizer;
	const struct job *job;
	struct encoder *encoder;	/* borrowed on first use */
	struct window window;		/* the argument of every callback */
	struct result_writer writer;
	struct table table;
	struct packed packed;		/* dropped from the start, except in a Stage */
	const struct packed *staged;	/* in a Commit */
	uint64_t position;		/* in plain text */
	uint64_t nr_ids;
	uint64_t max_kept;
	uint64_t bad_record;
};

/* The callbacks that take the output of one pass over the text. */
struct pass {
	int (*ids)(void *arg, const uint32_t *ids, size_t nr);
	int (*sequence)(void *arg, uint64_t nr_ids);
	int (*record)(void *arg, uint64_t position, enum tok_record_kind kind, uint64_t nr_ids);
};

struct tokenizer *tokenizer_new(const struct job_device *dev, struct tokenize_limits limits)
{
	struct tokenizer *tokenizer = calloc(1, sizeof(*tokenizer));

	if (!tokenizer)
		return NULL;
	tokenizer->dev = dev;
	tokenizer->limits = limits;
	tokenizer->blocks = alloc_buffer(MEDIUM_BUFFER_SIZE);
	tokenizer->buf = alloc_buffer(RESULT_BUFFER_SIZE);
	if (tokenizer->blocks && tokenizer->buf)
		return tokenizer;
	tokenizer_free(tokenizer);
	return NULL;
}

void tokenizer_free(struct tokenizer *tokenizer)
{
	if (!tokenizer)
		return;
	free(tokenizer->kept);
	free(tokenizer->buf);
	free(tokenizer->blocks);
	free(tokenizer);
}

static struct run *to_run(void *window)
{
	return container_of(window, struct run, window);
}

static bool has_result(const struct run *run)
{
	return !(run->job->flags & BPE_NVME_F_COUNT_ONLY);
}

static bool is_refused(const struct run *run, enum tok_record_kind kind)
{
	return kind > TOK_RECORD_BLANK && !(run->job->flags & BPE_NVME_F_SKIP_BAD);
}

static int count_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct run *run = to_run(arg);

	if (nr && range_within(run->nr_ids, nr, run->max_kept))
		memcpy(run->tokenizer->kept + run->nr_ids, ids, nr * sizeof(*ids));
	packed_add_ids(&run->packed, ids, nr);
	run->nr_ids += nr;
	return 0;
}

static void count_entry(struct run *run, uint32_t entry)
{
	table_count(&run->table, entry);
	packed_add_entry(&run->packed, entry);
}

/* If the count does not fit its entry, count_record() fails. */
static int count_sequence(void *arg, uint64_t nr_ids)
{
	count_entry(to_run(arg), BPE_NVME_ENTRY_MORE + nr_ids);
	return 0;
}

static int count_record(void *arg, uint64_t position, enum tok_record_kind kind, uint64_t nr_ids)
{
	struct run *run = to_run(arg);

	if (is_refused(run, kind)) {
		run->bad_record = position;
		return -ENOMSG;
	}
	/* Neither an entry nor the completion could hold such a count. */
	if (run->nr_ids >= BPE_NVME_ENTRY_BLANK ||
	    (run->job->flags & BPE_NVME_F_SEQUENCES && run->nr_ids > MAX_SEQUENCE_IDS))
		return -EINVAL;
	count_entry(run, table_entry(kind, nr_ids));
	return 0;
}

static int write_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct run *run = to_run(arg);

	return has_result(run) ? result_append(&run->writer, ids, nr) : 0;
}

static int write_sequence(void *arg, uint64_t nr_ids)
{
	return table_append(&to_run(arg)->table, BPE_NVME_ENTRY_MORE + nr_ids);
}

static int write_record(void *arg, uint64_t position __attribute__((unused)),
			enum tok_record_kind kind, uint64_t nr_ids)
{
	struct run *run = to_run(arg);

	/*
	 * The record was valid when it was counted, so the text has changed.  The status
	 * Bad Record cannot be used, because it promises that nothing was written.
	 */
	if (is_refused(run, kind))
		return -ESTALE;
	return table_append(&run->table, table_entry(kind, nr_ids));
}

static const struct pass counting = { count_ids, count_sequence, count_record };
static const struct pass writing = { write_ids, write_sequence, write_record };

static ssize_t read_text(void *arg, void *buf, size_t len)
{
	struct run *run = to_run(arg);
	const char *nul;
	int err;

	len = MIN(MIN(len, MAX_READ), run->window.end - run->position);
	err = window_read(&run->window, run->position, buf, len);
	if (err)
		return err;

	nul = run->job->extended ? NULL : memchr(buf, 0, len);
	if (nul) {
		len = nul - (const char *)buf;
		run->window.end = run->position + len;
	}
	run->position += len;
	return (ssize_t)len;
}

static int encode_text(struct run *run, struct tok_encoder *encoder, const struct pass *pass)
{
	const struct job *job = run->job;
	struct window *window = &run->window;
	struct tok_stream stream = {
		.read = read_text,
		.write = pass->ids,
		.arg = window,
		.max_span = run->tokenizer->limits.max_span,
	};

	if (job->extended)
		stream.flags = window_tok_flags(window, window->start, window->end);
	else
		stream.flags = TOK_SPECIAL;
	run->position = window->start;
	return tok_encode_stream(&encoder, 1, &stream);
}

static int encode_records(struct run *run, struct tok_encoder *encoder, const struct pass *pass)
{
	struct tok_records records = window_records(&run->window);

	records.max_span = run->tokenizer->limits.max_span;
	records.write = pass->ids;
	records.sequence = pass->sequence;
	records.record = pass->record;
	return tok_encode_records(encoder, &records, run->window.start, run->window.end);
}

static int encode(struct run *run, const struct pass *pass)
{
	const struct job *job = run->job;
	struct tok_encoder *encoder;

	if (!run->encoder)
		run->encoder = encoder_borrow(job->vocab, run->tokenizer->limits.use);
	if (!run->encoder)
		return -ENOMEM;
	encoder = run->encoder->tok;
	tok_encoder_set_poll(encoder, (struct tok_poll){ medium_check, run->window.medium });
	if (job->segments.nr)
		return prompt_encode(&run->window, encoder, run->tokenizer->limits.max_span,
				     &run->packed, &run->nr_ids);

	/* An empty part gets no ids, not even BOS, unless it is the whole of an empty document. */
	if (job->extended && run->window.start == run->window.end &&
	    (job->text.len || job->record_mode))
		return 0;
	if (job->record_mode)
		return encode_records(run, encoder, pass);
	return encode_text(run, encoder, pass);
}

static int count(struct run *run)
{
	const struct tokenize_limits *limits = &run->tokenizer->limits;
	int err = window_find_range(&run->window, limits->max_text);

	if (err)
		return err;
	packed_expect(&run->packed, run->window.end - run->window.start);
	err = encode(run, &counting);
	return err == -E2BIG && limits->max_span < MAX_TEXT ? -EAGAIN : err;
}

static int check_room(const struct run *run)
{
	const struct job *job = run->job;

	if (has_result(run) && run->nr_ids >= BPE_NVME_NO_RESULT)
		return -EINVAL;
	if (has_result(run) && result_size(job, run->nr_ids) > job->result.len)
		return -EMSGSIZE;
	return job->report.len && table_size(run->table.nr) > job->report.len ? -ENOBUFS : 0;
}

/* Gives the writers all that was counted. */
static int replay(struct run *run)
{
	int err;

	if (run->staged)
		return result_append_packed(&run->writer, run->staged);
	if (table_is_kept(&run->table) && (!has_result(run) || run->nr_ids <= run->max_kept))
		return write_ids(&run->window, run->tokenizer->kept, run->nr_ids);
	table_rewind(&run->table);
	err = encode(run, &writing);
	/*
	 * These two errors mean that the text has changed since it was counted.  They
	 * cannot be returned, because they promise that nothing was written.
	 */
	return err == -E2BIG || err == -EILSEQ ? -ESTALE : err;
}

static int write_report(struct run *run)
{
	const struct bpe_nvme_report report = {
		.nr_tokens = htole64(run->nr_ids),
		.text_start = htole64(run->window.start),
		.text_end = htole64(run->window.end),
	};

	if (run->job->record_mode)
		return table_end(&run->table);
	if (!run->job->report.len)
		return 0;
	if (run->staged)
		return medium_write(run->window.medium, &run->job->out, run->job->report.offset,
				    run->staged->entries.at, table_size(run->table.nr));
	return medium_write(run->window.medium, &run->job->out, run->job->report.offset, &report,
			    sizeof(report));
}

static int write_output(struct run *run)
{
	int err;

	if (!has_result(run))
		return replay(run) ?: write_report(run);

	err = result_begin(&run->writer, run->nr_ids);
	if (!err)
		err = replay(run);
	if (!err)
		err = result_end(&run->writer);
	if (!err)
		err = write_report(run);
	/*
	 * The count is written last, so that a command that fails leaves nothing that
	 * looks like a result.
	 */
	if (!err)
		err = result_commit(&run->writer, run->nr_ids);
	return err;
}

/* Faulting small pages in would take longer than copying the ids. */
static uint32_t *alloc_kept(void)
{
	uint32_t *kept = aligned_alloc(HUGE_PAGE, MAX_KEPT_IDS * sizeof(*kept));

	if (kept)
		madvise(kept, MAX_KEPT_IDS * sizeof(*kept), MADV_HUGEPAGE);
	return kept;
}

/* Ids that the output has no room for are not worth keeping.  Without memory none are kept. */
static void begin_keeping(struct run *run)
{
	struct tokenizer *tokenizer = run->tokenizer;

	if (!has_result(run))
		return;
	if (!tokenizer->kept)
		tokenizer->kept = alloc_kept();
	if (tokenizer->kept)
		run->max_kept = MIN(result_capacity(run->job), MAX_KEPT_IDS);
}

static void end_keeping(struct run *run)
{
	if (MIN(run->nr_ids, run->max_kept) <= MAX_IDLE_IDS)
		return;
	free(run->tokenizer->kept);
	run->tokenizer->kept = NULL;
}

static int begin_run(struct run *run, struct tokenizer *tokenizer, const struct job *job,
		     struct medium *medium)
{
	*run = (struct run){
		.tokenizer = tokenizer,
		.job = job,
		.window = { .job = job, .medium = medium },
		.writer = { .job = job, .medium = medium, .buf = tokenizer->buf },
		.table = { .job = job, .medium = medium, .buf = tokenizer->entries },
		.packed = { .dropped = true },
	};
	medium->buf = tokenizer->blocks;
	return medium->ops->check(medium);
}

int tokenize(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
	     struct tokenize_outcome *outcome)
{
	struct run run;
	int err = begin_run(&run, tokenizer, job, medium);

	run.window.vocab = job->vocab->tok;
	if (job->flags & BPE_NVME_F_STAGE)
		packed_begin(&run.packed, job->vocab->info.nr_ids, job->record_mode,
			     tokenizer->dev->max_staged);
	begin_keeping(&run);
	if (!err)
		err = count(&run);
	if (!err)
		err = medium->ops->check(medium);
	if (!err)
		err = check_room(&run);

	*outcome = (struct tokenize_outcome){
		.nr_tokens = run.nr_ids,
		.nr_records = run.table.nr,
		.text_bytes = run.window.end - run.window.start,
		.bad_record = run.bad_record,
	};
	if (has_result(&run) ? err == -EMSGSIZE : !err)
		outcome->staged = packed_finish(&run.packed);
	else
		packed_drop(&run.packed);
	if (!err)
		err = write_output(&run);
	end_keeping(&run);
	encoder_give_back(job->vocab, run.encoder);
	return err;
}

int tokenize_commit(struct tokenizer *tokenizer, const struct job *job, struct medium *medium,
		    const struct packed *staged, struct tokenize_outcome *outcome)
{
	struct run run;
	int err = begin_run(&run, tokenizer, job, medium);

	run.staged = staged;
	run.nr_ids = staged->nr_tokens;
	run.table.nr = staged->has_records ? staged->entries.nr : 0;
	*outcome = (struct tokenize_outcome){ .nr_tokens = run.nr_ids, .nr_records = run.table.nr };
	if (err)
		return err;
	if (job->report.len && !staged->has_records)
		return -EINVAL;
	if (job->flags & BPE_NVME_F_U16 && staged->nr_ids > UINT16_MAX + 1)
		return -EOVERFLOW;
	return check_room(&run) ?: write_output(&run);
}
