// SPDX-License-Identifier: MIT
/* Get Log Page.  Each page is built whole, and the part asked for is copied out. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "auth.h"

#define MAX_LOG_SIZE	(64 * KiB)
#define SMART_UNIT	512000

_Static_assert(MAX_VOCABS * sizeof(struct bpe_nvme_vocab) <= MAX_LOG_SIZE, "vocabulary log");
_Static_assert(MAX_DISCOVERY_LOG <= MAX_LOG_SIZE, "discovery log");

static void describe_port(const struct target *target, const struct address *address,
			  uint16_t port_id, struct nvmf_disc_log_entry *entry)
{
	entry->trtype = NVMF_TRTYPE_TCP;
	entry->adrfam = address->any.sa_family == AF_INET6 ? NVMF_ADDR_FAMILY_IP6 :
							     NVMF_ADDR_FAMILY_IP4;
	entry->subtype = NVME_NQN_NVME;
	/* nvme-cli 2.3 takes "not required" as a reason to ask the kernel for TLS, and fails. */
	entry->treq = NVMF_TREQ_NOT_SPECIFIED;
	entry->portid = htole16(port_id);
	entry->cntlid = htole16(UINT16_MAX);		/* dynamic */
	entry->asqsz = htole16(MAX_QUEUE_SIZE);
	address_host(address, entry->traddr);
	snprintf(entry->trsvcid, sizeof(entry->trsvcid), "%u", address_port(address));
	snprintf(entry->subnqn, sizeof(entry->subnqn), "%s", target->options->nqn);
}

/* Without --advertise, report the one address that is known to work for this host. */
static size_t discovery_log(const struct queue *queue, struct nvmf_discovery_log *log)
{
	const struct address_list *advertise = &queue->target->options->advertise;
	const struct address *addresses = advertise->nr ? advertise->at : &queue->local;
	size_t nr = advertise->nr ? advertise->nr : queue->local.any.sa_family != AF_UNIX;

	if (!auth_may_discover(queue))
		nr = 0;
	log->genctr = htole64(1);
	log->numrec = htole64(nr);
	for (size_t i = 0; i < nr; i++)
		describe_port(queue->target, &addresses[i], i + 1, &log->entries[i]);
	return sizeof(*log) + nr * sizeof(log->entries[0]);
}

static void put_u128(__u8 *field, uint64_t value)
{
	memcpy(field, &(__le64){ htole64(value) }, sizeof(__le64));
}

static size_t smart_log(const struct queue *queue, struct nvme_smart_log *log)
{
	const struct counters *counters = &queue->target->counters;

	log->avail_spare = 100;
	put_u128(log->data_units_read, howmany(counters->read_bytes, SMART_UNIT));
	put_u128(log->data_units_written, howmany(counters->write_bytes, SMART_UNIT));
	put_u128(log->host_reads, counters->read_cmds);
	put_u128(log->host_writes, counters->write_cmds);
	put_u128(log->num_err_log_entries, queue->controller->errors.count);
	return sizeof(*log);
}

static size_t firmware_log(struct nvme_firmware_slot *log)
{
	log->afi = 1;
	memset(log->frs[0], ' ', sizeof(log->frs[0]));
	memcpy(log->frs[0], BPE_VERSION, MIN(sizeof(BPE_VERSION) - 1, sizeof(log->frs[0])));
	return sizeof(*log);
}

/*
 * Tokenize has the effects of a Write.  Reporting more effects would make hosts freeze
 * their queues.
 */
static size_t effects_log(const struct target *target, struct nvme_cmd_effects_log *log)
{
	static const uint8_t admin[] = {
		nvme_admin_get_log_page, nvme_admin_identify, nvme_admin_abort_cmd,
		nvme_admin_set_features, nvme_admin_get_features, nvme_admin_async_event,
		nvme_admin_keep_alive,
	};
	const __le32 supported = htole32(NVME_CMD_EFFECTS_CSUPP);
	const __le32 writes = supported | htole32(NVME_CMD_EFFECTS_LBCC);

	for (size_t i = 0; i < ARRAY_SIZE(admin); i++)
		log->acs[admin[i]] = supported;
	log->iocs[nvme_cmd_flush] = supported;
	log->iocs[nvme_cmd_read] = supported;
	log->iocs[nvme_cmd_write] = writes;
	log->iocs[nvme_cmd_write_zeroes] = writes;
	log->iocs[nvme_cmd_dsm] = writes;
	if (!target->options->base_only) {
		log->iocs[BPE_NVME_OPCODE] = writes;
		log->iocs[BPE_NVME_FETCH_OPCODE] = supported;
	}
	if (target->options->beside_nvmet)
		log->iocs[BPE_NVME_FENCE_OPCODE] = supported;
	return sizeof(*log);
}

