// SPDX-License-Identifier: MIT
/*
 * Adds either back end's results to the output, and keeps the position in the
 * input.  Each part goes through commit_begin(), its ids and records, and commit_end().
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "rows.h"
#include "run.h"

#define CHECKPOINT_MS		2000
#define CHECKPOINT_BYTES	(256 * MiB)

#define PLACE_SIZE	32
#define CAUSE_SIZE	(TOK_MAX_KEY + 192)
#define CAUSE(name)	[BPE_NVME_ENTRY_##name - BPE_NVME_ENTRY_BLANK]

/* The field's name goes between @text and @after_field, if there is that. */
static const struct {
	const char *text;
	const char *after_field;
} causes[] = {
	CAUSE(SYNTAX) = { "the line is not valid JSON", NULL },
	CAUSE(TRUNCATED) = { "the line ends inside its JSON object; put each on one line", NULL },
	CAUSE(TRAILING) = { "something follows the JSON object on the line", NULL },
	CAUSE(ARRAY) = { "the line is a JSON array, not an object", NULL },
	CAUSE(NOT_OBJECT) = { "the line is not a JSON object", NULL },
	CAUSE(TOO_DEEP) = { "the JSON is nested too deeply", NULL },
	CAUSE(NO_FIELD) = { "the object has no field \"", "\"" },
	CAUSE(NOT_STRING) = { "the field \"", "\" is not a string" },
	CAUSE(NOT_UTF8) = { "the field \"", "\" is not valid UTF-8" },
	CAUSE(SURROGATE) = { "the field \"", "\" has half of a surrogate pair" },
};

void commit_open(struct run *run)
{
	run->saved = run->at;
	for (size_t i = 0; i < run->nr_inputs; i++) {
		uint64_t share = run->inputs[i].end - run->inputs[i].begin;

		run->inputs_done += i < run->at.input ? share : 0;
		run->status.input_total += share;
	}
	if (run->first_pipe < run->nr_inputs)
		run->status.input_total = 0;
	run->status.input_resumed = run->at.input_done;
}

/* Whether @step is part of a file that is one document. */
static bool is_whole_file(const struct step *step)
{
	return step->mode == BPE_NVME_RECORD_NONE && !step->in_rows && step->to;
}

static bool skips_bad(const struct run *run)
{
	return run->options.flags & BPE_CORPUS_SKIP_BAD;
}

/* Fails with the message, or passes it on and counts it.  @place follows the file's name. */
static int report(struct run *run, const char *place, const char *cause)
{
	char message[PATH_MAX + 512];

	snprintf(message, sizeof(message), "%s:%s: %s", input_name(&run->inputs[run->at.input]),
		 place, cause);
	if (!skips_bad(run))
		return fail(-EBADMSG, "%s", message);
	run->ahead = true;
	run->at.skipped++;
	if (run->options.skipped)
		run->options.skipped(run->options.arg, message);
	return 0;
}

static int report_line(struct run *run, uint64_t line, const char *cause)
{
	char place[PLACE_SIZE];

	snprintf(place, sizeof(place), "%" PRIu64, line);
	return report(run, place, cause);
}

/* @index counts the records of this run's share of the input, here and below. */
static int report_row(struct run *run, uint64_t index, const char *cause)
{
	char place[PLACE_SIZE], text[CAUSE_SIZE + 64];

	snprintf(place, sizeof(place), " row %" PRIu64, run->first_row + index);
	snprintf(text, sizeof(text), "%s (rows count from 0)", cause);
	return report(run, place, text);
}

static int report_json_line(struct run *run, uint64_t index, const char *cause)
{
	bool known = run->first_row_known || !run->inputs[run->at.input].begin;
	uint64_t before = run->first_row;
	char text[CAUSE_SIZE + 64];
	int err = 0;

	/* Counting the lines of earlier shards reads them all, which a warning is not worth. */
	if (!known && !skips_bad(run))
		err = rows_before_share(run, &before);
	snprintf(text, sizeof(text), "%s%s", cause,
		 !known && skips_bad(run) ? " (counting lines from the start of this shard)" : "");
	return err ?: report_line(run, before + index + 1, text);
}

static int report_record(struct run *run, uint64_t index, uint32_t entry)
{
	const char *text = causes[entry - BPE_NVME_ENTRY_BLANK].text;
	const char *after = causes[entry - BPE_NVME_ENTRY_BLANK].after_field;
	bool wrong_type = entry == BPE_NVME_ENTRY_NOT_STRING;
	const char *lists = wrong_type && run_has_sequences(run) ? " or a list of strings" : "";
	char cause[CAUSE_SIZE];

	if (run->in_rows) {
		snprintf(cause, sizeof(cause), "the column \"%s\" is %s%s", run->field,
			 wrong_type ? "null or not a string" : "not valid UTF-8", lists);
		return report_row(run, index, cause);
	}
	snprintf(cause, sizeof(cause), "%s%s%s%s", text, after ? run->field : "", after ?: "", lists);
	return report_json_line(run, index, cause);
}

static int report_uncut(struct run *run, const struct part *part)
{
	uint64_t line = part->lines_before + 1;
	char cause[CAUSE_SIZE];
	int err = 0;

	snprintf(cause, sizeof(cause),
		 "the text runs for over %.6g MiB with no place to cut it%s",
		 (double)run->options.max_uncut / MiB,
		 skips_bad(run) ? "" : "; raise --max-uncut, or leave it out with --skip-bad");
	if (part->step.in_rows)
		return report_row(run, run->at.records, cause);
	if (part->step.mode == BPE_NVME_RECORD_JSONL)
		return report_json_line(run, run->at.records, cause);
	if (part->data)
		line += lines_in(part->data, part->uncut_pos);
	else
		err = lines_in_file(run, part->fd, part->offset + part->uncut_pos, &line);
	return err ?: report_line(run, line, cause);
}

