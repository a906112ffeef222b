// SPDX-License-Identifier: MIT
/*
 * Authentication Send and Receive: the DH-HMAC-CHAP state machine of a queue.
 *
 *	host	Negotiate            Reply            Success2, if mutual
 *	target	          Challenge        Success1
 *
 * A failure is final: a connection gets one attempt, and then a short grace period in
 * which to read the reason.  A queue keeps working while it authenticates again.
 */
#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <string.h>

#include "auth.h"
#include "dhchap.h"
#include "target/base/log.h"

#define DHCHAP_PROTOCOL		0xe9010100	/* SECP, SPSP1 and SPSP0 in dword 10 */
#define FAILURE_GRACE_MS	1000

enum auth_state {
	AWAIT_NEGOTIATE,
	SEND_CHALLENGE,
	AWAIT_REPLY,
	SEND_SUCCESS1,
	AWAIT_SUCCESS2,
	SEND_FAILURE1,
};

/* It belongs to the queue's thread, and holds no secret between commands. */
struct auth {
	struct queue *queue;
	struct nvmf_connect_data connect;
	enum auth_state state;
	struct dhchap chap;
	uint32_t sequence;
	uint64_t listed_since;		/* from the host's credentials; 0 until it is admitted */
	uint64_t checked_loads;		/* secrets.nr_loads at the last auth_is_revoked() */

	/* The target's last message.  A challenge stays here until it is answered. */
	size_t out_len;
	union {
		struct auth_failure failure;
		struct {
			struct auth_exchange head;
			uint8_t values[MAX_HASH_LEN + MAX_DH_LEN];
		};
	} out;
};

struct auth *auth_new(struct queue *queue, const struct nvmf_connect_data *data)
{
	struct auth *auth = OPENSSL_zalloc(sizeof(*auth));

	if (auth) {
		auth->queue = queue;
		auth->connect = *data;
	}
	return auth;
}

void auth_free(struct auth *auth)
{
	if (auth)
		dhchap_wipe(&auth->chap);
	OPENSSL_clear_free(auth, sizeof(*auth));
}

/* Whether the host has been removed from the secrets, even briefly, since it was admitted. */
bool auth_is_revoked(struct auth *auth)
{
	struct secrets *secrets = &auth->queue->target->secrets;
	uint64_t loads = secrets->nr_loads;

	if (!auth->listed_since || auth->checked_loads == loads)
		return false;
	auth->checked_loads = loads;
	return !secrets_still_admit(secrets, auth->connect.hostnqn, auth->listed_since);
}

void auth_waive(struct auth *auth, uint64_t listed_since)
{
	auth->listed_since = listed_since;
}

bool auth_may_discover(const struct queue *queue)
{
	uint64_t since;

	return !queue->auth || secrets_admission(&queue->target->secrets,
						 queue->auth->connect.hostnqn, &since) != ADMIT_NEVER;
}

static struct auth_header header(const struct auth *auth, enum auth_kind kind)
{
	return (struct auth_header){
		.kind = htole16(kind),
		.transaction = htole16(auth->chap.transaction),
	};
}

/* The name comes from an unauthenticated host, which must not be able to forge log lines. */
void log_refusal(const struct queue *queue, const char *host_nqn, const char *why)
{
	char name[MAX_NQN_LEN + 1] = "";

	for (size_t i = 0; host_nqn[i]; i++)
		name[i] = (char)(isgraph((unsigned char)host_nqn[i]) ? host_nqn[i] : '?');
	queue->target->outcomes.refused_hosts++;
	log_limited("%s: refused %s: %s", queue->peer, name, why);
}

static void refuse(struct auth *auth, enum auth_error error, const char *why)
{
	log_refusal(auth->queue, auth->connect.hostnqn, why);
	dhchap_wipe(&auth->chap);
	auth->out.failure = (struct auth_failure){ header(auth, AUTH_FAILURE1), 1, error };
	auth->out_len = sizeof(auth->out.failure);
	auth->state = SEND_FAILURE1;
	auth->queue->close_at = MIN(auth->queue->close_at, boottime_ms() + FAILURE_GRACE_MS);
}

/* Sequence numbers start at random and skip 0. */
static bool next_sequence(struct auth *auth)
{
	if (!auth->sequence && RAND_bytes((uint8_t *)&auth->sequence, sizeof(auth->sequence)) != 1)
		return false;
	auth->sequence = auth->sequence % UINT32_MAX + 1;
	return true;
}

/* An unknown host is challenged like any other, so that names cannot be probed. */
static void challenge(struct auth *auth, const struct auth_message *offer)
{
	struct dhchap *chap = &auth->chap;

	dhchap_wipe(chap);
	if (!dhchap_begin(chap, offer) || !next_sequence(auth) ||
	    RAND_bytes(auth->out.values, (int)chap->hash_len) != 1 ||
	    !dhchap_public_value(chap, auth->out.values + chap->hash_len)) {
		refuse(auth, AUTH_FAILED, "OpenSSL cannot make a challenge");
		return;
	}
	auth->out.head = (struct auth_exchange){
		.header = header(auth, AUTH_CHALLENGE),
		.hash_len = chap->hash_len,
		.hash = chap->hash,
		.group = chap->group,
		.dh_len = htole16(chap->dh_len),
		.sequence = htole32(auth->sequence),
	};
	auth->out_len = sizeof(auth->out.head) + chap->hash_len + chap->dh_len;
	auth->state = SEND_CHALLENGE;
}

