// SPDX-License-Identifier: MIT
#include <string.h>

#include "vocab.h"

static void free_encoder(struct encoder *encoder)
{
	tok_encoder_free(encoder->tok);
	free(encoder);
}

struct encoder *encoder_borrow(struct vocab *vocab, enum encoder_use use)
{
	struct encoder *encoder = NULL;

	pthread_mutex_lock(&vocab->lock);
	if (use != ENCODE_ONCE && !SLIST_EMPTY(&vocab->idle[use])) {
		encoder = SLIST_FIRST(&vocab->idle[use]);
		SLIST_REMOVE_HEAD(&vocab->idle[use], link);
	}
	pthread_mutex_unlock(&vocab->lock);
	if (encoder)
		return encoder;

	encoder = malloc(sizeof(*encoder));
	if (!encoder)
		return NULL;
	*encoder = (struct encoder){ .tok = tok_encoder_new(vocab->tok), .use = use };
	if (encoder->tok)
		return encoder;
	free(encoder);
	return NULL;
}

void encoder_give_back(struct vocab *vocab, struct encoder *encoder)
{
	if (!encoder)
		return;
	if (encoder->use == ENCODE_ONCE) {
		free_encoder(encoder);
		return;
	}
	pthread_mutex_lock(&vocab->lock);
	SLIST_INSERT_HEAD(&vocab->idle[encoder->use], encoder, link);
	pthread_mutex_unlock(&vocab->lock);
}

static void free_vocab(struct vocab *vocab)
{
	for (size_t use = 0; use < ARRAY_SIZE(vocab->idle); use++) {
		struct encoder *next;

		for (struct encoder *at = SLIST_FIRST(&vocab->idle[use]); at; at = next) {
			next = SLIST_NEXT(at, link);
			free_encoder(at);
		}
	}
	tok_vocab_free(vocab->tok);
	pthread_mutex_destroy(&vocab->lock);
	free(vocab);
}

bool vocab_list_has(const struct vocab_list *list, const struct vocab *vocab)
{
	for (size_t i = 0; i < list->nr; i++)
		if (list->at[i].vocab == vocab)
			return true;
	return false;
}

void vocab_list_put(struct vocab_list *list)
{
	while (list->nr)
		vocab_put(list->at[--list->nr].vocab);
}

void vocab_set_init(struct vocab_set *set)
{
	pthread_mutex_init(&set->lock, NULL);
	set->offered.nr = 0;
	SLIST_INIT(&set->loaded);
}

void vocab_set_destroy(struct vocab_set *set)
{
	vocab_list_put(&set->offered);
	vocab_set_sweep(set);
}

/* Called with the lock held. */
static struct vocab *find_loaded(const struct vocab_set *set, const uint8_t *fingerprint)
{
	struct vocab *vocab;

	SLIST_FOREACH(vocab, &set->loaded, link)
		if (!memcmp(vocab->info.fingerprint, fingerprint, TOK_FINGERPRINT_SIZE))
			break;
	return vocab;
}

struct vocab *vocab_find(struct vocab_set *set, const uint8_t *fingerprint, bool even_withdrawn)
{
	struct vocab *vocab;

	pthread_mutex_lock(&set->lock);
	if (!fingerprint || all_zero(fingerprint, TOK_FINGERPRINT_SIZE))
		vocab = set->offered.at[0].vocab;
	else
		vocab = find_loaded(set, fingerprint);
	if (vocab && (even_withdrawn || vocab_list_has(&set->offered, vocab)))
		vocab_get(vocab);
	else
		vocab = NULL;
	pthread_mutex_unlock(&set->lock);
	return vocab;
}

struct vocab *vocab_set_add(struct vocab_set *set, struct tok_vocab *tok)
{
	struct vocab *vocab, *new = calloc(1, sizeof(*new));

	if (!new) {
		tok_vocab_free(tok);
		return NULL;
	}
	new->tok = tok;
	new->info = *tok_vocab_info(tok);
	pthread_mutex_init(&new->lock, NULL);

	pthread_mutex_lock(&set->lock);
	vocab = vocab_get(find_loaded(set, new->info.fingerprint) ?: new);
	if (vocab == new)
		SLIST_INSERT_HEAD(&set->loaded, new, link);
	pthread_mutex_unlock(&set->lock);
	if (vocab != new)
		free_vocab(new);
	return vocab;
}

void vocab_set_offer(struct vocab_set *set, struct vocab_list *list)
{
	struct vocab_list old;

	pthread_mutex_lock(&set->lock);
	old = set->offered;
	set->offered = *list;
	pthread_mutex_unlock(&set->lock);
	*list = old;
}

/* Only the lock's holder can give a vocabulary its first reference. */
static struct vocab *take_unused(struct vocab_set *set, bool *any_withdrawn)
{
	struct vocab *vocab;

	*any_withdrawn = false;
	pthread_mutex_lock(&set->lock);
	SLIST_FOREACH(vocab, &set->loaded, link) {
		if (!vocab->refs) {
			SLIST_REMOVE(&set->loaded, vocab, vocab, link);
			break;
		}
		*any_withdrawn |= !vocab_list_has(&set->offered, vocab);
	}
	pthread_mutex_unlock(&set->lock);
	return vocab;
}

bool vocab_set_sweep(struct vocab_set *set)
{
	struct vocab *vocab;
	bool any_withdrawn;

	while ((vocab = take_unused(set, &any_withdrawn)))
		free_vocab(vocab);
	return any_withdrawn;
}

size_t vocab_set_size(struct vocab_set *set)
{
	size_t nr;

	pthread_mutex_lock(&set->lock);
	nr = set->offered.nr;
	pthread_mutex_unlock(&set->lock);
	return nr;
}

void vocab_set_list(struct vocab_set *set, struct vocab_list *list)
{
	pthread_mutex_lock(&set->lock);
	*list = set->offered;
	for (size_t i = 0; i < list->nr; i++)
		vocab_get(list->at[i].vocab);
	pthread_mutex_unlock(&set->lock);
}
