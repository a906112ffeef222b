/* SPDX-License-Identifier: MIT */
/* The arithmetic of one DH-HMAC-CHAP transaction.  A function that fails returns false. */
#ifndef TARGET_DHCHAP_H
#define TARGET_DHCHAP_H

#include <openssl/types.h>

#include "secrets.h"

struct dhchap {
	enum auth_hash hash;
	enum auth_group group;
	size_t hash_len, dh_len;
	uint16_t transaction;
	EVP_PKEY *dh_key;
	uint8_t session_key[MAX_HASH_LEN];	/* the hash of the shared value */
};

/* The side, host or controller, that proves that it knows its secret. */
struct dhchap_prover {
	const char *role;
	const char *nqn, *peer_nqn;
	const struct secret *secret;
};

/* Chooses a hash and a DH group from @offer, and makes a key pair if the group needs one. */
bool dhchap_begin(struct dhchap *chap, const struct auth_message *offer);
bool dhchap_public_value(const struct dhchap *chap, uint8_t *value);
bool dhchap_agree(struct dhchap *chap, const uint8_t *peer_value);
bool dhchap_respond(const struct dhchap *chap, const struct dhchap_prover *prover,
		    const uint8_t *challenge, uint32_t sequence, uint8_t *response);
void dhchap_wipe(struct dhchap *chap);

#endif /* TARGET_DHCHAP_H */
