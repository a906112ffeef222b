// SPDX-License-Identifier: MIT
/* What the caller asked for: checked, completed, and hashed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "run.h"

#define KNOWN_FLAGS	(BPE_NO_BOS | BPE_SPECIAL | BPE_STRICT | BPE_CORPUS_APPEND_EOD | \
			 BPE_CORPUS_SKIP_BAD | BPE_CORPUS_OVERWRITE | BPE_CORPUS_RESUME | \
			 BPE_CORPUS_EOS_AS_EOD | BPE_CORPUS_DOCUMENTS | BPE_CORPUS_SHUFFLE | \
			 BPE_CORPUS_IDS)
#define MAX_SHARDS	99999
#define USUAL_MAX_UNCUT	(64 * MiB)

static int check_choices(const struct bpe_corpus_options *opts)
{
	if (opts->reserved)
		return fail(-E2BIG, "the reserved option is not zero");
	if (opts->flags & ~KNOWN_FLAGS)
		return fail(-EINVAL, "unknown flags %#x", opts->flags);
	if (opts->backend > BPE_BACKEND_HOST)
		return fail(-EINVAL, "unknown back end %u", opts->backend);
	if (opts->format < BPE_CORPUS_MEGATRON || opts->format > BPE_CORPUS_NPY)
		return fail(-EINVAL, "unknown format %u", opts->format);
	if (opts->nr_shards > MAX_SHARDS || opts->shard >= (opts->nr_shards ?: 1))
		return fail(-EINVAL, "there is no shard %u of %u; they count from 0, and are at most %u",
			    opts->shard, opts->nr_shards, MAX_SHARDS);
	if (opts->max_uncut < MiB)
		return fail(-EINVAL, "the limit on text with no place to cut it must be at least 1 MiB");
	return 0;
}

static int check_combinations(const struct bpe_corpus_options *opts)
{
	if ((opts->flags & BPE_SPECIAL) && (opts->flags & BPE_STRICT))
		return fail(-EINVAL, "--special matches control tokens and --strict forbids that; choose one");
	if (opts->eod && (opts->flags & BPE_CORPUS_EOS_AS_EOD))
		return fail(-EINVAL, "--eod and --eos-as-eod both name the end-of-text token; choose one");
	if (opts->seed && !(opts->flags & BPE_CORPUS_SHUFFLE))
		return fail(-EINVAL, "a seed needs BPE_CORPUS_SHUFFLE");
	if (opts->min_file_tokens && opts->format != BPE_CORPUS_LLMC)
		return fail(-EINVAL, "--min-file-tokens is for --format llmc");
	if (opts->mask_field && (!*opts->mask_field || !(opts->flags & BPE_CORPUS_IDS)))
		return fail(-EINVAL, "a mask's column needs a name, and BPE_CORPUS_IDS");
	if ((opts->flags & BPE_CORPUS_IDS) && !opts->stream)
		return fail(-EINVAL, "BPE_CORPUS_IDS needs a stream");
	return 0;
}

static int check_stream(const struct bpe_corpus_options *opts)
{
	if (opts->nr_inputs)
		return fail(-EINVAL, "there are both files and a stream to read; choose one");
	if (opts->input || opts->separator)
		return fail(-EINVAL, "a table takes neither a kind of input nor a separator");
	return 0;
}

static int check_files(const struct bpe_corpus_options *opts)
{
	if (!opts->inputs || !opts->nr_inputs)
		return fail(-EINVAL, "there is no input; name files or a folder");
	for (size_t i = 0; i < opts->nr_inputs; i++)
		if (!opts->inputs[i])
			return fail(-EINVAL, "input %zu is null", i);
	return 0;
}

static int check_inputs(const struct bpe_corpus_options *opts)
{
	if (opts->input > BPE_INPUT_CSV)
		return fail(-EINVAL, "unknown kind of input %u", opts->input);
	if (opts->field && (!*opts->field || strlen(opts->field) > TOK_MAX_KEY))
		return fail(-EINVAL, "the field's name must have from 1 to %u bytes", TOK_MAX_KEY);
	if (!opts->separator != !opts->separator_len || opts->separator_len > TOK_MAX_KEY)
		return fail(-EINVAL, "the separator must have from 1 to %u bytes", TOK_MAX_KEY);
	if ((opts->field || (opts->input && opts->input != BPE_INPUT_TEXT)) &&
	    (opts->separator || opts->input == BPE_INPUT_TEXT))
		return fail(-EINVAL, "a field is for JSON lines and tables, and a separator for plain text; choose one");
	return opts->stream ? check_stream(opts) : check_files(opts);
}

static int set_prefix(struct run *run)
{
	const struct bpe_corpus_options *opts = &run->options;
	const char *slash;
	int len;

	if (!opts->prefix || !*opts->prefix)
		return fail(-EINVAL, "the output has no name; give a prefix");
	slash = strrchr(opts->prefix, '/');
	if (slash && !slash[1])
		return fail(-EINVAL, "%s: the prefix needs a name after the folder, such as %strain",
			    opts->prefix, opts->prefix);
	if (opts->nr_shards)
		len = snprintf(run->prefix, PATH_MAX, "%s-%05u-of-%05u", opts->prefix, opts->shard,
			       opts->nr_shards);
	else
		len = snprintf(run->prefix, PATH_MAX, "%s", opts->prefix);
	if (len >= PATH_MAX)
		return fail_errno(-ENAMETOOLONG, "the output's prefix");
	snprintf(run->folder, PATH_MAX, "%.*s.", slash ? (int)(slash + 1 - opts->prefix) : 0,
		 opts->prefix);
	return 0;
}

int run_configure(struct run *run, struct bpe_context *ctx,
		  const struct bpe_corpus_options *options)
{
	struct bpe_corpus_options *opts = &run->options;
	int err;

	run->status.declared_eos = BPE_NO_ID;
	if (!ctx)
		return fail(-EINVAL, "the context is null; make one with bpe_open()");
	err = struct_import(opts, sizeof(*opts), options) ?: need_vocab(ctx);
	if (err)
		return err;
	run->vocab = ctx->vocab;
	run->vocab_path = ctx->vocab_path;
	run->field = opts->field ?: "text";
	opts->threads = opts->threads ?: nr_cpus();
	opts->max_uncut = min_u64(opts->max_uncut ?: USUAL_MAX_UNCUT, SIZE_MAX / 4);
	err = check_choices(opts) ?: check_combinations(opts) ?: check_inputs(opts);
	if (err)
		return err;
	if (opts->separator)
		opts->input = BPE_INPUT_TEXT;
	return set_prefix(run);
}

bool run_has_sequences(const struct run *run)
{
	return run->options.format == BPE_CORPUS_MEGATRON && !run->old_rules;
}

struct tok_records run_records(const struct run *run, unsigned int mode)
{
	bool jsonl = mode == BPE_NVME_RECORD_JSONL;

	return (struct tok_records){
		.mode = mode,
		.key = jsonl ? run->field : run->options.separator,
		.key_len = jsonl ? strlen(run->field) : run->options.separator_len,
		.flags = run->tok_flags,
		.before = run->before,
		.after = run->after,
		.sequences = run_has_sequences(run),
		.max_span = run->options.max_uncut,
	};
}

static void mix(XXH128_hash_t *hash, const void *data, size_t len)
{
	XXH128_hash_t pair[] = { *hash, XXH3_128bits(data, len) };

	*hash = XXH3_128bits(pair, sizeof(pair));
}

/* This must stay the hash that 0.1.0 stored.  The output itself compares the later options. */
void run_identity(const struct run *run, uint8_t identity[16])
{
	const struct bpe_corpus_options *opts = &run->options;
	uint32_t input_kind = opts->field && !opts->input ? BPE_INPUT_JSONL : opts->input;
	const uint64_t choices[] = {
		opts->format, input_kind, opts->shard, opts->nr_shards, run->tok_flags,
		run->before, run->after,
	};
	XXH128_hash_t hash = XXH3_128bits(choices, sizeof(choices));

	mix(&hash, tok_vocab_info(run->vocab)->fingerprint, TOK_FINGERPRINT_SIZE);
	mix(&hash, run->field, strlen(run->field));
	mix(&hash, opts->separator ?: "", opts->separator_len);
	for (size_t i = 0; i < run->nr_inputs; i++) {
		const struct input *input = &run->inputs[i];
		const uint64_t facts[] = { input->size, input->mtime.tv_sec, input->mtime.tv_nsec };

		mix(&hash, input->path, strlen(input->path));
		mix(&hash, facts, sizeof(facts));
	}
	memcpy(identity, &hash, sizeof(hash));
}