static size_t vocab_log(struct vocab_set *set, struct bpe_nvme_vocab *log)
{
	struct vocab_list list;
	size_t nr;

	vocab_set_list(set, &list);
	for (nr = 0; nr < list.nr; nr++) {
		const struct tok_vocab_info *info = &list.at[nr].vocab->info;
		const char *name = list.at[nr].name;
		size_t len = strlen(name), shown = MIN(len, sizeof(log->name) - 1);

		memcpy(log[nr].fingerprint, info->fingerprint, sizeof(log->fingerprint));
		log[nr].nr_ids = htole32(info->nr_ids);
		log[nr].bos = htole32(info->bos);
		/* The end of a path is what tells models apart. */
		memcpy(log[nr].name, name + len - shown, shown);
	}
	vocab_list_put(&list);
	return nr * sizeof(*log);
}

static size_t counters_log(const struct target *target, struct bpe_nvme_counters *log)
{
	const struct counters *counters = &target->counters;

	log->link_rx_bytes = htole64(counters->link_rx_bytes);
	log->link_tx_bytes = htole64(counters->link_tx_bytes);
	log->read_bytes = htole64(counters->read_bytes);
	log->write_bytes = htole64(counters->write_bytes);
	log->read_cmds = htole64(counters->read_cmds);
	log->write_cmds = htole64(counters->write_cmds);
	log->flush_cmds = htole64(counters->flush_cmds);
	log->tokenize_cmds = htole64(counters->tokenize_cmds);
	log->tokenize_errors = htole64(counters->tokenize_errors);
	log->text_bytes = htole64(counters->text_bytes);
	log->tokens = htole64(counters->tokens);
	log->tokenize_active = htole64(counters->tokenize_active);
	log->fetch_cmds = htole64(counters->fetch_cmds);
	log->staged_bytes = htole64(target->staging.used);
	return sizeof(*log);
}

/* Returns the page's size, or 0 if there is no such page. */
static size_t build_page(struct request *req, uint8_t id, void *page)
{
	const struct queue *queue = req->queue;
	const struct target *target = queue->target;

	if (queue->controller->discovery)
		return id == NVME_LOG_LID_DISCOVER ? discovery_log(queue, page) : 0;

	switch (id) {
	case NVME_LOG_LID_ERROR:
		return error_log(queue, page);
	case NVME_LOG_LID_SMART:
		return smart_log(queue, page);
	case NVME_LOG_LID_FW_SLOT:
		return firmware_log(page);
	case NVME_LOG_LID_CHANGED_NS:
		return changed_namespaces_log(req, page);
	case NVME_LOG_LID_ANA:
		return ana_log(queue->target, le32toh(req->cmd.cdw10), page);
	case NVME_LOG_LID_CMD_EFFECTS:
		return effects_log(target, page);
	case BPE_NVME_LOG_VOCABS:
		return target->options->base_only ? 0 : vocab_log(target->device.vocabs, page);
	case BPE_NVME_LOG_COUNTERS:
		return counters_log(target, page);
	default:
		return 0;
	}
}

int get_log_execute(struct request *req)
{
	uint32_t cdw10 = le32toh(req->cmd.cdw10);
	uint64_t dwords = (uint64_t)(le32toh(req->cmd.cdw11) << 16 | cdw10 >> 16) + 1;
	uint64_t offset = dwords_to_u64(req->cmd.cdw12, req->cmd.cdw13);
	uint8_t *page;
	size_t size;
	int err = 0;

	if (req->len != dwords * 4)
		return -EBADMSG;
	page = calloc(1, MAX_LOG_SIZE);
	if (!page)
		return -ENOMEM;

	size = build_page(req, cdw10 & 0xff, page);
	if (!size)
		err = -ENOENT;
	else if (offset % 4 || offset > size)
		err = -EINVAL;
	else
		memcpy(req->data, page + offset, MIN(req->len, size - offset));
	free(page);
	return err;
}
