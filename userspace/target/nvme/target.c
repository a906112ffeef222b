// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>

#include "target.h"
#include "target/base/log.h"
#include "target/stream/probe.h"

#define IO_THREADS	16
#define ZERO_THREADS	2
#define FLUSH_THREADS	8
/* Streams and their decoders get about a tenth of a CPU that a prompt also wants. */
#define STREAM_NICE	10

static int load_secrets(struct target *target)
{
	if (!target->options->secrets)
		return 0;
	/* This keeps the secrets out of core dumps, and from the debuggers of the same user. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return fail("cannot turn core dumps off: %m");
	return secrets_load(&target->secrets, target->options->secrets);
}

/*
 * The clock starts at a random value, so that no deadline from before a restart is valid
 * after it.  The value is far from wrapping, so that a deadline of 0 is never valid.
 */
static int start_clock(struct target *target)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		return fail("cannot get random bytes: %m");
	target->clock_origin = bits >> 2 | 1ULL << 62;
	return 0;
}

static int make_tokenizers(struct target *target, enum pool_id pool, struct tokenize_limits limits)
{
	target->tokenizers[pool] = calloc(target->options->workers, sizeof(struct tokenizer *));
	if (!target->tokenizers[pool])
		return fail("out of memory");
	for (unsigned int i = 0; i < target->options->workers; i++) {
		target->tokenizers[pool][i] = tokenizer_new(&target->device, limits);
		if (!target->tokenizers[pool][i])
			return fail("out of memory; try fewer --workers");
	}
	return 0;
}

static void free_tokenizers(struct target *target, enum pool_id pool)
{
	for (unsigned int i = 0; target->tokenizers[pool] && i < target->options->workers; i++)
		tokenizer_free(target->tokenizers[pool][i]);
	free(target->tokenizers[pool]);
}

/* Whether decoders work is found out while the vocabularies load. */
static int load_vocabs_and_probe(struct target *target)
{
	const struct options *options = target->options;
	struct decoder probe = { 0 };
	int err;

	if (options->max_streams && !options->base_only)
		probe_begin(&probe, options->decoder, options->decoder_memory);
	err = vocabs_start(&target->vocabs, options);
	if (!err)
		target->device.stream_features = probe_end(&probe, options->decoder);
	decoder_reap(&probe, 0);
	return err;
}

static int start_decoding(struct target *target)
{
	const struct options *options = target->options;
	struct decoding *decoding = &target->decoding;

	decoding->dev = &target->device;
	decoding->program = options->decoder;
	decoding->memory = options->decoder_memory;
	decoding->timeout_ms = options->decoder_timeout_ms;
	encoders_init(&decoding->encoders, options->workers, MAX_USUAL_SPAN);
	if (streams_init(&decoding->streams, options->max_streams, options->stage_expiry_ms))
		return fail("out of memory");
	return 0;
}

static int start_workers(struct target *target)
{
	const struct tokenize_limits short_text = { MAX_SHORT_TEXT, MAX_USUAL_SPAN, ENCODE_SHORT };
	const struct tokenize_limits long_text = { ANY_TEXT, MAX_USUAL_SPAN, ENCODE_LONG };
	unsigned int workers = target->options->workers;
	const struct {
		const char *name;
		unsigned int nr_threads;
	} pools[NR_POOLS] = {
		[POOL_SHORT]	= { "tokenize-short", workers },
		[POOL_LONG]	= { "tokenize-long", workers },
		[POOL_UNCUT]	= { "tokenize-uncut", MIN(workers, MAX_TEXT / MAX_USUAL_SPAN) },
		[POOL_STREAM]	= { "tokenize-stream", target->options->max_streams },
		[POOL_IO]	= { "io", IO_THREADS },
		[POOL_ZERO]	= { "zero", ZERO_THREADS },
		[POOL_FLUSH]	= { "flush", FLUSH_THREADS },
	};

	allowance_init(&target->uncut_text, MAX_TEXT);
	if (make_tokenizers(target, POOL_SHORT, short_text) ||
	    make_tokenizers(target, POOL_LONG, long_text))
		return -1;
	for (size_t i = 0; i < NR_POOLS; i++) {
		target->pools[i] = pool_new(pools[i].name, pools[i].nr_threads,
					    i == POOL_STREAM ? STREAM_NICE : 0);
		if (!target->pools[i])
			return fail("cannot start threads: %m; try fewer --workers");
	}
	return 0;
}

/* The serial number is the start of the first volume's UUID. */
static int add_volumes(struct target *target)
{
	const struct options *options = target->options;
	struct identity *identity = &target->identity;

	for (size_t i = 0; i < options->volumes.nr; i++)
		if (namespace_add(target, &options->volumes.at[i]))
			return -1;
	for_each_namespace(ns, &target->namespaces) {
		identity->max_nsid = ns->nsid;
		identity->has_write_cache |= ns->backing.has_write_cache && !options->write_through;
		if (ns->nsid != options->volumes.at[0].nsid)
			continue;
		for (size_t i = 0; i < sizeof(identity->serial) / 2; i++)
			snprintf(identity->serial + 2 * i, 3, "%02x", ns->ids.uuid[i]);
	}
	return 0;
}

/* @target starts zeroed. */
int target_start(struct target *target, const struct options *options)
{
	target->options = options;
	pthread_mutex_init(&target->lock, NULL);
	secrets_init(&target->secrets);
	staging_init(&target->staging, options->max_staged, options->stage_expiry_ms);
	namespaces_init(&target->namespaces);
	target->identity = (struct identity){
		.model = "bpe-target",
		.first_controller_id = 1,
		.last_controller_id = MAX_CONTROLLER_ID,
	};
	target->device = (struct job_device){
		.vocabs = &target->vocabs.set,
		.max_staged = options->max_staged,
		.base_only = options->base_only,
	};
	if (add_volumes(target) || load_secrets(target) || load_vocabs_and_probe(target) ||
	    start_clock(target) || start_decoding(target) || start_workers(target)) {
		target_stop(target);
		return -1;
	}
	return 0;
}

/* Called once no queue is left.  Fails if what hosts wrote may not be durable. */
int target_stop(struct target *target)
{
	int err;

	for (size_t i = 0; i < NR_POOLS; i++)
		pool_free(target->pools[i]);
	free_tokenizers(target, POOL_SHORT);
	free_tokenizers(target, POOL_LONG);
	streams_destroy(&target->decoding.streams);
	vocabs_stop(&target->vocabs);
	secrets_free(&target->secrets);

	err = namespaces_flush(&target->namespaces);
	namespaces_destroy(&target->namespaces);
	return err ? -1 : 0;
}
