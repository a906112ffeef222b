// SPDX-License-Identifier: MIT
#include <errno.h>

#include "pdu.h"

#define MAX_ALIGNMENT	31
#define MAX_TERM_DATA	128

/* What a host may send.  A digest's flag also needs the connection to have agreed on it. */
static const struct pdu_rule {
	size_t header_len;
	size_t max_data;
	uint8_t flags;
} rules[] = {
	[PDU_IC_REQ]	= { sizeof(struct pdu_ic), 0, 0 },
	[PDU_H2C_TERM]	= { sizeof(struct pdu_term), MAX_TERM_DATA, 0 },
	[PDU_COMMAND]	= { sizeof(struct pdu_command), MAX_CAPSULE_DATA, PDU_F_DIGESTS },
	[PDU_H2C_DATA]	= { sizeof(struct pdu_data), MAX_TRANSFER, PDU_F_DIGESTS | PDU_F_LAST },
};

/* @digests are those that the connection has agreed on.  No PDU can leave one out. */
struct pdu_error pdu_parse_common(const struct pdu_common *common, uint8_t digests,
				  struct pdu_layout *layout)
{
	size_t len = le32toh(common->len), head_len = common->header_len, tail_len = 0;
	const struct pdu_rule *rule;

	if (common->type >= ARRAY_SIZE(rules) || !rules[common->type].header_len)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.type);
	rule = &rules[common->type];
	digests &= rule->flags;
	if (common->flags & ~(digests | (rule->flags & PDU_F_LAST)) ||
	    digests & ~common->flags & PDU_F_HEADER_DIGEST)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.flags);
	if (head_len != rule->header_len)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.header_len);
	if (digests & PDU_F_HEADER_DIGEST)
		head_len += PDU_DIGEST_SIZE;
	if (len < head_len || (len > head_len && !rule->max_data))
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.len);

	if (len > head_len && common->type != PDU_H2C_TERM) {
		if (common->data_offset < head_len || common->data_offset > len ||
		    common->data_offset % 4)
			return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.data_offset);
		head_len = common->data_offset;
	}
	if (len > head_len && digests & PDU_F_DATA_DIGEST) {
		if (!(common->flags & PDU_F_DATA_DIGEST))
			return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.flags);
		tail_len = PDU_DIGEST_SIZE;
		if (len - head_len <= tail_len)
			return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, common.len);
	}
	if (len - head_len - tail_len > rule->max_data)
		return PDU_ERROR(ERROR_DATA_LIMIT);

	*layout = (struct pdu_layout){ head_len, len - head_len - tail_len, tail_len };
	return PDU_ERROR(ERROR_NONE);
}

struct pdu_error pdu_check_ic(const struct pdu_ic *ic)
{
	if (ic->version)
		return PDU_FIELD_ERROR(ERROR_UNSUPPORTED, ic.version);
	if (ic->alignment > MAX_ALIGNMENT)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, ic.alignment);
	return PDU_ERROR(ERROR_NONE);
}

/* @transfer is the one that the PDU's tag names.  Data must arrive in order, with no repeats. */
struct pdu_error pdu_check_data(const struct pdu_data *pdu, size_t data_len,
				const struct pdu_transfer *transfer)
{
	if (pdu->command_id != transfer->command_id)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, data.command_id);
	if (!data_len || le32toh(pdu->len) != data_len)
		return PDU_FIELD_ERROR(ERROR_HEADER_FIELD, data.len);
	if (le32toh(pdu->offset) != transfer->received ||
	    !range_within(transfer->received, data_len, transfer->len))
		return PDU_ERROR(ERROR_DATA_RANGE);
	return PDU_ERROR(ERROR_NONE);
}

/* A bad descriptor fails its command only, since the stream is still in sync. */
int pdu_check_sgl(const union sqe *cmd, size_t capsule_len)
{
	enum direction direction = sqe_direction(cmd);
	size_t len = le32toh(cmd->sgl.len);

	if (!len && !capsule_len)
		return 0;
	if (direction != DIR_FROM_HOST && direction != DIR_TO_HOST)
		return -EINVAL;

	switch (cmd->sgl.type) {
	case SGL_IN_CAPSULE:
		if (direction != DIR_FROM_HOST)
			return -EPROTOTYPE;
		return cmd->sgl.offset || len != capsule_len ? -EBADMSG : 0;
	case SGL_TRANSPORT:
		if (capsule_len)
			return -EBADMSG;
		return len > MAX_TRANSFER ? -EINVAL : 0;
	default:
		return -EPROTOTYPE;
	}
}
