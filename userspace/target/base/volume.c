// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "log.h"
#include "volume.h"

#define DEFAULT_BLOCK_SHIFT	9
#define MAX_NSID		(UINT32_MAX - 1)

static bool follows_hyphen(size_t byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

bool uuid_from_text(const char *text, uint8_t uuid[UUID_SIZE])
{
	bool has_hyphens = strchr(text, '-');

	for (size_t i = 0; i < UUID_SIZE; i++, text += 2) {
		if (has_hyphens && follows_hyphen(i) && *text++ != '-')
			return false;
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return false;
		uuid[i] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	}
	return !*text;
}

const char *uuid_to_text(const uint8_t uuid[UUID_SIZE], char text[UUID_TEXT_SIZE])
{
	size_t len = 0;

	for (size_t i = 0; i < UUID_SIZE; i++)
		len += snprintf(text + len, UUID_TEXT_SIZE - len, "%s%02x",
				follows_hyphen(i) ? "-" : "", uuid[i]);
	return text;
}

struct volume *volume_list_current(struct volume_list *list)
{
	list->has_early_option |= !list->nr;
	return &list->at[list->nr ? list->nr - 1 : 0];
}

/* An option that comes early is refused, since it could be meant for one volume or for all. */
int volume_list_add(struct volume_list *list, const char *path)
{
	if (list->nr == MAX_VOLUMES)
		return fail("--backing may be given up to %d times", MAX_VOLUMES);
	if (list->nr && list->has_early_option)
		return fail("with several volumes, put --nsid, --lba and --uuid after their --backing");
	list->at[list->nr++].path = path;
	return 0;
}

int volume_list_set_uuid(struct volume_list *list, const char *text)
{
	uint8_t *uuid = volume_list_current(list)->ids.uuid;

	if (!all_zero(uuid, UUID_SIZE))
		return fail("a volume takes one --uuid; put each after its --backing");
	if (!uuid_from_text(text, uuid) || all_zero(uuid, UUID_SIZE))
		return fail("--uuid takes a UUID that is not all zeros, as --print-uuid shows it, not '%s'",
			    text);
	return 0;
}

int volume_list_finish(struct volume_list *list, bool read_only, bool buffered)
{
	uint32_t last_nsid = 0;

	for (struct volume *volume = list->at; volume < list->at + list->nr; volume++) {
		if (!volume->nsid && last_nsid == MAX_NSID)
			return fail("%s needs an --nsid, since no number follows %u", volume->path,
				    last_nsid);
		volume->nsid = volume->nsid ?: last_nsid + 1;
		volume->block_shift = volume->block_shift ?: DEFAULT_BLOCK_SHIFT;
		volume->read_only = read_only;
		volume->buffered = buffered;
		last_nsid = volume->nsid;
	}
	return 0;
}
