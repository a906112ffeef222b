// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "encoders.h"
#include "target/tokenize/table.h"
#include "target/tokenize/window.h"

#define PAUSE_US	10000

/* The argument of every callback. */
struct pass {
	const struct job *job;
	struct medium *medium;
	const uint8_t *text;
	size_t len;
	struct yield *yield;
};

int pause_step(struct medium *medium)
{
	usleep(PAUSE_US);
	return medium_check(medium);
}

void encoders_init(struct encoders *encoders, size_t nr, size_t max_span)
{
	*encoders = (struct encoders){ .max_span = max_span };
	allowance_init(&encoders->unused, nr);
}

static int read_text(void *arg, uint64_t position, void *buf, size_t len)
{
	const struct pass *pass = arg;

	if (!range_within(position, len, pass->len))
		return -EFAULT;
	memcpy(buf, pass->text + position, len);
	return 0;
}

static int add_ids(void *arg, const uint32_t *ids, size_t nr)
{
	struct yield *yield = ((struct pass *)arg)->yield;

	packed_add_ids(&yield->packed, ids, nr);
	yield->nr_ids += nr;
	return 0;
}

static int add_entry(struct yield *yield, uint32_t entry)
{
	packed_add_entry(&yield->packed, entry);
	yield->nr_entries++;
	return yield->nr_ids > MAX_SEQUENCE_IDS ? -E2BIG : 0;
}

static int add_sequence(void *arg, uint64_t nr_ids)
{
	return add_entry(((struct pass *)arg)->yield, BPE_NVME_ENTRY_MORE + nr_ids);
}

static int add_record(void *arg, uint64_t position __attribute__((unused)),
		      enum tok_record_kind kind, uint64_t nr_ids)
{
	struct yield *yield = ((struct pass *)arg)->yield;

	yield->nr_records++;
	return add_entry(yield, table_entry(kind, nr_ids));
}

static struct tok_records records_of(struct pass *pass)
{
	struct tok_records records = window_records(&(struct window){ .job = pass->job });

	if (pass->job->stream.codec == BPE_NVME_CODEC_PARQUET)
		records.mode = TOK_RECORD_FRAMED;
	records.len = pass->len;
	records.read = read_text;
	records.write = add_ids;
	records.sequence = add_sequence;
	records.record = add_record;
	records.arg = pass;
	return records;
}

int find_stream_cut(const struct job *job, const uint8_t *text, size_t len, size_t from,
		    uint64_t *cut)
{
	struct pass pass = { .job = job, .text = text, .len = len };
	const struct tok_records records = records_of(&pass);

	return tok_find_record(&records, from, len, cut);
}

static int encode(struct pass *pass, enum encoder_use use, size_t max_span)
{
	struct encoder *encoder = encoder_borrow(pass->job->vocab, use);
	struct tok_records records = records_of(pass);
	int err;

	if (!encoder)
		return -ENOMEM;
	tok_encoder_set_poll(encoder->tok, (struct tok_poll){ medium_check, pass->medium });
	records.max_span = max_span;
	err = medium_check(pass->medium) ?: tok_encode_records(encoder->tok, &records, 0, pass->len);
	encoder_give_back(pass->job->vocab, encoder);
	return err;
}

static int encode_usual(struct encoders *encoders, struct pass *pass)
{
	int err;

	allowance_take(&encoders->unused, 1);
	err = encode(pass, ENCODE_STREAM, encoders->max_span);
	allowance_return(&encoders->unused, 1);
	return err;
}

/* Text without a cut takes about ten times its size, so the encoder is not kept. */
static int encode_uncut(struct encoders *encoders, struct pass *pass)
{
	int err;

	while (atomic_exchange(&encoders->uncut_busy, true)) {
		err = pause_step(pass->medium);
		if (err)
			return err;
	}
	err = encode(pass, ENCODE_ONCE, MAX_TEXT);
	encoders->uncut_busy = false;
	return err;
}

int encoders_run(struct encoders *encoders, const struct job *job, struct medium *medium,
		 const uint8_t *text, size_t len, struct yield *yield)
{
	struct pass pass = { job, medium, text, len, yield };
	struct yield before = *yield;
	int err = encode_usual(encoders, &pass);

	if (err != -E2BIG)
		return err;
	packed_rewind(&yield->packed, &before.packed);
	before.packed = yield->packed;
	*yield = before;
	return encode_uncut(encoders, &pass);
}
