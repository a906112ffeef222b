// SPDX-License-Identifier: GPL-2.0
/* Laying out a 0xD5 command: the dwords and the extent lists, which both forms share. */
#include <linux/slab.h>

#include "internal.h"

static unsigned int bpe_list_size(u32 nr)
{
	return sizeof(struct bpe_nvme_list) + nr * sizeof(struct bpe_nvme_extent);
}

/* Sets up @cmd with zeroed data that has room for the extents and, at its end, the key. */
int bpe_cmd_alloc(struct bpe_cmd *cmd, const struct bpe_ns *ns, u32 nr_in, u32 nr_out,
		  u32 key_len)
{
	unsigned int lists = bpe_list_size(nr_in) + bpe_list_size(nr_out);

	*cmd = (struct bpe_cmd){
		.sqe.opcode		= BPE_NVME_OPCODE,
		.sqe.nsid		= cpu_to_le32(ns->nsid),
		.sqe.out_list_offset	= cpu_to_le32(bpe_list_size(nr_in)),
		.data_len		= lists,
	};
	if (ns->extended)
		cmd->data_len += sizeof(*cmd->params) + round_up(key_len, sizeof(u64));
	cmd->data = kvzalloc(cmd->data_len, GFP_KERNEL_ACCOUNT);
	if (!cmd->data)
		return -ENOMEM;

	if (ns->extended) {
		cmd->sqe.form = cpu_to_le32(BPE_NVME_EXTENDED);
		cmd->sqe.params_offset = cpu_to_le32(lists);
		cmd->params = cmd->data + lists;
		cmd->params->size = cpu_to_le32(sizeof(*cmd->params));
	}
	if (key_len) {
		cmd->params->key_offset = cpu_to_le32(cmd->data_len - key_len);
		cmd->params->key_len = cpu_to_le32(key_len);
	}
	return 0;
}

void bpe_cmd_free(struct bpe_cmd *cmd)
{
	kvfree(cmd->data);
}

/* Adds the @nr extents of @table to the output list, as the command's report. */
static int bpe_cmd_add_table(struct bpe_cmd *cmd, const struct bpe_request *req,
			     struct bpe_nvme_list *list, struct bpe_range table, u32 *nr,
			     enum bpe_reason *why)
{
	unsigned int shift = req->link.ns->block_shift;
	u64 offset = (le64_to_cpu(list->nr_blocks) << shift) + (table.pos & ((1U << shift) - 1));
	struct bpe_range mapped = table;

	if (!table.len)
		return 0;
	cmd->params->report_offset = cpu_to_le64(offset);
	cmd->params->report_len = cpu_to_le64(table.len);
	return bpe_extent_list(&req->out, &mapped, BPE_EXTENT_OWN, nr, list, why) ?:
	       mapped.len < table.len ? bpe_fail(why, BPE_REASON_FRAGMENTED) : 0;
}

/*
 * Maps as much of @in and @out as one command holds, and shortens them to that.
 * @table, which is empty in the base form, must fit completely.
 */
int bpe_cmd_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		  struct bpe_range *in, struct bpe_range *out, struct bpe_range table,
		  enum bpe_reason *why)
{
	const struct bpe_ns *ns = req->link.ns;
	u32 nr_in = ns->max_extents, nr_table = ns->max_extents, nr_out;
	struct bpe_nvme_list *in_list, *out_list;
	struct bpe_range counted = table;
	int err;

	err = bpe_request_check(req, why) ?:
	      bpe_extent_list(&req->in, in, BPE_EXTENT_SHARED, &nr_in, NULL, why) ?:
	      bpe_extent_list(&req->out, &counted, BPE_EXTENT_OWN, &nr_table, NULL, why);
	if (err)
		return err;
	nr_out = ns->max_extents - nr_table;
	err = bpe_extent_list(&req->out, out, BPE_EXTENT_OWN, &nr_out, NULL, why) ?:
	      bpe_cmd_alloc(cmd, ns, nr_in, nr_out + nr_table, req->args.key_len);
	if (err)
		return err;

	in_list = cmd->data;
	out_list = cmd->data + le32_to_cpu(cmd->sqe.out_list_offset);
	err = bpe_extent_list(&req->in, in, BPE_EXTENT_SHARED, &nr_in, in_list, why) ?:
	      bpe_extent_list(&req->out, out, BPE_EXTENT_OWN, &nr_out, out_list, why) ?:
	      bpe_cmd_add_table(cmd, req, out_list, table, &nr_table, why);
	if (err) {
		bpe_cmd_free(cmd);
		return err;
	}
	memcpy(cmd->data + cmd->data_len - req->args.key_len, req->args.key, req->args.key_len);

	cmd->slot.bytes = in->len;
	cmd->sqe.in_extents = cpu_to_le32(nr_in);
	cmd->sqe.out_extents = cpu_to_le32(nr_out + nr_table);
	cmd->sqe.in_blocks = cpu_to_le32(le64_to_cpu(in_list->nr_blocks));
	cmd->sqe.out_blocks = cpu_to_le32(le64_to_cpu(out_list->nr_blocks));
	return 0;
}
