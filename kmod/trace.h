/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM bpe

#if !defined(BPE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define BPE_TRACE_H

#include <linux/tracepoint.h>

#include "internal.h"
#include "reason.h"

#define BPE_TRACE_ENUM(name, errno)	TRACE_DEFINE_ENUM(BPE_REASON_##name);
#define BPE_TRACE_NAME(name, errno)	{ BPE_REASON_##name, #name },

BPE_REASONS(BPE_TRACE_ENUM)

TRACE_EVENT(bpe_request_submit,
	TP_PROTO(const struct bpe_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__field(const void *, req)
		__field(u32, flags)
		__field(u64, in_offset)
		__field(u64, in_len)
		__field(u64, out_offset)
		__field(u64, out_len)
	),
	TP_fast_assign(
		__entry->req = req;
		__entry->flags = req->args.flags;
		__entry->in_offset = req->args.in_offset;
		__entry->in_len = req->args.in_len;
		__entry->out_offset = req->args.out_offset;
		__entry->out_len = req->args.out_len;
	),
	TP_printk("req %p flags 0x%x in %llu+%llu out %llu+%llu", __entry->req, __entry->flags,
		  __entry->in_offset, __entry->in_len, __entry->out_offset, __entry->out_len)
);

TRACE_EVENT(bpe_request_answer,
	TP_PROTO(const struct bpe_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__field(const void *, req)
		__field(int, err)
		__field(u32, reason)
		__field(u64, nr_tokens)
	),
	TP_fast_assign(
		__entry->req = req;
		__entry->err = req->err;
		__entry->reason = req->reason;
		__entry->nr_tokens = req->err ? 0 : req->count.tokens;
	),
	TP_printk("req %p err %d reason %s tokens %llu", __entry->req, __entry->err,
		  __print_symbolic(__entry->reason, BPE_REASONS(BPE_TRACE_NAME) { -1, "?" }),
		  __entry->nr_tokens)
);

DECLARE_EVENT_CLASS(bpe_pin_class,
	TP_PROTO(const struct bpe_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__field(const void *, req)
		__field(dev_t, dev)
		__field(u64, in_ino)
		__field(u64, out_ino)
		__field(bool, shared)
	),
	TP_fast_assign(
		__entry->req = req;
		__entry->dev = req->link.ns->devt;
		__entry->in_ino = req->inputs->inode->i_ino;
		__entry->out_ino = req->out.inode ? req->out.inode->i_ino : 0;
		__entry->shared = !req->inputs->hold;
	),
	TP_printk("req %p disk %d:%d in %llu (%s) out %llu", __entry->req,
		  MAJOR(__entry->dev), MINOR(__entry->dev), __entry->in_ino,
		  __entry->shared ? "shared" : "exclusive", __entry->out_ino)
);

DEFINE_EVENT(bpe_pin_class, bpe_pin,
	TP_PROTO(const struct bpe_request *req),
	TP_ARGS(req)
);

DEFINE_EVENT(bpe_pin_class, bpe_unpin,
	TP_PROTO(const struct bpe_request *req),
	TP_ARGS(req)
);

TRACE_EVENT(bpe_command_send,
	TP_PROTO(const struct gendisk *path, const struct bpe_cmd *cmd),
	TP_ARGS(path, cmd),
	TP_STRUCT__entry(
		__field(const void *, cmd)
		__array(char, path, DISK_NAME_LEN)
		__field(u32, in_extents)
		__field(u32, out_extents)
	),
	TP_fast_assign(
		__entry->cmd = cmd;
		memcpy(__entry->path, path->disk_name, DISK_NAME_LEN);
		__entry->in_extents = bpe_cmd_is_tokenize(cmd) ?
				      le32_to_cpu(cmd->sqe.in_extents) : 0;
		__entry->out_extents = bpe_cmd_is_tokenize(cmd) ?
				       le32_to_cpu(cmd->sqe.out_extents) : 0;
	),
	TP_printk("cmd %p path %s extents %u in %u out", __entry->cmd, __entry->path,
		  __entry->in_extents, __entry->out_extents)
);

TRACE_EVENT(bpe_command_done,
	TP_PROTO(const struct bpe_cmd *cmd),
	TP_ARGS(cmd),
	TP_STRUCT__entry(
		__field(const void *, cmd)
		__field(int, status)
		__field(u64, result)
	),
	TP_fast_assign(
		__entry->cmd = cmd;
		__entry->status = cmd->status;
		__entry->result = cmd->result;
	),
	TP_printk("cmd %p status 0x%x result 0x%llx", __entry->cmd, __entry->status,
		  __entry->result)
);

#endif /* BPE_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
