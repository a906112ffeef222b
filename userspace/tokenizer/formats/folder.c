// SPDX-License-Identifier: MIT
/* Which file of a model folder holds the vocabulary.  File names matter only here. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "readers.h"

#define DIGITS		"[0-9][0-9][0-9][0-9][0-9]"
#define ANY_PART	"*-" DIGITS "-of-" DIGITS ".gguf"
#define FIRST_PART	"00001"

/* In order of preference: the formats that say the most about the ids come first. */
static const char *const wanted[] = {
	"tokenizer.json", "tekken.json", "*.tiktoken.json", "*.gguf", "*.tiktoken",
	"tiktoken.model", "tokenizer.model", VOCAB_JSON,
};

/* In a folder that is set up for transformers, a GGUF yields to the files that it reads. */
static const char *const wanted_with_config[ARRAY_SIZE(wanted)] = {
	"tokenizer.json", "tekken.json", "*.tiktoken.json", "tokenizer.model", VOCAB_JSON, "*.gguf",
	"*.tiktoken", "tiktoken.model",
};

/* The best files so far: their index in @order, and the first two names in sorted order. */
struct choice {
	const char *const *order;
	size_t place;
	char name[2][NAME_MAX + 1];
};

bool tok_gguf_first_part(const char *path, char first[PATH_MAX])
{
	size_t len = strlen(path);

	if (len >= PATH_MAX || fnmatch(ANY_PART, path, 0))
		return false;
	memcpy(first, path, len + 1);
	memcpy(first + len - strlen(FIRST_PART "-of-00002.gguf"), FIRST_PART,
	       sizeof(FIRST_PART) - 1);
	return strcmp(first, path) != 0;
}

static void consider(struct choice *best, const char *name)
{
	char first[PATH_MAX];
	size_t place = 0;

	while (place < ARRAY_SIZE(wanted) &&
	       fnmatch(best->order[place], name, FNM_PERIOD | FNM_CASEFOLD))
		place++;
	/* An mmproj is a vision projector, which has no vocabulary. */
	if (place == ARRAY_SIZE(wanted) || place > best->place || strcasestr(name, "mmproj"))
		return;
	/* All parts of a split GGUF are one choice. */
	if (tok_gguf_first_part(name, first))
		name = first;
	if (place < best->place)
		*best = (struct choice){ .order = best->order, .place = place };

	if (!best->name[0][0] || strcmp(name, best->name[0]) < 0) {
		memcpy(best->name[1], best->name[0], sizeof(best->name[1]));
		memcpy(best->name[0], name, strlen(name) + 1);
	} else if (strcmp(name, best->name[0]) > 0 &&
		   (!best->name[1][0] || strcmp(name, best->name[1]) < 0)) {
		memcpy(best->name[1], name, strlen(name) + 1);
	}
}

static int join(char path[PATH_MAX], const char *folder, const char *name, struct tok_error *err)
{
	size_t len = strlen(folder);

	if (snprintf(path, PATH_MAX, "%s%s%s", folder, len && folder[len - 1] == '/' ? "" : "/",
		     name) >= PATH_MAX)
		return tok_fail_errno(err, ENAMETOOLONG);
	return 0;
}

static bool has_file(const char *folder, const char *name)
{
	struct tok_error ignored;
	char path[PATH_MAX];

	return !join(path, folder, name, &ignored) && !access(path, F_OK);
}

/* A dangling link is chosen like any file: skipping it would give another file's ids. */
static int pick(const char *folder, struct tok_location *at, struct tok_error *err)
{
	struct choice best = { .order = wanted, .place = ARRAY_SIZE(wanted) };
	DIR *dir = opendir(folder);
	struct dirent *entry;

	if (!dir)
		return tok_fail_errno(err, errno);
	at->has_config = !at->no_side_files && has_file(folder, "tokenizer_config.json");
	if (at->has_config || (!at->no_side_files && has_file(folder, "config.json")))
		best.order = wanted_with_config;
	while ((entry = readdir(dir)))
		if (entry->d_type != DT_DIR)
			consider(&best, entry->d_name);
	closedir(dir);

	if (best.name[1][0])
		return tok_fail(err, -EINVAL,
				"this folder has both %.100s and %.100s; give the file that you mean",
				best.name[0], best.name[1]);
	if (!best.name[0][0])
		return tok_fail(err, -ENOENT,
				"this folder has no tokenizer.json, tekken.json, GGUF, .tiktoken file, tokenizer.model or vocab.json");
	at->in_folder = !at->no_side_files &&
			is_listed("tokenizer.json tokenizer.model " VOCAB_JSON " ", best.name[0],
				  strlen(best.name[0]));
	return join(at->path, folder, best.name[0], err);
}

/* In Hugging Face's cache, a model's refs/main names one of its snapshots. */
static bool find_snapshot(const char *folder, char snapshot[PATH_MAX], struct tok_error *err)
{
	char name[sizeof("snapshots/") + 64] = "snapshots/";
	FILE *ref = join(snapshot, folder, "refs/main", err) ? NULL : fopen(snapshot, "re");
	bool found = ref && fscanf(ref, "%64[0-9a-f]", name + strlen(name)) == 1;

	if (ref)
		fclose(ref);
	return found && !join(snapshot, folder, name, err) && !access(snapshot, F_OK);
}

static int search(const char *folder, struct tok_location *at, struct tok_error *err)
{
	char snapshot[PATH_MAX], original[PATH_MAX];
	int ret;

	if (find_snapshot(folder, snapshot, err))
		folder = snapshot;
	ret = pick(folder, at, err);
	/* Meta's repositories keep their own format in the subfolder "original". */
	if (ret == -ENOENT && !join(original, folder, "original", err) && !access(original, F_OK))
		ret = pick(original, at, err);
	return ret;
}

static int search_cache(const char *name, struct tok_location *at, struct tok_error *err)
{
	char folder[PATH_MAX];
	int ret = tok_hub_find(name, folder, err);

	if (ret)
		return ret;
	ret = search(folder, at, err);
	return ret == -ENOENT ? tok_hub_missing(name, "this model has no vocabulary", err) : ret;
}

bool tok_pair_partner(const char *path, const char *own, const char *other, char partner[PATH_MAX])
{
	struct stat st;

	return ends_with(path, own) &&
	       snprintf(partner, PATH_MAX, "%.*s%s", (int)(strlen(path) - strlen(own)), path,
			other) < PATH_MAX &&
	       !lstat(partner, &st);
}

int tok_locate(const char *given, struct tok_location *at, struct tok_error *err)
{
	char other[PATH_MAX];
	struct stat st;

	if (snprintf(at->path, PATH_MAX, "%s", given) >= PATH_MAX)
		return tok_fail_errno(err, ENAMETOOLONG);
	tok_hub_name(given, at->name);
	if (lstat(given, &st) && errno == ENOENT)
		return search_cache(given, at, err);
	if (!stat(given, &st) && S_ISDIR(st.st_mode))
		return search(given, at, err);
	if (tok_pair_partner(given, MERGES_TXT, VOCAB_JSON, other))
		memcpy(at->path, other, strlen(other) + 1);
	return 0;
}
