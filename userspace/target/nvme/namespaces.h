/* SPDX-License-Identifier: MIT */
/*
 * The subsystem's namespaces, which may be added, resized and removed while commands run.
 * A command holds a reference to the namespace that it found when it began, and uses no other.
 * Any thread may call these functions, but only one may add and remove.
 */
#ifndef TARGET_NAMESPACES_H
#define TARGET_NAMESPACES_H

#include "target/store/backing.h"

struct controller;
struct request;
struct target;

struct namespace {
	struct backing backing;
	uint32_t nsid;
	struct volume_ids ids;
	struct volume_owner owner;
	uint64_t serial;		/* the table's generation when it was added; never reused */
	bool is_replacement;		/* its nsid has named another namespace before */
	_Atomic bool removed;
	_Atomic unsigned int refs;
};

struct namespace_table {
	pthread_mutex_t lock;
	struct namespace_entry *entries;	/* one for each nsid ever used, in order */
	size_t nr_entries;
	uint64_t generation;			/* counts the changes */
};

/*
 * What one controller's host has learnt, as generations of the table, whose lock protects it.
 *
 * A host may still send commands for a namespace after another has taken its nsid.  So the new
 * one stays hidden from a controller until the host has read a list that lacks it, and has then
 * come back for the log of changes.  By then it has dropped the old one.
 */
struct namespace_view {
	uint64_t known;			/* later replacements are hidden */
	uint64_t listed;		/* when it last read the active list */
	uint64_t logged;		/* when it last cleared the log */
	bool has_identified;		/* it has asked about namespaces since it connected */
};

void namespaces_init(struct namespace_table *table);
/* Called once no command is left. */
void namespaces_destroy(struct namespace_table *table);

/*
 * Opens the backing and tells the hosts.  It keeps no pointer into @volume.  It logs why and
 * returns -1 if it cannot, or if the nsid, the backing or an identifier is in use.
 */
int namespace_add(struct target *target, const struct volume *volume);
/*
 * From here on the namespace's commands fail, and none begins a write.  This does not wait for
 * them: the backing is closed with the last reference.  To replace a namespace, remove and add.
 */
void namespace_remove(struct target *target, uint32_t nsid);
/* Tells the hosts to identify the namespace again. */
void namespace_announce(struct target *target, uint32_t nsid);
/* Measures the backing again.  A new size is announced, unless the backing is shared. */
void namespace_resize(struct target *target, struct namespace *ns);
/* Does that for each backing that is not shared. */
void namespaces_resize(struct target *target);
/* Returns 0 if the owner, if any, still wants the backing used, or the error for a command. */
int namespace_confirm(const struct namespace *ns);

/* Both return a reference or NULL.  The second finds the lowest nsid above @nsid. */
struct namespace *namespace_get(struct namespace_table *table, uint32_t nsid);
struct namespace *namespace_get_next(struct namespace_table *table, uint32_t nsid);
void namespace_put(struct namespace *ns);
/* Puts @ns, and gets the one after it. */
struct namespace *namespace_advance(struct namespace_table *table, struct namespace *ns);

/* A loop that ends early must put @ns. */
#define for_each_namespace(ns, table) \
	for (struct namespace *(ns) = namespace_get_next(table, 0); (ns); \
	     (ns) = namespace_advance(table, ns))

/* Logs each UUID, which is needed to restore a backing that has been lost. */
void namespaces_log(struct namespace_table *table);
/* Makes all that was written to any namespace durable. */
int namespaces_flush(struct namespace_table *table);

/* The table as one controller sees it. */
void namespace_view_init(struct namespace_table *table, struct namespace_view *view);
/* Both return a reference or NULL. */
struct namespace *namespace_for_io(struct namespace_table *table, const struct namespace_view *view,
				   uint32_t nsid);
struct namespace *namespace_for_identify(struct namespace_table *table, struct namespace_view *view,
					 uint32_t nsid);
/* Both fill a zeroed list of NVME_ID_NS_LIST_MAX entries.  The second returns its size. */
void namespaces_list_active(struct target *target, struct controller *ctrl, uint32_t after,
			    uint32_t *list);
size_t changed_namespaces_log(struct request *req, uint32_t *list);

#endif /* TARGET_NAMESPACES_H */
