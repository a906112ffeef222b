/* SPDX-License-Identifier: MIT */
/* NVMe/TCP protocol data units.  The parser is pure: it sees bytes and keeps no state. */
#ifndef TARGET_PDU_H
#define TARGET_PDU_H

#include "target/nvme/nvme.h"

enum pdu_type {
	PDU_IC_REQ	= 0x00,
	PDU_IC_RESP	= 0x01,
	PDU_H2C_TERM	= 0x02,
	PDU_C2H_TERM	= 0x03,
	PDU_COMMAND	= 0x04,
	PDU_RESPONSE	= 0x05,
	PDU_H2C_DATA	= 0x06,
	PDU_C2H_DATA	= 0x07,
	PDU_R2T		= 0x09,
};

/* ICReq and ICResp agree on digests with the same two bits. */
#define PDU_F_HEADER_DIGEST	0x01
#define PDU_F_DATA_DIGEST	0x02
#define PDU_F_DIGESTS		(PDU_F_HEADER_DIGEST | PDU_F_DATA_DIGEST)
#define PDU_F_LAST		0x04

#define PDU_DIGEST_SIZE		4

/* Why a connection is terminated. */
enum pdu_error_code {
	ERROR_NONE,
	ERROR_HEADER_FIELD,
	ERROR_SEQUENCE,
	ERROR_HEADER_DIGEST,
	ERROR_DATA_RANGE,
	ERROR_DATA_LIMIT,
	ERROR_UNSUPPORTED,
};

struct pdu_error {
	enum pdu_error_code code;
	uint32_t field;			/* the invalid field's offset, or the wrong digest */
};

#define PDU_ERROR(why)			((struct pdu_error){ .code = (why) })
#define PDU_FIELD_ERROR(why, member)	((struct pdu_error){ (why), offsetof(union pdu, member) })

struct pdu_common {
	__u8	type;
	__u8	flags;
	__u8	header_len;
	__u8	data_offset;
	__le32	len;
};

/* The connection request and its response. */
struct pdu_ic {
	struct pdu_common common;
	__le16	version;
	__u8	alignment;		/* of data, in dwords minus one */
	__u8	digests;
	__le32	limit;			/* MAXR2T in a request, MAXH2CDATA in a response */
	__u8	reserved[112];
};

struct pdu_term {
	struct pdu_common common;
	__le16	code;
	__le16	field[2];
	__u8	reserved[10];
};

struct pdu_command {
	struct pdu_common common;
	union sqe sqe;
};

struct pdu_response {
	struct pdu_common common;
	struct cqe cqe;
};

/* H2CData, C2HData and R2T. */
struct pdu_data {
	struct pdu_common common;
	__u16	command_id;
	__le16	tag;
	__le32	offset;
	__le32	len;
	__u8	reserved[4];
};

/* All that precedes a PDU's data, with the header's digest and padding. */
union pdu {
	struct pdu_common common;
	struct pdu_ic ic;
	struct pdu_term term;
	struct pdu_command command;
	struct pdu_data data;
	uint8_t bytes[UINT8_MAX + 1];
};

struct pdu_layout {
	size_t head_len;		/* fits union pdu */
	size_t data_len;
	size_t tail_len;		/* of the data's digest, or 0 */
};

/* Data that an R2T asked for. */
struct pdu_transfer {
	uint16_t command_id;
	size_t len;
	size_t received;
};

struct pdu_error pdu_parse_common(const struct pdu_common *common, uint8_t digests,
				  struct pdu_layout *layout);
struct pdu_error pdu_check_ic(const struct pdu_ic *ic);
struct pdu_error pdu_check_data(const struct pdu_data *pdu, size_t data_len,
				const struct pdu_transfer *transfer);
int pdu_check_sgl(const union sqe *cmd, size_t capsule_len);

#endif /* TARGET_PDU_H */
