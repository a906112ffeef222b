// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>

#include "log.h"
#include "target.h"

#define IO_THREADS	16
#define ZERO_THREADS	2

static int load_secrets(struct target *target)
{
	if (!target->options->secrets)
		return 0;
	/* Keeps them out of core dumps, and from the debuggers of the same user. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return fail("cannot turn core dumps off: %m");
	return secrets_load(&target->secrets, target->options->secrets);
}

static int load_vocabs(struct target *target)
{
	for (size_t i = 0; i < target->options->nr_vocabs; i++) {
		struct vocab *vocab = &target->vocabs[i];
		struct tok_error error = { "" };

		vocab->path = target->options->vocabs[i];
		if (tok_vocab_load(vocab->path, &vocab->tok, &error)) {
			if (strstr(error.msg, vocab->path))
				return fail("%s", error.msg);
			return fail("%s: %s", vocab->path, error.msg);
		}
		vocab->info = *tok_vocab_info(vocab->tok);
		target->device.nr_vocabs++;
	}
	return 0;
}

/*
 * The origin is random so that no deadline from before a restart is live after
 * it, and far from the wrap so that a deadline of 0 never is.
 */
static int start_clock(struct target *target)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		return fail("cannot get random bytes: %m");
	target->clock_origin = bits >> 2 | 1ULL << 62;
	return 0;
}

static int start_workers(struct target *target)
{
	const struct options *options = target->options;
	const struct {
		const char *name;
		unsigned int nr_threads, delay_ms;
	} pools[NR_POOLS] = {
		[POOL_IO]	= { "io", IO_THREADS, 0 },
		[POOL_ZERO]	= { "zero", ZERO_THREADS, 0 },
		[POOL_FLUSH]	= { "flush", 1, 0 },
		[POOL_TOKENIZE]	= { "tokenize", options->workers, options->delay_ms },
	};

	target->tokenizers = calloc(options->workers, sizeof(struct tokenizer *));
	if (!target->tokenizers)
		return fail("out of memory");
	for (unsigned int i = 0; i < options->workers; i++) {
		target->tokenizers[i] = tokenizer_new(&target->device);
		if (!target->tokenizers[i])
			return fail("out of memory; try fewer --workers");
	}
	for (size_t i = 0; i < NR_POOLS; i++) {
		target->pools[i] = pool_new(pools[i].name, pools[i].nr_threads, pools[i].delay_ms);
		if (!target->pools[i])
			return fail("cannot start threads: %m; try fewer --workers");
	}
	return 0;
}

/* @target starts zeroed. */
int target_start(struct target *target, const struct options *options)
{
	target->options = options;
	pthread_mutex_init(&target->lock, NULL);
	secrets_init(&target->secrets);
	if (backing_open(&target->backing, options->backing, options->block_shift,
			 options->read_only))
		return -1;

	target->device = (struct job_device){
		.vocabs = target->vocabs,
		.nr_blocks = target->backing.nr_blocks,
		.block_shift = options->block_shift,
		.read_only = options->read_only,
		.base_only = options->base_only,
	};
	if (load_secrets(target) || load_vocabs(target) || start_clock(target) ||
	    start_workers(target)) {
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
	for (unsigned int i = 0; target->tokenizers && i < target->options->workers; i++)
		tokenizer_free(target->tokenizers[i]);
	free(target->tokenizers);
	for (size_t i = 0; i < target->device.nr_vocabs; i++)
		tok_vocab_free(target->vocabs[i].tok);
	secrets_free(&target->secrets);

	err = backing_flush(&target->backing, backing_flush_ticket(&target->backing));
	backing_close(&target->backing);
	return err ? -1 : 0;
}
