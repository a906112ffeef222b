// SPDX-License-Identifier: GPL-2.0
/*
 * Ids for the caller's memory: staging them on the device, fetching and unpacking them.
 *
 * Only the Stage needs the pin.  For a short text a Fetch of a guessed length follows
 * right behind it, so that the ids arrive after one round trip.  They wait in a kernel
 * buffer until the caller collects them, because a page fault under the pin could
 * deadlock.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

/* The width of an id in most vocabularies is at least this. */
#define BPE_USUAL_ID_BITS	16

static size_t bpe_header_size(const struct bpe_request *req)
{
	return sizeof(struct bpe_nvme_staged) + req->args.nr_segments * sizeof(__le32);
}

static u64 bpe_packed_size(u64 nr_ids, u32 id_bits)
{
	return DIV_ROUND_UP_ULL(nr_ids * id_bits, 32) * sizeof(__le32);
}

static bool bpe_wants_ids(const struct bpe_request *req)
{
	return (req->args.flags & BPE_F_TO_MEMORY) && req->out_bytes <= req->args.out_len;
}

/* The buffer is zeroed, since a transport may complete a command without filling it. */
static int bpe_fetch_reserve(struct bpe_request *req, size_t size, enum bpe_reason *why)
{
	struct bpe_fetched *fetched = &req->fetched;
	void *data;
	int err;

	if (size <= fetched->size)
		return 0;
	err = bpe_charge_memory(req, size - fetched->size, why);
	if (err)
		return err;
	data = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!data)
		return -ENOMEM;
	if (fetched->len)
		memcpy(data, fetched->data, fetched->len);
	kvfree(fetched->data);
	fetched->data = data;
	fetched->size = size;
	return 0;
}

/* Asks for the bytes that follow those already fetched, up to @end, which must be reserved. */
static int bpe_fetch_send(struct bpe_request *req, struct bpe_cmd *cmd, size_t end, u32 flags,
			  enum bpe_reason *why)
{
	u32 offset = req->fetched.len;

	bpe_fetch_build(cmd, req->link.ns, &req->handle, (void *)req->fetched.data + offset, offset,
			end - offset, flags);
	return bpe_link_send(&req->link, cmd, why);
}

static void bpe_fetch_done(struct bpe_request *req, const struct bpe_cmd *cmd)
{
	req->fetched.len += cmd->data_len;
	req->fetched.released = le32_to_cpu(cmd->fetch.fetch_flags) & BPE_NVME_FETCH_RELEASE;
}

/* The length of the Fetch that follows a Stage.  An earlier attempt may have found the size. */
static size_t bpe_fetch_guess(const struct bpe_request *req)
{
	u64 ids = req->args.packed_hint ?: req->part.len * 3 / 4 + SZ_64;
	size_t guess = bpe_header_size(req) + round_up(min(ids, req->args.out_len), sizeof(__le32));

	return min_t(size_t, max(guess, req->fetched.size), req->link.ns->max_data);
}

/* Sends @stage with a Fetch right behind it.  If that fails, bpe_fetch_rest() tries again. */
static int bpe_stage_and_fetch(struct bpe_request *req, struct bpe_cmd *stage,
			       struct bpe_count *count, enum bpe_reason *why)
{
	u32 flags = BPE_NVME_FETCH_WAIT | (req->args.out_len ? 0 : BPE_NVME_FETCH_RELEASE);
	enum bpe_reason ignored = BPE_REASON_NONE;
	size_t guess = bpe_fetch_guess(req);
	struct bpe_cmd fetch;
	int err, fetch_err;
	u16 status;

	err = bpe_fetch_reserve(req, guess, why) ?: bpe_link_send(&req->link, stage, why);
	if (err)
		return err;
	req->handle = *bpe_cmd_handle(stage);
	fetch_err = bpe_fetch_send(req, &fetch, guess, flags, &ignored);

	err = bpe_extended_finish(req, stage, true, count, why);
	status = req->link.status;
	fetch_err = fetch_err ?: bpe_link_wait(&req->link, &fetch, false, &ignored);
	req->link.status = status;
	/* A Stage that was sent again has another handle. */
	if (!fetch_err && !memcmp(&req->handle, bpe_cmd_handle(stage), sizeof(req->handle)))
		bpe_fetch_done(req, &fetch);
	return err;
}

