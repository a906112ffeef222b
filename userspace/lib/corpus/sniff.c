// SPDX-License-Identifier: MIT
/* How to read a file, judged by the options, its name and its first block. */
#include <string.h>

#include "names.h"
#include "sniff.h"

#define ARRAY(filter) \
	"the file is a JSON array, not JSON lines; convert it with \"jq -c '" filter "'\""
#define TABLE(name) \
	"the file is " name "; read it without --input and --separator"
#define BINARY \
	"the file is binary, not text; leave it out, or tokenize its bytes with --input text"

static enum bpe_corpus_input guess_as_released(const struct head *head, enum bpe_corpus_input named)
{
	if (named == BPE_INPUT_JSONL || named == BPE_INPUT_TEXT)
		return named;
	return head_starts_with(*head, "{\"") || head_starts_with(*head, "[{\"") ?
	       BPE_INPUT_JSONL : BPE_INPUT_TEXT;
}

/* A file whose first line is only the column's name, as a piped table of one column has. */
static bool starts_with_line(const struct head *head, const char *line)
{
	const char *p = head->text + (head->text < head->end && *head->text == '"');
	size_t len = strlen(line), quotes = p - head->text;

	return (size_t)(head->end - p) > len + quotes + 2 && !memcmp(p, line, len) &&
	       (p[len + quotes] == '\n' || p[len + quotes] == '\r');
}

/* The contents outweigh the name wherever they leave no doubt. */
static enum bpe_corpus_input guess(const struct head *head, const char *path, const char *column)
{
	enum bpe_corpus_input named = kind_by_name(path);

	if (guess_as_released(head, named) == BPE_INPUT_JSONL || looks_like_json(head))
		return BPE_INPUT_JSONL;
	if (named >= BPE_INPUT_PARQUET)
		return named;
	if (has_csv_header(head, column) || (!named && starts_with_line(head, column)))
		return BPE_INPUT_CSV;
	return BPE_INPUT_TEXT;
}

static const char *prose_problem(const struct head *head, const char *path, const char *column)
{
	if (name_has_ending(path, "br"))
		return "the file is compressed with Brotli; pipe it in from 'brotli -dc'";
	if (kind_by_name(path) != BPE_INPUT_TEXT && looks_binary(head))
		return BINARY;
	return records_problem(head, column);
}

static const char *array_problem(const struct head *head)
{
	if (!is_json_array(head))
		return NULL;
	return head_starts_with(*head, "[\"") ? ARRAY("{text: .[]}") : ARRAY(".[]");
}

/* For a file that its first bytes do not show to be a table. */
static enum bpe_corpus_input choose_kind(const struct run *run, struct reader *reader,
					 const struct head *head)
{
	const char *path = reader->input->path;
	enum bpe_corpus_input kind;

	if (run->options.input)
		return run->options.input;
	if (run->old_rules)
		return run->options.field ? BPE_INPUT_JSONL :
					    guess_as_released(head, kind_by_name(path));
	kind = guess(head, path, run->field);
	if (kind != BPE_INPUT_TEXT)
		return kind;
	reader->problem = reader->problem ?: prose_problem(head, path, run->field);
	return run->options.field ? BPE_INPUT_JSONL : BPE_INPUT_TEXT;
}

/* The first block, without the byte order mark once that has been found. */
static struct head head_of(const struct reader *reader)
{
	const char *bytes = (const char *)reader->head;

	return (struct head){ bytes + reader->bom, bytes + reader->head_len,
			      reader->head_len < HEAD_SIZE };
}

bool sniff_is_prose(const struct run *run, const struct reader *reader)
{
	const char *path = reader->input->path;
	struct head head = head_of(reader);

	return !magic_table(&head, false) && !magic_problem(&head, run) &&
	       guess(&head, path, run->field) == BPE_INPUT_TEXT &&
	       !prose_problem(&head, path, run->field);
}

void sniff_reader(const struct run *run, struct reader *reader)
{
	struct head head = head_of(reader);
	enum bpe_corpus_input asked = run->options.input, kind = magic_table(&head, run->old_rules);

	if (kind) {
		if (run->old_rules || (asked && asked != kind))
			reader->problem = kind == BPE_INPUT_ARROW ? TABLE("Arrow") :
								    TABLE("Parquet");
		else
			reader->table = kind;
		return;
	}
	reader->problem = magic_problem(&head, run);
	if (reader->head_len >= 3 && !memcmp(head.text, "\xef\xbb\xbf", 3))
		reader->bom = 3;
	head.text += reader->bom;

	kind = choose_kind(run, reader, &head);
	if (kind == BPE_INPUT_JSONL) {
		reader->mode = BPE_NVME_RECORD_JSONL;
		reader->problem = reader->problem ?: array_problem(&head);
	} else if (kind == BPE_INPUT_TEXT || head.text == head.end) {
		reader->mode = run->options.separator ? BPE_NVME_RECORD_SEPARATOR :
							BPE_NVME_RECORD_NONE;
	} else if (!reader->problem) {
		reader->table = kind;
	}
}
