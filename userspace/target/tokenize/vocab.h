/* SPDX-License-Identifier: MIT */
/*
 * The vocabularies that the device offers, which may change while commands run.  A command or a
 * stream holds a reference to its own, so one that is withdrawn stays until they have ended.
 */
#ifndef TARGET_VOCAB_H
#define TARGET_VOCAB_H

#include <pthread.h>
#include <sys/queue.h>

#include "target/base/options.h"
#include "tokenizer/tokenizer.h"

#define VOCAB_NAME_SIZE	256

/* Each kind of work keeps encoders of its own, so that a corpus never cools a prompt's caches. */
enum encoder_use {
	ENCODE_SHORT,
	ENCODE_LONG,
	ENCODE_STREAM,
	ENCODE_ONCE,		/* the encoder is freed after its command */
};

struct encoder {
	struct tok_encoder *tok;
	enum encoder_use use;
	SLIST_ENTRY(encoder) link;
};

struct vocab {
	struct tok_vocab *tok;
	struct tok_vocab_info info;
	_Atomic uint64_t nr_commands;

	_Atomic unsigned int refs;
	SLIST_ENTRY(vocab) link;
	pthread_mutex_t lock;		/* protects @idle */
	SLIST_HEAD(, encoder) idle[ENCODE_ONCE];	/* the last to be used first */
};

/* It holds a reference. */
struct vocab_offer {
	struct vocab *vocab;
	char name[VOCAB_NAME_SIZE];	/* the end of its path */
};

struct vocab_list {
	struct vocab_offer at[MAX_VOCABS];	/* the default first */
	size_t nr;
};

struct vocab_set {
	pthread_mutex_t lock;
	struct vocab_list offered;
	SLIST_HEAD(, vocab) loaded;	/* offered or not */
};

void vocab_set_init(struct vocab_set *set);
void vocab_set_destroy(struct vocab_set *set);

/*
 * Takes over @tok, and returns a reference to the loaded vocabulary with its fingerprint, or NULL
 * when out of memory.  It is not offered until it is in a list given to vocab_set_offer().
 */
struct vocab *vocab_set_add(struct vocab_set *set, struct tok_vocab *tok);
/* Offers the vocabularies of @list, and leaves in it those that were offered before. */
void vocab_set_offer(struct vocab_set *set, struct vocab_list *list);
/* Frees the vocabularies that have no reference.  Returns whether a withdrawn one is left. */
bool vocab_set_sweep(struct vocab_set *set);

size_t vocab_set_size(struct vocab_set *set);
/* Pass @list to vocab_list_put() afterwards. */
void vocab_set_list(struct vocab_set *set, struct vocab_list *list);
void vocab_list_put(struct vocab_list *list);
bool vocab_list_has(const struct vocab_list *list, const struct vocab *vocab);

/* Returns a reference, or NULL.  A @fingerprint that is NULL or all zeros names the default. */
struct vocab *vocab_find(struct vocab_set *set, const uint8_t *fingerprint, bool even_withdrawn);

static inline struct vocab *vocab_get(struct vocab *vocab)
{
	vocab->refs++;
	return vocab;
}

/* Freeing is slow, so it is left to vocab_set_sweep().  @vocab may be NULL. */
static inline void vocab_put(struct vocab *vocab)
{
	if (vocab)
		vocab->refs--;
}

/* Returns NULL when out of memory.  Give it back before the reference to @vocab. */
struct encoder *encoder_borrow(struct vocab *vocab, enum encoder_use use);
void encoder_give_back(struct vocab *vocab, struct encoder *encoder);

#endif /* TARGET_VOCAB_H */
