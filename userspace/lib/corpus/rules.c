// SPDX-License-Identifier: MIT
/* A run that bpe 0.1.0 began keeps that release's rules, so that its output is of one kind. */
#include <string.h>

#include "marks.h"
#include "run.h"

/* A run with a checkpoint of version 1 can have had only these flags. */
#define OLD_FLAGS	(BPE_NO_BOS | BPE_STRICT | BPE_CORPUS_APPEND_EOD | BPE_CORPUS_SKIP_BAD | \
			 BPE_CORPUS_OVERWRITE | BPE_CORPUS_RESUME)

static bool may_resume_old_run(const struct bpe_corpus_options *opts)
{
	return (opts->flags & BPE_CORPUS_RESUME) && !(opts->flags & ~OLD_FLAGS) &&
	       opts->input <= BPE_INPUT_TEXT && !opts->stream && !opts->min_file_tokens;
}

static bool has_identity(struct run *run, const uint8_t saved[16])
{
	uint8_t identity[16];

	if (marks_choose(run))
		return false;
	run_identity(run, identity);
	return !memcmp(identity, saved, sizeof(identity));
}

/* 0.1.0 read no side files, so it may have found another vocabulary in the same folder. */
static bool matches_without_side_files(struct run *run, const uint8_t saved[16])
{
	const struct tok_vocab *given = run->vocab;
	struct tok_vocab *vocab;

	if (!run->vocab_path || tok_vocab_load_alone(run->vocab_path, &vocab, NULL))
		return false;
	run->vocab = vocab;
	if (has_identity(run, saved)) {
		run->old_vocab = vocab;
		return true;
	}
	run->vocab = given;
	tok_vocab_free(vocab);
	return false;
}

int run_choose_rules(struct run *run)
{
	uint8_t saved[16];

	if (may_resume_old_run(&run->options) &&
	    output_has_old_run(run->prefix, run->options.format, saved)) {
		run->old_rules = true;
		if (!inputs_list(run) &&
		    (has_identity(run, saved) || matches_without_side_files(run, saved)))
			return 0;
		/* That was another run, which the output refuses or replaces. */
		run->old_rules = false;
		inputs_free(run);
	}
	return marks_choose(run) ?: inputs_list(run);
}
