// SPDX-License-Identifier: MIT
/* Stages and Fetches of several hosts, in any order.  The input is an array of struct step. */
#include <errno.h>

#include "staged.h"
#include "target/tokenize/fetch.h"

#define NR_HOSTS	6
#define NR_HANDLES	4
#define NR_FETCHES	4
#define MAX_STAGED	(20 * KiB)
#define EXPIRY_MS	5000

enum action { BEGIN, END, FAIL, FETCH, COPY, DROP, CANCEL, TICK, NR_ACTIONS };

struct step {
	uint8_t action, host, handle, fetch;
	__le32 flags;			/* of a Fetch, or the size of a result's vocabulary */
	__le32 offset;
	__le16 len;			/* of a transfer, a result or a pause */
	__le16 claimed_len;		/* is added to a Fetch's own length */
};

struct pending {
	struct claim claim;
	struct fetch fetch;
	bool waiting;
};

struct host {
	struct stage_owner owner;
	struct stage *running[NR_HANDLES];
	uint8_t *want[NR_HANDLES];	/* the bytes of the last result that was kept */
	size_t size[NR_HANDLES];
	bool forgotten[NR_HANDLES];
	struct pending fetches[NR_FETCHES];
};

static void woken(struct claim *claim, int err)
{
	struct pending *pending = container_of(claim, struct pending, claim);

	REQUIRE(pending->waiting && !err == !!claim->result);
	REQUIRE(!err || err == -EBADR || err == -ECANCELED);
	pending->waiting = false;
}

static void begin(struct host *host, size_t index)
{
	const uint8_t handle[BPE_NVME_HANDLE_SIZE] = { index + 1 };
	struct stage *stage;

	if (stage_begin(&host->owner, 0, handle, &stage)) {
		REQUIRE(host->running[index] || host->want[index]);
		return;
	}
	REQUIRE(!host->running[index]);
	host->running[index] = stage;
	free(host->want[index]);
	host->want[index] = NULL;
}

static void end(struct host *host, size_t index, const struct step *step, uint64_t now)
{
	uint32_t ids[8192];
	const struct plain_result plain = {
		.nr_ids = MAX(le32toh(step->flags), 1),
		.ids = ids,
		.nr_tokens = le16toh(step->len) % ARRAY_SIZE(ids),
		.entries = ids,
		.nr_entries = le16toh(step->len) % 4,
	};
	struct packed *result = NULL;

	if (!host->running[index])
		return;
	for (size_t i = 0; i < plain.nr_tokens; i++)
		ids[i] = ((uint64_t)le32toh(step->offset) * i + step->host) % plain.nr_ids;
	if (step->action % NR_ACTIONS == END)
		result = staged_pack(&plain, false, step->fetch + 1);
	if (stage_end(&host->owner, host->running[index], result, now))
		host->want[index] = staged_bytes(&plain, &host->size[index]);
	host->running[index] = NULL;
	host->forgotten[index] = false;

	for (const struct pending *p = host->fetches; p < host->fetches + NR_FETCHES; p++)
		REQUIRE(!p->waiting || p->claim.handle[0] != index + 1);
}

static void fetch(struct host *host, size_t index, struct pending *pending, const struct step *step,
		  uint64_t now)
{
	size_t len = le16toh(step->len);
	const struct bpe_nvme_fetch cmd = {
		.fetch_flags = step->flags,
		.handle = { index + 1 },
		.offset = step->offset,
		.len = htole32(len + le16toh(step->claimed_len)),
	};
	uint32_t flags = le32toh(step->flags);
	bool of_stream = (flags & ~BPE_NVME_FETCH_RELEASE) == BPE_NVME_FETCH_STREAM &&
			 !step->offset && len == sizeof(struct bpe_nvme_progress);
	int err;

	if (pending->waiting || pending->claim.result)
		return;
	pending->claim = (struct claim){ .wake = woken, .queue = pending };
	err = fetch_parse(&cmd, len, now, &pending->fetch, &pending->claim);
	REQUIRE(!err == (len && !(len % 4) && !(le32toh(step->offset) % 4) &&
			 !step->claimed_len && (flags < BPE_NVME_FETCH_STREAM || of_stream)));
	if (err || of_stream)
		return;
	err = staging_claim(&host->owner, &pending->claim, now);
	pending->waiting = err == -EINPROGRESS;
	REQUIRE(err || (host->want[index] && !host->forgotten[index]));
	REQUIRE(pending->waiting || !host->running[index]);
}

