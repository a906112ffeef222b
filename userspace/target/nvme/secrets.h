/* SPDX-License-Identifier: MIT */
/* The hosts that may connect, and their secrets, from a file. */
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

struct secrets {
	pthread_mutex_t lock;
	struct known_host *hosts;
	_Atomic uint64_t nr_loads;
};

void secrets_init(struct secrets *secrets);
/* Replaces all secrets.  On an error it logs the reason and keeps the old ones. */
int secrets_load(struct secrets *secrets, const char *path);
bool secrets_find(struct secrets *secrets, const char *host_nqn, struct credentials *found);
/* The host's listed_since, or 0 if it is not listed. */
uint64_t secrets_listed_since(struct secrets *secrets, const char *host_nqn);
void secrets_free(struct secrets *secrets);

#endif /* TARGET_SECRETS_H */
