// SPDX-License-Identifier: MIT
/* Documentation/metrics.rst lists the metrics. */
#include <inttypes.h>
#include <openssl/asn1.h>
#include <stdio.h>
#include <string.h>

#include "metrics.h"
#include "target/nvme/controller.h"

#define MAX_CODE_POINT	0x10ffff

/* The metric that is being written. */
struct page {
	FILE *out;
	const char *name;
};

struct label {
	const char *name, *value;
};

#define LABELS(...)	((const struct label[]){ __VA_ARGS__, { NULL, NULL } })

static const char *const command_names[NR_COMMAND_KINDS] = {
	[COMMAND_READ]		= "read",
	[COMMAND_WRITE]		= "write",
	[COMMAND_FLUSH]		= "flush",
	[COMMAND_WRITE_ZEROES]	= "write_zeroes",
	[COMMAND_DEALLOCATE]	= "deallocate",
	[COMMAND_TOKENIZE]	= "tokenize",
	[COMMAND_FETCH]		= "fetch",
	[COMMAND_FENCE]		= "fence",
	[COMMAND_UNKNOWN]	= "unknown",
	[COMMAND_ADMIN]		= "admin",
	[COMMAND_FABRICS]	= "fabrics",
};

/*
 * A value may be a file's name or a host's NQN, and so any bytes.  The format has escapes for
 * only three characters, and must be UTF-8.  Other control characters and stray bytes become %XX,
 * and so does the percent sign, so that two names never give one label.
 */
static void put_label_value(FILE *out, const char *value)
{
	const uint8_t *at = (const uint8_t *)value, *end = at + strlen(value);

	while (at < end) {
		unsigned long code;
		int len = UTF8_getc(at, (int)(end - at), &code);

		if (*at == '"' || *at == '\\' || *at == '\n') {
			fprintf(out, "\\%c", *at == '\n' ? 'n' : *at);
		} else if (len <= 0 || code < ' ' || code == '%' || code > MAX_CODE_POINT) {
			fprintf(out, "%%%02X", *at);
			len = 1;
		} else {
			fwrite(at, 1, len, out);
		}
		at += len;
	}
}

static void begin(struct page *page, const char *name, const char *type, const char *help)
{
	page->name = name;
	fprintf(page->out, "# HELP bpe_target_%s %s\n", name, help);
	fprintf(page->out, "# TYPE bpe_target_%s %s\n", name, type);
}

/* Writes a sample up to its value.  @labels may be NULL. */
static void put_series(const struct page *page, const char *suffix, const struct label *labels)
{
	fprintf(page->out, "bpe_target_%s%s", page->name, suffix);
	for (size_t i = 0; labels && labels[i].name; i++) {
		fprintf(page->out, "%c%s=\"", i ? ',' : '{', labels[i].name);
		put_label_value(page->out, labels[i].value);
		fputc('"', page->out);
	}
	fputs(labels ? "} " : " ", page->out);
}

static void put(const struct page *page, const struct label *labels, uint64_t value)
{
	put_series(page, "", labels);
	fprintf(page->out, "%" PRIu64 "\n", value);
}

static void put_counter(struct page *page, const char *name, const char *help, uint64_t value)
{
	begin(page, name, "counter", help);
	put(page, NULL, value);
}

static void put_gauge(struct page *page, const char *name, const char *help, uint64_t value)
{
	begin(page, name, "gauge", help);
	put(page, NULL, value);
}

static void put_histogram(const struct page *page, struct label label,
			  const struct histogram *histogram)
{
	uint64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(histogram->counts); i++) {
		char bound[16] = "+Inf";

		if (i < ARRAY_SIZE(histogram_bounds_us))
			snprintf(bound, sizeof(bound), "%g", histogram_bounds_us[i] / 1e6);
		count += histogram->counts[i];
		put_series(page, "_bucket", LABELS(label, { "le", bound }));
		fprintf(page->out, "%" PRIu64 "\n", count);
	}
	put_series(page, "_sum", LABELS(label));
	fprintf(page->out, "%.6f\n", (double)histogram->sum_us / 1e6);
	put_series(page, "_count", LABELS(label));
	fprintf(page->out, "%" PRIu64 "\n", count);
}

static void put_commands(struct page *page, const struct outcomes *outcomes)
{
	begin(page, "commands_total", "counter", "Commands that have been answered.");
	for (size_t kind = 0; kind < NR_COMMAND_KINDS; kind++) {
		const struct histogram *durations = &outcomes->durations[kind];
		uint64_t count = 0;

		for (size_t i = 0; i < ARRAY_SIZE(durations->counts); i++)
			count += durations->counts[i];
		put(page, LABELS({ "command", command_names[kind] }), count);
	}
	begin(page, "command_seconds", "histogram", "Time from a command's arrival to its answer.");
	for (size_t kind = 0; kind < NR_COMMAND_KINDS; kind++)
		put_histogram(page, (struct label){ "command", command_names[kind] },
			      &outcomes->durations[kind]);
}

