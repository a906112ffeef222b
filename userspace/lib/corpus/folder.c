// SPDX-License-Identifier: MIT
/* The files below a folder, in the order in which they are read. */
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "folder.h"
#include "tokenizer/datasets.h"

#define COMMIT_LEN	40

/* A folder that save_to_disk() of Hugging Face's datasets wrote. */
struct saved {
	struct run *run;
	const char *path;
	size_t nr_files;
};

static int add_saved_file(void *arg, const char *name)
{
	struct saved *saved = arg;
	struct run *run = saved->run;
	char path[PATH_MAX];
	struct stat st;
	int err;

	/* A downloaded folder must not bring files from elsewhere into the corpus. */
	if (!*name || strchr(name, '/'))
		return fail(-EBADMSG, "%s: state.json lists \"%s\", which is no file of that folder",
			    saved->path, name);
	err = join_path(path, saved->path, name) ?: stat(path, &st) ? -errno : 0;
	if (err || !S_ISREG(st.st_mode))
		return fail_errno(err ?: -EISDIR, "%s, which state.json lists", path);
	err = inputs_add(run, path, &st);
	if (!err)
		run->inputs[run->nr_inputs - 1].rank = ++saved->nr_files;
	return err;
}

/* Adds the files that the folder's state.json lists, and sets @is_saved, if it has one. */
static int add_saved(struct run *run, const char *path, bool *is_saved)
{
	struct saved saved = { .run = run, .path = path };
	size_t len;
	char *state = read_small_file(path, "state.json", &len);
	int err = state ? tok_saved_files(state, len, add_saved_file, &saved) : -ENOMSG;

	free(state);
	*is_saved = err != -ENOMSG;
	if (err == -EOPNOTSUPP)
		return fail(err, "%s: a table of indices selects this data set's rows; load it, and save it again with save_to_disk()",
			    path);
	if (err == -ENOMEM)
		return fail_no_memory();
	return *is_saved ? err : 0;
}

/*
 * The Hugging Face cache has each file of a data set in blobs, and again in every snapshot.
 * Only snapshots are read, and just that of the main branch if there is one.
 */
static bool is_other_copy(const FTSENT *entry)
{
	const FTSENT *parent = entry->fts_parent;
	bool snapshot = entry->fts_level > 1 && !strcmp(parent->fts_name, "snapshots");
	char cache[PATH_MAX], *revision;
	bool other;

	if (!snapshot && strcmp(entry->fts_name, "blobs") != 0 &&
	    strcmp(entry->fts_name, "refs") != 0)
		return false;
	parent = snapshot ? parent->fts_parent : parent;
	snprintf(cache, sizeof(cache), "%.*s", (int)parent->fts_pathlen, entry->fts_path);
	revision = read_small_file(cache, "refs/main", NULL);
	if (revision && strspn(revision, "0123456789abcdef") == COMMIT_LEN)
		other = !snapshot || strncmp(entry->fts_name, revision, COMMIT_LEN) != 0;
	else
		other = !snapshot && strstr(cache, "datasets--") && !strstr(cache, "/snapshots/");
	free(revision);
	return other;
}

static int skip(FTS *fts, FTSENT *entry)
{
	return fts_set(fts, entry, FTS_SKIP) ? fail_errno(-errno, "%s", entry->fts_path) : 0;
}

static int visit_folder(struct run *run, FTS *fts, FTSENT *entry)
{
	bool is_saved = false;
	int err;

	if (entry->fts_level && (!strcmp(entry->fts_name, "__MACOSX") || is_other_copy(entry)))
		return skip(fts, entry);
	err = add_saved(run, entry->fts_path, &is_saved);
	return err ?: is_saved ? skip(fts, entry) : 0;
}

static int visit(struct run *run, FTS *fts, FTSENT *entry)
{
	const char *path = entry->fts_path;
	struct stat st;

	if (entry->fts_level &&
	    (entry->fts_name[0] == '.' || output_owns(run->options.prefix, path)))
		return skip(fts, entry);

	switch (entry->fts_info) {
	case FTS_D:
		return run->old_rules ? 0 : visit_folder(run, fts, entry);
	case FTS_F:
		return inputs_add(run, path, entry->fts_statp);
	case FTS_SLNONE:
	case FTS_NS:
		/* A dangling link means that data is missing, but a loop of links does not. */
		if (!stat(path, &st))
			return S_ISREG(st.st_mode) ? inputs_add(run, path, &st) : 0;
		return errno == ELOOP ? 0 : fail_errno(-errno, "%s", path);
	case FTS_DNR:
	case FTS_ERR:
		return fail_errno(-entry->fts_errno, "%s", path);
	default:
		return 0;
	}
}

static int walk(struct run *run, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *fts = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	int err = 0;

	if (!fts)
		return fail_errno(-errno, "%s", path);
	while (!err) {
		FTSENT *entry;

		errno = 0;
		entry = fts_read(fts);
		if (!entry) {
			err = errno ? fail_errno(-errno, "%s", path) : 0;
			break;
		}
		err = visit(run, fts, entry);
	}
	fts_close(fts);
	return err;
}

/* Nothing else lies below a saved data set's folder, so its files sort next to each other. */
static int by_path(const void *first, const void *second)
{
	const struct input *a = first, *b = second;
	size_t len = basename(a->path) - a->path;

	if (a->rank && b->rank && !strncmp(a->path, b->path, len))
		return (a->rank > b->rank) - (a->rank < b->rank);
	return strcmp(a->path, b->path);
}

int folder_add(struct run *run, const char *path)
{
	size_t first = run->nr_inputs, nr_found;
	int err = walk(run, path);

	nr_found = run->nr_inputs - first;
	if (!err && nr_found && !run->old_rules)
		err = notes_remove(run, path, first);
	if (err)
		return err;
	if (run->nr_inputs == first)
		return fail(-ENOENT, "%s: the folder holds no %s", path,
			    nr_found ? "documents, only a data set's notes" : "files to read");
	qsort(run->inputs + first, run->nr_inputs - first, sizeof(*run->inputs), by_path);
	return 0;
}
