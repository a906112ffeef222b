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
#define OLD_VERSION	1
#define VERSION		2
#define XATTR_NAME	"user.bpe.checkpoint"
#define FLAG_COMPLETE	(1U << 0)
#define FLAG_REPLACE	(1U << 1)
#define FLAG_MASK	(1U << 2)
#define FLAG_TABLE	(1U << 3)
#define FLAG_SHUFFLES	(1U << 4)
#define FLAG_UNSHUFFLED	(1U << 5)
#define FLAG_JOINED	(1U << 6)
#define OLD_FLAGS	(FLAG_COMPLETE | FLAG_REPLACE)
#define ALL_FLAGS	(2 * FLAG_JOINED - 1)
#define MAX_TOKENS	(UINT64_C(1) << 58)	/* no file size overflows below this */

/*
 * A released format: any change needs a new version, and these must still be read.
 * Version 1 ends with a checksum in the place of @sequences.
 */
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
	uint64_t sequences;
	uint64_t table_bytes;
	uint64_t counts_bytes;
	uint64_t entries_bytes;
	uint64_t seed;
	uint64_t min_file_tokens;
	uint64_t checksum;
};

_Static_assert(offsetof(struct record, sequences) == 128, "the layout of version 1");
_Static_assert(sizeof(struct record) == 184, "the layout of version 2");

static size_t size_of(const struct record *record)
{
	return record->version == OLD_VERSION ? offsetof(struct record, table_bytes) :
						sizeof(*record);
}

static uint64_t checksum(const struct record *record)
{
	return XXH3_64bits(record, size_of(record) - sizeof(record->checksum));
}

static uint32_t flags_of(const struct checkpoint *state)
{
	const struct layout *layout = &state->layout;

	return (state->complete ? FLAG_COMPLETE : 0) | (state->replace ? FLAG_REPLACE : 0) |
	       (layout->has_mask ? FLAG_MASK : 0) | (layout->has_table ? FLAG_TABLE : 0) |
	       (layout->shuffles ? FLAG_SHUFFLES : 0) | (layout->unshuffled ? FLAG_UNSHUFFLED : 0) |
	       (layout->joined ? FLAG_JOINED : 0);
}

static void encode(struct record *record, const struct checkpoint *state)
{
	*record = (struct record){
		.magic = MAGIC,
		.version = state->layout.old_rules ? OLD_VERSION : VERSION,
		.flags = flags_of(state),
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
		.sequences = state->layout.sequences,
		.table_bytes = state->layout.table_bytes,
		.counts_bytes = state->layout.counts_bytes,
		.entries_bytes = state->layout.entries_bytes,
		.seed = state->layout.seed,
		.min_file_tokens = state->min_file_tokens,
	};
	memcpy(record->identity, state->identity, sizeof(record->identity));
	if (record->version == OLD_VERSION)
		record->sequences = checksum(record);
	else
		record->checksum = checksum(record);
}

static bool is_possible(const struct record *record)
{
	if (record->flags & ~(record->version == OLD_VERSION ? OLD_FLAGS : ALL_FLAGS))
		return false;
	if ((record->flags & FLAG_JOINED) && record->tokens <= record->file_tokens)
		return false;
	return record->file_tokens && record->tokens < MAX_TOKENS && record->documents < MAX_TOKENS &&
	       record->sequences < MAX_TOKENS && record->open_tokens <= record->tokens &&
	       ((record->flags & FLAG_UNSHUFFLED) ||
		record->tokens / record->file_tokens <= MAX_ID_FILES);
}

/*
 * Checks a record, and gives one of version 1 the later fields.  @len is that of
 * the stored record, which may be more or less than @record holds.
 */
static int check_record(struct record *record, size_t len)
{
	bool old;

	if (len < offsetof(struct record, flags) || memcmp(record->magic, MAGIC, sizeof(MAGIC)) != 0)
		return -EUCLEAN;
	if (record->version > VERSION)
		return -EPROTONOSUPPORT;
	old = record->version == OLD_VERSION;
	if (!record->version || len != size_of(record) ||
	    (old ? record->sequences : record->checksum) != checksum(record))
		return -EUCLEAN;
	if (old) {
		memset((char *)record + len, 0, sizeof(*record) - len);
		record->sequences = record->format == BPE_CORPUS_MEGATRON ? record->documents : 0;
	}
	return is_possible(record) ? 0 : -EUCLEAN;
}

