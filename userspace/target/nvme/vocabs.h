/* SPDX-License-Identifier: MIT */
/*
 * Loads the vocabularies.  Those of --vocab, the default among them, are read once.  The folder
 * of --vocab-dir is read again on request, by a thread of its own, so that no command waits.
 */
#ifndef TARGET_VOCABS_H
#define TARGET_VOCABS_H

#include "target/tokenize/vocab.h"

struct vocabs {
	struct vocab_set set;
	const struct options *options;
	size_t nr_fixed;		/* at the start of the offered list */
	_Atomic bool reload_failed;	/* the last time */

	pthread_t thread;
	bool has_thread;
	int wake_fd;
	_Atomic bool stopping;
};

/* @vocabs starts zeroed.  Call vocabs_stop() even if this fails, and once no command is left. */
int vocabs_start(struct vocabs *vocabs, const struct options *options);
void vocabs_stop(struct vocabs *vocabs);
/* Returns at once.  The log tells the outcome. */
void vocabs_reload(struct vocabs *vocabs);

#define FINGERPRINT_TEXT_SIZE	(2 * TOK_FINGERPRINT_SIZE + 1)

const char *format_fingerprint(const struct vocab *vocab, char text[FINGERPRINT_TEXT_SIZE]);

#endif /* TARGET_VOCABS_H */
