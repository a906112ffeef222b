/* SPDX-License-Identifier: MIT */
/* A volume is a backing, and the description of the namespace that it is served as. */
#ifndef TARGET_VOLUME_H
#define TARGET_VOLUME_H

#include "util.h"

#define MAX_VOLUMES	256
#define UUID_SIZE	16
#define UUID_TEXT_SIZE	37

/* An identifier of all zeros is not reported. */
struct volume_ids {
	uint8_t uuid[UUID_SIZE];
	uint8_t nguid[16];
	uint8_t eui64[8];
};

/**
 * struct volume_owner - whoever has added a namespace.  Every field may be NULL.
 * @confirm: 0 while the backing is still the namespace's, or the error for a command
 * @release: is called once the backing is closed, but not if the namespace could not be added
 * @arg: is passed to both
 */
struct volume_owner {
	int (*confirm)(void *arg);
	void (*release)(void *arg);
	void *arg;
};

/**
 * struct volume - what to serve, and how
 * @path: the backing
 * @nsid: the namespace's number
 * @block_shift: log2 of the block size, from 9 to 12
 * @ids: unless @shared, a UUID of all zeros stands for the backing's own
 * @read_only: refuse every write
 * @buffered: use the page cache
 * @shared: another server has the backing too.  Its I/O must then be direct, and the namespace
 *	follows it even when it shrinks.
 * @owner: is copied into the namespace
 */
struct volume {
	const char *path;
	uint32_t nsid;
	unsigned int block_shift;
	struct volume_ids ids;
	bool read_only;
	bool buffered;
	bool shared;
	struct volume_owner owner;
};

/* Takes 32 hexadecimal digits, with all of a UUID's hyphens or with none. */
bool uuid_from_text(const char *text, uint8_t uuid[UUID_SIZE]);
const char *uuid_to_text(const uint8_t uuid[UUID_SIZE], char text[UUID_TEXT_SIZE]);

/* The volumes of the command line.  It starts zeroed. */
struct volume_list {
	struct volume at[MAX_VOLUMES];
	size_t nr;
	bool has_early_option;		/* one came before the first --backing */
};

/* The volume that --nsid, --lba or --uuid describes: that of the last --backing. */
struct volume *volume_list_current(struct volume_list *list);
/* These log what is wrong with the command line, and return -1. */
int volume_list_add(struct volume_list *list, const char *path);
int volume_list_set_uuid(struct volume_list *list, const char *text);
/* Fills in the defaults, once all options have been read. */
int volume_list_finish(struct volume_list *list, bool read_only, bool buffered);

#endif /* TARGET_VOLUME_H */