static int decode(struct checkpoint *state, struct record *record, size_t len)
{
	int err = check_record(record, len);

	if (err)
		return err;
	*state = (struct checkpoint){
		.layout.format = record->format,
		.layout.id_size = record->id_size,
		.layout.file_tokens = record->file_tokens,
		.layout.seed = record->seed,
		.layout.old_rules = record->version == OLD_VERSION,
		.layout.has_mask = record->flags & FLAG_MASK,
		.layout.has_table = record->flags & FLAG_TABLE,
		.layout.shuffles = record->flags & FLAG_SHUFFLES,
		.layout.unshuffled = record->flags & FLAG_UNSHUFFLED,
		.layout.joined = record->flags & FLAG_JOINED,
		.layout.documents = record->documents,
		.layout.tokens = record->tokens,
		.layout.sequences = record->sequences,
		.layout.table_bytes = record->table_bytes,
		.layout.counts_bytes = record->counts_bytes,
		.layout.entries_bytes = record->entries_bytes,
		.open_tokens = record->open_tokens,
		.at.input = record->input,
		.at.offset = record->offset,
		.at.records = record->records,
		.at.skipped = record->skipped,
		.at.text_bytes = record->text_bytes,
		.at.input_done = record->input_done,
		.min_file_tokens = record->min_file_tokens,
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
	err = write_all(fd, &record, size_of(&record), 0);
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

static int read_checkpoint(int dir, const char *name, struct checkpoint *state)
{
	struct record records[2];	/* the second shows a file that is too long */
	int fd = openat(dir, name, READ_FLAGS);
	ssize_t len;

	if (fd < 0)
		return -errno;
	len = read_some(fd, records, sizeof(records), 0);
	close(fd);
	return len < 0 ? (int)len : decode(state, records, len);
}

int checkpoint_load(const struct partial *partial, struct checkpoint *state)
{
	int err = read_checkpoint(partial->dir, CHECKPOINT_NAME, state);

	if (!err)
		return 0;
	if (err != -EUCLEAN && err != -EPROTONOSUPPORT)
		return partial_fail(partial, err, "read", CHECKPOINT_NAME);
	return fail(err, "%s/" CHECKPOINT_NAME " %s start again with --overwrite", partial->path,
		    err == -EUCLEAN ? "is damaged;" : "is from a newer bpe; resume with that, or");
}

bool checkpoint_same_run(const struct checkpoint *saved, const struct checkpoint *wanted)
{
	const struct layout *a = &saved->layout, *b = &wanted->layout;

	return !memcmp(saved->identity, wanted->identity, sizeof(saved->identity)) &&
	       a->format == b->format && a->id_size == b->id_size &&
	       a->file_tokens == b->file_tokens && a->old_rules == b->old_rules &&
	       a->has_mask == b->has_mask && a->has_table == b->has_table &&
	       a->shuffles == b->shuffles && a->seed == b->seed &&
	       (!saved->complete || saved->min_file_tokens == wanted->min_file_tokens);
}

void checkpoint_attach(int fd, const struct checkpoint *state)
{
	struct record record;

	encode(&record, state);
	fsetxattr(fd, XATTR_NAME, &record, size_of(&record), 0);
}

bool checkpoint_attached(int dir, const char *name, struct checkpoint *state)
{
	int fd = openat(dir, name, READ_FLAGS);
	struct record record;
	ssize_t len;

	if (fd < 0)
		return false;
	len = fgetxattr(fd, XATTR_NAME, &record, sizeof(record));
	close(fd);
	return len > 0 && !decode(state, &record, len);
}

bool output_has_old_run(const char *prefix, enum bpe_corpus_format format, uint8_t identity[16])
{
	const struct layout layout = { .format = format };
	char path[PATH_MAX + sizeof(PARTIAL_ENDING "/" CHECKPOINT_NAME)], ending[ENDING_SIZE];
	struct checkpoint state = {};

	snprintf(path, sizeof(path), "%s" PARTIAL_ENDING "/" CHECKPOINT_NAME, prefix);
	if (read_checkpoint(AT_FDCWD, path, &state) == -ENOENT) {
		format_ending(&layout, format_lead_file(&layout), ending);
		snprintf(path, sizeof(path), "%s%s", prefix, ending);
		checkpoint_attached(AT_FDCWD, path, &state);
	}
	memcpy(identity, state.identity, sizeof(state.identity));
	return state.layout.old_rules;
}