/* Under the pin: has the device tokenize the text and keep the result. */
int bpe_fetch_stage(struct bpe_request *req, enum bpe_reason *why)
{
	u32 flags = (req->args.flags & BPE_F_WIRE) | BPE_NVME_F_COUNT_ONLY | BPE_NVME_F_STAGE;
	struct bpe_range none = {};
	struct bpe_count count = {};
	struct bpe_cmd cmd;
	int err;

	req->fetched.len = 0;
	req->fetched.released = false;
	if (req->args.nr_segments)
		err = bpe_segments_build(&cmd, req, flags, why);
	else
		err = bpe_extended_build(&cmd, req, req->part, &none, none, flags, why);
	if (err)
		return err;

	/* A Fetch that waited for a long Stage would use a slot meant for short commands. */
	if (cmd.slot.bytes <= BPE_MAX_SHORT)
		err = bpe_stage_and_fetch(req, &cmd, &count, why);
	else
		err = bpe_link_send(&req->link, &cmd, why) ?:
		      bpe_extended_finish(req, &cmd, true, &count, why);
	req->handle = *bpe_cmd_handle(&cmd);
	bpe_cmd_free(&cmd);

	req->count = count;
	if (req->args.flags & BPE_F_TO_MEMORY)
		req->out_bytes = count.tokens * sizeof(u32);
	return err;
}

/* Fetches up to @end.  The last command has @last_flags. */
static int bpe_fetch_to(struct bpe_request *req, size_t end, u32 last_flags, enum bpe_reason *why)
{
	int err = bpe_fetch_reserve(req, end, why);

	while (!err && req->fetched.len < end) {
		size_t next = min_t(size_t, end, req->fetched.len + req->link.ns->max_data);
		struct bpe_cmd cmd;

		err = bpe_fetch_send(req, &cmd, next, next == end ? last_flags : 0, why) ?:
		      bpe_link_wait(&req->link, &cmd, true, why);
		if (!err)
			bpe_fetch_done(req, &cmd);
	}
	return err;
}

/* Fetches at least the header, and with it as many ids as the result is likely to have. */
static int bpe_fetch_header(struct bpe_request *req, enum bpe_reason *why)
{
	size_t size = bpe_header_size(req);
	u64 likely = size + bpe_packed_size(req->count.tokens, BPE_USUAL_ID_BITS);

	if (req->fetched.len >= size)
		return 0;
	if (!bpe_wants_ids(req))
		return bpe_fetch_to(req, size, BPE_NVME_FETCH_RELEASE, why);
	return bpe_fetch_to(req, max_t(u64, size, min_t(u64, likely, req->link.ns->max_data)), 0,
			    why);
}

/* Fetches what is still missing, after which the device forgets the result. */
int bpe_fetch_rest(struct bpe_request *req, enum bpe_reason *why)
{
	const struct bpe_fetched *fetched = &req->fetched;
	int err = bpe_fetch_header(req, why);
	u32 id_bits;
	u64 size;

	if (err)
		return err;
	id_bits = le32_to_cpu(fetched->data->id_bits);
	size = bpe_header_size(req) + bpe_packed_size(req->count.tokens, id_bits);
	if (le32_to_cpu(fetched->data->nr_tokens) != req->count.tokens ||
	    le32_to_cpu(fetched->data->nr_entries) != req->args.nr_segments ||
	    !id_bits || id_bits > 32 || size > INT_MAX)
		return bpe_fail(why, BPE_REASON_BAD_RESULT);
	if (bpe_wants_ids(req))
		return bpe_fetch_to(req, size, BPE_NVME_FETCH_RELEASE, why);

	/* Nobody will take the ids.  If this fails, the device lets them expire. */
	if (!fetched->released && fetched->len < size) {
		enum bpe_reason ignored = BPE_REASON_NONE;

		bpe_fetch_to(req, fetched->len + sizeof(__le32), BPE_NVME_FETCH_RELEASE, &ignored);
	}
	return req->args.flags & BPE_F_TO_MEMORY ? bpe_fail(why, BPE_REASON_TOO_SMALL) : 0;
}

/* Widens @nr packed numbers of @bits each to 32 bits. */
static int bpe_unpack(u32 __user *to, const __le32 *packed, size_t nr, unsigned int bits)
{
	u32 mask = GENMASK(bits - 1, 0);
	unsigned int nr_pending = 0;
	u64 pending = 0;
	size_t i;

	if (!user_write_access_begin(to, nr * sizeof(*to)))
		return -EFAULT;
	for (i = 0; i < nr; i++) {
		if (nr_pending < bits) {
			pending |= (u64)le32_to_cpu(*packed++) << nr_pending;
			nr_pending += 32;
		}
		unsafe_put_user((u32)pending & mask, &to[i], fault);
		pending >>= bits;
		nr_pending -= bits;
	}
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

/* Copies the starts, and the ids if they fit, once bpe_fetch_rest() has checked them. */
int bpe_fetch_deliver(const struct bpe_request *req)
{
	const struct bpe_nvme_staged *data = req->fetched.data;
	const struct bpe_tokenize *args = &req->args;
	int err = 0;

	if (args->starts)
		err = bpe_unpack(u64_to_user_ptr(args->starts), data->entries, args->nr_segments,
				 BITS_PER_TYPE(u32));
	if (!err && bpe_wants_ids(req))
		err = bpe_unpack(u64_to_user_ptr(args->out_addr), data->entries + args->nr_segments,
				 req->count.tokens, le32_to_cpu(data->id_bits));
	return err;
}