/* The file is one document.  A checkpoint that lies inside it moves back to its start. */
static int skip_file(struct run *run)
{
	struct input_position *at = &run->at;
	bool covered = run->saved.input == at->input && run->saved.offset;

	run->skipping = true;
	at->text_bytes -= at->offset;
	at->offset = 0;
	at->input_done = run->inputs_done;
	if (!covered)
		return output_drop_open(run->output, NULL);
	run->saved = *at;
	/* A run that resumes from here meets the file again, and counts it then. */
	run->saved.skipped--;
	return output_drop_open(run->output, &run->saved);
}

int commit_uncut(struct run *run, const struct part *part)
{
	int err = report_uncut(run, part);

	if (err)
		return err;
	if (part->step.mode == BPE_NVME_RECORD_NONE)
		return skip_file(run);
	run->at.records++;
	return output_drop_open(run->output, NULL);
}

int commit_bad_row(struct run *run, const char *cause)
{
	int err = report_row(run, run->at.records, cause);

	run->at.records += !err;
	return err;
}

int commit_bad_file(struct run *run, const char *problem)
{
	return report_line(run, 1, problem);
}

/* Whether @entry is a sequence whose record goes on in the next entry. */
static bool goes_on(const struct run *run, uint32_t entry)
{
	return entry >= BPE_NVME_ENTRY_MORE && entry < BPE_NVME_ENTRY_BLANK &&
	       run_has_sequences(run);
}

int commit_judge(struct run *run, const uint32_t *entries, size_t nr)
{
	uint64_t index = run->at.records;

	for (size_t i = 0; i < nr && !skips_bad(run); i++) {
		if (entries[i] > BPE_NVME_ENTRY_BLANK)
			return report_record(run, index, entries[i]);
		index += !goes_on(run, entries[i]);
	}
	return 0;
}

int commit_ids(struct run *run, const uint32_t *ids, size_t nr)
{
	run->ahead = true;
	return nr ? output_ids(run->output, ids, nr) : 0;
}

/* In a text this is costly, so it is done only for the table of documents. */
static int find_first_row(struct run *run, const struct step *step)
{
	bool wanted = (run->options.flags & BPE_CORPUS_DOCUMENTS) && step->to > step->from;
	int err;

	if (run->first_row_known || !(wanted || step->in_rows))
		return 0;
	err = rows_before_share(run, &run->first_row);
	run->first_row_known = !err;
	return err;
}

/* This may be called again for one part, as when the host takes over a part. */
int commit_begin(struct run *run, const struct step *step)
{
	int err;

	run->in_rows = step->in_rows;
	err = find_first_row(run, step);
	if (err || !is_whole_file(step) || run->before == TOK_NO_ID ||
	    output_totals(run->output)->open_tokens)
		return err;
	return commit_ids(run, &run->before, 1);
}

static int add_document(struct run *run, uint64_t nr_ids)
{
	output_origin(run->output, run->at.input, run->first_row + run->at.records);
	return output_document(run->output, nr_ids);
}

int commit_records(struct run *run, const uint32_t *entries, size_t nr)
{
	int err = 0;

	for (size_t i = 0; !err && i < nr; i++) {
		if (goes_on(run, entries[i])) {
			err = output_sequence(run->output, entries[i] - BPE_NVME_ENTRY_MORE);
			continue;
		}
		if (entries[i] < BPE_NVME_ENTRY_BLANK)
			err = add_document(run, entries[i]);
		else if (entries[i] > BPE_NVME_ENTRY_BLANK)
			err = report_record(run, run->at.records, entries[i]);
		run->at.records++;
	}
	return err;
}

static int end_document(struct run *run)
{
	bool bare = run_has_sequences(run) && !output_totals(run->output)->open_tokens;
	int err = commit_ids(run, &run->after, run->after != TOK_NO_ID && !bare);

	return err ?: add_document(run, output_totals(run->output)->open_tokens);
}

/* Nothing can show that a pipe would give the same data again, so no checkpoint covers one. */
int commit_checkpoint(struct run *run)
{
	const struct input_position *at = &run->at;
	int err;

	if (run->ahead || at->text_bytes == run->saved.text_bytes || at->input > run->first_pipe ||
	    (at->input == run->first_pipe && at->offset))
		return 0;
	err = output_checkpoint(run->output, at);
	run->saved = *at;
	run->checkpoint_ms = now_ms();
	return err;
}

int commit_end(struct run *run, const struct step *step)
{
	struct input_position *at = &run->at;

	if (run->skipping && !step->last)
		return 0;
	if (!run->skipping && step->last && is_whole_file(step)) {
		int err = end_document(run);

		if (err)
			return err;
	}
	at->offset = step->to;
	at->text_bytes += run->skipping ? 0 : step_text_bytes(step);
	at->input_done = run->inputs_done + step->stored;
	if (step->last) {
		run->inputs_done = at->input_done;
		at->input++;
		at->offset = 0;
		at->records = 0;
		run->first_row = 0;
		run->first_row_known = false;
	}
	run->ahead = false;
	run->skipping = false;

	/* After the last input, output_finish() writes the checkpoint. */
	if (at->input == run->nr_inputs)
		return 0;
	if (!run->checkpoint_ms || now_ms() - run->checkpoint_ms >= CHECKPOINT_MS ||
	    at->text_bytes - run->saved.text_bytes >= CHECKPOINT_BYTES)
		return commit_checkpoint(run);
	return 0;
}
