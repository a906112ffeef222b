// SPDX-License-Identifier: MIT
/* The input is a struct choices, a key and then a text. */
#include <sys/param.h>

#include "fuzz.h"
#include "tokenizer/base/json.h"
#include "tokenizer/records.h"

#define MAX_STRETCH	2048

struct choices {
	uint8_t vocab;
	uint8_t separated;
	uint8_t flags;
	uint8_t key_len;
	uint16_t stretch_at;	/* a byte of the text to repeat, which moves the rest along */
	uint16_t stretch;
	uint16_t fail_at;	/* the callback that fails in a last pass */
};

/* @ids are those of the current record, and @log is a hash of all ids and records so far. */
struct run {
	struct tok_records records;
	struct tok_encoder *enc;
	const uint8_t *text;
	bool check;
	uint64_t expected_pos;
	struct tok_ids ids;
	uint64_t log;
	unsigned int calls;
	unsigned int fail_at;
};

static int count_call(struct run *run)
{
	return ++run->calls == run->fail_at ? -ENOLINK : 0;
}

static void log_value(struct run *run, uint64_t value)
{
	run->log = (run->log ^ run->log >> 32 ^ value) * HASH_MUL_1 + 1;
}

static int read_text(void *arg, uint64_t pos, void *buf, size_t len)
{
	struct run *run = arg;

	REQUIRE((u128)pos + len <= run->records.len);
	memcpy(buf, run->text + pos, len);
	return count_call(run);
}

static int write_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct run *run = arg;

	run->ids.id = reallocarray(run->ids.id, run->ids.nr + nr, sizeof(*ids));
	REQUIRE(run->ids.id);
	memcpy(run->ids.id + run->ids.nr, ids, nr * sizeof(*ids));
	run->ids.nr += nr;
	for (size_t i = 0; i < nr; i++)
		log_value(run, ids[i]);
	return count_call(run);
}

static void check_document(struct run *run, const void *text, size_t len)
{
	struct tok_ids want = { 0 };

	REQUIRE(!tok_encode(run->enc, text, len, run->records.flags, &want));
	REQUIRE(want.nr == run->ids.nr);
	REQUIRE(!want.nr || !memcmp(want.id, run->ids.id, want.nr * sizeof(*want.id)));
	free(want.id);
}

static void check_value(struct run *run, const struct json *root, enum tok_record_kind kind)
{
	const struct json *name, *field = NULL;

	if (root->type != JSON_OBJECT) {
		REQUIRE(kind == (root->type == JSON_ARRAY ? TOK_RECORD_ARRAY :
							    TOK_RECORD_NOT_OBJECT));
		return;
	}
	json_for_each_key(name, root)
		if (name->len == run->records.key_len &&
		    !memcmp(name->str, run->records.key, name->len))
			field = name + 1;
	if (!field || field->type != JSON_STRING) {
		REQUIRE(kind == (field ? TOK_RECORD_NOT_STRING : TOK_RECORD_NO_FIELD));
		return;
	}
	REQUIRE(kind == TOK_RECORD_DOCUMENT);
	check_document(run, field->str, field->len);
}

/* The parser of vocabularies is stricter, so only what it accepts can be compared. */
static uint64_t check_line(struct run *run, uint64_t pos, enum tok_record_kind kind)
{
	const uint8_t *line = run->text + pos, *lf = memchr(line, '\n', run->records.len - pos);
	size_t len = lf ? (size_t)(lf - line) : run->records.len - pos;
	char *copy = calloc(len + 1, 1);
	struct tok_error error;
	struct json *root;

	REQUIRE(copy);
	if (!tok_json_parse(memcpy(copy, line, len), len, &root, &error)) {
		check_value(run, root, kind);
		free(root);
	}
	free(copy);
	return pos + len + 1;
}

