// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "controller.h"
#include "target/base/log.h"

struct namespace_entry {
	uint32_t nsid;
	struct namespace *ns;		/* NULL once it has been removed */
	uint64_t changed;		/* the generation of its last change */
};

void namespaces_init(struct namespace_table *table)
{
	*table = (struct namespace_table){ 0 };
	pthread_mutex_init(&table->lock, NULL);
}

void namespaces_destroy(struct namespace_table *table)
{
	for (size_t i = 0; i < table->nr_entries; i++)
		namespace_put(table->entries[i].ns);
	free(table->entries);
}

/* The index of the first entry whose nsid is at least @nsid. */
static size_t position(const struct namespace_table *table, uint64_t nsid)
{
	size_t low = 0, high = table->nr_entries;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->entries[middle].nsid < nsid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct namespace_entry *find_entry(const struct namespace_table *table, uint32_t nsid)
{
	size_t i = position(table, nsid);

	return i < table->nr_entries && table->entries[i].nsid == nsid ? &table->entries[i] : NULL;
}

static struct namespace *find(const struct namespace_table *table, uint32_t nsid)
{
	const struct namespace_entry *entry = find_entry(table, nsid);

	return entry ? entry->ns : NULL;
}

static struct namespace *hold(struct namespace *ns)
{
	if (ns)
		ns->refs++;
	return ns;
}

struct namespace *namespace_get(struct namespace_table *table, uint32_t nsid)
{
	struct namespace *ns;

	pthread_mutex_lock(&table->lock);
	ns = hold(find(table, nsid));
	pthread_mutex_unlock(&table->lock);
	return ns;
}

struct namespace *namespace_get_next(struct namespace_table *table, uint32_t nsid)
{
	struct namespace *ns = NULL;

	pthread_mutex_lock(&table->lock);
	for (size_t i = position(table, nsid + 1ULL); !ns && i < table->nr_entries; i++)
		ns = hold(table->entries[i].ns);
	pthread_mutex_unlock(&table->lock);
	return ns;
}

void namespace_put(struct namespace *ns)
{
	if (!ns || --ns->refs)
		return;
	backing_close(&ns->backing);
	if (ns->owner.release)
		ns->owner.release(ns->owner.arg);
	free(ns);
}

int namespace_confirm(const struct namespace *ns)
{
	return ns->owner.confirm ? ns->owner.confirm(ns->owner.arg) : 0;
}

struct namespace *namespace_advance(struct namespace_table *table, struct namespace *ns)
{
	uint32_t nsid = ns->nsid;

	namespace_put(ns);
	return namespace_get_next(table, nsid);
}

static bool same_id(const uint8_t *a, const uint8_t *b, size_t size)
{
	return !all_zero(a, size) && !memcmp(a, b, size);
}

/* A host would take two namespaces with one identifier for the same disk. */
static int check_distinct(const struct volume *volume, const struct namespace *other)
{
	const struct volume_ids *a = &volume->ids, *b = &other->ids;
	const char *shared = NULL;

	if (backing_is_at(&other->backing, volume->path))
		shared = "storage";
	else if (volume->nsid == other->nsid)
		shared = "nsid";
	else if (same_id(a->uuid, b->uuid, sizeof(a->uuid)))
		shared = "UUID";
	else if (same_id(a->nguid, b->nguid, sizeof(a->nguid)))
		shared = "NGUID";
	else if (same_id(a->eui64, b->eui64, sizeof(a->eui64)))
		shared = "EUI-64";
	return shared ? fail("%s and %s have the same %s; each volume needs its own",
			     other->backing.path, volume->path, shared) : 0;
}

static int check_unique(struct namespace_table *table, const struct volume *volume)
{
	int err = 0;

	for_each_namespace(other, table)
		err = err ?: check_distinct(volume, other);
	return err;
}

static struct namespace_entry *add_entry(struct namespace_table *table, uint32_t nsid)
{
	size_t i = position(table, nsid), nr = table->nr_entries;
	struct namespace_entry *entries = reallocarray(table->entries, nr + 1, sizeof(*entries));

	if (!entries)
		return NULL;
	memmove(entries + i + 1, entries + i, (nr - i) * sizeof(*entries));
	entries[i] = (struct namespace_entry){ .nsid = nsid };
	table->entries = entries;
	table->nr_entries++;
	return &entries[i];
}

static int insert(struct namespace_table *table, struct namespace *ns)
{
	struct namespace_entry *entry;

	pthread_mutex_lock(&table->lock);
	entry = find_entry(table, ns->nsid);
	ns->is_replacement = entry;
	entry = entry ?: add_entry(table, ns->nsid);
	if (entry) {
		ns->serial = ++table->generation;
		entry->changed = ns->serial;
		entry->ns = ns;
	}
	pthread_mutex_unlock(&table->lock);
	return entry ? 0 : fail("out of memory");
}

int namespace_add(struct target *target, const struct volume *volume)
{
	struct namespace *ns;

	/* This comes first, since the lock on a backing would refuse it with a vaguer message. */
	if (check_unique(&target->namespaces, volume))
		return -1;
	ns = calloc(1, sizeof(*ns));
	if (!ns)
		return fail("out of memory");
	ns->refs = 1;
	ns->nsid = volume->nsid;
	ns->ids = volume->ids;
	ns->owner = volume->owner;
	if (backing_open(&ns->backing, volume))
		goto put;
	if (!volume->shared && all_zero(ns->ids.uuid, UUID_SIZE)) {
		struct volume named = *volume;

		backing_identify(ns->backing.fd, volume->path, ns->ids.uuid);
		named.ids = ns->ids;
		if (check_unique(&target->namespaces, &named))
			goto put;
	}
	if (insert(&target->namespaces, ns))
		goto put;
	events_raise(target, EVENT_NAMESPACES);
	return 0;
put:
	ns->owner.release = NULL;
	namespace_put(ns);
	return -1;
}

void namespace_remove(struct target *target, uint32_t nsid)
{
	struct namespace_table *table = &target->namespaces;
	struct namespace_entry *entry;
	struct namespace *ns;

	pthread_mutex_lock(&table->lock);
	entry = find_entry(table, nsid);
	ns = entry ? entry->ns : NULL;
	if (ns) {
		ns->removed = true;
		entry->ns = NULL;
		entry->changed = ++table->generation;
	}
	pthread_mutex_unlock(&table->lock);
	if (!ns)
		return;
	events_raise(target, EVENT_NAMESPACES);
	streams_drop_namespace(&target->decoding.streams, ns->serial);
	namespace_put(ns);
}

void namespace_announce(struct target *target, uint32_t nsid)
{
	struct namespace_table *table = &target->namespaces;
	struct namespace_entry *entry;

	pthread_mutex_lock(&table->lock);
	entry = find_entry(table, nsid);
	if (entry)
		entry->changed = ++table->generation;
	pthread_mutex_unlock(&table->lock);
	events_raise(target, EVENT_NAMESPACES);
}

/*
 * Linux stops using the paths whose size differs from the one that it saw last.  So the new size
 * of a shared backing must not be announced before the other server has it too.
 */
void namespace_resize(struct target *target, struct namespace *ns)
{
	if (!backing_resize(&ns->backing))
		return;
	log_line("namespace %u has a new size of %" PRIu64 " bytes", ns->nsid,
		 ns->backing.nr_blocks << ns->backing.block_shift);
	if (!ns->backing.shared)
		namespace_announce(target, ns->nsid);
}

void namespaces_resize(struct target *target)
{
	for_each_namespace(ns, &target->namespaces)
		if (!ns->backing.shared)
			namespace_resize(target, ns);
}

void namespaces_log(struct namespace_table *table)
{
	char text[UUID_TEXT_SIZE];

	for_each_namespace(ns, table)
		if (!ns->backing.shared)
			log_line("namespace %u is %s, with UUID %s", ns->nsid, ns->backing.path,
				 uuid_to_text(ns->ids.uuid, text));
}

int namespaces_flush(struct namespace_table *table)
{
	int err = 0;

	for_each_namespace(ns, table)
		err = backing_flush(&ns->backing, backing_flush_ticket(&ns->backing)) ?: err;
	return err;
}

void namespace_view_init(struct namespace_table *table, struct namespace_view *view)
{
	pthread_mutex_lock(&table->lock);
	view->known = table->generation;
	view->listed = table->generation;
	view->logged = table->generation;
	pthread_mutex_unlock(&table->lock);
}

static bool is_hidden(const struct namespace *ns, const struct namespace_view *view)
{
	return ns && ns->is_replacement && ns->serial > view->known;
}

/* A host that has reconnected may still mean the old namespace, until it has looked again. */
struct namespace *namespace_for_io(struct namespace_table *table, const struct namespace_view *view,
				   uint32_t nsid)
{
	struct namespace *ns;

	pthread_mutex_lock(&table->lock);
	ns = find(table, nsid);
	if (is_hidden(ns, view) || (ns && ns->is_replacement && !view->has_identified))
		ns = NULL;
	hold(ns);
	pthread_mutex_unlock(&table->lock);
	return ns;
}

struct namespace *namespace_for_identify(struct namespace_table *table, struct namespace_view *view,
					 uint32_t nsid)
{
	struct namespace *ns;

	pthread_mutex_lock(&table->lock);
	view->has_identified = true;
	ns = find(table, nsid);
	ns = is_hidden(ns, view) ? NULL : hold(ns);
	pthread_mutex_unlock(&table->lock);
	return ns;
}

void namespaces_list_active(struct target *target, struct controller *ctrl, uint32_t after,
			    uint32_t *list)
{
	struct namespace_table *table = &target->namespaces;
	bool any_hidden = false;
	size_t nr = 0;

	pthread_mutex_lock(&table->lock);
	if (!after)
		ctrl->view.listed = table->generation;
	for (size_t i = position(table, after + 1ULL); i < table->nr_entries; i++) {
		const struct namespace *ns = table->entries[i].ns;

		if (is_hidden(ns, &ctrl->view))
			any_hidden = true;
		else if (ns && nr < NVME_ID_NS_LIST_MAX)
			list[nr++] = htole32(ns->nsid);
	}
	pthread_mutex_unlock(&table->lock);
	/* This brings the host back for the replacement. */
	if (any_hidden)
		event_raise(target, ctrl, EVENT_NAMESPACES);
}

/* The event is cleared first, so that a change is either in this log or raises it again. */
size_t changed_namespaces_log(struct request *req, uint32_t *list)
{
	bool retain = le32toh(req->cmd.cdw10) & LOG_RETAIN_EVENT;
	struct controller *ctrl = req->queue->controller;
	struct target *target = req->queue->target;
	struct namespace_table *table = &target->namespaces;
	const size_t size = NVME_ID_NS_LIST_MAX * sizeof(*list);
	struct namespace_view *view = &ctrl->view;
	size_t nr = 0;

	if (!retain)
		event_clear(target, ctrl, EVENT_NAMESPACES);
	pthread_mutex_lock(&table->lock);
	for (size_t i = 0; i < table->nr_entries; i++) {
		const struct namespace_entry *entry = &table->entries[i];

		if (entry->changed <= view->logged && !is_hidden(entry->ns, view))
			continue;
		if (nr == NVME_ID_NS_LIST_MAX) {
			memset(list, 0, size);
			list[0] = htole32(NVME_NSID_ALL);
			break;
		}
		list[nr++] = htole32(entry->nsid);
	}
	if (!retain) {
		view->logged = table->generation;
		view->known = view->listed;
	}
	pthread_mutex_unlock(&table->lock);
	return size;
}
