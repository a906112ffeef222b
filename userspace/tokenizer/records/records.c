// SPDX-License-Identifier: MIT
/*
 * Records to ids.  A short text is encoded from memory.  A long one is read twice: to find
 * its end and any error, and then as a stream.  A list is checked whole before it is encoded.
 */
#include "records_frame.h"
#include "records_json.h"
#include "records_separator.h"
#include "tokenizer/encode/encode.h"

/* The longest short document.  Fuzzers need a small one to reach the edges of the buffers. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define MAX_SHORT	512UL
#define READ_BLOCK	16UL
#else
#define MAX_SHORT	(256UL << 10)
#define READ_BLOCK	4096UL
#endif

/*
 * JSON lines use half of this to read the text and half for the unescaped document.
 * Plain text and frames use all of it as one read buffer, which holds a document and what
 * follows it.
 */
#define SCRATCH_SIZE	(READER_AREA(2 * MAX_SHORT, READ_BLOCK) + STRING_SLACK)

/**
 * struct pass - one call of tok_encode_records()
 * @enc: the encoder
 * @records: the text
 * @rd: the buffer through which it is read
 * @ids: the ids of a short document
 * @nr_ids: how many ids the current record's latest sequence has so far
 * @in_sequence: the text that is being encoded has produced ids
 * @uncut: the record has a stretch of over max_span, and the caller wants to continue
 * @text: a JSON document, or the part of it that is being streamed
 * @given: how much of that part has been passed to the stream
 * @pos: where the rest of a long plain or framed text starts
 * @end: where it ends
 */
struct pass {
	struct tok_encoder *enc;
	const struct tok_records *records;
	struct tok_reader rd;
	struct tok_ids ids;
	uint64_t nr_ids;
	bool in_sequence;
	bool uncut;
	struct tok_string text;
	size_t given;
	uint64_t pos;
	uint64_t end;
};

static int put_ids(struct pass *pass, const uint32_t *ids, size_t nr)
{
	int ret = pass->records->write(pass->records->arg, ids, nr);

	pass->nr_ids += nr;
	return ret < 0 ? ret : 0;
}

static int put_mark(struct pass *pass, uint32_t id)
{
	return id == TOK_NO_ID ? 0 : put_ids(pass, &id, 1);
}

/* A sequence is passed on only when the next one begins, since the last one gets @after. */
static int begin_sequence(struct pass *pass)
{
	int ret;

	pass->in_sequence = true;
	if (!pass->nr_ids)
		return put_mark(pass, pass->records->before);
	ret = pass->records->sequence(pass->records->arg, pass->nr_ids);
	pass->nr_ids = 0;
	return ret < 0 ? ret : 0;
}

static int write_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct pass *pass = arg;
	int ret = nr && !pass->in_sequence ? begin_sequence(pass) : 0;

	return ret || !nr ? ret : put_ids(pass, ids, nr);
}

static int end_document(struct pass *pass)
{
	int ret = 0;

	if (!pass->nr_ids) {
		if (pass->records->sequences)
			return 0;
		ret = put_mark(pass, pass->records->before);
	}
	return ret ? ret : put_mark(pass, pass->records->after);
}

static int end_record(struct pass *pass, uint64_t pos, enum tok_record_kind kind)
{
	const struct tok_records *records = pass->records;
	int ret = kind == TOK_RECORD_DOCUMENT && !pass->uncut ? end_document(pass) : 0;

	if (!ret)
		ret = pass->uncut ? records->uncut(records->arg, pos) :
				    records->record(records->arg, pos, kind, pass->nr_ids);
	pass->nr_ids = 0;
	pass->uncut = false;
	return ret < 0 ? ret : 0;
}

static unsigned int encode_flags(const struct pass *pass)
{
	return pass->records->flags & (TOK_SPECIAL | TOK_STRICT | TOK_NO_BOS);
}

static int encode_short(struct pass *pass, const uint8_t *text, size_t len)
{
	int ret;

	pass->ids.nr = 0;
	pass->in_sequence = false;
	ret = tok_encode(pass->enc, text, len, encode_flags(pass), &pass->ids);
	return ret ? ret : write_ids(pass, pass->ids.id, pass->ids.nr);
}

static int encode_long(struct pass *pass, ssize_t (*read)(void *arg, void *buf, size_t len))
{
	const struct tok_stream stream = {
		.read = read,
		.write = write_ids,
		.arg = pass,
		.flags = encode_flags(pass),
		.max_span = pass->records->max_span,
		.span_exceeded = pass->records->uncut ? &pass->uncut : NULL,
	};
	int ret;

	pass->in_sequence = false;
	ret = tok_encode_stream(&pass->enc, 1, &stream);
	return pass->uncut ? 0 : ret;
}

/* The first read found no error, so an error here means that the text has changed. */
static int read_again(struct pass *pass)
{
	pass->given = 0;
	if (tok_read_string(&pass->rd, &pass->text) || pass->text.flaw || pass->rd.err)
		return pass->rd.err ? pass->rd.err : -EIO;
	return 0;
}

static ssize_t read_field(void *arg, void *buf, size_t len)
{
	struct pass *pass = arg;
	struct tok_string *text = &pass->text;
	int ret = pass->given == text->len && !text->closed ? read_again(pass) : 0;

	if (ret)
		return ret;
	len = min_size(len, text->len - pass->given);
	memcpy(buf, text->buf + pass->given, len);
	pass->given += len;
	return (ssize_t)len;
}

/* Encodes the JSON string whose opening quote the reader has just passed. */
static int encode_string(struct pass *pass)
{
	struct tok_string *text = &pass->text;
	int ret;

	text->closed = false;
	text->flaw = 0;
	ret = read_again(pass);
	if (ret)
		return ret;
	return text->len <= MAX_SHORT ? encode_short(pass, text->buf, text->len) :
					encode_long(pass, read_field);
}

