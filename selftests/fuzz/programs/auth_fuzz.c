// SPDX-License-Identifier: MIT
/* The input is a DH-HMAC-CHAP message, as a host sends it before it is trusted. */
#include "fuzz.h"
#include "target/nvme/auth_message.h"

/* The controller picks from both sets, and indexes its tables with the choice. */
static void check_negotiate(const struct auth_message *msg)
{
	REQUIRE(msg->hashes && msg->hashes < 1U << NR_HASHES && !(msg->hashes & 1U << HASH_NONE));
	REQUIRE(msg->groups && msg->groups < 1U << NR_GROUPS);
}

/* The three values follow the fixed part in order, and end within the message. */
static void check_reply(const struct auth_message *msg, const uint8_t *data, size_t len)
{
	const uint8_t *values = data + sizeof(struct auth_exchange);

	REQUIRE(sizeof(struct auth_exchange) + (u128)2 * msg->hash_len + msg->dh_len <= len);
	REQUIRE(msg->response == values);
	REQUIRE(!msg->challenge || msg->challenge == values + msg->hash_len);
	REQUIRE(msg->dh_value == values + 2 * msg->hash_len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct auth_message msg;
	enum auth_error error = auth_message_parse(data, len, &msg);

	REQUIRE(error <= AUTH_BAD_MESSAGE);
	/* A failure message repeats the transaction. */
	if (len >= sizeof(struct auth_header))
		REQUIRE(msg.transaction == (data[4] | data[5] << 8));
	if (error)
		return 0;

	if (msg.kind == AUTH_NEGOTIATE)
		check_negotiate(&msg);
	else if (msg.kind == AUTH_REPLY)
		check_reply(&msg, data, len);
	else
		REQUIRE(msg.kind == AUTH_SUCCESS2 || msg.kind == AUTH_FAILURE2);
	return 0;
}
