/* SPDX-License-Identifier: MIT */
/* The messages of DH-HMAC-CHAP.  The parser is pure: it sees bytes and keeps no state. */
#ifndef TARGET_AUTH_MESSAGE_H
#define TARGET_AUTH_MESSAGE_H

#include <linux/types.h>

#include "target/base/util.h"

#define MAX_HASH_LEN	64
#define MAX_DH_LEN	1024

enum auth_hash { HASH_NONE, HASH_SHA256, HASH_SHA384, HASH_SHA512, NR_HASHES };
enum auth_group { GROUP_NONE, FFDHE2048, FFDHE3072, FFDHE4096, FFDHE6144, FFDHE8192, NR_GROUPS };

/* The type is the low byte, and the identifier the high one. */
enum auth_kind {
	AUTH_NEGOTIATE	= 0x0000,
	AUTH_CHALLENGE	= 0x0101,
	AUTH_REPLY	= 0x0201,
	AUTH_SUCCESS1	= 0x0301,
	AUTH_SUCCESS2	= 0x0401,
	AUTH_FAILURE2	= 0xf000,
	AUTH_FAILURE1	= 0xf100,
};

/* The explanation in a failure message. */
enum auth_error {
	AUTH_OK,
	AUTH_FAILED,
	AUTH_BAD_PROTOCOL,
	AUTH_BAD_CONCATENATION,
	AUTH_BAD_HASH,
	AUTH_BAD_GROUP,
	AUTH_BAD_PAYLOAD,
	AUTH_BAD_MESSAGE,
};

struct auth_header {
	__le16	kind;
	__u8	reserved[2];
	__le16	transaction;
} __attribute__((packed));

/*
 * Challenge, Reply, Success1 and Success2.  Values of @hash_len bytes follow,
 * and then one of @dh_len bytes.
 */
struct auth_exchange {
	struct auth_header header;
	__u8	hash_len;
	__u8	reserved;
	union {
		__u8	hash;		/* Challenge */
		__u8	mutual;		/* Reply has a challenge; Success1 answers it */
	};
	__u8	group;
	__le16	dh_len;
	__le32	sequence;
} __attribute__((packed));

struct auth_failure {
	struct auth_header header;
	__u8	reason;			/* always 1 */
	__u8	error;
} __attribute__((packed));

/* What a host sent.  The pointers are into its bytes. */
struct auth_message {
	enum auth_kind kind;
	uint16_t transaction;

	/* Negotiate: a bit for each algorithm that is offered and known */
	unsigned int hashes, groups;

	/* Reply */
	const uint8_t *response, *challenge, *dh_value;	/* @challenge may be NULL */
	size_t hash_len, dh_len;
	uint32_t sequence;
};

/* Fills in @msg's kind and transaction even on an error, if the message is long enough. */
enum auth_error auth_message_parse(const uint8_t *data, size_t len, struct auth_message *msg);

#endif /* TARGET_AUTH_MESSAGE_H */