static int encode_list(struct pass *pass)
{
	int ret = 0;

	while (!ret && !pass->uncut && (ret = tok_next_item(&pass->rd)) > 0)
		ret = encode_string(pass);
	return pass->rd.err ? pass->rd.err : ret;
}

static int encode_field(struct pass *pass, const struct tok_field *field)
{
	uint64_t next_line = reader_pos(&pass->rd);
	int ret;

	if (!field->is_list && pass->text.len <= MAX_SHORT)
		return encode_short(pass, pass->text.buf, pass->text.len);

	tok_reader_move(&pass->rd, field->pos);
	ret = field->is_list ? encode_list(pass) : encode_string(pass);
	tok_reader_move(&pass->rd, next_line);
	return ret;
}

static int encode_line(struct pass *pass)
{
	uint64_t start = reader_pos(&pass->rd);
	struct tok_field field = {};
	enum tok_record_kind kind = tok_scan_line(&pass->rd, &pass->text, &field);
	int ret;

	tok_reader_next_line(&pass->rd);
	ret = pass->rd.err;
	if (!ret && kind == TOK_RECORD_DOCUMENT)
		ret = encode_field(pass, &field);
	return ret ? ret : end_record(pass, start, kind);
}

static ssize_t read_plain(void *arg, void *buf, size_t len)
{
	struct pass *pass = arg;
	int ret;

	if (len > pass->end - pass->pos)
		len = pass->end - pass->pos;
	ret = len ? pass->records->read(pass->records->arg, pass->pos, buf, len) : 0;
	pass->pos += len;
	return ret < 0 ? ret : (ssize_t)len;
}

static int encode_separated(struct pass *pass, const struct tok_separator *sep)
{
	struct tok_reader *rd = &pass->rd;
	uint64_t start = reader_pos(rd), len;
	size_t sep_len = 0;
	const uint8_t *end = tok_separator_next(sep, rd, MAX_SHORT, &sep_len);
	int ret = 0;

	if (rd->err)
		return rd->err;
	rd->p = end ? end : rd->end;
	pass->pos = start;
	pass->end = reader_pos(rd);
	len = pass->end - start;
	if (len > MAX_SHORT)
		ret = encode_long(pass, read_plain);
	else if (len)
		ret = encode_short(pass, rd->p - len, len);
	rd->p += sep_len;
	return ret ? ret : end_record(pass, start, len ? TOK_RECORD_DOCUMENT : TOK_RECORD_BLANK);
}

static int encode_framed_text(struct pass *pass, const struct tok_frame *frame)
{
	struct tok_reader *rd = &pass->rd;
	uint64_t len = frame->end - frame->start;

	if (len > MAX_SHORT) {
		pass->pos = frame->start;
		pass->end = frame->end;
		return encode_long(pass, read_plain);
	}
	reader_want(rd, len);
	return rd->err ? rd->err : encode_short(pass, rd->p, len);
}

static int encode_framed_list(struct pass *pass, uint64_t end)
{
	struct tok_reader *rd = &pass->rd;
	struct tok_frame item;
	int ret = 0;

	while (!ret && !pass->uncut && reader_pos(rd) < end) {
		if (!tok_read_frame(rd, end, &item))
			return rd->err;
		ret = encode_framed_text(pass, &item);
		tok_reader_move(rd, item.end);
	}
	return ret;
}

static int encode_frame(struct pass *pass)
{
	struct tok_reader *rd = &pass->rd;
	uint64_t start = reader_pos(rd);
	enum tok_record_kind kind;
	struct tok_frame frame;
	int ret;

	if (!tok_read_frame(rd, rd->limit, &frame))
		return rd->err;
	kind = tok_scan_frame(rd, &frame);
	ret = rd->err;
	if (!ret && kind == TOK_RECORD_DOCUMENT) {
		tok_reader_move(rd, frame.start);
		ret = frame.kind == TOK_FRAME_LIST ? encode_framed_list(pass, frame.end) :
						     encode_framed_text(pass, &frame);
	}
	tok_reader_move(rd, frame.end);
	return ret ? ret : end_record(pass, start, kind);
}

int tok_encode_records(struct tok_encoder *enc, const struct tok_records *records, uint64_t start,
		       uint64_t end)
{
	struct pass pass = { .enc = enc, .records = records };
	bool jsonl = records->mode == TOK_RECORD_JSONL;
	struct tok_separator sep;
	int ret = 0;

	if (!records_are_valid(records) || (records->sequences && !records->sequence) ||
	    start > end || end > records->len)
		return -EINVAL;
	if (!enc->scratch)
		enc->scratch = malloc(SCRATCH_SIZE);
	if (!enc->scratch)
		return -ENOMEM;

	pass.rd = (struct tok_reader){
		.records = records,
		.isa = tok_best_isa(),
		.area = enc->scratch,
		.size = jsonl ? MAX_SHORT : 2 * MAX_SHORT,
		.block = READ_BLOCK,
		.limit = end,
	};
	pass.text.buf = enc->scratch + READER_AREA(MAX_SHORT, READ_BLOCK);
	pass.text.room = MAX_SHORT;
	if (records->mode == TOK_RECORD_SEPARATOR)
		tok_separator_init(&sep, records->key, records->key_len);
	tok_reader_seek(&pass.rd, start);
	while (!ret && reader_pos(&pass.rd) < end) {
		if (records->mode == TOK_RECORD_SEPARATOR)
			ret = encode_separated(&pass, &sep);
		else
			ret = jsonl ? encode_line(&pass) : encode_frame(&pass);
	}
	free(pass.ids.id);
	return ret;
}
