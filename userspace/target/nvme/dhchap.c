// SPDX-License-Identifier: MIT
#include <openssl/core_names.h>
#include <openssl/dh.h>
#include <openssl/evp.h>
#include <string.h>

#include "dhchap.h"

struct algorithm {
	const char *name;
	size_t len;
};

static const struct algorithm hashes[NR_HASHES] = {
	[HASH_SHA256]	= { "SHA256", 32 },
	[HASH_SHA384]	= { "SHA384", 48 },
	[HASH_SHA512]	= { "SHA512", 64 },
};

static const struct algorithm groups[NR_GROUPS] = {
	[FFDHE2048]	= { "ffdhe2048", 256 },
	[FFDHE3072]	= { "ffdhe3072", 384 },
	[FFDHE4096]	= { "ffdhe4096", 512 },
	[FFDHE6144]	= { "ffdhe6144", 768 },
	[FFDHE8192]	= { "ffdhe8192", 1024 },
};

/*
 * The secrets are random keys, not passwords, so a wider group adds little security for
 * its cost.
 */
static const uint8_t group_order[] = {
	FFDHE3072, FFDHE4096, FFDHE2048, FFDHE6144, FFDHE8192, GROUP_NONE
};
static const uint8_t hash_order[] = { HASH_SHA512, HASH_SHA384, HASH_SHA256 };

/* A list of these ends with an empty one. */
struct part {
	const void *bytes;
	size_t len;
};

static struct part text(const char *string)
{
	return (struct part){ string, strlen(string) };
}

static bool hmac(enum auth_hash hash, const uint8_t *key, size_t key_len, const struct part *part,
		 uint8_t *out)
{
	const OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)hashes[hash].name,
						 0),
		OSSL_PARAM_END,
	};
	EVP_MAC *mac = EVP_MAC_fetch(NULL, "HMAC", NULL);
	EVP_MAC_CTX *ctx = mac ? EVP_MAC_CTX_new(mac) : NULL;
	bool ok = ctx && EVP_MAC_init(ctx, key, key_len, params);
	size_t len;

	for (; ok && part->bytes; part++)
		ok = EVP_MAC_update(ctx, part->bytes, part->len);
	ok = ok && EVP_MAC_final(ctx, out, &len, hashes[hash].len);
	EVP_MAC_CTX_free(ctx);
	EVP_MAC_free(mac);
	return ok;
}

/* The parser has checked that @offered includes at least one entry of @order. */
static unsigned int choose(const uint8_t *order, size_t nr, unsigned int offered)
{
	size_t i = 0;

	while (i < nr - 1 && !(offered >> order[i] & 1))
		i++;
	return order[i];
}

bool dhchap_begin(struct dhchap *chap, const struct auth_message *offer)
{
	EVP_PKEY_CTX *ctx;
	bool ok;

	chap->transaction = offer->transaction;
	chap->hash = choose(hash_order, ARRAY_SIZE(hash_order), offer->hashes);
	chap->group = choose(group_order, ARRAY_SIZE(group_order), offer->groups);
	chap->hash_len = hashes[chap->hash].len;
	chap->dh_len = groups[chap->group].len;
	if (chap->group == GROUP_NONE)
		return true;

	ctx = EVP_PKEY_CTX_new_from_name(NULL, "DH", NULL);
	ok = ctx && EVP_PKEY_keygen_init(ctx) > 0 &&
	     EVP_PKEY_CTX_set_group_name(ctx, groups[chap->group].name) > 0 &&
	     EVP_PKEY_generate(ctx, &chap->dh_key) > 0;
	EVP_PKEY_CTX_free(ctx);
	return ok;
}

bool dhchap_public_value(const struct dhchap *chap, uint8_t *value)
{
	size_t len = 0;

	if (chap->group == GROUP_NONE)
		return true;
	return EVP_PKEY_get_octet_string_param(chap->dh_key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY,
					       value, chap->dh_len, &len) && len == chap->dh_len;
}

