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

#define KNOWN_FLAGS	(BPE_NO_BOS | BPE_STRICT | BPE_CORPUS_APPEND_EOD | BPE_CORPUS_SKIP_BAD | \
			 BPE_CORPUS_OVERWRITE | BPE_CORPUS_RESUME)
#define MAX_SHARDS	99999
#define USUAL_MAX_UNCUT	(64 * MiB)

/* They are tried in this order, since Gemma has "</s>" too, as an HTML tag. */
static const char *const eod_names[] = {
	"<|endoftext|>",
	"<|end_of_text|>",
	"<\uff5cend\u2581of\u2581sentence\uff5c>",
	"<eos>",
	"</s>",
};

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

static int check_inputs(const struct bpe_corpus_options *opts)
{
	if (!opts->inputs || !opts->nr_inputs)
		return fail(-EINVAL, "there is no input; name files or a folder");
	for (size_t i = 0; i < opts->nr_inputs; i++)
		if (!opts->inputs[i])
			return fail(-EINVAL, "input %zu is null", i);
	if (opts->input > BPE_INPUT_TEXT)
		return fail(-EINVAL, "unknown kind of input %u", opts->input);
	if (opts->field && (!*opts->field || strlen(opts->field) > TOK_MAX_KEY))
		return fail(-EINVAL, "the field's name must have from 1 to %u bytes", TOK_MAX_KEY);
	if (!opts->separator != !opts->separator_len || opts->separator_len > TOK_MAX_KEY)
		return fail(-EINVAL, "the separator must have from 1 to %u bytes", TOK_MAX_KEY);
	if ((opts->field || opts->input == BPE_INPUT_JSONL) &&
	    (opts->separator || opts->input == BPE_INPUT_TEXT))
		return fail(-EINVAL, "a field is for JSON lines and a separator for plain text; choose one");
	return 0;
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

/* The search starts from the highest id, since added tokens come last. */
static uint32_t find_token(const struct tok_vocab *vocab, const char *text)
{
	size_t text_len = strlen(text), len;

	for (uint32_t id = tok_vocab_info(vocab)->nr_ids; id--;) {
		const void *bytes = tok_token_bytes(vocab, id, &len);

		if (bytes && len == text_len && !memcmp(bytes, text, len))
			return id;
	}
	return TOK_NO_ID;
}

static int parse_eod(const struct tok_vocab *vocab, const char *text, uint32_t *eod)
{
	uint32_t nr_ids = tok_vocab_info(vocab)->nr_ids;
	unsigned long long id;

	if (!*text || text[strspn(text, "0123456789")]) {
		*eod = *text ? find_token(vocab, text) : TOK_NO_ID;
		if (*eod == TOK_NO_ID)
			return fail(-EINVAL, "--eod: \"%s\" is not one token of the vocabulary",
				    text);
		return 0;
	}
	id = strtoull(text, NULL, 10);
	if (id >= nr_ids)
		return fail(-EINVAL, "--eod: there is no id %s; the last is %u", text, nr_ids - 1);
	*eod = id;
	return 0;
}

static int guess_eod(const struct tok_vocab *vocab, uint32_t *eod)
{
	for (size_t i = 0; i < ARRAY_SIZE(eod_names); i++) {
		*eod = find_token(vocab, eod_names[i]);
		if (*eod != TOK_NO_ID)
			return 0;
	}
	*eod = tok_vocab_info(vocab)->eos;
	if (*eod == TOK_NO_ID)
		return fail(-EINVAL, "the vocabulary has no known end-of-text token; name one, or its id, with --eod");
	return 0;
}

static int set_eod(struct run *run)
{
	const struct bpe_corpus_options *opts = &run->options;
	bool needed = opts->format != BPE_CORPUS_MEGATRON || (opts->flags & BPE_CORPUS_APPEND_EOD);
	uint32_t eod = TOK_NO_ID;
	int err = 0;

	if (opts->eod)
		err = parse_eod(run->vocab, opts->eod, &eod);
	else if (needed)
		err = guess_eod(run->vocab, &eod);
	if (err)
		return err;
	run->status.eod = needed ? eod : TOK_NO_ID;
	run->before = opts->format == BPE_CORPUS_LLMC ? eod : TOK_NO_ID;
	run->after = opts->format == BPE_CORPUS_LLMC ? TOK_NO_ID : run->status.eod;
	return 0;
}

int run_configure(struct run *run, struct bpe_context *ctx,
		  const struct bpe_corpus_options *options)
{
	struct bpe_corpus_options *opts = &run->options;
	int err;

	if (!ctx)
		return fail(-EINVAL, "the context is null; make one with bpe_open()");
	err = struct_import(opts, sizeof(*opts), options) ?: need_vocab(ctx);
	if (err)
		return err;
	run->vocab = ctx->vocab;
	run->field = opts->field ?: "text";
	run->tok_flags = tok_flags_of(opts->flags);
	opts->threads = opts->threads ?: nr_cpus();
	opts->max_uncut = min_u64(opts->max_uncut ?: USUAL_MAX_UNCUT, SIZE_MAX / 4);
	err = check_choices(opts) ?: check_inputs(opts);
	if (err)
		return err;
	if (opts->field)
		opts->input = BPE_INPUT_JSONL;
	if (opts->separator)
		opts->input = BPE_INPUT_TEXT;
	return set_prefix(run) ?: set_eod(run);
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
		.max_span = run->options.max_uncut,
	};
}

static void mix(XXH128_hash_t *hash, const void *data, size_t len)
{
	XXH128_hash_t pair[] = { *hash, XXH3_128bits(data, len) };

	*hash = XXH3_128bits(pair, sizeof(pair));
}

void run_identity(const struct run *run, uint8_t identity[16])
{
	const struct bpe_corpus_options *opts = &run->options;
	const uint64_t choices[] = {
		opts->format, opts->input, opts->shard, opts->nr_shards, run->tok_flags,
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