static size_t match_at(const struct run *run, uint64_t pos, bool crlf)
{
	const uint8_t *key = run->records.key, *end = run->text + run->records.len;
	const uint8_t *p = run->text + pos;

	for (size_t i = 0; i < run->records.key_len; i++) {
		if (crlf && key[i] == '\n' && (!i || key[i - 1] != '\r') &&
		    (p == end || *p++ != '\r'))
			return 0;
		if (p == end || *p++ != key[i])
			return 0;
	}
	return p - run->text - pos;
}

static uint64_t check_piece(struct run *run, uint64_t pos, enum tok_record_kind kind)
{
	uint64_t end = pos;
	size_t len = 0;

	for (; end < run->records.len; end++) {
		len = MAX(match_at(run, end, true), match_at(run, end, false));
		if (len)
			break;
	}
	REQUIRE(kind == (end > pos ? TOK_RECORD_DOCUMENT : TOK_RECORD_BLANK));
	if (end > pos)
		check_document(run, run->text + pos, end - pos);
	return end + len;
}

static int end_record(void *arg, uint64_t pos, enum tok_record_kind kind, uint64_t nr_ids)
{
	struct run *run = arg;

	REQUIRE(nr_ids == run->ids.nr && (kind == TOK_RECORD_DOCUMENT || !nr_ids));
	if (run->check) {
		REQUIRE(pos == run->expected_pos && pos < run->records.len);
		run->expected_pos = run->records.mode == TOK_RECORD_JSONL ?
				    check_line(run, pos, kind) : check_piece(run, pos, kind);
	}
	log_value(run, pos << 8 | kind);
	run->ids.nr = 0;
	return count_call(run);
}

static void check_passes(struct run *run, unsigned int fail_at)
{
	uint64_t len = run->records.len, whole, cut;
	unsigned int calls;

	run->check = true;
	REQUIRE(!tok_encode_records(run->enc, &run->records, 0, len));
	REQUIRE(run->expected_pos >= len);
	run->check = false;
	whole = run->log;
	calls = run->calls;

	run->log = 0;
	for (uint64_t pos = 0; pos < len; pos = cut) {
		REQUIRE(!tok_find_record(&run->records, pos + 1, len, &cut));
		REQUIRE(cut > pos && !tok_encode_records(run->enc, &run->records, pos, cut));
	}
	REQUIRE(run->log == whole);

	if (!fail_at || fail_at > calls)
		return;
	run->calls = 0;
	run->fail_at = fail_at;
	REQUIRE(tok_encode_records(run->enc, &run->records, 0, len) == -ENOLINK);
	REQUIRE(run->calls == fail_at);
}

static uint8_t *stretched(struct input in, size_t at, size_t more)
{
	uint8_t *text = repeat(in, in.len + more);

	memset(text + at, at < in.len ? in.data[at] : ' ', more);
	memcpy(text + at + more, in.data + at, in.len - at);
	return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct input in = { data, len };
	struct run run = { 0 };
	uint8_t key[TOK_MAX_KEY], *text;
	struct choices choose;
	size_t key_len, more;

	take(&in, &choose, sizeof(choose));
	key_len = choose.key_len % TOK_MAX_KEY + 1;
	take(&in, key, key_len);
	more = choose.stretch % MAX_STRETCH;
	text = stretched(in, MIN(choose.stretch_at, in.len), more);

	run.text = text;
	run.records = (struct tok_records){
		.mode = choose.separated & 1 ? TOK_RECORD_SEPARATOR : TOK_RECORD_JSONL,
		.key = key,
		.key_len = key_len,
		.flags = choose.flags & (TOK_SPECIAL | TOK_NO_BOS),
		.before = TOK_NO_ID,
		.after = TOK_NO_ID,
		.len = in.len + more,
		.read = read_text,
		.write = write_ids,
		.record = end_record,
		.arg = &run,
	};
	/* The first two have an id for every byte, so encoding cannot fail. */
	run.enc = tok_encoder_new(generated_vocab(choose.vocab % 2));
	REQUIRE(run.enc);
	check_passes(&run, choose.fail_at);
	tok_encoder_free(run.enc);
	free(run.ids.id);
	free(text);
	return 0;
}
