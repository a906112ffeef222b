// SPDX-License-Identifier: MIT
/* The record from which a run resumes.  Documentation/resume.rst gives its bytes. */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "../internal.h"
#include "checkpoint.h"

#define MAGIC		"BPECKPT"
#define VERSION		1
#define XATTR_NAME	"user.bpe.checkpoint"
#define FLAG_COMPLETE	(1U << 0)
#define FLAG_REPLACE	(1U << 1)
#define MAX_TOKENS	(UINT64_C(1) << 58)	/* no file size overflows below this */

/* A released format: any change needs a new version, and this one must still be read. */
struct record {
	char magic[8];
	uint32_t version;
	uint32_t flags;
	uint8_t identity[16];
	uint32_t format;
	uint32_t id_size;
	uint64_t file_tokens;
	uint64_t documents;
	uint64_t tokens;
	uint64_t open_tokens;
	uint64_t input;
	uint64_t offset;
	uint64_t records;
	uint64_t skipped;
	uint64_t text_bytes;
	uint64_t input_done;
	uint64_t stamp;
	uint64_t checksum;
};

_Static_assert(sizeof(struct record) == 136, "the layout of version 1");

static uint64_t checksum(const struct record *record)
{
	return XXH3_64bits(record, offsetof(struct record, checksum));
}

static void encode(struct record *record, const struct checkpoint *state)
{
	*record = (struct record){
		.magic = MAGIC,
		.version = VERSION,
		.flags = (state->complete ? FLAG_COMPLETE : 0) | (state->replace ? FLAG_REPLACE : 0),
		.format = state->layout.format,
		.id_size = state->layout.id_size,
		.file_tokens = state->layout.file_tokens,
		.documents = state->layout.documents,
		.tokens = state->layout.tokens,
		.open_tokens = state->open_tokens,
		.input = state->at.input,
		.offset = state->at.offset,
		.records = state->at.records,
		.skipped = state->at.skipped,
		.text_bytes = state->at.text_bytes,
		.input_done = state->at.input_done,
		.stamp = state->stamp,
	};
	memcpy(record->identity, state->identity, sizeof(record->identity));
	record->checksum = checksum(record);
}

static bool is_possible(const struct record *record)
{
	return !(record->flags & ~(FLAG_COMPLETE | FLAG_REPLACE)) && record->file_tokens &&
	       record->tokens < MAX_TOKENS && record->documents < MAX_TOKENS &&
	       record->open_tokens <= record->tokens &&
	       record->tokens / record->file_tokens <= MAX_ID_FILES;
}

/* @len is that of the stored record, which may be more or less than @record holds. */
static int decode(struct checkpoint *state, const struct record *record, size_t len)
{
	if (len < offsetof(struct record, flags) || memcmp(record->magic, MAGIC, sizeof(MAGIC)) != 0)
		return -EUCLEAN;
	if (record->version > VERSION)
		return -EPROTONOSUPPORT;
	if (record->version != VERSION || len != sizeof(*record) ||
	    record->checksum != checksum(record) || !is_possible(record))
		return -EUCLEAN;
	*state = (struct checkpoint){
		.layout.format = record->format,
		.layout.id_size = record->id_size,
		.layout.file_tokens = record->file_tokens,
		.layout.documents = record->documents,
		.layout.tokens = record->tokens,
		.open_tokens = record->open_tokens,
		.at.input = record->input,
		.at.offset = record->offset,
		.at.records = record->records,
		.at.skipped = record->skipped,
		.at.text_bytes = record->text_bytes,
		.at.input_done = record->input_done,
		.replace = record->flags & FLAG_REPLACE,
		.complete = record->flags & FLAG_COMPLETE,
		.stamp = record->stamp,
	};
	memcpy(state->identity, record->identity, sizeof(state->identity));
	return 0;
}

static int write_new(const struct partial *partial, const struct checkpoint *state)
{
	struct record record;
	int fd, err;

	fd = openat(partial->dir, NEW_CHECKPOINT_NAME,
		    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (fd < 0)
		return -errno;
	encode(&record, state);
	err = write_all(fd, &record, sizeof(record), 0);
	if (!err && fdatasync(fd))
		err = -errno;
	close(fd);
	return err;
}

int checkpoint_save(struct partial *partial, const struct checkpoint *state)
{
	int err;

	if (partial->new_files) {
		err = partial_sync(partial) ?: partial_sync_parent(partial);
		if (err)
			return err;
	}
	err = write_new(partial, state);
	if (!err && renameat(partial->dir, NEW_CHECKPOINT_NAME, partial->dir, CHECKPOINT_NAME))
		err = -errno;
	return err ? partial_fail(partial, err, "write", CHECKPOINT_NAME) : partial_sync(partial);
}

int checkpoint_load(const struct partial *partial, struct checkpoint *state)
{
	struct record records[2];	/* the second shows a file that is too long */
	ssize_t len;
	int fd, err;

	fd = openat(partial->dir, CHECKPOINT_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return partial_fail(partial, -errno, "open", CHECKPOINT_NAME);
	len = read_some(fd, records, sizeof(records), 0);
	close(fd);
	if (len < 0)
		return partial_fail(partial, (int)len, "read", CHECKPOINT_NAME);
	err = decode(state, records, len);
	if (!err)
		return 0;
	return fail(err, "%s/" CHECKPOINT_NAME " %s start again with --overwrite", partial->path,
		    err == -EUCLEAN ? "is damaged;" : "is from a newer bpe; resume with that, or");
}

bool checkpoint_same_run(const struct checkpoint *a, const struct checkpoint *b)
{
	return !memcmp(a->identity, b->identity, sizeof(a->identity)) &&
	       a->layout.format == b->layout.format && a->layout.id_size == b->layout.id_size &&
	       a->layout.file_tokens == b->layout.file_tokens;
}

void checkpoint_attach(int fd, const struct checkpoint *state)
{
	struct record record;

	encode(&record, state);
	fsetxattr(fd, XATTR_NAME, &record, sizeof(record), 0);
}

bool checkpoint_attached(int fd, struct checkpoint *state)
{
	struct record record;
	ssize_t len = fgetxattr(fd, XATTR_NAME, &record, sizeof(record));

	return len > 0 && !decode(state, &record, len);
}
