// SPDX-License-Identifier: MIT
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "macros.h"
#include "names.h"

static bool is_listed(const char *word, const char *list)
{
	while (*list) {
		size_t len = strcspn(list, " ");
		char pattern[32];

		snprintf(pattern, sizeof(pattern), "%.*s", (int)len, list);
		if (!fnmatch(pattern, word, FNM_CASEFOLD))
			return true;
		list += len + !!list[len];
	}
	return false;
}

/* Takes the ending off @name, and returns it. */
static const char *cut_ending(char *name)
{
	char *dot = strrchr(name, '.');

	if (!dot)
		return "";
	*dot = '\0';
	return dot + 1;
}

static const char *split_name(const char *path, char stem[NAME_MAX + 1])
{
	const char *ending;

	snprintf(stem, NAME_MAX + 1, "%s", basename(path));
	ending = cut_ending(stem);
	return is_listed(ending, "gz zst zstd") ? cut_ending(stem) : ending;
}

bool name_has_ending(const char *path, const char *list)
{
	char stem[NAME_MAX + 1];

	return is_listed(split_name(path, stem), list);
}

bool name_has_stem(const char *path, const char *list)
{
	char stem[NAME_MAX + 1];

	split_name(path, stem);
	return is_listed(stem, list);
}

enum bpe_corpus_input kind_by_name(const char *path)
{
	static const char *const endings[] = {
		[BPE_INPUT_JSONL] = "jsonl ndjson json",
		[BPE_INPUT_TEXT] = "txt md",
		[BPE_INPUT_PARQUET] = "parquet parq pq",
		[BPE_INPUT_ARROW] = "arrow arrows feather ipc",
		[BPE_INPUT_CSV] = "csv tsv",
	};

	for (size_t kind = BPE_INPUT_JSONL; kind < ARRAY_SIZE(endings); kind++)
		if (name_has_ending(path, endings[kind]))
			return kind;
	return BPE_INPUT_AUTO;
}