/* With a safe prime and a key that is used once, 1 < y < p - 1 is all that needs checking. */
static bool set_peer(EVP_PKEY *peer, const struct dhchap *chap, const uint8_t *value)
{
	EVP_PKEY_CTX *ctx;
	bool ok;

	if (EVP_PKEY_copy_parameters(peer, chap->dh_key) <= 0 ||
	    EVP_PKEY_set1_encoded_public_key(peer, value, chap->dh_len) <= 0)
		return false;
	ctx = EVP_PKEY_CTX_new_from_pkey(NULL, peer, NULL);
	ok = ctx && EVP_PKEY_public_check_quick(ctx) > 0;
	EVP_PKEY_CTX_free(ctx);
	return ok;
}

/* The shared value is hashed with its leading zeros. */
static bool derive(struct dhchap *chap, EVP_PKEY *peer)
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new_from_pkey(NULL, chap->dh_key, NULL);
	uint8_t shared[MAX_DH_LEN];
	size_t len = sizeof(shared);
	bool ok;

	ok = ctx && EVP_PKEY_derive_init(ctx) > 0 && EVP_PKEY_CTX_set_dh_pad(ctx, 1) > 0 &&
	     EVP_PKEY_derive_set_peer_ex(ctx, peer, 0) > 0 &&
	     EVP_PKEY_derive(ctx, shared, &len) > 0 &&
	     EVP_Q_digest(NULL, hashes[chap->hash].name, NULL, shared, len, chap->session_key,
			  NULL);
	OPENSSL_cleanse(shared, sizeof(shared));
	EVP_PKEY_CTX_free(ctx);
	return ok;
}

bool dhchap_agree(struct dhchap *chap, const uint8_t *peer_value)
{
	EVP_PKEY *peer;
	bool ok;

	if (chap->group == GROUP_NONE)
		return true;
	peer = EVP_PKEY_new();
	ok = peer && set_peer(peer, chap, peer_value) && derive(chap, peer);
	EVP_PKEY_free(peer);
	return ok;
}

/* A secret that names a hash is bound to its owner's name before use. */
static bool transform(const struct dhchap_prover *prover, struct secret *key)
{
	const struct part parts[] = { text(prover->nqn), text("NVMe-over-Fabrics"), { 0 } };
	const struct secret *secret = prover->secret;

	*key = *secret;
	if (secret->transform == HASH_NONE)
		return true;
	key->len = hashes[secret->transform].len;
	return hmac(secret->transform, secret->bytes, secret->len, parts, key->bytes);
}

static bool augment(const struct dhchap *chap, const uint8_t *challenge, uint8_t *augmented)
{
	const struct part parts[] = { { challenge, chap->hash_len }, { 0 } };

	if (chap->group != GROUP_NONE)
		return hmac(chap->hash, chap->session_key, chap->hash_len, parts, augmented);
	memcpy(augmented, challenge, chap->hash_len);
	return true;
}

bool dhchap_respond(const struct dhchap *chap, const struct dhchap_prover *prover,
		    const uint8_t *challenge, uint32_t sequence, uint8_t *response)
{
	const __le16 wire_transaction = htole16(chap->transaction);
	const __le32 wire_sequence = htole32(sequence);
	const uint8_t secure_channel = 0;
	uint8_t augmented[MAX_HASH_LEN];
	const struct part parts[] = {
		{ augmented, chap->hash_len },
		{ &wire_sequence, sizeof(wire_sequence) },
		{ &wire_transaction, sizeof(wire_transaction) },
		{ &secure_channel, sizeof(secure_channel) },
		text(prover->role),
		{ prover->nqn, strlen(prover->nqn) + 1 },
		text(prover->peer_nqn),
		{ 0 },
	};
	struct secret key;
	bool ok;

	ok = transform(prover, &key) && augment(chap, challenge, augmented) &&
	     hmac(chap->hash, key.bytes, key.len, parts, response);
	OPENSSL_cleanse(&key, sizeof(key));
	OPENSSL_cleanse(augmented, sizeof(augmented));
	return ok;
}

void dhchap_wipe(struct dhchap *chap)
{
	EVP_PKEY_free(chap->dh_key);
	chap->dh_key = NULL;
	OPENSSL_cleanse(chap->session_key, sizeof(chap->session_key));
}