static void copy(struct host *host, struct pending *pending)
{
	const struct fetch *fetch = &pending->fetch;
	size_t index = pending->claim.handle[0] - 1;
	uint8_t *buf;

	if (!pending->claim.result)
		return;
	buf = repeat((struct input){ (const uint8_t *)"\xa5", 1 }, fetch->len);
	fetch_copy(fetch, &host->owner, &pending->claim, buf);
	REQUIRE(host->want[index] && !pending->claim.result);
	for (uint64_t i = 0, at = fetch->offset; i < fetch->len; i++, at++)
		REQUIRE(buf[i] == (at < host->size[index] ? host->want[index][at] : 0));
	if (fetch->flags & BPE_NVME_FETCH_RELEASE ||
	    (uint64_t)fetch->offset + fetch->len >= host->size[index])
		host->forgotten[index] = true;
	free(buf);
}

static void act(struct host *host, const struct step *step, uint64_t *now)
{
	struct pending *pending = &host->fetches[step->fetch % NR_FETCHES];
	size_t index = step->handle % NR_HANDLES;

	switch (step->action % NR_ACTIONS) {
	case BEGIN:
		begin(host, index);
		break;
	case END:
	case FAIL:
		end(host, index, step, *now);
		break;
	case FETCH:
		fetch(host, index, pending, step, *now);
		break;
	case COPY:
		copy(host, pending);
		break;
	case DROP:
		staging_release(&host->owner, &pending->claim, false);
		break;
	case CANCEL:
		staging_cancel(&host->owner, pending);
		REQUIRE(!pending->waiting);
		break;
	default:
		*now += le16toh(step->len);
		staging_expire(&host->owner, *now);
		REQUIRE(!pending->waiting || *now < pending->claim.give_up ||
			host->running[pending->claim.handle[0] - 1]);
	}
}

static void disconnect(struct host *host, uint64_t now)
{
	for (size_t i = 0; i < NR_HANDLES; i++) {
		end(host, i, &(struct step){ .action = FAIL }, now);
		free(host->want[i]);
	}
	for (size_t i = 0; i < NR_FETCHES; i++) {
		staging_cancel(&host->owner, &host->fetches[i]);
		staging_release(&host->owner, &host->fetches[i].claim, false);
	}
	stage_owner_destroy(&host->owner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct host hosts[NR_HOSTS] = { 0 };
	struct input in = { data, len };
	struct staging staging;
	uint64_t now = 1;

	staging_init(&staging, MAX_STAGED, EXPIRY_MS);
	for (size_t i = 0; i < NR_HOSTS; i++)
		stage_owner_init(&hosts[i].owner, &staging);

	while (in.len) {
		struct step step;
		struct host *host;
		uint64_t others;

		take(&in, &step, sizeof(step));
		host = &hosts[step.host % NR_HOSTS];
		others = staging.used - host->owner.used;
		act(host, &step, &now);
		REQUIRE(host->owner.used <= MAX_STAGED);
		REQUIRE(staging.used == others + host->owner.used);
		REQUIRE(staging.used <=
			MAX_STAGED * STAGING_SHARES + NR_HOSTS * (MAX_STAGED / STAGING_RESERVE));
	}
	for (size_t i = 0; i < NR_HOSTS; i++)
		disconnect(&hosts[i], now);
	REQUIRE(!staging.used);
	return 0;
}