/* Each kind of command has a total from the start, so that a rate shows its first error. */
static void put_command_errors(struct page *page, const struct outcomes *outcomes)
{
	uint64_t totals[NR_COMMAND_KINDS] = { 0 };

	begin(page, "command_errors_by_status_total", "counter", "Failed commands, by NVMe status.");
	for (size_t kind = 0; kind < NR_COMMAND_KINDS; kind++) {
		for (unsigned int status = 0; status < NR_STATUSES; status++) {
			uint64_t count = outcomes->errors[kind][status];
			char text[8];

			if (!count)
				continue;
			totals[kind] += count;
			snprintf(text, sizeof(text), "0x%03x", status);
			put(page, LABELS({ "command", command_names[kind] }, { "status", text }), count);
		}
	}
	begin(page, "command_errors_total", "counter", "Failed commands.");
	for (size_t kind = 0; kind < NR_COMMAND_KINDS; kind++)
		put(page, LABELS({ "command", command_names[kind] }), totals[kind]);
}

static void put_link_errors(struct page *page, const struct outcomes *outcomes)
{
	begin(page, "link_errors_total", "counter", "PDUs that were malformed or damaged.");
	put(page, LABELS({ "cause", "bad_pdu" }), outcomes->bad_pdus);
	put(page, LABELS({ "cause", "header_digest" }), outcomes->bad_header_digests);
	put(page, LABELS({ "cause", "data_digest" }), outcomes->bad_data_digests);
	put_counter(page, "refused_hosts_total", "Attempts of hosts that were not admitted.",
		    outcomes->refused_hosts);
}

static void put_traffic(struct page *page, const struct target *target)
{
	const struct counters *counters = &target->counters;

	put_counter(page, "received_bytes_total", "Bytes from hosts.", counters->link_rx_bytes);
	put_counter(page, "sent_bytes_total", "Bytes to hosts.", counters->link_tx_bytes);
	put_counter(page, "read_bytes_total", "Data of Read commands.", counters->read_bytes);
	put_counter(page, "written_bytes_total", "Data of Write commands.", counters->write_bytes);
	put_counter(page, "text_bytes_total", "Text that was tokenized.", counters->text_bytes);
	put_counter(page, "tokens_total", "Ids that were produced or counted.", counters->tokens);
	put_gauge(page, "tokenize_active", "Tokenize commands that have not ended.",
		  counters->tokenize_active);
	put_gauge(page, "staged_bytes", "Memory of staged results.", target->staging.used);
}

static void put_pools(struct page *page, struct pool *const *pools)
{
	begin(page, "queue_seconds", "histogram", "Time that commands waited for a worker.");
	for (size_t i = 0; i < NR_POOLS; i++)
		put_histogram(page, (struct label){ "pool", pool_stats(pools[i])->name },
			      &pool_stats(pools[i])->waits);
	begin(page, "queued_commands", "gauge", "Commands that are waiting for a worker.");
	for (size_t i = 0; i < NR_POOLS; i++)
		put(page, LABELS({ "pool", pool_stats(pools[i])->name }),
		    pool_stats(pools[i])->nr_queued);
}

static void put_vocabs(struct page *page, struct vocabs *vocabs)
{
	char text[FINGERPRINT_TEXT_SIZE];
	struct vocab_list list;

	vocab_set_list(&vocabs->set, &list);
	begin(page, "vocabulary_info", "gauge", "The vocabularies that are offered.");
	for (size_t i = 0; i < list.nr; i++)
		put(page, LABELS({ "fingerprint", format_fingerprint(list.at[i].vocab, text) },
				 { "path", list.at[i].name }, { "default", i ? "false" : "true" }), 1);
	begin(page, "vocabulary_commands_total", "counter", "Commands that chose a vocabulary.");
	for (size_t i = 0; i < list.nr; i++)
		put(page, LABELS({ "fingerprint", format_fingerprint(list.at[i].vocab, text) }),
		    list.at[i].vocab->nr_commands);
	vocab_list_put(&list);
	put_gauge(page, "vocabulary_reload_failed", "1 if --vocab-dir could not be read last time.",
		  vocabs->reload_failed);
}

/* Only hosts that have been admitted are named, so that a stranger can add no series. */
static void put_hosts(struct page *page, struct target *target)
{
	const struct controller *ctrl;
	const struct host *host;

	begin(page, "controllers", "gauge", "The controllers of each connected host.");
	pthread_mutex_lock(&target->lock);
	LIST_FOREACH(host, &target->hosts, link) {
		uint64_t count = 0;

		LIST_FOREACH(ctrl, &target->controllers, link)
			count += ctrl->host == host && !ctrl->discovery && ctrl->queues[0] &&
				 ctrl->queues[0]->trusted;
		if (count)
			put(page, LABELS({ "host", host->nqn }), count);
	}
	pthread_mutex_unlock(&target->lock);
}

char *metrics_text(struct target *target)
{
	char *text = NULL;
	size_t len;
	struct page page = { .out = open_memstream(&text, &len) };
	bool failed;

	if (!page.out)
		return NULL;
	begin(&page, "info", "gauge", "The target's version and subsystem.");
	put(&page, LABELS({ "version", BPE_VERSION }, { "nqn", target->options->nqn }), 1);
	put_commands(&page, &target->outcomes);
	put_command_errors(&page, &target->outcomes);
	put_link_errors(&page, &target->outcomes);
	put_traffic(&page, target);
	put_pools(&page, target->pools);
	put_vocabs(&page, &target->vocabs);
	put_hosts(&page, target);

	failed = ferror(page.out);
	if (!fclose(page.out) && !failed)
		return text;
	free(text);
	return NULL;
}