static bool host_is_genuine(const struct auth *auth, const struct secret *secret,
			    const uint8_t *response)
{
	const struct dhchap_prover host = {
		"HostHost", auth->connect.hostnqn, auth->connect.subsysnqn, secret
	};
	uint8_t expected[MAX_HASH_LEN];
	bool genuine;

	genuine = dhchap_respond(&auth->chap, &host, auth->out.values, auth->sequence, expected) &&
		  !CRYPTO_memcmp(expected, response, auth->chap.hash_len);
	OPENSSL_cleanse(expected, sizeof(expected));
	return genuine;
}

/* Returns why the host is refused, or NULL with the answer to its challenge in place. */
static const char *verify_reply(struct auth *auth, const struct auth_message *reply,
				struct credentials *keys)
{
	const struct dhchap_prover controller = {
		"Controller", auth->connect.subsysnqn, auth->connect.hostnqn, &keys->controller
	};
	bool known = secrets_find(&auth->queue->target->secrets, auth->connect.hostnqn, keys);
	bool genuine = host_is_genuine(auth, &keys->host, reply->response);

	if (!known)
		return auth->queue->target->options->secrets ? "it is not in the --secrets file" :
							       "nvmet has no secret for it";
	if (!genuine)
		return "wrong secret";
	if (!reply->challenge)
		return NULL;
	if (!keys->controller.len)
		return auth->queue->target->options->secrets ?
		       "it wants a controller secret; add one to its line of the --secrets file" :
		       "it wants a controller secret; set its dhchap_ctrl_key in nvmet";
	if (!CRYPTO_memcmp(reply->challenge, auth->out.values, reply->hash_len))
		return "it sent our own challenge back";
	if (!dhchap_respond(&auth->chap, &controller, reply->challenge, reply->sequence,
			    auth->out.values))
		return "OpenSSL cannot answer its challenge";
	return NULL;
}

static void take_reply(struct auth *auth, const struct auth_message *reply)
{
	/*
	 * For an unknown host the same computation runs on a zero key, and its result is
	 * ignored.
	 */
	struct credentials keys = { .host.len = MAX_HASH_LEN };
	struct dhchap *chap = &auth->chap;
	const char *problem;

	if (reply->hash_len != chap->hash_len || reply->dh_len != chap->dh_len ||
	    !dhchap_agree(chap, reply->dh_value)) {
		refuse(auth, AUTH_BAD_PAYLOAD, "its reply does not fit the challenge");
		return;
	}
	problem = verify_reply(auth, reply, &keys);
	if (!problem)
		auth->listed_since = keys.listed_since;
	OPENSSL_cleanse(&keys, sizeof(keys));
	dhchap_wipe(chap);
	if (problem) {
		refuse(auth, AUTH_FAILED, problem);
		return;
	}
	auth->out.head = (struct auth_exchange){
		.header = header(auth, AUTH_SUCCESS1),
		.hash_len = chap->hash_len,
		.mutual = reply->challenge != NULL,
	};
	auth->out_len = sizeof(auth->out.head) + (reply->challenge ? chap->hash_len : 0);
	auth->state = SEND_SUCCESS1;
}

static int succeed(struct auth *auth)
{
	auth->state = AWAIT_NEGOTIATE;
	return auth->queue->trusted ? 0 : queue_trust(auth->queue, &auth->connect);
}

static bool is_in_turn(const struct auth *auth, const struct auth_message *msg)
{
	if (msg->kind == AUTH_NEGOTIATE)
		return auth->state == AWAIT_NEGOTIATE || auth->queue->trusted;
	if (msg->transaction != auth->chap.transaction)
		return false;
	return auth->state == (msg->kind == AUTH_REPLY ? AWAIT_REPLY : AWAIT_SUCCESS2);
}

/* The command succeeds even if its message is refused: the next Receive reports the failure. */
static int auth_send(struct auth *auth, const uint8_t *data, size_t len)
{
	struct auth_message msg;
	enum auth_error error = auth_message_parse(data, len, &msg);

	if (auth->state == SEND_FAILURE1)
		return -EPROTO;
	if (auth->state == AWAIT_NEGOTIATE)
		auth->chap.transaction = msg.transaction;

	if (error)
		refuse(auth, error, "its message is malformed, or offers nothing that we support");
	else if (msg.kind == AUTH_FAILURE2)
		refuse(auth, AUTH_FAILED, "it gave up; do the controller secrets match?");
	else if (!is_in_turn(auth, &msg))
		refuse(auth, AUTH_BAD_MESSAGE, "its message is out of turn");
	else if (msg.kind == AUTH_NEGOTIATE)
		challenge(auth, &msg);
	else if (msg.kind == AUTH_REPLY)
		take_reply(auth, &msg);
	else
		return succeed(auth);
	return 0;
}

static int auth_receive(struct auth *auth, uint8_t *data, size_t len)
{
	enum auth_state state = auth->state;

	if (state != SEND_CHALLENGE && state != SEND_SUCCESS1 && state != SEND_FAILURE1)
		return -EPROTO;
	if (len < auth->out_len)
		return -EINVAL;
	memcpy(data, &auth->out, auth->out_len);

	if (state == SEND_SUCCESS1 && !auth->out.head.mutual)
		return succeed(auth);
	if (state != SEND_FAILURE1)
		auth->state = state == SEND_CHALLENGE ? AWAIT_REPLY : AWAIT_SUCCESS2;
	return 0;
}

int auth_execute(struct request *req)
{
	struct auth *auth = req->queue->auth;

	if (!auth)
		return -EOPNOTSUPP;
	if ((le32toh(req->cmd.cdw10) & ~0xffU) != DHCHAP_PROTOCOL || !req->len)
		return -EINVAL;
	if (le32toh(req->cmd.cdw11) != req->len)
		return -EBADMSG;
	if (req->cmd.fctype == nvme_fabrics_type_auth_send)
		return auth_send(auth, req->data, req->len);
	return auth_receive(auth, req->data, req->len);
}
