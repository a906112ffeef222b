// SPDX-License-Identifier: MIT
/* What a run of bpe corpus did, for people and for scripts. */
#include <inttypes.h>

#include "corpus.h"

#define FILES_SHOWN	4

static const char *backend_used(const struct corpus_outcome *outcome)
{
	const struct bpe_corpus_status *status = &outcome->status;

	if (outcome->options->backend != BPE_BACKEND_AUTO)
		return backend_name(outcome->options->backend);
	if (status->device_bytes && status->host_bytes)
		return "both";
	return backend_name(status->device_bytes ? BPE_BACKEND_DEVICE : BPE_BACKEND_HOST);
}

/* Returns NumPy's name for the type of the ids. */
static const char *id_type(const struct corpus_outcome *outcome)
{
	if (outcome->status.id_size == sizeof(uint16_t))
		return "uint16";
	return outcome->options->format == BPE_CORPUS_MEGATRON ? "int32" : "uint32";
}

static void print_files(const struct corpus_outcome *outcome)
{
	char *const *files = outcome->files;
	size_t nr = outcome->nr_files;

	fputs("output     ", stderr);
	if (!nr)
		fputs("no files, since this shard has no ids", stderr);
	else if (nr > FILES_SHOWN)
		fprintf(stderr, "%s to %s (%zu files)", files[0], files[nr - 1], nr);
	else
		for (size_t i = 0; i < nr; i++)
			fprintf(stderr, "%s%s", i ? ", " : "", files[i]);
	fputc('\n', stderr);
}

static void print_notes(uint32_t nr)
{
	if (nr)
		fprintf(stderr, "left out   %s %s the data set, such as a README\n",
			as_count(nr).text, nr == 1 ? "file that describes" : "files that describe");
}

static void print_other_eos(const struct bpe_corpus_status *status)
{
	if (status->eod != BPE_NO_ID && status->declared_eos != BPE_NO_ID &&
	    status->declared_eos != status->eod)
		fprintf(stderr,
			"note       the model declares EOS %" PRIu32 ", not %" PRIu32 "; --eos-as-eod would use that\n",
			status->declared_eos, status->eod);
}

void corpus_print_summary(const struct corpus_outcome *outcome)
{
	const struct bpe_corpus_status *status = &outcome->status;
	uint64_t tokenized = status->device_bytes + status->host_bytes;

	print_files(outcome);
	fprintf(stderr, "documents  %s\n", as_count(status->documents).text);
	print_notes(status->notes);
	fprintf(stderr, "tokens     %s as %s, ", as_count(status->tokens).text, id_type(outcome));
	if (status->eod == BPE_NO_ID)
		fputs("no end-of-text\n", stderr);
	else
		fprintf(stderr, "end-of-text %" PRIu32 "\n", status->eod);
	print_other_eos(status);
	fprintf(stderr, "text       %s\n", as_bytes(status->text_bytes).text);
	fprintf(stderr, "time       %s, %s/s\n", as_duration(outcome->seconds).text,
		as_bytes(tokenized / outcome->seconds).text);
	if (status->link_bytes != UINT64_MAX)
		fprintf(stderr, "link       %s read from and written to storage\n",
			as_bytes(status->link_bytes).text);
	fprintf(stderr, "back end   %s: %s\n", backend_used(outcome), status->why);
}

static void put_string(const char *key, const char *value)
{
	printf(", \"%s\": ", key);
	if (value)
		print_json_string(value);
	else
		fputs("null", stdout);
}

static void put_number(const char *key, uint64_t value)
{
	printf(", \"%s\": %" PRIu64, key, value);
}

static void put_number_or_null(const char *key, uint64_t value, bool known)
{
	if (known)
		put_number(key, value);
	else
		put_string(key, NULL);
}

void corpus_print_json(const struct corpus_outcome *outcome)
{
	const struct bpe_corpus_status *status = &outcome->status;

	printf("{\"documents\": %" PRIu64, status->documents);
	put_number("tokens", status->tokens);
	put_number("skipped", status->skipped);
	put_number("notes", status->notes);
	put_number("text_bytes", status->text_bytes);
	put_number("device_bytes", status->device_bytes);
	put_number("host_bytes", status->host_bytes);
	put_number_or_null("link_bytes", status->link_bytes, status->link_bytes != UINT64_MAX);
	put_string("backend", backend_used(outcome));
	put_string("why", status->why);
	fputs(", \"files\": [", stdout);
	for (size_t i = 0; i < outcome->nr_files; i++) {
		fputs(i ? ", " : "", stdout);
		print_json_string(outcome->files[i]);
	}
	putchar(']');
	put_string("id_type", status->id_size ? id_type(outcome) : NULL);
	put_number_or_null("eod", status->eod, status->id_size && status->eod != BPE_NO_ID);
	put_number_or_null("declared_eos", status->declared_eos,
			   status->id_size && status->declared_eos != BPE_NO_ID);
	printf(", \"seconds\": %.3f", outcome->seconds);
	put_string("error", outcome->error);
	puts("}");
}
