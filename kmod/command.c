// SPDX-License-Identifier: GPL-2.0
/* Laying out a 0xD5 command: the dwords and the extent lists, which both forms share. */
#include <linux/slab.h>

#include "internal.h"

static unsigned int bpe_list_size(u32 nr)
{
	return sizeof(struct bpe_nvme_list) + nr * sizeof(struct bpe_nvme_extent);
}

/* A zeroed command with room for that many extents. */
int bpe_cmd_alloc(struct bpe_cmd *cmd, const struct bpe_ns *ns, u32 nr_in, u32 nr_out)
{
	unsigned int lists = bpe_list_size(nr_in) + bpe_list_size(nr_out);

	*cmd = (struct bpe_cmd){
		.sqe.opcode		= BPE_NVME_OPCODE,
		.sqe.nsid		= cpu_to_le32(ns->nsid),
		.sqe.out_list_offset	= cpu_to_le32(bpe_list_size(nr_in)),
		.data_len		= lists + (ns->extended ? sizeof(*cmd->params) : 0),
	};
	cmd->data = kvzalloc(cmd->data_len, GFP_KERNEL_ACCOUNT);
	if (!cmd->data)
		return -ENOMEM;

	if (ns->extended) {
		cmd->sqe.form = cpu_to_le32(BPE_NVME_EXTENDED);
		cmd->sqe.params_offset = cpu_to_le32(lists);
		cmd->params = cmd->data + lists;
		cmd->params->size = cpu_to_le32(sizeof(*cmd->params));
	}
	return 0;
}

void bpe_cmd_free(struct bpe_cmd *cmd)
{
	kvfree(cmd->data);
}

/* Maps as much of @in and @out as one command holds, and shortens them to that. */
int bpe_cmd_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		  struct bpe_range *in, struct bpe_range *out)
{
	const struct bpe_ns *ns = req->link.ns;
	u32 nr_in = ns->max_extents, nr_out = ns->max_extents;
	struct bpe_nvme_list *in_list, *out_list;
	int err;

	err = bpe_request_check(req) ?:
	      bpe_extent_list(&req->in, in, BPE_EXTENT_SHARED, &nr_in, NULL) ?:
	      bpe_extent_list(&req->out, out, BPE_EXTENT_OWN, &nr_out, NULL) ?:
	      bpe_cmd_alloc(cmd, ns, nr_in, nr_out);
	if (err)
		return err;

	in_list = cmd->data;
	out_list = cmd->data + le32_to_cpu(cmd->sqe.out_list_offset);
	err = bpe_extent_list(&req->in, in, BPE_EXTENT_SHARED, &nr_in, in_list) ?:
	      bpe_extent_list(&req->out, out, BPE_EXTENT_OWN, &nr_out, out_list);
	if (err) {
		bpe_cmd_free(cmd);
		return err;
	}

	cmd->sqe.in_extents = cpu_to_le32(nr_in);
	cmd->sqe.out_extents = cpu_to_le32(nr_out);
	cmd->sqe.in_blocks = cpu_to_le32(le64_to_cpu(in_list->nr_blocks));
	cmd->sqe.out_blocks = cpu_to_le32(le64_to_cpu(out_list->nr_blocks));
	return 0;
}
