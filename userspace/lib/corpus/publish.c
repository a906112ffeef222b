// SPDX-License-Identifier: MIT
/*
 * An output's final names.  Files move to them only after a checkpoint says that
 * all are complete, so a resume has only to move the rest.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "../internal.h"
#include "publish.h"

struct finals {
	const struct partial *partial;
	const struct checkpoint *state;
};

static struct name final_name(const struct partial *partial, const struct layout *layout,
			      uint32_t file)
{
	struct name name;
	int len = snprintf(name.s, sizeof(name.s), "%s", partial->base);

	format_ending(layout, file, name.s + len);
	return name;
}

static const char *ending_of(const struct partial *partial, const char *name)
{
	return name + strlen(partial->base);
}

/* The number of the file whose final name is @name, or -1. */
static int final_number(const struct finals *finals, const char *name)
{
	const struct partial *partial = finals->partial;

	if (strncmp(name, partial->base, strlen(partial->base)) != 0)
		return -1;
	return format_parse_ending(finals->state->layout.format, ending_of(partial, name));
}

static int final_fail(const struct partial *partial, int err, const char *verb, const char *name)
{
	if (err == -EEXIST)
		return fail(err, "%s%s exists, so the output looks finished; replace it with --overwrite",
			    partial->prefix, ending_of(partial, name));
	return fail_errno(err, "cannot %s %s%s", verb, partial->prefix, ending_of(partial, name));
}

static int stat_at(int dir, const char *name, struct stat *st)
{
	return fstatat(dir, name, st, AT_SYMLINK_NOFOLLOW) ? -errno : 0;
}

