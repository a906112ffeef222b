// SPDX-License-Identifier: GPL-2.0
/* Laying out a 0xD5 command: the dwords and the extent lists, which both forms share. */
#include <linux/slab.h>

#include "internal.h"

static unsigned int bpe_list_size(u32 nr)
{
	return sizeof(struct bpe_nvme_list) + nr * sizeof(struct bpe_nvme_extent);
}

/* Sets up @cmd with zeroed data: room for the extents, the parameters and @extra bytes. */
int bpe_cmd_alloc(struct bpe_cmd *cmd, const struct bpe_ns *ns, u32 nr_in, u32 nr_out,
		  u32 extra)
{
	unsigned int lists = bpe_list_size(nr_in) + bpe_list_size(nr_out);

	*cmd = (struct bpe_cmd){
		.sqe.opcode		= BPE_NVME_OPCODE,
		.sqe.nsid		= cpu_to_le32(ns->nsid),
		.sqe.out_list_offset	= cpu_to_le32(bpe_list_size(nr_in)),
		.data_len		= lists,
	};
	if (ns->extended)
		cmd->data_len += sizeof(*cmd->params) + round_up(extra, sizeof(u64));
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

/* Repeats the totals of the two lists in the command's dwords. */
static void bpe_cmd_set_totals(struct bpe_cmd *cmd)
{
	const struct bpe_nvme_list *in = cmd->data;
	const struct bpe_nvme_list *out = cmd->data + le32_to_cpu(cmd->sqe.out_list_offset);

	cmd->sqe.in_extents = cpu_to_le32(le64_to_cpu(in->nr_extents));
	cmd->sqe.out_extents = cpu_to_le32(le64_to_cpu(out->nr_extents));
	cmd->sqe.in_blocks = cpu_to_le32(le64_to_cpu(in->nr_blocks));
	cmd->sqe.out_blocks = cpu_to_le32(le64_to_cpu(out->nr_blocks));
}

/* Where the byte at @pos of a file will lie in @list, if its range is the next one added. */
static __le64 bpe_next_offset(const struct bpe_ns *ns, const struct bpe_nvme_list *list, loff_t pos)
{
	return cpu_to_le64((le64_to_cpu(list->nr_blocks) << ns->block_shift) +
			   (pos & ((1U << ns->block_shift) - 1)));
}

/* Adds the @nr extents of @table to the output list, as the command's report. */
static int bpe_cmd_add_table(struct bpe_cmd *cmd, const struct bpe_request *req,
			     struct bpe_nvme_list *list, struct bpe_range table, u32 *nr,
			     enum bpe_reason *why)
{
	struct bpe_range mapped = table;

	if (!table.len)
		return 0;
	cmd->params->report_offset = bpe_next_offset(req->link.ns, list, table.pos);
	cmd->params->report_len = cpu_to_le64(table.len);
	return bpe_extent_list(&req->out, &mapped, BPE_EXTENT_OWN, nr, list, why) ?:
	       mapped.len < table.len ? bpe_fail(why, BPE_REASON_FRAGMENTED) : 0;
}

/*
 * Maps as much of @in and @out as one command holds, and shortens them to that.
 * @table, which is empty in the base form, must fit completely.  @extra is as for
 * bpe_cmd_alloc().
 */
int bpe_cmd_build(struct bpe_cmd *cmd, const struct bpe_request *req,
		  struct bpe_range *in, struct bpe_range *out, struct bpe_range table, u32 extra,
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
	      bpe_cmd_alloc(cmd, ns, nr_in, nr_out + nr_table, extra);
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
	cmd->slot.bytes = in->len;
	bpe_cmd_set_totals(cmd);
	return 0;
}

/* Maps all of @span, which is in a file, and subtracts its extents from @left. */
static int bpe_map_span(const struct bpe_span *span, u32 *left, struct bpe_nvme_list *list,
			enum bpe_reason *why)
{
	struct bpe_range mapped = span->range;
	u32 nr = *left;
	int err = bpe_extent_list(span->file, &mapped, BPE_EXTENT_SHARED, &nr, list, why);

	if (err)
		return err;
	*left -= nr;
	return mapped.len < span->range.len ? bpe_fail(why, BPE_REASON_FRAGMENTED) : 0;
}

/* Fills in the @nr extents, the segments that follow the parameters, and the literals. */
static int bpe_cmd_add_segments(struct bpe_cmd *cmd, const struct bpe_request *req, u32 nr,
				enum bpe_reason *why)
{
	struct bpe_nvme_segment *seg = (void *)(cmd->params + 1);
	void *literals = seg + req->nr_spans;
	const struct bpe_span *span;
	int err;

	cmd->params->segments_offset = cpu_to_le32((void *)seg - cmd->data);
	cmd->params->nr_segments = cpu_to_le32(req->nr_spans);
	memcpy(literals, req->literals, req->literals_len);

	bpe_for_each_span(span, req) {
		seg->len = cpu_to_le32(span->range.len);
		seg->flags = cpu_to_le32((span->file ? 0 : BPE_NVME_SEG_LITERAL) |
					 (span->markup ? BPE_NVME_SEG_MARKUP : 0));
		if (span->file) {
			seg->offset = bpe_next_offset(req->link.ns, cmd->data, span->range.pos);
			err = bpe_map_span(span, &nr, cmd->data, why);
			if (err)
				return err;
		} else {
			seg->offset = cpu_to_le64(literals - cmd->data + span->range.pos);
		}
		seg++;
	}
	return 0;
}

/* Maps every segment of the request, or fails if one command cannot hold them. */
int bpe_cmd_build_segments(struct bpe_cmd *cmd, const struct bpe_request *req,
			   enum bpe_reason *why)
{
	u32 extra = req->nr_spans * sizeof(struct bpe_nvme_segment) + req->literals_len;
	const struct bpe_ns *ns = req->link.ns;
	const struct bpe_span *span;
	u32 left = ns->max_extents;
	int err = bpe_request_check(req, why);

	bpe_for_each_span(span, req)
		if (!err && span->file)
			err = bpe_map_span(span, &left, NULL, why);
	err = err ?: bpe_cmd_alloc(cmd, ns, ns->max_extents - left, 0, extra);
	if (err)
		return err;

	if (cmd->data_len > ns->max_data)
		err = bpe_fail(why, BPE_REASON_SEGMENT_LIMIT);
	else
		err = bpe_cmd_add_segments(cmd, req, ns->max_extents - left, why);
	if (err) {
		bpe_cmd_free(cmd);
		return err;
	}
	bpe_cmd_set_totals(cmd);
	return 0;
}
