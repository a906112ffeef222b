// SPDX-License-Identifier: MIT
/* The ids that stand between documents. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "marks.h"
#include "run.h"

/* They are tried in this order, since Gemma has "</s>" too, as an HTML tag. */
static const char *const eod_names[] = {
	"<|endoftext|>",
	"<|end_of_text|>",
	"<\uff5cend\u2581of\u2581sentence\uff5c>",
	"<eos>",
	"</s>",
};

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

static uint32_t find_named_eod(const struct tok_vocab *vocab, bool only_special)
{
	for (size_t i = 0; i < ARRAY_SIZE(eod_names); i++) {
		uint32_t id = find_token(vocab, eod_names[i]);

		if (id != TOK_NO_ID && (!only_special || tok_token_is_special(vocab, id)))
			return id;
	}
	return TOK_NO_ID;
}

/*
 * RoBERTa, BART and OPT took over GPT-2's vocabulary.  They have "<|endoftext|>" as an
 * ordinary token that no text gives, and end their documents with another.
 */
static int guess_eod(const struct run *run, uint32_t *eod)
{
	const struct tok_vocab *vocab = run->vocab;
	uint32_t named = find_named_eod(vocab, false);

	if (named != TOK_NO_ID && (run->old_rules || tok_token_is_special(vocab, named)))
		*eod = named;
	else
		*eod = tok_vocab_info(vocab)->eos;
	if (*eod == TOK_NO_ID)
		*eod = find_named_eod(vocab, true);
	if (*eod == TOK_NO_ID)
		*eod = named;
	if (*eod == TOK_NO_ID)
		return fail(-EINVAL, "the vocabulary has no known end-of-text token; name one, or its id, with --eod%s",
			    run->status.declared_eos == TOK_NO_ID ? "" : ", or use --eos-as-eod");
	return 0;
}

static int take_declared_eos(const struct run *run, uint32_t *eod)
{
	*eod = run->status.declared_eos;
	if (*eod == TOK_NO_ID)
		*eod = tok_vocab_info(run->vocab)->eos;
	if (*eod == TOK_NO_ID)
		return fail(-EINVAL, "--eos-as-eod: the vocabulary declares no EOS; give the model's whole folder to --vocab, or name the token with --eod");
	return 0;
}

/* Some files of Llama 3, such as Meta's own, have its BOS but do not say to add it. */
static uint32_t find_bos(const struct tok_vocab *vocab)
{
	uint32_t bos = tok_vocab_info(vocab)->bos;

	return bos == TOK_NO_ID ? find_token(vocab, "<|begin_of_text|>") : bos;
}

/* llm.c puts one id before each document.  For a model that has a BOS, it is that. */
static bool bos_delimits(const struct run *run)
{
	return run->options.format == BPE_CORPUS_LLMC && !run->old_rules &&
	       !(run->options.flags & (BPE_NO_BOS | BPE_CORPUS_IDS)) &&
	       find_bos(run->vocab) != TOK_NO_ID;
}

static int choose_eod(const struct run *run, bool needed, uint32_t *eod)
{
	if (run->options.eod)
		return parse_eod(run->vocab, run->options.eod, eod);
	if (run->options.flags & BPE_CORPUS_EOS_AS_EOD)
		return take_declared_eos(run, eod);
	if (!bos_delimits(run))
		return needed ? guess_eod(run, eod) : 0;
	*eod = find_bos(run->vocab);
	return 0;
}

int marks_choose(struct run *run)
{
	const struct bpe_corpus_options *opts = &run->options;
	bool needed = opts->format != BPE_CORPUS_MEGATRON || (opts->flags & BPE_CORPUS_APPEND_EOD);
	uint32_t eod = TOK_NO_ID;
	int err;

	run->status.declared_eos = tok_vocab_declared(run->vocab)->eos;
	err = choose_eod(run, needed, &eod);
	if (err)
		return err;
	run->tok_flags = tok_flags_of(opts->flags);
	if (bos_delimits(run) && eod == find_bos(run->vocab))
		run->tok_flags |= TOK_NO_BOS;
	run->status.eod = needed ? eod : TOK_NO_ID;
	run->before = opts->format == BPE_CORPUS_LLMC ? eod : TOK_NO_ID;
	run->after = opts->format == BPE_CORPUS_LLMC ? TOK_NO_ID : run->status.eod;
	return 0;
}
