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
};

struct secrets {
	pthread_mutex_t lock;
	struct known_host *hosts;
};

void secrets_init(struct secrets *secrets);
/* Replaces all of them or, after saying what is wrong, none. */
int secrets_load(struct secrets *secrets, const char *path);
bool secrets_find(struct secrets *secrets, const char *host_nqn, struct credentials *found);
void secrets_free(struct secrets *secrets);

#endif /* TARGET_SECRETS_H */
