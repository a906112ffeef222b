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

int encoders_init(struct encoders *encoders, const struct job_device *dev, size_t nr,
		  size_t max_span)
{
	*encoders = (struct encoders){
		.dev = dev,
		.nr = nr,
		.max_span = max_span,
		.busy = calloc(nr, sizeof(*encoders->busy)),
		.at = calloc(nr * dev->nr_vocabs, sizeof(struct tok_encoder *)),
	};
	allowance_init(&encoders->unused, nr);
	return encoders->busy && encoders->at ? 0 : -ENOMEM;
}

void encoders_destroy(struct encoders *encoders)
{
	for (size_t i = 0; encoders->at && i < encoders->nr * encoders->dev->nr_vocabs; i++)
		if (encoders->at[i])
			tok_encoder_free(encoders->at[i]);
	free(encoders->at);
	free((void *)encoders->busy);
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

static int encode(const struct encoders *encoders, struct tok_encoder **encoder, struct pass *pass,
		  size_t max_span)
{
	struct tok_records records = records_of(pass);

	if (!*encoder)
		*encoder = tok_encoder_new(encoders->dev->vocabs[pass->job->vocab].tok);
	if (!*encoder)
		return -ENOMEM;
	tok_encoder_set_poll(*encoder, (struct tok_poll){ medium_check, pass->medium });
	records.max_span = max_span;
	return medium_check(pass->medium) ?: tok_encode_records(*encoder, &records, 0, pass->len);
}

/* The first encoder that is not busy is the one whose caches are the warmest. */
static int encode_usual(struct encoders *encoders, struct pass *pass)
{
	size_t i = 0;
	int err;

	allowance_take(&encoders->unused, 1);
	while (atomic_exchange(&encoders->busy[i], true))
		i = (i + 1) % encoders->nr;
	err = encode(encoders, &encoders->at[i * encoders->dev->nr_vocabs + pass->job->vocab], pass,
		     encoders->max_span);
	encoders->busy[i] = false;
	allowance_return(&encoders->unused, 1);
	return err;
}

/* Text without a cut takes about ten times its size, so the encoder is not kept. */
static int encode_uncut(struct encoders *encoders, struct pass *pass)
{
	struct tok_encoder *encoder = NULL;
	int err;

	while (atomic_exchange(&encoders->uncut_busy, true)) {
		err = pause_step(pass->medium);
		if (err)
			return err;
	}
	err = encode(encoders, &encoder, pass, MAX_TEXT);
	if (encoder)
		tok_encoder_free(encoder);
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
