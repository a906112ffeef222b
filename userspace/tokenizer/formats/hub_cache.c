// SPDX-License-Identifier: MIT
/* Hugging Face's cache, in which the model org/name is the folder models--org--name. */
#include <stdio.h>
#include <unistd.h>

#include "readers.h"

#define MODELS		"models--"
#define NAME_CHARS	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define MAX_PART	96

/* The first of these variables that is set decides, as in huggingface_hub. */
static const struct {
	const char *variable;
	const char *below;
} cache_places[] = {
	{ "HF_HUB_CACHE", "" },
	{ "HUGGINGFACE_HUB_CACHE", "" },
	{ "HF_HOME", "/hub" },
	{ "XDG_CACHE_HOME", "/huggingface/hub" },
	{ "HOME", "/.cache/huggingface/hub" },
};

/* The length of the organization or the model's own name at @p, or 0 if it is neither. */
static size_t part_len(const char *p)
{
	size_t len = strspn(p, NAME_CHARS);

	return len <= MAX_PART && !strchr(".-", *p) ? len : 0;
}

static bool cached_folder(const char *name, size_t org_len, char folder[PATH_MAX])
{
	for (size_t i = 0; i < ARRAY_SIZE(cache_places); i++) {
		const char *dir = secure_getenv(cache_places[i].variable), *home = "";

		if (!dir || !*dir)
			continue;
		if (dir[0] == '~' && (!dir[1] || dir[1] == '/') && secure_getenv("HOME")) {
			home = secure_getenv("HOME");
			dir++;
		}
		return snprintf(folder, PATH_MAX, "%s%s%s/" MODELS "%.*s%s%s", home, dir,
				cache_places[i].below, (int)org_len, name, name[org_len] ? "--" : "",
				name[org_len] ? name + org_len + 1 : "") < PATH_MAX &&
		       !access(folder, F_OK);
	}
	return false;
}

int tok_hub_missing(const char *name, const char *what, struct tok_error *err)
{
	return tok_fail(err, -ENOENT,
			"%s in the Hugging Face cache; fetch it with `hf download %s --include '*.json' --include '*.txt' --include '*.model'`",
			what, name);
}

int tok_hub_find(const char *name, char folder[PATH_MAX], struct tok_error *err)
{
	size_t org_len = part_len(name);
	const char *own = name + org_len + (name[org_len] == '/');
	char org[MAX_PART + 1];

	if (!org_len || own[part_len(own)] || (own > name + org_len && !*own))
		return tok_fail_errno(err, ENOENT);
	if (cached_folder(name, org_len, folder))
		return 0;
	/* A single word, or a name below a folder that exists, is more likely a mistyped path. */
	snprintf(org, sizeof(org), "%.*s", (int)org_len, name);
	if (!*own || !access(org, F_OK))
		return tok_fail_errno(err, ENOENT);
	return tok_hub_missing(name, "No such file or directory, and no such model", err);
}

void tok_hub_name(const char *path, char name[NAME_MAX + 1])
{
	const char *start = strstr(path, MODELS), *dashes;

	if (!start || (start > path && start[-1] != '/')) {
		snprintf(name, NAME_MAX + 1, "%s", path);
		return;
	}
	start += strlen(MODELS);
	dashes = strstr(start, "--") ?: start;
	snprintf(name, NAME_MAX + 1, "%.*s/%.*s", (int)(dashes - start), start,
		 (int)strcspn(dashes + strspn(dashes, "-"), "/"), dashes + strspn(dashes, "-"));
}
