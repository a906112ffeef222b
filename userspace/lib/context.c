// SPDX-License-Identifier: MIT
/* A context and its vocabulary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "team.h"

static int set_scratch_dir(struct bpe_context *ctx, const char *dir)
{
	if (!dir)
		dir = secure_getenv("BPE_SCRATCH_DIR");
	if (!dir || !*dir)
		return 0;
	ctx->scratch_dir = strdup(dir);
	return ctx->scratch_dir ? 0 : fail_no_memory();
}

static int load_vocab(struct bpe_context *ctx, const struct bpe_options *opts)
{
	struct tok_error error = {};
	struct tok_vocab *vocab;
	int err;

	if (opts->vocab && opts->vocab_data)
		return fail(-EINVAL, "the options have both vocab and vocab_data; choose one");
	if (!opts->vocab_data && opts->vocab_size)
		return fail(-EINVAL, "the options have a vocab_size but no vocab_data");
	if (opts->vocab)
		err = tok_vocab_load(opts->vocab, &vocab, &error);
	else if (opts->vocab_data)
		err = tok_vocab_load_bytes(opts->vocab_data, opts->vocab_size, &vocab, &error);
	else
		return 0;
	if (err)
		return fail(err, "%s", error.msg);
	ctx->vocab = vocab;
	ctx->vocab_path = opts->vocab ? strdup(opts->vocab) : NULL;
	return opts->vocab && !ctx->vocab_path ? fail_no_memory() : 0;
}

int bpe_open(const struct bpe_options *options, struct bpe_context **ctx)
{
	struct bpe_context *new;
	struct bpe_options opts;
	int err;

	if (!ctx)
		return fail(-EINVAL, "bpe_open() needs a place for the context");
	*ctx = NULL;
	err = struct_import(&opts, sizeof(opts), options);
	if (err)
		return err;

	new = calloc(1, sizeof(*new));
	if (!new)
		return fail_no_memory();
	err = set_scratch_dir(new, opts.scratch_dir) ?: load_vocab(new, &opts);
	if (err) {
		bpe_close(new);
		return err;
	}
	*ctx = new;
	return 0;
}

void bpe_close(struct bpe_context *ctx)
{
	if (!ctx)
		return;
	scratch_release(ctx);
	teams_release();
	for (size_t i = 0; i < ARRAY_SIZE(ctx->encoders); i++)
		tok_encoder_free(ctx->encoders[i]);
	if (ctx->vocab)
		tok_vocab_free(ctx->vocab);
	free(ctx->vocab_path);
	free(ctx->scratch_dir);
	free(ctx);
}

int need_vocab(const struct bpe_context *ctx)
{
	if (!ctx || !ctx->vocab)
		return fail(-EINVAL, "this needs a vocabulary; pass one to bpe_open()");
	return 0;
}

int bpe_get_vocab_info(const struct bpe_context *ctx, struct bpe_vocab_info *info)
{
	const struct tok_declared *declared;
	const struct tok_vocab_info *vocab;
	struct bpe_vocab_info ours = {};
	int err;

	err = need_vocab(ctx) ?: struct_check(info);
	if (err)
		return err;
	vocab = tok_vocab_info(ctx->vocab);
	memcpy(ours.fingerprint, vocab->fingerprint, sizeof(ours.fingerprint));
	ours.nr_ids = vocab->nr_ids;
	ours.bos = vocab->bos;
	ours.eos = vocab->eos;
	declared = tok_vocab_declared(ctx->vocab);
	ours.declared_eos = declared->eos;
	ours.nr_stop_ids = declared->nr_stop;
	ours.stop_ids = declared->stop;
	struct_export(info, &ours, sizeof(ours));
	return 0;
}

void bpe_free(void *ptr)
{
	free(ptr);
}

const char *bpe_version(void)
{
	return BPE_VERSION;
}
