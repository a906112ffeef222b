// SPDX-License-Identifier: MIT
#include "auth_message.h"

#define PROTOCOL_DHCHAP	1
#define MAX_IDS		30

struct protocol_offer {
	__u8	protocol;
	__u8	reserved;
	__u8	nr_hashes;
	__u8	nr_groups;
	__u8	hashes[MAX_IDS];
	__u8	groups[MAX_IDS];
};

struct negotiate {
	struct auth_header header;
	__u8	secure_channel;
	__u8	nr_offers;
	struct protocol_offer offers[];
};

static unsigned int id_set(const uint8_t *ids, size_t nr, unsigned int limit)
{
	unsigned int set = 0;

	for (size_t i = 0; i < nr; i++)
		if (ids[i] < limit)
			set |= 1U << ids[i];
	return set;
}

static enum auth_error parse_negotiate(const struct negotiate *wire, size_t len,
				       struct auth_message *msg)
{
	if (len < sizeof(*wire) || len - sizeof(*wire) < wire->nr_offers * sizeof(wire->offers[0]))
		return AUTH_BAD_PAYLOAD;
	if (wire->secure_channel)
		return AUTH_BAD_CONCATENATION;

	for (size_t i = 0; i < wire->nr_offers; i++) {
		const struct protocol_offer *offer = &wire->offers[i];

		if (offer->protocol != PROTOCOL_DHCHAP)
			continue;
		if (offer->nr_hashes > MAX_IDS || offer->nr_groups > MAX_IDS)
			return AUTH_BAD_PAYLOAD;
		msg->hashes = id_set(offer->hashes, offer->nr_hashes, NR_HASHES);
		msg->hashes &= ~(1U << HASH_NONE);
		msg->groups = id_set(offer->groups, offer->nr_groups, NR_GROUPS);
		if (!msg->hashes)
			return AUTH_BAD_HASH;
		return msg->groups ? AUTH_OK : AUTH_BAD_GROUP;
	}
	return AUTH_BAD_PROTOCOL;
}

static enum auth_error parse_reply(const struct auth_exchange *wire, size_t len,
				   struct auth_message *msg)
{
	if (len < sizeof(*wire) || wire->mutual > 1)
		return AUTH_BAD_PAYLOAD;
	msg->hash_len = wire->hash_len;
	msg->dh_len = le16toh(wire->dh_len);
	if (len - sizeof(*wire) < 2 * msg->hash_len + msg->dh_len)
		return AUTH_BAD_PAYLOAD;

	msg->sequence = le32toh(wire->sequence);
	msg->response = (const uint8_t *)(wire + 1);
	msg->challenge = wire->mutual ? msg->response + msg->hash_len : NULL;
	msg->dh_value = msg->response + 2 * msg->hash_len;
	return AUTH_OK;
}

enum auth_error auth_message_parse(const uint8_t *data, size_t len, struct auth_message *msg)
{
	const struct auth_header *header = (const void *)data;

	*msg = (struct auth_message){ 0 };
	if (len < sizeof(*header))
		return AUTH_BAD_PAYLOAD;
	msg->kind = le16toh(header->kind);
	msg->transaction = le16toh(header->transaction);

	switch (msg->kind) {
	case AUTH_NEGOTIATE:
		return parse_negotiate((const void *)data, len, msg);
	case AUTH_REPLY:
		return parse_reply((const void *)data, len, msg);
	case AUTH_SUCCESS2:
		return len < sizeof(struct auth_exchange) ? AUTH_BAD_PAYLOAD : AUTH_OK;
	case AUTH_FAILURE2:
		return len < sizeof(struct auth_failure) ? AUTH_BAD_PAYLOAD : AUTH_OK;
	default:
		return AUTH_BAD_MESSAGE;
	}
}
