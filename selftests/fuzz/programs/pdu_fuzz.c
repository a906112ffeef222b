// SPDX-License-Identifier: MIT
/* The input is a struct open_transfer and then the heads of PDUs, without their data. */
#include <errno.h>

#include "fuzz.h"
#include "target/tcp/pdu.h"

struct open_transfer {
	__le32 len;
	__le16 command_id;
	__le16 digests;			/* that the connection has agreed on */
};

/* An error's field is sent to the host, as an offset into the header. */
static bool refused(struct pdu_error error)
{
	REQUIRE(error.code <= ERROR_UNSUPPORTED && error.field < sizeof(struct pdu_ic));
	return error.code != ERROR_NONE;
}

/* What the transport relies on when it reads a head and its data into fixed buffers. */
static void check_layout(const struct pdu_common *common, uint8_t digests,
			 const struct pdu_layout *layout)
{
	bool may_digest = common->type == PDU_COMMAND || common->type == PDU_H2C_DATA;
	uint8_t agreed = may_digest ? digests : 0;
	size_t header_digest = agreed & PDU_F_HEADER_DIGEST ? 4 : 0;

	REQUIRE(layout->head_len >= common->header_len + header_digest);
	REQUIRE(layout->head_len <= sizeof(union pdu));
	REQUIRE((u128)layout->head_len + layout->data_len + layout->tail_len == le32toh(common->len));
	REQUIRE(layout->tail_len == (layout->data_len && agreed & PDU_F_DATA_DIGEST ? 4 : 0));
	REQUIRE(!header_digest == !(common->flags & PDU_F_HEADER_DIGEST));
	REQUIRE(!(common->flags & ~(agreed | (common->type == PDU_H2C_DATA ? PDU_F_LAST : 0))));

	switch (common->type) {
	case PDU_IC_REQ:
		REQUIRE(common->header_len == 128 && !layout->data_len);
		break;
	case PDU_H2C_TERM:
		REQUIRE(common->header_len == 24 && le32toh(common->len) <= 152);
		break;
	case PDU_COMMAND:
		REQUIRE(common->header_len == 72 && layout->data_len <= MAX_CAPSULE_DATA);
		break;
	default:
		REQUIRE(common->type == PDU_H2C_DATA);
		REQUIRE(common->header_len == 24 && layout->data_len <= MAX_TRANSFER);
	}
}

static void check_command(const union sqe *cmd, size_t capsule_len)
{
	size_t len = le32toh(cmd->sgl.len);
	int err = pdu_check_sgl(cmd, capsule_len);

	if (err) {
		REQUIRE(err == -EINVAL || err == -EPROTOTYPE || err == -EBADMSG);
	} else if (capsule_len) {
		REQUIRE(cmd->sgl.type == SGL_IN_CAPSULE && sqe_direction(cmd) == DIR_FROM_HOST);
		REQUIRE(len == capsule_len && !cmd->sgl.offset);
	} else if (len) {
		REQUIRE(cmd->sgl.type == SGL_TRANSPORT && len <= MAX_TRANSFER);
		REQUIRE(sqe_direction(cmd) == DIR_FROM_HOST || sqe_direction(cmd) == DIR_TO_HOST);
	}
}

/* Exactly the next bytes of the transfer are taken: no gap, no repeat, no overrun. */
static bool check_data(const struct pdu_data *pdu, size_t len, struct pdu_transfer *transfer)
{
	bool next = pdu->command_id == transfer->command_id && len && le32toh(pdu->len) == len &&
		    le32toh(pdu->offset) == transfer->received &&
		    (u128)transfer->received + len <= transfer->len;

	REQUIRE(refused(pdu_check_data(pdu, len, transfer)) == !next);
	transfer->received += len;
	return next;
}

/* Returns whether the connection goes on. */
static bool check_pdu(struct input *in, uint8_t digests, struct pdu_transfer *transfer)
{
	struct pdu_layout layout;
	union pdu pdu = { 0 };

	take(in, &pdu.common, sizeof(pdu.common));
	if (refused(pdu_parse_common(&pdu.common, digests, &layout)))
		return false;
	check_layout(&pdu.common, digests, &layout);
	take(in, pdu.bytes + sizeof(pdu.common), layout.head_len - sizeof(pdu.common));

	switch (pdu.common.type) {
	case PDU_IC_REQ:
		if (refused(pdu_check_ic(&pdu.ic)))
			return false;
		REQUIRE(!pdu.ic.version && (pdu.ic.alignment + 1) * 4 <= 128);
		return true;
	case PDU_COMMAND:
		check_command(&pdu.command.sqe, layout.data_len);
		return true;
	case PDU_H2C_DATA:
		return check_data(&pdu.data, layout.data_len, transfer);
	default:
		return false;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct input in = { data, len };
	struct pdu_transfer transfer;
	struct open_transfer open;

	take(&in, &open, sizeof(open));
	transfer = (struct pdu_transfer){ le16toh(open.command_id), le32toh(open.len), 0 };
	while (in.len && check_pdu(&in, le16toh(open.digests) & PDU_F_DIGESTS, &transfer))
		;
	return 0;
}