/* Whether a run has stopped between link() and unlink(). */
static bool has_both_names(const struct partial *partial, const char *from, const char *to)
{
	struct stat a, b;

	return !stat_at(partial->dir, from, &a) && !stat_at(partial->parent, to, &b) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int check_name(const void *arg, const char *name)
{
	const struct finals *finals = arg;
	const struct partial *partial = finals->partial;
	const struct checkpoint *state = finals->state;
	int file = final_number(finals, name);
	struct stat st;

	if (file < 0)
		return 0;
	if (!stat_at(partial->parent, name, &st) && S_ISDIR(st.st_mode))
		return final_fail(partial, -EISDIR, "replace", name);
	if (state->replace)
		return 0;
	if (state->complete && format_has_file(&state->layout, file)) {
		struct name from = partial_name(&state->layout, file);

		if (!partial_has(partial, from.s) || has_both_names(partial, from.s, name))
			return 0;
	}
	return final_fail(partial, -EEXIST, "create", name);
}

int publish_check(const struct partial *partial, const struct checkpoint *state)
{
	const struct finals finals = { partial, state };

	return for_each_name(partial->parent, partial->prefix, check_name, &finals);
}

/*
 * Checks each file's size and hashes it with its time, which a move keeps and a
 * write does not.  Returns how many files have moved, or a plain negative errno.
 */
static int take_stamp(const struct partial *partial, const struct layout *layout, uint64_t *stamp)
{
	int moved = 0;

	*stamp = 0;
	for_each_final_file(layout, file) {
		struct stat st;
		int64_t facts[3];
		int err = stat_at(partial->dir, partial_name(layout, file).s, &st);

		if (err == -ENOENT) {
			err = stat_at(partial->parent, final_name(partial, layout, file).s, &st);
			moved++;
		}
		if (err)
			return err;
		if (!S_ISREG(st.st_mode) || (uint64_t)st.st_size != format_final_size(layout, file))
			return -EUCLEAN;
		facts[0] = st.st_size;
		facts[1] = st.st_mtim.tv_sec;
		facts[2] = st.st_mtim.tv_nsec;
		*stamp = XXH3_64bits_withSeed(facts, sizeof(facts), *stamp);
	}
	return moved;
}

static int fail_changed(const struct partial *partial, int err)
{
	if (err < 0 && err != -ENOENT && err != -EUCLEAN)
		return fail_errno(err, "cannot examine the files of %s", partial->prefix);
	return fail(-EUCLEAN, "a file of %s is missing or has changed; start again with --overwrite",
		    partial->prefix);
}

int publish_verify(const struct partial *partial, const struct checkpoint *state)
{
	uint64_t stamp;
	int moved = take_stamp(partial, &state->layout, &stamp);

	/* Files still in the folder are ours, even if copying the folder changed their times. */
	if (moved < 0 || (moved && stamp != state->stamp))
		return fail_changed(partial, moved);
	return 0;
}

bool publish_recognise(const struct partial *partial, struct checkpoint *state)
{
	struct name lead = final_name(partial, &state->layout, format_lead_file(&state->layout));
	struct checkpoint found;
	uint64_t stamp;
	bool ours;

	ours = checkpoint_attached(partial->parent, lead.s, &found) && found.complete &&
	       checkpoint_same_run(&found, state) &&
	       take_stamp(partial, &found.layout, &stamp) == (int)format_nr_files(&found.layout) &&
	       stamp == found.stamp;
	if (ours)
		*state = found;
	return ours;
}

static int attach_to_lead(const struct partial *partial, const struct checkpoint *state)
{
	struct name lead = partial_name(&state->layout, format_lead_file(&state->layout));
	int err, fd = openat(partial->dir, lead.s, READ_FLAGS);

	if (fd < 0)
		return partial_fail(partial, -errno, "open", lead.s);
	checkpoint_attach(fd, state);
	err = fsync(fd) ? partial_fail(partial, -errno, "write", lead.s) : 0;
	close(fd);
	return err;
}

int publish_prepare(struct partial *partial, struct checkpoint *state)
{
	int err = take_stamp(partial, &state->layout, &state->stamp);

	if (err)
		return fail_changed(partial, err);
	state->complete = true;
	if (format_nr_files(&state->layout))
		err = attach_to_lead(partial, state);
	return err ?: checkpoint_save(partial, state);
}

static int rename_new(const struct partial *partial, const char *from, const char *to)
{
	int err;

	if (!renameat2(partial->dir, from, partial->parent, to, RENAME_NOREPLACE))
		return 0;
	err = -errno;
	/* NFS has no RENAME_NOREPLACE, but link() does not replace either. */
	if (err == -EINVAL || err == -ENOSYS || err == -EOPNOTSUPP)
		err = linkat(partial->dir, from, partial->parent, to, 0) ? -errno : 0;
	if (err && !has_both_names(partial, from, to))
		return err;
	return unlinkat(partial->dir, from, 0) ? -errno : 0;
}

static int move_file(const struct partial *partial, const struct checkpoint *state, uint32_t file)
{
	struct name from = partial_name(&state->layout, file);
	struct name to = final_name(partial, &state->layout, file);
	int err;

	if (!partial_has(partial, from.s))
		return 0;
	if (state->replace)
		err = renameat(partial->dir, from.s, partial->parent, to.s) ? -errno : 0;
	else
		err = rename_new(partial, from.s, to.s);
	return err ? final_fail(partial, err, "create", to.s) : 0;
}

static int remove_final(const struct partial *partial, const char *name)
{
	if (unlinkat(partial->parent, name, 0) && errno != ENOENT)
		return final_fail(partial, -errno, "remove", name);
	return 0;
}

static int remove_stale(const void *arg, const char *name)
{
	const struct finals *finals = arg;
	int file = final_number(finals, name);

	if (file < 0 || format_has_file(&finals->state->layout, file))
		return 0;
	return remove_final(finals->partial, name);
}

static bool has_final(const struct partial *partial, const struct layout *layout, uint32_t file)
{
	struct stat st;

	return stat_at(partial->parent, final_name(partial, layout, file).s, &st) != -ENOENT;
}

/* Whether the old output and the new are one file each, so that a rename does it all. */
static bool is_one_for_one(const struct partial *partial, const struct layout *layout)
{
	return layout->format != BPE_CORPUS_LLMC && format_nr_files(layout) == 1 &&
	       !has_final(partial, layout, FILE_MASK) && !has_final(partial, layout, FILE_TABLE);
}

/* The old lead file goes first, so that no reader takes old and new files for one output. */
static int retire_old(const struct partial *partial, const struct checkpoint *state)
{
	const struct layout *layout = &state->layout;
	const struct finals finals = { partial, state };
	uint32_t lead = format_lead_file(layout);

	if (is_one_for_one(partial, layout) ||
	    (format_nr_files(layout) && !partial_has(partial, partial_name(layout, lead).s)))
		return 0;
	return remove_final(partial, final_name(partial, layout, lead).s) ?:
	       partial_sync_parent(partial) ?:
	       for_each_name(partial->parent, partial->prefix, remove_stale, &finals);
}

int publish(struct partial *partial, const struct checkpoint *state)
{
	uint32_t lead = format_lead_file(&state->layout);
	int err = publish_check(partial, state);

	if (!err && state->replace)
		err = retire_old(partial, state);
	for_each_final_file(&state->layout, file)
		if (!err && file != lead)
			err = move_file(partial, state, file);
	if (!err && format_nr_files(&state->layout))
		err = partial_sync_parent(partial) ?: move_file(partial, state, lead);
	return err ?: partial_sync_parent(partial) ?: partial_clear(partial);
}

void publish_report(const struct partial *partial, const struct layout *layout,
		    void (*finished)(void *arg, const char *path), void *arg)
{
	char path[PATH_MAX];
	int len = snprintf(path, sizeof(path), "%s", partial->prefix);

	for_each_final_file(layout, file) {
		format_ending(layout, file, path + len);
		finished(arg, path);
	}
}
