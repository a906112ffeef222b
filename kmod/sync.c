// SPDX-License-Identifier: GPL-2.0
/* BPE_IOC_TOKENIZE and BPE_IOC_DECODE: a request whose caller waits for it. */
#include <linux/slab.h>

#include "internal.h"

struct bpe_call {
	struct bpe_request	req;
	struct completion	answered;
};

static void bpe_call_answer(struct bpe_request *req)
{
	complete(&container_of(req, struct bpe_call, req)->answered);
	bpe_request_put(req);
}

static void bpe_call_release(struct bpe_request *req)
{
	kfree(container_of(req, struct bpe_call, req));
}

static const struct bpe_request_ops bpe_call_ops = {
	.answer		= bpe_call_answer,
	.release	= bpe_call_release,
};

static int bpe_call_wait(struct bpe_call *call, struct bpe_cqe *result, enum bpe_reason *why)
{
	struct bpe_request *req = &call->req;

	if (wait_for_completion_killable(&call->answered)) {
		WRITE_ONCE(req->abandoned, true);
		return -EINTR;
	}
	/* Let the worker finish so that we drop the files, and close and umount can follow. */
	if (!req->lingers)
		flush_work(&req->work);
	*result = bpe_request_collect(req);
	*why = result->reason;
	return result->error;
}

/* The request takes over @decode with its stream, and gives it back unless it is still running. */
static int bpe_call(struct bpe_tokenize *args, struct bpe_decoding *decode, enum bpe_reason *why)
{
	struct bpe_call *call = kmalloc(sizeof(*call), GFP_KERNEL_ACCOUNT);
	struct bpe_cqe result = {};
	int err = -ENOMEM;

	if (call) {
		init_completion(&call->answered);
		bpe_request_init(&call->req, args, &bpe_call_ops);
		swap(call->req.decode, *decode);
		/* We need a reference of our own, since we may be killed before the answer. */
		kref_get(&call->req.ref);
		bpe_submit(&call->req, false);
		err = bpe_call_wait(call, &result, why);
		/* A request that was refused has left its stream as it was. */
		if (!call->req.abandoned && !call->req.lingers)
			swap(call->req.decode, *decode);
		bpe_request_put(&call->req);
	}
	args->nr_tokens = result.nr_tokens;
	args->nr_records = result.nr_records;
	args->out_bytes = result.out_bytes;
	args->nvme_status = result.nvme_status;
	return err;
}

int bpe_tokenize(struct bpe_tokenize *args, enum bpe_reason *why)
{
	return bpe_call(args, &(struct bpe_decoding){}, why);
}

int bpe_decode(struct file *file, struct bpe_decode_file *args, enum bpe_reason *why)
{
	struct bpe_decoding decode = {
		.codec		= args->codec,
		.start		= args->start,
		.stop		= args->stop,
		.text_len	= args->text_len,
	};
	int err;

	if (!args->codec || args->pad || args->pad2)
		return bpe_fail(why, BPE_REASON_FLAGS);
	decode.stream = bpe_queue_swap_stream(file, NULL);
	err = bpe_call(&args->args, &decode, why);
	/* Another thread may have left a stream meanwhile. */
	bpe_stream_close(bpe_queue_swap_stream(file, decode.stream));

	if (err)
		decode = (struct bpe_decoding){};
	args->position = decode.position;
	args->next_offset = decode.next_offset;
	args->text_bytes = decode.text_bytes;
	args->ended = decode.ended;
	return err;
}
