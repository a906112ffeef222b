/* SPDX-License-Identifier: MIT */
/* The hosts that may connect, and their secrets, from a file or from nvmet. */
#ifndef TARGET_SECRETS_H
#define TARGET_SECRETS_H

#include <pthread.h>

#include "auth_message.h"

struct secret {
	uint8_t bytes[MAX_HASH_LEN];
	size_t len;			/* 0 if there is none */
	enum auth_hash transform;
};

/* Whoever holds a copy wipes it. */
struct credentials {
	struct secret host, controller;
	uint64_t listed_since;		/* the load since which the host has always been listed */
};

struct known_host;

struct secrets {
	pthread_mutex_t lock;
	struct known_host *hosts;
	bool any_host;			/* every host is admitted, without a secret */
	bool names_are_secret;		/* no answer may show which hosts are listed */
	_Atomic uint64_t nr_loads;
};

enum admission {
	ADMIT_NEVER,
	ADMIT_AT_ONCE,
	ADMIT_BY_SECRET,
};

void secrets_init(struct secrets *secrets);
/* Replaces all secrets by those of a file.  On an error it logs why and keeps the old ones. */
int secrets_load(struct secrets *secrets, const char *path);

/*
 * Adds a host to a list that starts as NULL.  The secrets are DHHC-1 strings, and a host whose
 * own is NULL or empty is admitted without one.  Returns what is wrong, or NULL.
 */
const char *secrets_add(struct known_host **hosts, const char *nqn, const char *host_secret,
			const char *controller_secret);
void secrets_discard(struct known_host *hosts);
/* Takes over @hosts.  A connected host that is left out, or that gains a secret, is cut off. */
void secrets_replace(struct secrets *secrets, struct known_host *hosts, bool any_host);

/* Until the first load or replacement, no host is checked. */
static inline bool secrets_in_force(const struct secrets *secrets)
{
	return secrets->nr_loads;
}

/* With ADMIT_AT_ONCE, @since is the host's listed_since. */
enum admission secrets_admission(struct secrets *secrets, const char *host_nqn, uint64_t *since);
/* Fails for a host that is not listed, or has no secret. */
bool secrets_find(struct secrets *secrets, const char *host_nqn, struct credentials *found);
/* Whether a host that was admitted with the listed_since @since may stay. */
bool secrets_still_admit(struct secrets *secrets, const char *host_nqn, uint64_t since);
void secrets_free(struct secrets *secrets);

#endif /* TARGET_SECRETS_H */
